use farm_plan::edit_known_failures;
use farm_proto::KnownFailure;

const REST: &str = "rules = ['r']\noperations = ['sign']\nexample = 'a/b/{library}'\nreason = '''why'''\n";

fn entries(text: &str) -> Vec<KnownFailure> {
    let mut file: toml::Table = toml::from_str(text).unwrap();
    file.remove("failure").map_or(Vec::new(), |entries| entries.try_into().unwrap())
}

fn table(id: &str, libraries: &str) -> String {
    format!("[[failure]]\nid = '{id}'\nlibraries = {libraries}\n{REST}")
}

/// Editing `before` to hold the entries of `after` gives exactly `after`, with either line ending.
#[track_caller]
fn assert_becomes(before: &str, after: &str) {
    for ending in ["\n", "\r\n"] {
        let (before, after) = (before.replace('\n', ending), after.replace('\n', ending));
        assert_eq!(edit_known_failures(&before, &entries(&before), &entries(&after)).unwrap(), after);
    }
}

#[test]
fn comments_outlive_the_entry_below_them() {
    let [first, second] = ["first", "second"].map(|id| table(id, "['a@1']  # seen in May"));
    let before = format!("# Ours.\n\n{first}\n# Upstream knows.\n{second}\n# The end.\n");
    assert_becomes(&before, &format!("# Ours.\n\n# Upstream knows.\n{second}\n# The end.\n"));
    assert_becomes(&before, "# Ours.\n\n# Upstream knows.\n\n# The end.\n");
}

#[test]
fn a_list_of_releases_keeps_its_layout() {
    let lists = [
        ("['a@1', 'a@2']", "['a@2', \"a@3\"]"),
        ("['a@1']", "[\"a@2\"]"),
        ("[\n  'a@1', # one\n  'a@2' # two\n]", "[\n  'a@1', # one\n  'a@2', # two\n  \"a@3\",\n]"),
        ("[\n  'a@1', # one\n  'a@2',\n]", "[\n  'a@1', # one\n]"),
        ("[\n  'a@1', # one\n  'a@2',\n  'a@3',\n]", "[\n  'a@1', # one\n  'a@3',\n]"),
    ];
    for (before, after) in lists {
        assert_becomes(&table("id", before), &table("id", after));
    }
    let range = table("id", "['a@1..3']");
    assert_becomes(&range, &format!("{range}except = [\"a@2\"]\n"));
}

#[test]
fn a_new_entry_comes_last_and_its_reason_stays_text() {
    let new = "[[failure]]\nid = \"new\"\nlibraries = [\"a@1\"]\nrules = [\"r\"]\noperations = [\"sign\"]\n\
               example = \"a/b/a\"\nreason = 'said \"no\" [[failure]]'\n";
    assert_becomes("# Only a comment.\n", &format!("# Only a comment.\n\n{new}"));
    assert_becomes(&format!("# Above.\n{}", table("new", "['a@1']")), &format!("# Above.\n\n{new}"));
}
