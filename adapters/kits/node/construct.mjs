import { parse, serialize } from "./codec.mjs";
import { amount, closed, flag, hex, int32, oneOf, optional, text, txid, uint32 } from "./payload.mjs";
import { adapterFault, askLibrary, Refusal, unsupported } from "./refusal.mjs";

/** @import { Adapter, Checked, Constructor, Field, Json, Operation } from "./types.js" */

const FAILED = "construct.failed";

/**
 * @template Psbt
 * @param {Adapter<Psbt>} adapter
 * @param {Constructor<Psbt>} construct
 * @returns {Operation}
 */
export function constructOperation(adapter, construct) {
  /**
   * @template {Record<string, Field<unknown>>} Fields
   * @param {((psbt: Psbt, fields: Checked<Fields>) => void) | undefined} change
   * @param {Fields} fields
   * @returns {(payload: Json) => Psbt}
   */
  const editing = (change, fields) => (payload) => {
    if (!change) throw unsupported(`the action ${payload.action} is not declared`);
    const checked = closed(payload, { ...fields, action: text, psbt: text });
    const psbt = parse(adapter, /** @type {string} */ (checked.psbt));
    askLibrary(FAILED, () => change(psbt, checked));
    return psbt;
  };

  /** @param {Json} payload */
  const create = (payload) => {
    const fields = closed(payload, {
      action: text,
      inputsModifiable: flag,
      outputsModifiable: flag,
      fallbackLocktime: uint32,
      transactionVersion: optional(int32),
    });
    return askLibrary(FAILED, () => construct.create(fields));
  };

  /**
   * The library has made the edit, so finding no locktime must not read as a refusal.
   * @param {Psbt} psbt
   */
  const locktimeOf = (psbt) => {
    if (!construct.locktime) return undefined;
    try {
      const locktime = askLibrary(FAILED, () => construct.locktime?.(psbt));
      // A getter that a release has renamed reads as undefined, and throws nothing.
      if (locktime === undefined) throw adapterFault("the library's locktime is undefined");
      return locktime;
    } catch (error) {
      if (error instanceof Refusal && error.errorClass === FAILED) return undefined;
      throw error;
    }
  };

  const actions = new Map(
    Object.entries({
      create,
      "add-input": editing(construct["add-input"], {
        previousTxid: txid,
        outputIndex: uint32,
        sequence: optional(uint32),
        requiredHeightLocktime: optional(uint32),
        requiredTimeLocktime: optional(uint32),
      }),
      "add-output": editing(construct["add-output"], { amountSats: amount, scriptHex: hex }),
      "remove-input": editing(construct["remove-input"], { index: uint32 }),
      "remove-output": editing(construct["remove-output"], { index: uint32 }),
      "set-sequence": editing(construct["set-sequence"], { index: uint32, sequence: uint32 }),
      seal: editing(construct.seal, { scope: oneOf("inputs", "outputs", "all") }),
    }),
  );

  return (payload) => {
    const action = text.accepts(payload.action) && actions.get(payload.action);
    if (!action) throw new Refusal("protocol.invalid_payload", `action must be one of ${[...actions.keys()].join(", ")}`);
    const psbt = action(payload);
    return { ...serialize(adapter, psbt), locktime: locktimeOf(psbt) };
  };
}
