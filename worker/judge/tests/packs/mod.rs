use std::{env, fs, io::Write, path::PathBuf};

use farm_fixtures::vectors::{PINS, Vectors};

/// A file of the BIPs. Without it the test is left out, and says so; in CI that is a failure.
pub fn file(path: &str) -> Option<Vec<u8>> {
    let cached = env::var_os("PSBT_FARM_CACHE").map(|cache| PathBuf::from(cache).join("vectors"));
    let folder = env::var_os("PSBT_FARM_VECTORS").map(PathBuf::from).or(cached);
    let bytes = folder.and_then(|folder| fs::read(folder.join("bips").join(path)).ok());
    if bytes.is_none() {
        assert!(env::var_os("CI").is_none(), "CI must have {path} under PSBT_FARM_VECTORS");
        // Not eprintln, which the test harness would hide.
        let _ = writeln!(std::io::stderr(), "LEFT OUT: a test that needs {path}; set PSBT_FARM_VECTORS");
    }
    bytes
}

pub fn load() -> Option<Vectors> {
    let mut vectors = Vectors::default();
    for pin in PINS {
        vectors.add(pin, &file(pin.path)?).unwrap();
    }
    Some(vectors)
}
