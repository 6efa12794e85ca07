// What an adapter declares. It has an operation exactly when it has the function for it.
// An error that such a function throws is the library's refusal, unless it is a `Refusal`, or a TypeError
// or ReferenceError of the adapter's own code, which is the farm's fault.

export type ScriptType =
  | "p2pkh"
  | "p2wpkh"
  | "p2sh-p2wpkh"
  | "p2sh-p2wsh"
  | "p2wsh"
  | "p2tr-keypath"
  | "p2tr-scriptpath";

/** A PSBT as the library wrote it: bytes, or base64. */
export type Encoded = Uint8Array | string;

/** A PSBT from a request. Use `base64`, which is unchecked, only with the `native-base64` feature. */
export interface Source {
  readonly base64: string;
  readonly bytes: Buffer;
}

export interface Key {
  secret: Buffer;
  publicKey: Buffer;
}

/** A request whose transaction matches its grant. */
export interface Granted {
  fixtureId: string;
  readonly keys: Key[];
  sighashType?: number;
  userAction?: "approve" | "reject";
}

export interface NewPsbt {
  inputsModifiable: boolean;
  outputsModifiable: boolean;
  fallbackLocktime: number;
  transactionVersion?: number;
}

export interface NewInput {
  /** Hex, in display order. */
  previousTxid: string;
  outputIndex: number;
  sequence?: number;
  requiredHeightLocktime?: number;
  requiredTimeLocktime?: number;
}

export interface Constructor<Psbt> {
  create(fields: NewPsbt): Psbt;
  "add-input"(psbt: Psbt, fields: NewInput): void;
  "add-output"(psbt: Psbt, fields: { amountSats: number; scriptHex: string }): void;
  "remove-input"?(psbt: Psbt, fields: { index: number }): void;
  "remove-output"?(psbt: Psbt, fields: { index: number }): void;
  "set-sequence"?(psbt: Psbt, fields: { index: number; sequence: number }): void;
  seal?(psbt: Psbt, fields: { scope: "inputs" | "outputs" | "all" }): void;
  locktime?(psbt: Psbt): number;
}

export interface Musig2<Psbt> {
  nonce(psbt: Psbt, granted: Granted, sessionId: string): void;
  partialSign(psbt: Psbt, granted: Granted, sessionId: string): void;
  aggregate(psbt: Psbt): void;
}

/** `Psbt` is the library's own type. Functions that return nothing change it in place. */
export interface Adapter<Psbt> {
  name: string;
  version: string;
  psbtVersions: (0 | 2)[];
  /** Claimed for every operation that the adapter has. */
  scriptTypes: readonly ScriptType[];
  /** In their place for signing and finalizing, if the library carries more types than it can spend. */
  spendableScriptTypes?: readonly ScriptType[];
  /** Only those that do not follow from the functions below. */
  features?: string[];

  parse(source: Source): Psbt;
  describe(psbt: Psbt): { psbtVersion: number; inputs: number; outputs: number };
  serialize(psbt: Psbt): Encoded;

  /** Returns the signed PSBT, which may be the one that it was given. */
  sign?(psbt: Psbt, granted: Granted): Psbt;
  combine?(first: Psbt, rest: Psbt[]): void;
  finalize?(psbt: Psbt): void;
  finalizeInput?(psbt: Psbt, index: number): void;
  extract?(psbt: Psbt): Uint8Array;
  toV0?(psbt: Psbt): Encoded;
  toV2?(psbt: Psbt): Encoded;
  /** In place of `toV2`, for a library that can read PSBTv0 only by converting it. */
  fromV0?(source: Source): Psbt;
  construct?: Constructor<Psbt>;
  musig2?: Musig2<Psbt>;
}

export type Json = Record<string, unknown>;

/** Checks a payload, runs it and returns the output. */
export type Operation = (payload: Json) => Json;

/** A rule for one payload value. */
export interface Field<Value> {
  expected: string;
  accepts(value: unknown): value is Value;
}

export type Checked<Fields> = { [Name in keyof Fields]: Fields[Name] extends Field<infer Value> ? Value : never };
