// What the host and the simulated device both know.

export const FINGERPRINT = "73c5da0a";

/** HWI's error codes. */
export const ERROR = { missingArguments: -2, connection: -3, invalidTransaction: -5, badArgument: -7, actionCanceled: -14 };
