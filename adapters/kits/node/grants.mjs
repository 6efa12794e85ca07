import { readFileSync } from "node:fs";
import { commitmentOf } from "./commitment.mjs";
import { messageOf, Refusal } from "./refusal.mjs";

/** @import { Key } from "./types.js" */
/** @typedef {{commitment: string, keys: {secret: string, publicKey: string}[]}} Grant */

const SCHEMA = "psbt-farm.fixtures/1";

/**
 * @template Part
 * @param {(grant: Grant) => Part} pick
 * @returns {Map<string, Part>}
 */
function readGrants(pick) {
  const path = process.env.PSBT_FARM_FIXTURES;
  if (!path) return new Map();
  try {
    const { schema, fixtures } = JSON.parse(readFileSync(path, "utf8"));
    if (schema !== SCHEMA) throw new Error(`its schema is not ${SCHEMA}`);
    return new Map(Object.entries(fixtures).map(([id, grant]) => [id, pick(grant)]));
  } catch (cause) {
    throw new Error(`cannot use the grants file ${path}: ${messageOf(cause)}`, { cause });
  }
}

const commitments = readGrants((grant) => grant.commitment);

/** @type {Map<string, Key[]> | undefined} */
let keysByFixture;

/**
 * Keys are loaded on first use, so an adapter that leaves signing to a device never holds them.
 * @param {string} fixtureId
 */
export function grantedKeys(fixtureId) {
  keysByFixture ??= readGrants((grant) =>
    grant.keys.map((key) => ({ secret: Buffer.from(key.secret, "hex"), publicKey: Buffer.from(key.publicKey, "hex") })),
  );
  return keysByFixture.get(fixtureId) ?? [];
}

/**
 * Refuses unless the PSBT holds the transaction that the grant names.
 * @param {string} fixtureId
 * @param {Buffer} psbt
 */
export function enforceGrant(fixtureId, psbt) {
  const granted = commitments.get(fixtureId);
  if (granted === undefined) throw new Refusal("policy.fixture_not_allowed", `no grant is named ${fixtureId}`);
  let found;
  try {
    found = commitmentOf(psbt);
  } catch (error) {
    throw new Refusal("policy.fixture_commitment_mismatch", `no commitment can be computed: ${messageOf(error)}`);
  }
  if (found !== granted) {
    throw new Refusal("policy.fixture_commitment_mismatch", `${fixtureId} grants ${granted}, not ${found}`);
  }
}
