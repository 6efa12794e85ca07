// Node 18 has no global `crypto`. A library that takes its randomness there would be blamed for the host.

import { webcrypto } from "node:crypto";

globalThis.crypto ??= /** @type {Crypto} */ (webcrypto);
