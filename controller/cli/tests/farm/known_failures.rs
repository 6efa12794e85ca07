//! `known-failures`.

use std::{fs, os::unix::fs::symlink};

use crate::support::{Farm, items};

const STALE: &str = "\
# Ours.

[[failure]]
id = 'mended'
libraries = ['libwally@0.1..99']  # all that we ship
rules = ['lab.fields.preserved']
operations = ['combine']
example = 'combine/p2wsh-2-of-3/{library}'
reason = 'It was once so.'

# Not run here.
[[failure]]
id = 'untested'
libraries = ['embit@0.8.0']
rules = ['lab.fields.preserved']
operations = ['sign']
example = 'sign/p2wpkh/{library}'
reason = 'Leave it alone.'
";

/// Updates the file from the latest run, after which `run` passes with it. Gives what was printed, and the file.
fn update(farm: &Farm, run: &str) -> (String, String) {
    let said = farm.run("known-failures latest known.toml").exits(0).stdout;
    let written = fs::read_to_string(farm.path("known.toml")).unwrap();
    farm.run("known-failures latest known.toml").exits(0).says("needs no change");
    farm.run(&format!("{run} --known-failures known.toml")).exits(0);
    assert!(items(&farm.run("known-failures latest known.toml --json").exits(0).json()["changes"]).is_empty());
    assert_eq!(fs::read_to_string(farm.path("known.toml")).unwrap(), written);
    (said, written)
}

#[test]
fn a_new_file_starts_from_the_runs_own_entries_and_makes_the_run_pass() {
    let farm = Farm::new();
    let adapter = farm.faulty_adapter("drops-a-field", 60_000);
    let libraries = "--library bitcoinjs-lib@6.1.5,pinned --library drops-a-field";
    let run = format!("run --scenario invalid-encodings --scenario unusual-encodings {libraries} {adapter}");
    farm.run(&run).exits(1);
    let (said, written) = update(&farm, &run);
    assert!(said.contains("copied    bitcoinjs") && said.contains("added     drops-a-field-"), "{said}");
    assert!(written.contains("\"bitcoinjs-lib@6.1.5\"") && !written.contains("libwally"), "{written}");
}

#[test]
fn an_update_keeps_what_is_there_and_says_what_goes() {
    let (farm, run) = (Farm::new(), "run --scenario combine --library libwally");
    farm.run(&format!("{run} --known-failures /dev/null")).exits(1);
    let release = farm.cells()["combine/p2wsh-2-of-3/libwally"]["libraries"][0].clone();
    fs::write(farm.path("real.toml"), STALE).unwrap();
    symlink("real.toml", farm.path("known.toml")).unwrap();
    let (said, written) = update(&farm, run);
    assert!(said.contains("narrowed  mended: libwally@") && farm.path("known.toml").is_symlink(), "{said}");
    let (kept, added) = written.rsplit_once("\n[[failure]]").unwrap();
    assert_eq!(kept, STALE.replace("so.'\n", &format!("so.'\nexcept = [{release}]\n")));
    assert!(added.contains(r#"cases = ["combine/p2tr-2-of-2", "combine/p2tr-2-of-2.v2"]"#), "{added}");

    fs::write(farm.path("known.toml"), STALE.replace("'libwally@0.1..99'", &release.to_string())).unwrap();
    let (said, written) = update(&farm, run);
    assert!(said.contains("removed   mended") && said.contains("It was once so."), "{said}");
    assert!(written.starts_with("# Ours.\n\n# Not run here.\n[[failure]]\nid = 'untested'"), "{written}");

    for broken in ["[[failure]\n".to_owned(), STALE.replace("lab.fields", "lab.feilds")] {
        fs::write(farm.path("known.toml"), &broken).unwrap();
        farm.run("known-failures latest known.toml").exits(2).says("the known-failures file known.toml");
        assert_eq!(fs::read_to_string(farm.path("known.toml")).unwrap(), broken);
    }
    farm.run("known-failures latest tmp").exits(2).says("not a regular file");
}
