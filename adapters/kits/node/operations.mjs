// Turns an adapter's library calls into the protocol's operations.

import { edit, parse, serialize } from "./codec.mjs";
import { constructOperation } from "./construct.mjs";
import { enforceGrant, grantedKeys } from "./grants.mjs";
import { base64Of, closed, indexList, oneOf, optional, psbtList, safeId, sourceOf, text, uint32, undeclared } from "./payload.mjs";
import { askLibrary, Refusal, unsupported } from "./refusal.mjs";

/** @import { Adapter, Granted, Json, Musig2, Operation } from "./types.js" */

const FIXTURE_KEYS = { psbt: text, network: text, fixtureId: safeId };

/**
 * @param {Omit<Granted, "keys"> & {psbt: string, network?: string}} request MuSig2 requests name no network
 * @returns {Granted}
 */
function authorize({ psbt, network = "regtest", fixtureId, sighashType, userAction }) {
  if (network !== "regtest") throw new Refusal("policy.network_not_allowed", "only regtest is allowed");
  enforceGrant(fixtureId, sourceOf(psbt).bytes);
  return {
    fixtureId,
    sighashType,
    userAction,
    get keys() {
      return grantedKeys(fixtureId);
    },
  };
}

/**
 * @template Psbt
 * @param {Adapter<Psbt>} adapter
 * @returns {Operation}
 */
function convertOperation(adapter) {
  return (payload) => {
    const { psbt, targetVersion } = closed(payload, { psbt: text, targetVersion: oneOf(0, 2) });
    const { toV0, toV2, fromV0 } = adapter;
    if (targetVersion === 2 && fromV0) {
      return serialize(adapter, askLibrary("conversion.failed", () => fromV0(sourceOf(psbt))));
    }
    const convert = targetVersion === 2 ? toV2 : toV0;
    if (!convert) throw unsupported(`conversion to version ${targetVersion} is not declared`);
    const parsed = parse(adapter, psbt);
    return { psbt: base64Of(askLibrary("conversion.failed", () => convert(parsed))) };
  };
}

/**
 * @template Psbt
 * @param {Adapter<Psbt>} adapter
 * @param {Musig2<Psbt>} musig2
 * @returns {Record<string, Operation>}
 */
function musig2Operations(adapter, musig2) {
  /**
   * @param {string} errorClass
   * @param {Musig2<Psbt>["nonce"]} step
   * @returns {Operation}
   */
  const round = (errorClass, step) => (payload) => {
    const request = closed(payload, { psbt: text, fixtureId: safeId, sessionId: safeId });
    const granted = authorize(request);
    return edit(adapter, request.psbt, errorClass, (psbt) => step(psbt, granted, request.sessionId));
  };
  return {
    "musig2-nonce": round("musig2.nonce", musig2.nonce),
    "musig2-partial-sign": round("musig2.partial_sign", musig2.partialSign),
    "musig2-aggregate": (payload) => {
      const request = closed(payload, { psbt: text, fixtureId: safeId });
      authorize(request);
      return edit(adapter, request.psbt, "musig2.aggregate", musig2.aggregate);
    },
  };
}

/**
 * Every operation that the adapter has, except `hello`.
 * @template Psbt
 * @param {Adapter<Psbt>} adapter
 * @returns {Map<string, Operation>}
 */
export function operationsOf(adapter) {
  const { sign, combine, finalize, finalizeInput, extract, construct, musig2, features = [] } = adapter;
  /** @type {Map<string, Operation>} */
  const operations = new Map();
  /** @param {Json} payload */
  const onlyPsbt = (payload) => closed(payload, { psbt: text }).psbt;

  operations.set("native-parse", (payload) => ({
    nativeParser: adapter.name,
    ...adapter.describe(parse(adapter, onlyPsbt(payload), "psbt.native_parse_failed")),
  }));
  operations.set("roundtrip", (payload) => serialize(adapter, parse(adapter, onlyPsbt(payload))));

  if (sign) {
    const fields = {
      ...FIXTURE_KEYS,
      sighashType: features.includes("caller-sighash-v1") ? optional(uint32) : undeclared,
      userAction: features.includes("simulated-user-confirmation-v1") ? oneOf("approve", "reject") : undeclared,
    };
    operations.set("sign", (payload) => {
      const request = closed(payload, fields);
      const granted = authorize(request);
      const psbt = parse(adapter, request.psbt);
      return serialize(adapter, askLibrary("signing.failed", () => sign(psbt, granted)));
    });
  }
  if (combine) {
    operations.set("combine", (payload) => {
      const [first, ...rest] = closed(payload, { psbts: psbtList }).psbts.map((psbt) => parse(adapter, psbt));
      askLibrary("combine.failed", () => combine(first, rest));
      return serialize(adapter, first);
    });
  }
  if (finalize) {
    operations.set("finalize", (payload) => {
      const request = closed(payload, FIXTURE_KEYS);
      authorize(request);
      return edit(adapter, request.psbt, "finalize.failed", finalize);
    });
  }
  if (finalizeInput) {
    operations.set("finalize-inputs", (payload) => {
      const request = closed(payload, { ...FIXTURE_KEYS, inputIndexes: indexList });
      authorize(request);
      return edit(adapter, request.psbt, "finalize.failed", (psbt) => {
        for (const index of request.inputIndexes) finalizeInput(psbt, index);
      });
    });
  }
  if (extract) {
    operations.set("extract", (payload) => {
      const psbt = parse(adapter, onlyPsbt(payload));
      return { transaction: Buffer.from(askLibrary("extract.failed", () => extract(psbt))).toString("hex") };
    });
  }
  if (adapter.toV0 || adapter.toV2 || adapter.fromV0) operations.set("convert", convertOperation(adapter));
  if (construct) operations.set("construct", constructOperation(adapter, construct));
  return musig2 ? new Map([...operations, ...Object.entries(musig2Operations(adapter, musig2))]) : operations;
}
