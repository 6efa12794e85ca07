// Owns stdin and stdout. Loading this module sends everyone else's stdout to stderr.

export const MAX_LINE_BYTES = 4 * 1024 * 1024;

const NEWLINE = 0x0a;
const writeStdout = process.stdout.write.bind(process.stdout);
process.stdout.write = process.stderr.write.bind(process.stderr);

/**
 * Writes one answer for each line of stdin, and exits when stdin ends.
 * @param {(line: Buffer | undefined) => string} answer gets `undefined` for a line over the limit, which is not kept
 */
export function answerLines(answer) {
  /** @type {Buffer[]} */
  let pieces = [];
  let length = 0;

  /** @param {Buffer} piece */
  function collect(piece) {
    length += piece.length;
    if (length <= MAX_LINE_BYTES) pieces.push(piece);
  }

  function finishLine() {
    writeStdout(`${answer(length <= MAX_LINE_BYTES ? Buffer.concat(pieces) : undefined)}\n`);
    pieces = [];
    length = 0;
  }

  process.stdin.on("data", (/** @type {Buffer} */ chunk) => {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end !== -1; end = chunk.indexOf(NEWLINE, start)) {
      collect(chunk.subarray(start, end));
      finishLine();
      start = end + 1;
    }
    collect(chunk.subarray(start));
  });
  process.stdin.on("end", () => {
    if (length > 0) finishLine();
    // A library's timer must not keep the process alive, but the last answer has to drain first.
    writeStdout("", () => process.exit(0));
  });
}
