import { ALL_SCRIPT_TYPES, installedVersion, isBefore, serve, unsupported } from "../kits/node/index.mjs";

/** @typedef {import("@caravan/psbt").PsbtV2} PsbtV2 */

const version = installedVersion(import.meta.url, "@caravan/psbt");
// 1.x is bundled for browsers, and reads `self` as it loads.
if (isBefore(version, "2.0.0")) Object.assign(globalThis, { self: globalThis });
const { PsbtV2 } = await import("@caravan/psbt");

const ALLOW_TX_VERSION_1 = true;
const FLAGS_OF_SCOPE = { inputs: ["INPUTS"], outputs: ["OUTPUTS"], all: ["INPUTS", "OUTPUTS"] };

/**
 * @param {PsbtV2} psbt
 * @param {keyof FLAGS_OF_SCOPE} scope
 */
function seal(psbt, scope) {
  psbt.PSBT_GLOBAL_TX_MODIFIABLE = psbt.PSBT_GLOBAL_TX_MODIFIABLE.filter((flag) => !FLAGS_OF_SCOPE[scope].includes(flag));
}

/**
 * A later release than the one that added a method must have it, so that a renamed one is an error and no lost claim.
 * @template Call
 * @param {string} release
 * @param {keyof PsbtV2} method
 * @param {Call} call
 */
function since(release, method, call) {
  return method in PsbtV2.prototype || !isBefore(version, release) ? call : undefined;
}

serve({
  name: "caravan-psbt",
  version,
  psbtVersions: [2],
  scriptTypes: ALL_SCRIPT_TYPES,
  features: ["native-base64"],

  parse: ({ base64 }) => new PsbtV2(base64, ALLOW_TX_VERSION_1),
  describe: (psbt) => ({ psbtVersion: 2, inputs: psbt.PSBT_GLOBAL_INPUT_COUNT, outputs: psbt.PSBT_GLOBAL_OUTPUT_COUNT }),
  serialize: (psbt) => psbt.serialize("base64"),

  combine: since("2.1.0", "combine", (first, rest) => first.combine(rest)),
  fromV0: ({ base64 }) => PsbtV2.FromV0(base64, ALLOW_TX_VERSION_1),
  toV0: since("1.8.0", "toV0", (psbt) => psbt.toV0("base64")),

  construct: {
    create({ inputsModifiable, outputsModifiable, fallbackLocktime, transactionVersion }) {
      const psbt = new PsbtV2();
      psbt.PSBT_GLOBAL_FALLBACK_LOCKTIME = fallbackLocktime;
      if (transactionVersion !== undefined) psbt.PSBT_GLOBAL_TX_VERSION = transactionVersion;
      if (!inputsModifiable) seal(psbt, "inputs");
      if (!outputsModifiable) seal(psbt, "outputs");
      return psbt;
    },
    "add-input"(psbt, { previousTxid, outputIndex, sequence, requiredHeightLocktime, requiredTimeLocktime }) {
      if (requiredHeightLocktime !== undefined || requiredTimeLocktime !== undefined) {
        throw unsupported("the library cannot give an input a required locktime");
      }
      // `addInput` takes the id in wire order, as the library's own `FromV0` passes it.
      psbt.addInput({ previousTxId: Buffer.from(previousTxid, "hex").reverse(), outputIndex, sequence });
    },
    "add-output": (psbt, { amountSats, scriptHex }) => psbt.addOutput({ amount: amountSats, script: Buffer.from(scriptHex, "hex") }),
    "remove-input": (psbt, { index }) => psbt.deleteInput(index),
    "remove-output": (psbt, { index }) => psbt.deleteOutput(index),
    "set-sequence": since("1.8.0", "setInputSequence", (psbt, { index, sequence }) => psbt.setInputSequence(index, sequence)),
    seal: (psbt, { scope }) => seal(psbt, scope),
    locktime({ nLockTime }) {
      if (nLockTime === null) throw new Error("nLockTime is null");
      return nLockTime;
    },
  },
});
