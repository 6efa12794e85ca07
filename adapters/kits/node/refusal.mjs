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

/**
 * A trap is how a panic in a library's WebAssembly reaches JavaScript.
 * @param {unknown} error
 */
export function isPanic(error) {
  return error instanceof WebAssembly.RuntimeError;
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
    if (error instanceof Refusal) throw error;
    if (isPanic(error)) throw new Refusal("library.panicked", messageOf(error), "crashed");
    throw new Refusal(errorClass, messageOf(error));
  }
}
