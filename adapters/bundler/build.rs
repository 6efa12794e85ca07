//! Embeds the source of every adapter and kit, so that the binary needs no checkout.

use std::{env, fs, path::Path};

#[path = "src/tree.rs"]
mod tree;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let adapters = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("..").canonicalize()?;
    println!("cargo::rerun-if-changed=..");
    let mut table = String::from("&[\n");
    for path in tree::source_files(&adapters)?.iter().filter(|path| !path.starts_with("bundler")) {
        table += &format!("({path:?}, include_bytes!({:?})),\n", adapters.join(path));
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("sources.rs"), table + "]")?)
}
