import { spawnSync } from "node:child_process";
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Refusal } from "../kits/node/index.mjs";
import { ERROR } from "./hwi.mjs";

const DEVICE = fileURLToPath(new URL("device.mjs", import.meta.url));

/**
 * Node's pipes to a child are socket pairs and an adapter may open no socket, so the streams are scratch files.
 * @param {string[]} args
 * @param {string} input
 * @param {Record<string, string | undefined>} env
 */
function runDevice(args, input, env) {
  const folder = mkdtempSync(join(tmpdir(), "hwi-"));
  const [inputPath, outputPath] = [join(folder, "stdin"), join(folder, "stdout")];
  writeFileSync(inputPath, input);
  const streams = [openSync(inputPath, "r"), openSync(outputPath, "w")];
  try {
    const { error, status, signal } = spawnSync(process.execPath, [DEVICE, ...args], {
      env: { ...process.env, ...env },
      stdio: [...streams, "inherit"],
    });
    if (error) throw error;
    if (status !== 0) throw new Error(`it ended with ${signal ?? `status ${status}`}`);
    return readFileSync(outputPath, "utf8");
  } finally {
    streams.forEach((stream) => closeSync(stream));
    rmSync(folder, { recursive: true });
  }
}

/**
 * Runs one HWI command and returns its JSON result.
 * @param {string[]} args
 * @param {string} [input] further arguments, for `--stdin`
 * @param {Record<string, string | undefined>} [env]
 * @returns {unknown}
 */
export function askDevice(args, input = "", env = {}) {
  let reply;
  try {
    reply = JSON.parse(runDevice(args, input, env));
  } catch (error) {
    throw new Refusal("reference.device_process", `the device process gave no answer: ${error}`);
  }
  if (reply.error === undefined) return reply;
  throw new Refusal(reply.code === ERROR.actionCanceled ? "hwi.action_canceled" : "hwi.device_rejected", reply.error);
}
