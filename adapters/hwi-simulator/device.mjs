// A simulated signing device behind HWI's command line: one command, then one JSON value on stdout.
// What HWI has no argument for comes from the environment: SIMULATED_FIXTURE_ID names the grant
// that the device holds, and SIMULATED_USER_ACTION is the button that its user presses.

import { readFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { enforceGrant, grantedKeys } from "../kits/node/grants.mjs";
import { messageOf } from "../kits/node/refusal.mjs";
import { ERROR, FINGERPRINT } from "./hwi.mjs";

const DEVICE = {
  type: "simulator",
  model: "psbt_farm_simulator",
  path: "simulator",
  fingerprint: FINGERPRINT,
  needs_pin_sent: false,
  needs_passphrase_sent: false,
};

/** @param {Buffer} bytes */
async function signTransaction(bytes) {
  const { SIMULATED_FIXTURE_ID: fixtureId = "", SIMULATED_USER_ACTION: userAction } = process.env;
  enforceGrant(fixtureId, bytes);
  // Loaded here so that `enumerate` does not wait for them.
  const [{ Psbt }, ecc] = await Promise.all([import("bitcoinjs-lib"), import("tiny-secp256k1")]);
  const psbt = Psbt.fromBuffer(bytes);
  if (userAction !== "approve") return { error: "signtx canceled by the user", code: ERROR.actionCanceled };

  let signed = false;
  psbt.data.inputs.forEach(({ bip32Derivation = [], sighashType }, index) => {
    const origins = bip32Derivation.filter((origin) => Buffer.from(origin.masterFingerprint).toString("hex") === FINGERPRINT);
    for (const { secret, publicKey } of grantedKeys(fixtureId)) {
      if (!origins.some((origin) => publicKey.equals(origin.pubkey))) continue;
      if (psbt.getInputType(index) !== "witnesspubkeyhash") continue;
      const allowed = sighashType === undefined ? undefined : [sighashType];
      psbt.signInput(index, { publicKey, sign: (hash) => ecc.sign(hash, secret) }, allowed);
      signed = true;
    }
  });
  return { psbt: psbt.toBase64(), signed };
}

/** @param {string[]} args */
async function run(args) {
  const fromStdin = args.includes("--stdin") ? (readFileSync(0, "utf8").match(/\S+/g) ?? []) : [];
  const { values, positionals } = parseArgs({
    args: [...args, ...fromStdin],
    options: { fingerprint: { type: "string" }, chain: { type: "string" }, stdin: { type: "boolean" } },
    allowPositionals: true,
  });
  const [command, psbt] = positionals;
  if (command === "enumerate") return [DEVICE];
  if (command !== "signtx" || !psbt) return { error: "expected enumerate, or signtx and a PSBT", code: ERROR.missingArguments };
  if (values.fingerprint !== FINGERPRINT) return { error: "no device has that fingerprint", code: ERROR.connection };
  if (values.chain !== "regtest") return { error: "the device signs on regtest only", code: ERROR.badArgument };
  return signTransaction(Buffer.from(psbt, "base64")).catch((error) => ({ error: messageOf(error), code: ERROR.invalidTransaction }));
}

const reply = await run(process.argv.slice(2)).catch((error) => ({ error: messageOf(error), code: ERROR.missingArguments }));
console.log(JSON.stringify(reply));
