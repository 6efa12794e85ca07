/** @import { Adapter, ScriptType } from "./types.js" */

/** @type {readonly ScriptType[]} */
export const ECDSA_SCRIPT_TYPES = ["p2pkh", "p2wpkh", "p2sh-p2wpkh", "p2sh-p2wsh", "p2wsh"];
/** @type {readonly ScriptType[]} */
export const ALL_SCRIPT_TYPES = [...ECDSA_SCRIPT_TYPES, "p2tr-keypath", "p2tr-scriptpath"];

const SPENDING = ["sign", "finalize", "finalize-inputs"];

/** @param {Record<string, unknown>} claims */
function held(claims) {
  return Object.keys(claims).filter((name) => claims[name]);
}

/**
 * The output of `hello`.
 * @template Psbt
 * @param {Adapter<Psbt>} adapter
 * @param {string[]} operations all but `hello`
 */
export function capabilitiesOf(adapter, operations) {
  const { construct, scriptTypes, spendableScriptTypes = scriptTypes } = adapter;
  const derivedFeatures = held({
    "farm-fixtures-v1": true,
    "fixture-commitment-sha256": true,
    "psbt-v0-to-v2": adapter.toV2 ?? adapter.fromV0,
    "psbt-v2-to-v0": adapter.toV0,
    "bip370-constructor": construct,
    "constructor-remove-v1": construct?.["remove-input"] && construct["remove-output"],
    "constructor-sequence-v1": construct?.["set-sequence"],
    "constructor-seal-v1": construct?.seal,
    "bip370-locktime": construct?.locktime,
    "bip373-musig2-v1": adapter.musig2,
  });
  return {
    operations: ["hello", ...operations],
    roles: held({
      parser: true,
      signer: adapter.sign ?? adapter.musig2,
      combiner: adapter.combine,
      finalizer: adapter.finalize ?? adapter.finalizeInput,
      extractor: adapter.extract,
      constructor: construct,
    }),
    psbtVersions: adapter.psbtVersions,
    scriptTypes,
    operationScriptTypes: Object.fromEntries(
      operations
        .filter((name) => name !== "native-parse")
        .map((name) => [name, SPENDING.includes(name) ? spendableScriptTypes : scriptTypes]),
    ),
    features: [...new Set([...derivedFeatures, ...(adapter.features ?? [])])],
  };
}
