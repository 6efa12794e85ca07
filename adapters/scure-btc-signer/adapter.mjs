import { ALL_SCRIPT_TYPES, installedVersion, isBefore, serve, signWherePossible, unsupported } from "../kits/node/index.mjs";
import { Transaction } from "@scure/btc-signer";

/** @import { Constructor } from "../kits/node/types.js" */

const version = installedVersion(import.meta.url, "@scure/btc-signer");
// Those releases know no BIP373 or BIP375 field, and say that they do not support the modifiable flags, which a
// BIP370 constructor works by.
const isBefore24 = isBefore(version, "2.4.0");

/** @type {Constructor<Transaction>} */
const construct = {
  create({ inputsModifiable, outputsModifiable, fallbackLocktime, transactionVersion }) {
    if (!inputsModifiable || !outputsModifiable) throw unsupported("the library cannot clear a modifiable flag");
    return new Transaction({ PSBTVersion: 2, version: transactionVersion, lockTime: fallbackLocktime });
  },
  "add-input": (tx, { previousTxid, outputIndex, sequence, requiredHeightLocktime, requiredTimeLocktime }) =>
    tx.addInput({ txid: previousTxid, index: outputIndex, sequence, requiredHeightLocktime, requiredTimeLocktime }),
  "add-output": (tx, { amountSats, scriptHex }) => tx.addOutput({ amount: BigInt(amountSats), script: scriptHex }),
  "set-sequence": (tx, { index, sequence }) => tx.updateInput(index, { sequence }),
  locktime: (tx) => tx.lockTime,
};

serve({
  name: "scure-btc-signer",
  version,
  psbtVersions: [0, 2],
  scriptTypes: ALL_SCRIPT_TYPES,
  features: ["bip371-fields", "randomized-signatures", ...(isBefore24 ? [] : ["bip373-fields", "bip375-fields"])],

  // The library copies with `slice`, which on a Buffer would share the memory.
  parse: ({ bytes }) => Transaction.fromPSBT(new Uint8Array(bytes)),
  describe: (tx) => ({ psbtVersion: tx.opts.PSBTVersion ?? 0, inputs: tx.inputsLength, outputs: tx.outputsLength }),
  serialize: (tx) => tx.toPSBT(),

  sign(tx, { keys }) {
    signWherePossible(
      tx.inputsLength,
      () => keys,
      (index, { secret }) => {
        const { sighashType } = tx.getInput(index);
        tx.signIdx(new Uint8Array(secret), index, sighashType === undefined ? undefined : [sighashType]);
      },
    );
    return tx;
  },
  combine: (first, rest) => rest.forEach((other) => first.combine(other)),
  finalize: (tx) => tx.finalize(),
  finalizeInput: (tx, index) => tx.finalizeIdx(index),
  extract: (tx) => tx.extract(),
  toV0: (tx) => tx.toPSBT(0),
  toV2: (tx) => tx.toPSBT(2),
  construct: isBefore24 ? undefined : construct,
});
