// The host side of HWI's JSON command line. The keys stay with the device.

import { installedVersion, Refusal, serve } from "../kits/node/index.mjs";
import { Psbt } from "bitcoinjs-lib";
import { askDevice } from "./device-process.mjs";
import { FINGERPRINT } from "./hwi.mjs";

serve({
  name: "hwi-simulator",
  version: installedVersion(import.meta.url),
  psbtVersions: [0],
  scriptTypes: ["p2wpkh"],
  features: ["companion-parser", "simulated-user-confirmation-v1"],

  parse: ({ bytes }) => Psbt.fromBuffer(bytes),
  describe: ({ data }) => ({ psbtVersion: 0, inputs: data.inputs.length, outputs: data.outputs.length }),
  serialize: (psbt) => psbt.toBuffer(),

  sign(psbt, { fixtureId, userAction }) {
    const devices = /** @type {{fingerprint: string}[]} */ (askDevice(["enumerate"]));
    if (!devices.some((device) => device.fingerprint === FINGERPRINT)) {
      throw new Refusal("hwi.device_missing", `no device has the fingerprint ${FINGERPRINT}`);
    }
    // The PSBT goes by stdin because Linux limits one argument to 128 KiB.
    const reply = /** @type {{psbt: string, signed: boolean}} */ (
      askDevice(["--stdin", "--fingerprint", FINGERPRINT, "--chain", "regtest", "signtx"], `${psbt.toBase64()}\n`, {
        SIMULATED_FIXTURE_ID: fixtureId,
        SIMULATED_USER_ACTION: userAction,
      })
    );
    if (!reply.signed) throw new Refusal("hwi.key_origin_mismatch", "no P2WPKH input names the device's key and fingerprint");
    return Psbt.fromBase64(reply.psbt);
  },
});
