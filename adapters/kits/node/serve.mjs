import { capabilitiesOf } from "./capabilities.mjs";
import { implementationOf } from "./identity.mjs";
import { answerLines, MAX_LINE_BYTES } from "./lines.mjs";
import { operationsOf } from "./operations.mjs";
import { closed, object, oneOf, safeId, text } from "./payload.mjs";
import { adapterFault, messageOf, Refusal, unsupported } from "./refusal.mjs";

/** @import { Adapter, Json } from "./types.js" */

const PROTOCOL = "psbt-lab.adapter/0.2";
const ENVELOPE = { protocol: oneOf(PROTOCOL), id: safeId, operation: text, payload: object };
const UNREADABLE_ID = "invalid-1";
const MAX_MESSAGE_LENGTH = 2048;
const utf8 = new TextDecoder("utf-8", { fatal: true });

/** @param {string} what */
function tooLarge(what) {
  return new Refusal("protocol.line_too_large", `the ${what} is over ${MAX_LINE_BYTES} bytes`);
}

/** @param {Buffer | undefined} line */
function decodeRequest(line) {
  if (!line) throw tooLarge("request");
  let request;
  try {
    request = JSON.parse(utf8.decode(line));
  } catch (error) {
    throw new Refusal("protocol.invalid_json", messageOf(error));
  }
  if (!object.accepts(request)) throw new Refusal("protocol.invalid_request", "a request must be an object");
  return request;
}

/** @param {Refusal} refusal */
function errorOf({ errorClass, message }) {
  // The trip through UTF-8 replaces half a surrogate pair, which strict JSON readers refuse.
  return { class: errorClass, message: Buffer.from(message.slice(0, MAX_MESSAGE_LENGTH)).toString() || "no reason given" };
}

/**
 * Serves the adapter on stdin and stdout until stdin ends.
 * @template Psbt
 * @param {Adapter<Psbt>} adapter
 */
export function serve(adapter) {
  const implementation = implementationOf(adapter);
  const operations = operationsOf(adapter);
  const capabilities = capabilitiesOf(adapter, [...operations.keys()]);
  operations.set("hello", (payload) => {
    closed(payload, {});
    return capabilities;
  });

  answerLines((line) => {
    let id = UNREADABLE_ID;
    /** @param {Json} result */
    const respond = (result) => JSON.stringify({ protocol: PROTOCOL, id, implementation, ...result });
    try {
      const request = decodeRequest(line);
      if (safeId.accepts(request.id)) id = request.id;
      const { operation, payload } = closed(request, ENVELOPE, "protocol.invalid_request");
      const run = operations.get(operation);
      if (!run) throw unsupported(`the operation ${JSON.stringify(operation)} is not declared`);
      const response = respond({ status: "ok", output: run(payload) });
      if (Buffer.byteLength(response) > MAX_LINE_BYTES) throw tooLarge("response");
      return response;
    } catch (error) {
      // Library calls end in a Refusal, so anything else is our own fault and must not pass for theirs.
      const refusal = error instanceof Refusal ? error : adapterFault(messageOf(error));
      return respond({ status: refusal.status, error: errorOf(refusal) });
    }
  });
}
