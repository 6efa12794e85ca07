// Finds a PSBT's unsigned transaction from the framing and the fields that define it.
// Nothing else is checked: any other defect is for the library to find.

import { createHash } from "node:crypto";

const MAGIC = Buffer.from("70736274ff", "hex");
const GLOBAL = { unsignedTx: 0x00, txVersion: 0x02, fallbackLocktime: 0x03, inputs: 0x04, outputs: 0x05, version: 0xfb };
const INPUT = { txid: 0x0e, outputIndex: 0x0f, sequence: 0x10, timeLocktime: 0x11, heightLocktime: 0x12 };
const OUTPUT = { amount: 0x03, script: 0x04 };
const VERSION_2 = Buffer.from([2, 0, 0, 0]);
const FINAL_SEQUENCE = Buffer.alloc(4, 0xff);
const NO_LOCKTIME = Buffer.alloc(4);

class Reader {
  #offset = 0;
  #bytes;

  /** @param {Buffer} bytes */
  constructor(bytes) {
    this.#bytes = bytes;
  }

  /** @param {number} length */
  take(length) {
    if (length > this.#bytes.length - this.#offset) throw new Error("the data ends early");
    this.#offset += length;
    return this.#bytes.subarray(this.#offset - length, this.#offset);
  }

  compactSize() {
    const first = this.take(1).readUInt8();
    if (first === 0xfd) return this.take(2).readUInt16LE();
    if (first === 0xfe) return this.take(4).readUInt32LE();
    if (first === 0xff) return Number(this.take(8).readBigUInt64LE());
    return first;
  }

  sized() {
    return this.take(this.compactSize());
  }
}

/** The fields of one map that have no key data. */
class FieldMap {
  /** @type {Map<number, Buffer>} */
  #values = new Map();
  /** @type {Set<number>} */
  #ambiguous = new Set();

  /** @param {Reader} reader */
  constructor(reader) {
    for (let key = reader.sized(); key.length > 0; key = reader.sized()) {
      const value = reader.sized();
      if (key.length > 1) continue;
      if (this.#values.get(key[0])?.equals(value) === false) this.#ambiguous.add(key[0]);
      this.#values.set(key[0], value);
    }
  }

  /**
   * @param {number} type
   * @param {number} [length]
   */
  optional(type, length) {
    // Libraries differ on which of two values they keep, so neither can be vouched for.
    if (this.#ambiguous.has(type)) throw new Error(`${fieldName(type)} has two values`);
    const value = this.#values.get(type);
    if (value && length !== undefined && value.length !== length) {
      throw new Error(`${fieldName(type)} is not ${length} bytes long`);
    }
    return value;
  }

  /**
   * @param {number} type
   * @param {number} [length]
   */
  required(type, length) {
    const value = this.optional(type, length);
    if (!value) throw new Error(`${fieldName(type)} is missing`);
    return value;
  }
}

/** @param {number} type */
function fieldName(type) {
  return `field 0x${type.toString(16).padStart(2, "0")}`;
}

/** @param {number} size below 2^32, since it counts something within one request */
function encodeCompactSize(size) {
  if (size < 0xfd) return Buffer.from([size]);
  const width = size <= 0xffff ? 2 : 4;
  const bytes = Buffer.alloc(1 + width, width === 2 ? 0xfd : 0xfe);
  bytes.writeUIntLE(size, 1, width);
  return bytes;
}

/**
 * @param {Reader} reader
 * @param {Buffer} encodedCount
 */
function readMaps(reader, encodedCount) {
  const count = new Reader(encodedCount).compactSize();
  const maps = [];
  while (maps.length < count) maps.push(new FieldMap(reader));
  return maps;
}

/**
 * BIP370, Determining Lock Time: the latest of the kind that every constrained input allows, heights first.
 * @param {FieldMap} global
 * @param {FieldMap[]} inputs
 */
function chooseLocktime(global, inputs) {
  const kinds = [INPUT.heightLocktime, INPUT.timeLocktime];
  const constrained = inputs.filter((input) => kinds.some((kind) => input.optional(kind, 4)));
  if (constrained.length === 0) return global.optional(GLOBAL.fallbackLocktime, 4) ?? NO_LOCKTIME;
  const shared = kinds.find((kind) => constrained.every((input) => input.optional(kind, 4)));
  if (shared === undefined) throw new Error("the inputs' required locktimes conflict");
  return constrained
    .map((input) => input.required(shared, 4))
    .reduce((latest, next) => (next.readUInt32LE() > latest.readUInt32LE() ? next : latest));
}

/**
 * @param {FieldMap} global
 * @param {Reader} reader positioned after the global map
 */
function rebuildTransaction(global, reader) {
  const inputs = readMaps(reader, global.required(GLOBAL.inputs));
  const outputs = readMaps(reader, global.required(GLOBAL.outputs));
  return Buffer.concat([
    global.required(GLOBAL.txVersion, 4),
    encodeCompactSize(inputs.length),
    ...inputs.flatMap((input) => [
      input.required(INPUT.txid, 32),
      input.required(INPUT.outputIndex, 4),
      encodeCompactSize(0),
      input.optional(INPUT.sequence, 4) ?? FINAL_SEQUENCE,
    ]),
    encodeCompactSize(outputs.length),
    ...outputs.flatMap((output) => {
      const script = output.required(OUTPUT.script);
      return [output.required(OUTPUT.amount, 8), encodeCompactSize(script.length), script];
    }),
    chooseLocktime(global, inputs),
  ]);
}

/** @param {Uint8Array | string} data */
export function sha256Digest(data) {
  return `sha256:${createHash("sha256").update(data).digest("hex")}`;
}

/**
 * Throws if the bytes do not define one unsigned transaction.
 * @param {Buffer} psbt
 */
export function commitmentOf(psbt) {
  const reader = new Reader(psbt);
  if (!reader.take(MAGIC.length).equals(MAGIC)) throw new Error("the PSBT magic is missing");
  const global = new FieldMap(reader);
  if (!global.optional(GLOBAL.version)?.equals(VERSION_2)) return sha256Digest(global.required(GLOBAL.unsignedTx));
  const transaction = rebuildTransaction(global, reader);
  // A library that ignores the version would sign that field instead.
  if (global.optional(GLOBAL.unsignedTx)?.equals(transaction) === false) {
    throw new Error(`${fieldName(GLOBAL.unsignedTx)} and the version 2 fields disagree`);
  }
  return sha256Digest(transaction);
}
