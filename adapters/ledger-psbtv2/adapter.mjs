import { installedVersion, serve } from "../kits/node/index.mjs";
import { createRequire } from "node:module";

// The package's ES build omits file extensions, so Node can load only its CommonJS build.
/** @type {typeof import("@ledgerhq/psbtv2")} */
const { PsbtV2 } = createRequire(import.meta.url)("@ledgerhq/psbtv2");

const ALLOW_TX_VERSION_1 = true;

// The library has field setters, but leaves counts and modifiable flags to its caller: it is no constructor.
serve({
  name: "ledger-psbtv2",
  version: installedVersion(import.meta.url, "@ledgerhq/psbtv2"),
  psbtVersions: [2],
  scriptTypes: ["p2pkh", "p2wpkh", "p2sh-p2wpkh", "p2tr-keypath"],

  parse({ bytes }) {
    const psbt = new PsbtV2();
    psbt.deserialize(bytes);
    return psbt;
  },
  // Whatever it accepts, it has read as version 2. Its version getter throws on some PSBTs that it accepts.
  describe: (psbt) => ({ psbtVersion: 2, inputs: psbt.getGlobalInputCount(), outputs: psbt.getGlobalOutputCount() }),
  serialize: (psbt) => psbt.serialize(),

  fromV0: ({ bytes }) => PsbtV2.fromV0(bytes, ALLOW_TX_VERSION_1),
});
