const BUNDLE_URL = new URL("../..", import.meta.url).href;
const HOST_ERROR_CODES = ["MODULE_NOT_FOUND", "ERR_MODULE_NOT_FOUND", "EACCES", "EPERM"];

/** An answer other than `ok`, with the class that says who refused. */
export class Refusal extends Error {
  /**
   * @param {string} errorClass
   * @param {string} message
   * @param {"rejected" | "unsupported" | "crashed"} [status]
   */
  constructor(errorClass, message, status = "rejected") {
    super(message);
    this.errorClass = errorClass;
    this.status = status;
  }
}

/** @param {string} message */
export function unsupported(message) {
  return new Refusal("operation.unsupported", message, "unsupported");
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message || error.name : String(error);
}

/** @param {string} message */
export function adapterFault(message) {
  return new Refusal("adapter.unexpected_failure", message, "crashed");
}

/**
 * Whether the adapter or the kit threw it. What a built-in throws belongs to its caller.
 * @param {Error} error
 */
function isFromOurCode({ stack = "", message }) {
  const frames = stack.replace(message, "").split("\n").slice(1);
  const innermost = frames.find((frame) => /:\d+:\d+\)?$/.test(frame) && !/[ (]node:/.test(frame));
  const file = innermost?.split(BUNDLE_URL)[1];
  return file !== undefined && !file.includes("/node_modules/");
}

/**
 * Whether the call never got the library's verdict, as when a release lacks a function.
 * @param {unknown} error
 */
function isAdapterFault(error) {
  if (error instanceof Error && "code" in error && HOST_ERROR_CODES.includes(String(error.code))) return true;
  return (error instanceof TypeError || error instanceof ReferenceError) && isFromOurCode(error);
}

/**
 * Lets only a library's refusal pass, and throws anything else under its own class.
 * @param {unknown} error
 */
export function expectLibraryRefusal(error) {
  if (error instanceof Refusal) throw error;
  // A trap is how a panic in a library's WebAssembly reaches JavaScript.
  if (error instanceof WebAssembly.RuntimeError) throw new Refusal("library.panicked", messageOf(error), "crashed");
  if (isAdapterFault(error)) throw adapterFault(messageOf(error));
}

/**
 * Runs a library call and gives `errorClass` to whatever the library throws.
 * @template Result
 * @param {string} errorClass
 * @param {() => Result} call
 */
export function askLibrary(errorClass, call) {
  try {
    return call();
  } catch (error) {
    expectLibraryRefusal(error);
    throw new Refusal(errorClass, messageOf(error));
  }
}
