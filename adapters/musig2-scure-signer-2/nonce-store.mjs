// Secret nonces between the two rounds. Signing twice with one reveals the key, so each leaves here once.

import { Refusal } from "../kits/node/index.mjs";

const MAX_LIVE = 64;
const LIFETIME_MS = 15 * 60 * 1000;

export class NonceStore {
  /** @type {Map<string, {secret: Uint8Array, binding: Buffer, expiresAt: number}>} */
  #live = new Map();
  /** @type {Map<string, "spent" | "expired">} */
  #ended = new Map();

  /**
   * Refuses an id that has been used, or one session too many.
   * @param {string} sessionId
   */
  admit(sessionId) {
    this.#expire();
    if (this.#live.has(sessionId) || this.#ended.has(sessionId)) throw reuse(sessionId);
    if (this.#live.size >= MAX_LIVE) throw new Refusal("musig2.session_limit", `${MAX_LIVE} nonces are already live`);
  }

  /**
   * @param {string} sessionId an admitted id
   * @param {Uint8Array} secret
   * @param {Buffer} binding what the nonce is for
   */
  keep(sessionId, secret, binding) {
    this.#live.set(sessionId, { secret, binding, expiresAt: performance.now() + LIFETIME_MS });
  }

  /**
   * Hands out the secret nonce, once, and only for what it was made for.
   * @param {string} sessionId
   * @param {Buffer} binding
   */
  take(sessionId, binding) {
    this.#expire();
    const ending = this.#ended.get(sessionId);
    if (ending === "spent") throw reuse(sessionId);
    if (ending === "expired") throw new Refusal("musig2.session_expired", `the nonce of ${sessionId} has expired`);
    const nonce = this.#live.get(sessionId);
    if (!nonce) throw new Refusal("musig2.session_missing", `no nonce was made for ${sessionId}`);
    if (!nonce.binding.equals(binding)) {
      throw new Refusal("musig2.session_mismatch", `${sessionId} began with another transaction, key or public nonce`);
    }
    this.#live.delete(sessionId);
    this.#ended.set(sessionId, "spent");
    return nonce.secret;
  }

  #expire() {
    for (const [sessionId, { secret, expiresAt }] of this.#live) {
      if (expiresAt > performance.now()) continue;
      secret.fill(0);
      this.#live.delete(sessionId);
      this.#ended.set(sessionId, "expired");
    }
  }
}

/** @param {string} sessionId */
function reuse(sessionId) {
  return new Refusal("musig2.nonce_reuse", `${sessionId} has been used`);
}
