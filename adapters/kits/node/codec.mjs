import { base64Of, sourceOf } from "./payload.mjs";
import { askLibrary } from "./refusal.mjs";

/** @import { Adapter } from "./types.js" */

/**
 * @template Psbt
 * @param {Adapter<Psbt>} adapter
 * @param {string} base64
 */
export function parse(adapter, base64, errorClass = "psbt.parse_failed") {
  return askLibrary(errorClass, () => adapter.parse(sourceOf(base64)));
}

/**
 * @template Psbt
 * @param {Adapter<Psbt>} adapter
 * @param {Psbt} psbt
 */
export function serialize(adapter, psbt) {
  return { psbt: base64Of(askLibrary("psbt.serialize_failed", () => adapter.serialize(psbt))) };
}

/**
 * Parses a PSBT, lets the library change it in place and serializes it.
 * @template Psbt
 * @param {Adapter<Psbt>} adapter
 * @param {string} base64
 * @param {string} errorClass
 * @param {(psbt: Psbt) => void} change
 */
export function edit(adapter, base64, errorClass, change) {
  const psbt = parse(adapter, base64);
  askLibrary(errorClass, () => change(psbt));
  return serialize(adapter, psbt);
}
