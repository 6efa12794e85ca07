import { ALL_SCRIPT_TYPES, ECDSA_SCRIPT_TYPES, installedVersion, Refusal, serve, signWherePossible } from "../kits/node/index.mjs";
import * as bitcoin from "bitcoinjs-lib";
import * as ecc from "tiny-secp256k1";

/** @import { Key } from "../kits/node/types.js" */

// Both came in 6.1.0. Either is enough, so that a release which renames one does not quietly lose the claim.
const spendsTaproot = "signTaprootInput" in bitcoin.Psbt.prototype || "initEccLib" in bitcoin;
if (spendsTaproot) bitcoin.initEccLib(ecc);

/**
 * @param {Key} key
 * @returns {bitcoin.Signer}
 */
function signerOf({ secret, publicKey }) {
  return {
    publicKey,
    sign: (hash) => Buffer.from(ecc.sign(hash, secret)),
    signSchnorr: (hash) => Buffer.from(ecc.signSchnorr(hash, secret)),
  };
}

/**
 * The library leaves the BIP341 tweak of a key-path key to its caller.
 * @param {Key} key
 * @param {Uint8Array} [merkleRoot]
 * @returns {Key}
 */
function tweaked({ secret, publicKey }, merkleRoot = new Uint8Array()) {
  const hasOddY = publicKey[0] === 0x03;
  const tweak = bitcoin.crypto.taggedHash("TapTweak", Buffer.concat([publicKey.subarray(1), merkleRoot]));
  const outputSecret = ecc.privateAdd(hasOddY ? ecc.privateNegate(secret) : secret, tweak);
  const outputKey = outputSecret && ecc.pointFromScalar(outputSecret, true);
  if (!outputSecret || !outputKey) throw new Refusal("reference.tweak_failed", "the tweaked key is not valid");
  return { secret: Buffer.from(outputSecret), publicKey: Buffer.from(outputKey) };
}

/**
 * @param {{tapInternalKey?: Uint8Array, tapMerkleRoot?: Uint8Array}} input
 * @param {Key[]} keys
 */
function signersFor({ tapInternalKey, tapMerkleRoot }, keys) {
  if (!spendsTaproot) return keys.map(signerOf);
  const internalKeys = keys.filter((key) => tapInternalKey && key.publicKey.subarray(1).equals(tapInternalKey));
  return [...internalKeys.map((key) => tweaked(key, tapMerkleRoot)), ...keys].map(signerOf);
}

serve({
  name: "bitcoinjs-lib",
  version: installedVersion(import.meta.url, "bitcoinjs-lib"),
  psbtVersions: [0],
  scriptTypes: ALL_SCRIPT_TYPES,
  spendableScriptTypes: spendsTaproot ? ALL_SCRIPT_TYPES : ECDSA_SCRIPT_TYPES,
  // Which BIP371 checks run follows the bip174 that npm resolves, not the release, so every release is held to them.
  features: ["native-base64", "bip371-fields"],

  parse: ({ base64 }) => bitcoin.Psbt.fromBase64(base64),
  describe: ({ data }) => ({ psbtVersion: 0, inputs: data.inputs.length, outputs: data.outputs.length }),
  serialize: (psbt) => psbt.toBase64(),

  sign(psbt, { keys }) {
    const { inputs } = psbt.data;
    signWherePossible(
      inputs.length,
      (index) => signersFor(inputs[index], keys),
      (index, signer) => {
        const { sighashType } = inputs[index];
        psbt.signInput(index, signer, sighashType === undefined ? undefined : [sighashType]);
      },
    );
    return psbt;
  },
  combine: (first, rest) => first.combine(...rest),
  finalize: (psbt) => psbt.finalizeAllInputs(),
  finalizeInput: (psbt, index) => psbt.finalizeInput(index),
  extract: (psbt) => psbt.extractTransaction().toBuffer(),
});
