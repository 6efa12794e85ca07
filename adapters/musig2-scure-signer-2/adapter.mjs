import { installedVersion, Refusal, serve } from "../kits/node/index.mjs";
import { nonceAggregate, nonceGen, Session } from "@scure/btc-signer/musig2.js";
import { Psbt } from "bitcoinjs-lib";
import { Musig2Input, PARTIAL_SIGNATURE, PUBLIC_NONCE } from "./musig2-input.mjs";
import { NonceStore } from "./nonce-store.mjs";

/** @import { Granted } from "../kits/node/types.js" */

const nonces = new NonceStore();

/** @param {Granted} granted */
function onlyKey({ keys }) {
  if (keys.length !== 1) throw new Refusal("reference.musig2_key", "the grant must hold exactly one key");
  return keys[0];
}

/**
 * The sighash covers the transaction and the spent output, and through that the participants.
 * @param {Musig2Input} input
 * @param {Buffer} publicKey
 */
function bindingOf(input, publicKey) {
  return Buffer.concat([input.sighash, publicKey, input.get(PUBLIC_NONCE, publicKey)]);
}

/** @param {Musig2Input} input */
function sessionOf(input) {
  return new Session(nonceAggregate(input.all(PUBLIC_NONCE)), input.participants, input.sighash);
}

serve({
  name: "musig2-scure-signer-2",
  version: installedVersion(import.meta.url, "@scure/btc-signer"),
  psbtVersions: [0],
  scriptTypes: ["p2tr-keypath"],
  features: ["companion-parser", "randomized-signatures"],

  parse: ({ bytes }) => Psbt.fromBuffer(bytes),
  describe: ({ data }) => ({ psbtVersion: 0, inputs: data.inputs.length, outputs: data.outputs.length }),
  serialize: (psbt) => psbt.toBuffer(),

  musig2: {
    nonce(psbt, granted, sessionId) {
      nonces.admit(sessionId);
      const { secret, publicKey } = onlyKey(granted);
      const input = new Musig2Input(psbt);
      const nonce = nonceGen(publicKey, secret, input.outputKey, input.sighash);
      input.add(PUBLIC_NONCE, publicKey, nonce.public);
      nonces.keep(sessionId, nonce.secret, bindingOf(input, publicKey));
    },
    partialSign(psbt, granted, sessionId) {
      const { secret, publicKey } = onlyKey(granted);
      const input = new Musig2Input(psbt);
      const session = sessionOf(input);
      const secretNonce = nonces.take(sessionId, bindingOf(input, publicKey));
      input.add(PARTIAL_SIGNATURE, publicKey, session.sign(secretNonce, secret));
    },
    aggregate(psbt) {
      const input = new Musig2Input(psbt);
      const session = sessionOf(input);
      const publicNonces = input.all(PUBLIC_NONCE);
      const partials = input.all(PARTIAL_SIGNATURE);
      const invalid = partials.findIndex((partial, index) => !session.partialSigVerify(partial, publicNonces, index));
      if (invalid !== -1) throw new Refusal("musig2.partial_verify", `partialSigVerify is false for participant ${invalid}`);
      psbt.updateInput(0, { tapKeySig: session.partialSigAgg(partials) });
    },
  },
});
