import { expectLibraryRefusal, messageOf, Refusal } from "./refusal.mjs";

/**
 * Offers each input its keys, and fails only if the library made no signature.
 * The libraries' own sign-everything calls do the same, but discard the reasons.
 * @template Signer
 * @param {number} inputCount
 * @param {(index: number) => Signer[]} signersFor
 * @param {(index: number, signer: Signer) => unknown} signInput
 */
export function signWherePossible(inputCount, signersFor, signInput) {
  const reasons = new Set();
  let signed = false;
  for (let index = 0; index < inputCount; index++) {
    for (const signer of signersFor(index)) {
      try {
        signInput(index, signer);
        signed = true;
      } catch (error) {
        expectLibraryRefusal(error);
        reasons.add(messageOf(error));
      }
    }
  }
  if (signed) return;
  if (reasons.size === 0) throw new Refusal("reference.nothing_to_sign", "there is no input, or no granted key");
  throw new Error([...reasons].join("; "));
}
