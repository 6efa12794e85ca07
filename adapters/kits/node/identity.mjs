import { readFileSync } from "node:fs";
import { sha256Digest } from "./commitment.mjs";

/**
 * The release of a package as installed beside an adapter, or of the adapter itself if none is named.
 * @param {string} adapterUrl the adapter's `import.meta.url`
 * @param {string} [packageName]
 * @returns {string}
 */
export function installedVersion(adapterUrl, packageName) {
  const folder = packageName === undefined ? "." : `node_modules/${packageName}`;
  return JSON.parse(readFileSync(new URL(`${folder}/package.json`, adapterUrl), "utf8")).version;
}

/**
 * @param {string} version
 * @param {string} release
 */
export function isBefore(version, release) {
  return version.localeCompare(release, "en", { numeric: true }) < 0;
}

/** @param {{name: string, version: string}} adapter */
export function implementationOf({ name, version }) {
  return {
    name,
    version,
    sourceRevision: `${name}-${version}`,
    artifactDigest: process.env.PSBT_FARM_BUNDLE_DIGEST || sha256Digest(`${name}@${version}`),
  };
}
