// Checks the shape of a request. Whether a well-formed value makes sense is the library's to say.

import { Refusal } from "./refusal.mjs";

/** @import { Checked, Encoded, Field, Json, Source } from "./types.js" */

/**
 * @template Value
 * @param {string} expected
 * @param {(value: unknown) => boolean} accepts
 */
function field(expected, accepts) {
  return /** @type {Field<Value>} */ ({ expected, accepts });
}

/**
 * @param {string} expected
 * @param {RegExp} pattern
 * @returns {Field<string>}
 */
function matching(expected, pattern) {
  return field(expected, (value) => typeof value === "string" && pattern.test(value));
}

/**
 * @param {number} min
 * @param {number} max
 * @returns {Field<number>}
 */
function integer(min, max) {
  return field(
    `an integer from ${min} to ${max}`,
    (value) => typeof value === "number" && Number.isInteger(value) && value >= min && value <= max,
  );
}

/**
 * @template {string | number | boolean} const Value
 * @param {Value[]} choices
 * @returns {Field<Value>}
 */
export function oneOf(...choices) {
  return field(choices.join(" or "), (value) => choices.some((choice) => choice === value));
}

/**
 * @template Value
 * @param {Field<Value>} rule
 * @returns {Field<Value | undefined>}
 */
export function optional(rule) {
  return field(rule.expected, (value) => value === undefined || rule.accepts(value));
}

/** @type {Field<string>} */
export const text = field("a string", (value) => typeof value === "string");
/** @type {Field<Json>} */
export const object = field("an object", (value) => typeof value === "object" && value !== null && !Array.isArray(value));
/** @type {Field<undefined>} */
export const undeclared = field("left out, as its feature is not declared", (value) => value === undefined);
export const flag = oneOf(true, false);
export const safeId = matching("a safe id", /^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$/);
export const txid = matching("64 lower-case hex digits", /^[0-9a-f]{64}$/);
export const uint32 = integer(0, 2 ** 32 - 1);
export const int32 = integer(-(2 ** 31), 2 ** 31 - 1);
export const amount = integer(0, Number.MAX_SAFE_INTEGER);
/** @type {Field<string>} */
export const hex = field("lower-case hex", (value) => text.accepts(value) && Buffer.from(value, "hex").toString("hex") === value);
/** @type {Field<string[]>} */
export const psbtList = field(
  "2 to 16 strings",
  (value) => Array.isArray(value) && value.length >= 2 && value.length <= 16 && value.every(text.accepts),
);
/** @type {Field<number[]>} */
export const indexList = field(
  "one or more distinct indexes",
  (value) => Array.isArray(value) && value.length > 0 && value.every(uint32.accepts) && new Set(value).size === value.length,
);

/**
 * Returns the object if it has the listed keys and no others.
 * @template {Record<string, Field<unknown>>} Fields
 * @param {Json} given
 * @param {Fields} fields
 */
export function closed(given, fields, errorClass = "protocol.invalid_payload") {
  const unknown = Object.keys(given).find((name) => !Object.hasOwn(fields, name));
  if (unknown !== undefined) throw new Refusal(errorClass, `unknown key ${JSON.stringify(unknown)}`);
  for (const [name, rule] of Object.entries(fields)) {
    if (!rule.accepts(given[name])) throw new Refusal(errorClass, `${name} must be ${rule.expected}`);
  }
  return /** @type {Checked<Fields>} */ (given);
}

/**
 * @param {string} base64
 * @returns {Source}
 */
export function sourceOf(base64) {
  return {
    base64,
    get bytes() {
      const bytes = Buffer.from(base64, "base64");
      if (bytes.toString("base64") !== base64) throw new Refusal("protocol.invalid_payload", "a PSBT is not canonical base64");
      return bytes;
    },
  };
}

/** @param {Encoded} psbt */
export function base64Of(psbt) {
  return typeof psbt === "string" ? psbt : Buffer.from(psbt).toString("base64");
}
