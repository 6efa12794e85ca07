//! Which adapter answers, and which release of its library was compiled in.

use std::env;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// The [`Identity`] of the calling crate, whose library under test is the named package.
#[macro_export]
macro_rules! identity {
    ($library:literal) => {
        $crate::Identity {
            adapter_package: env!("CARGO_PKG_NAME"),
            library: $library,
            lock_file: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.lock")),
        }
    };
}

/// What the compiler knew about an adapter. Made by [`identity!`].
pub struct Identity {
    /// The adapter's package name, `<id>-adapter`.
    pub adapter_package: &'static str,
    /// The package name of the library under test.
    pub library: &'static str,
    /// The text of the `Cargo.lock` that the adapter was built with.
    pub lock_file: &'static str,
}

impl Identity {
    pub(crate) fn id(&self) -> &'static str {
        self.adapter_package.strip_suffix("-adapter").unwrap_or(self.adapter_package)
    }

    /// The `implementation` object of every response.
    pub(crate) fn implementation(&self) -> Result<Value, String> {
        let (name, version) = (self.id(), self.locked_version()?);
        let digest = env::var("PSBT_FARM_BUNDLE_DIGEST")
            .unwrap_or_else(|_| format!("sha256:{:x}", Sha256::digest(format!("{name}@{version}"))));
        Ok(json!({
            "name": name,
            "version": version,
            "sourceRevision": format!("{name}-{version}"),
            "artifactDigest": digest,
        }))
    }

    /// Cargo always writes a package's version on the line after its name.
    fn locked_version(&self) -> Result<&'static str, String> {
        let name_line = format!("name = \"{}\"", self.library);
        let lines = self.lock_file.lines();
        let versions: Vec<_> = (lines.clone().zip(lines.skip(1)))
            .filter(|(line, _)| *line == name_line)
            .filter_map(|(_, next)| next.strip_prefix("version = \"")?.strip_suffix('"'))
            .collect();
        match versions[..] {
            [version] => Ok(version),
            _ => Err(format!("Cargo.lock must hold one release of {}, but holds {versions:?}", self.library)),
        }
    }
}
