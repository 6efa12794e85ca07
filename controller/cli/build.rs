//! Digests the farm's sources, so that a run records exactly which judge it had.

use std::{env, fs, path::Path};

use sha2::{Digest, Sha256};
use walkdir::WalkDir;

const SOURCES: [&str; 6] = ["Cargo.lock", "controller", "fixtures/src", "proto", "worker", "adapters/bundler"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    let mut hasher = Sha256::new();
    for source in SOURCES {
        println!("cargo::rerun-if-changed=../../{source}");
        for entry in WalkDir::new(root.join(source))
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|entry| entry.file_name() != "tests")
        {
            let path = entry?.into_path();
            if path
                .extension()
                .is_some_and(|extension| ["rs", "proto", "lock"].iter().any(|source| extension == *source))
            {
                hasher.update(Sha256::digest(fs::read(path)?));
            }
        }
    }
    println!("cargo::rustc-env=FARM_BUILD=sha256:{:x}", hasher.finalize());
    Ok(())
}
