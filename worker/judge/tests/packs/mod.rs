use std::{env, fs, io::Write, path::PathBuf};

use farm_fixtures::vectors::{PINS, Vectors};

/// The folder of the BIPs' files. Without one the test is left out, and says so; in CI that is a failure.
pub fn folder() -> Option<PathBuf> {
    let cached = env::var_os("PSBT_FARM_CACHE").map(|cache| PathBuf::from(cache).join("vectors"));
    let folder = env::var_os("PSBT_FARM_VECTORS").map(PathBuf::from).or(cached.filter(|cached| cached.is_dir()));
    if folder.is_none() {
        assert!(env::var_os("CI").is_none(), "CI must set PSBT_FARM_VECTORS");
        // Not eprintln, which the test harness would hide.
        let _ = writeln!(std::io::stderr(), "LEFT OUT: a test of official vectors; set PSBT_FARM_VECTORS");
    }
    folder.map(|folder| folder.join("bips"))
}

pub fn load() -> Option<Vectors> {
    let (folder, mut vectors) = (folder()?, Vectors::default());
    for pin in PINS {
        vectors.add(pin, &fs::read(folder.join(pin.path)).expect(pin.path)).unwrap();
    }
    Some(vectors)
}
