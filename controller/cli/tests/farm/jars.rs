//! A JVM library gets a verdict only from jars that belong together.

use std::fs;

use crate::support::{Farm, repository};

#[test]
fn jars_that_do_not_fit_are_the_farms_error() {
    let (farm, original) = (Farm::new(), repository().join("adapters/bitcoin-kmp"));
    fs::create_dir_all(farm.path("bitcoin-kmp/src")).unwrap();
    // 0.28.0 calls a method that this release of its curve library no longer has.
    let misfit = "<dependency><groupId>fr.acinq.secp256k1</groupId><artifactId>secp256k1-kmp-jvm</artifactId>\
                  <version>0.23.0</version></dependency></dependencies>";
    for file in ["adapter.toml", "pom.xml", "src/Adapter.java", "src/KeyMatcher.java"] {
        let text = fs::read_to_string(original.join(file)).unwrap();
        fs::write(farm.path("bitcoin-kmp").join(file), text.replace("</dependencies>", misfit)).unwrap();
    }
    let run = "run --library bitcoin-kmp@0.28.0 --cell sign/p2pkh/bitcoin-kmp";
    farm.run(&format!("{run} --adapter-dir bitcoin-kmp")).exits(3).says("adapter.linkage_failed");
    farm.run(run).exits(0);
}

#[test]
fn a_checkout_with_jars_of_two_versions_is_not_guessed_at() {
    let farm = Farm::new();
    fs::create_dir(farm.path("libs")).unwrap();
    for version in ["0.30.0", "0.31.0-SNAPSHOT"] {
        fs::write(farm.path(&format!("libs/bitcoin-kmp-jvm-{version}.jar")), "").unwrap();
    }
    farm.run("run --library bitcoin-kmp@path:libs --cell sign/p2pkh/bitcoin-kmp")
        .exits(3)
        .says("has both bitcoin-kmp-jvm-0.30.0.jar and bitcoin-kmp-jvm-0.31.0-SNAPSHOT.jar");
}
