// The caller's share of BIP373: the MuSig2 module knows no PSBT, and bitcoinjs-lib keeps these fields as unknown pairs.

import { Refusal } from "../kits/node/index.mjs";
import { keyAggregate } from "@scure/btc-signer/musig2.js";
import { Transaction } from "bitcoinjs-lib";

/** @import { Psbt } from "bitcoinjs-lib" */
/** @typedef {{type: number, name: string}} Contribution */

const PARTICIPANTS = 0x1a;
const KEY_LENGTH = 33;
const TAPROOT_PREFIX = Buffer.from([0x51, 0x20]);

/** @type {Contribution} */
export const PUBLIC_NONCE = { type: 0x1b, name: "public nonce" };
/** @type {Contribution} */
export const PARTIAL_SIGNATURE = { type: 0x1c, name: "partial signature" };

/** @param {string} message */
function unusable(message) {
  return new Refusal("reference.musig2_input", message);
}

/** The only input of a PSBT, which spends to an untweaked aggregate key under SIGHASH_DEFAULT. */
export class Musig2Input {
  #psbt;

  /** @param {Psbt} psbt */
  constructor(psbt) {
    this.#psbt = psbt;
    if (psbt.data.inputs.length !== 1) throw unusable("the PSBT must have exactly one input");
    const [{ witnessUtxo, sighashType, unknownKeyVals = [] }] = psbt.data.inputs;
    if (!witnessUtxo) throw unusable("the input has no witness UTXO");
    if (sighashType) throw unusable("the input asks for a sighash type other than SIGHASH_DEFAULT");
    const lists = unknownKeyVals.filter(({ key }) => key[0] === PARTICIPANTS);
    if (lists.length !== 1) throw unusable("the input must have exactly one list of participants");
    const [{ key, value }] = lists;

    this.participants = Array.from({ length: Math.ceil(value.length / KEY_LENGTH) }, (_, index) =>
      value.subarray(index * KEY_LENGTH, (index + 1) * KEY_LENGTH),
    );
    this.aggregateKey = Buffer.from(keyAggregate(this.participants).aggPublicKey.toBytes(true));
    this.outputKey = this.aggregateKey.subarray(1);
    if (!this.aggregateKey.equals(key.subarray(1))) throw unusable("the participants aggregate to another key");
    if (!Buffer.concat([TAPROOT_PREFIX, this.outputKey]).equals(witnessUtxo.script)) {
      throw unusable("the spent output does not pay the untweaked aggregate key");
    }
    const transaction = Transaction.fromBuffer(psbt.data.getTransaction());
    this.sighash = transaction.hashForWitnessV1(0, [witnessUtxo.script], [witnessUtxo.value], Transaction.SIGHASH_DEFAULT);
  }

  /**
   * @param {Contribution} kind
   * @param {Uint8Array} participant
   */
  #keyOf(kind, participant) {
    return Buffer.concat([Buffer.from([kind.type]), participant, this.aggregateKey]);
  }

  /**
   * @param {Contribution} kind
   * @param {Uint8Array} participant
   */
  #find(kind, participant) {
    const wanted = this.#keyOf(kind, participant);
    return this.#psbt.data.inputs[0].unknownKeyVals?.find(({ key }) => wanted.equals(key))?.value;
  }

  /**
   * @param {Contribution} kind
   * @param {Uint8Array} participant
   */
  get(kind, participant) {
    const value = this.#find(kind, participant);
    if (!value) throw unusable(`${Buffer.from(participant).toString("hex")} has no ${kind.name}`);
    return value;
  }

  /**
   * One for each participant, in their order.
   * @param {Contribution} kind
   */
  all(kind) {
    return this.participants.map((participant) => this.get(kind, participant));
  }

  /**
   * @param {Contribution} kind
   * @param {Buffer} participant
   * @param {Uint8Array} value
   */
  add(kind, participant, value) {
    if (!this.participants.some((listed) => participant.equals(listed))) throw unusable("the granted key is not a participant");
    if (this.#find(kind, participant)) throw unusable(`the granted key already has a ${kind.name}`);
    this.#psbt.addUnknownKeyValToInput(0, { key: this.#keyOf(kind, participant), value });
  }
}
