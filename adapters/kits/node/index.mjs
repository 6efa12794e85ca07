// The Node kit. Import it before the library, so that stdout is guarded while the library loads.

import "./web-crypto.mjs";

export { serve } from "./serve.mjs";
export { ALL_SCRIPT_TYPES, ECDSA_SCRIPT_TYPES } from "./capabilities.mjs";
export { installedVersion, isBefore } from "./identity.mjs";
export { Refusal, unsupported } from "./refusal.mjs";
export { signWherePossible } from "./signing.mjs";
