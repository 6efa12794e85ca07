//! `LIB` on the command line: a library, and which of its releases.

use std::{fmt, path::PathBuf, str::FromStr};

use farm_proto::Version;

use crate::source::is_safe_name;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    pub name: String,
    /// Empty if only the name was given.
    pub wanted: Vec<Wanted>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wanted {
    Pinned,
    Latest,
    All,
    Exact(String),
    /// Both ends are included.
    Range(String, String),
    Path(PathBuf),
    Git {
        url: String,
        revision: String,
    },
}

impl FromStr for Choice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((name, mut rest)) = text.trim().split_once('@') else {
            return Ok(Self { name: text.trim().to_owned(), wanted: Vec::new() });
        };
        let mut wanted = Vec::new();
        // A path or an address may hold commas, so it ends the list.
        while let Some((item, more)) = rest.split_once(',').filter(|_| checkout(rest).is_none()) {
            wanted.push(published(item)?);
            rest = more.trim_start();
        }
        wanted.push(checkout(rest).unwrap_or_else(|| published(rest))?);
        Ok(Self { name: name.to_owned(), wanted })
    }
}

impl Wanted {
    /// Whether it is code of the user's, and not what a registry has.
    pub fn is_checkout(&self) -> bool {
        matches!(self, Self::Path(_) | Self::Git { .. })
    }
}

impl fmt::Display for Wanted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pinned => f.write_str("pinned"),
            Self::Latest => f.write_str("latest"),
            Self::All => f.write_str("all"),
            Self::Exact(release) => f.write_str(release),
            Self::Range(first, last) => write!(f, "{first}..{last}"),
            Self::Path(folder) => write!(f, "path:{}", folder.display()),
            Self::Git { url, revision } => write!(f, "git:{url}#{revision}"),
        }
    }
}

fn checkout(text: &str) -> Option<Result<Wanted, String>> {
    Some(match text.split_once(':')? {
        ("path" | "git", "") => Err(format!("`{text}` must be followed by where the library's source is")),
        // No shell expands a tilde in the middle of a word.
        ("path", folder) => Ok(Wanted::Path(match folder.strip_prefix("~/").zip(dirs::home_dir()) {
            Some((inside, home)) => home.join(inside),
            None => folder.into(),
        })),
        ("git", address) => {
            let (url, revision) = address.rsplit_once('#').unwrap_or((address, "HEAD"));
            match url.starts_with('-') || revision.is_empty() || revision.starts_with('-') {
                true => Err("a revision is written `git:URL#REV`".into()),
                false => Ok(Wanted::Git { url: url.to_owned(), revision: revision.to_owned() }),
            }
        }
        _ => return None,
    })
}

fn published(text: &str) -> Result<Wanted, String> {
    let release = |part: &str| {
        let release = part.trim().trim_start_matches('v');
        let numbered = release.starts_with(|first: char| first.is_ascii_digit()) && !release.contains("..");
        (numbered && is_safe_name(release)).then(|| release.to_owned()).ok_or_else(|| {
            format!(
                "`{text}` names no release; after the `@` write 1.2.0, 1.2.0,1.3.0, 1.0.0..1.3.0, pinned, latest, all, \
                 path:DIR or git:URL#REV"
            )
        })
    };
    Ok(match (text.trim(), text.split_once("..")) {
        ("pinned", _) => Wanted::Pinned,
        ("latest", _) => Wanted::Latest,
        ("all", _) => Wanted::All,
        (_, None) => Wanted::Exact(release(text)?),
        (_, Some((first, last))) => match (release(first)?, release(last)?) {
            (first, last) if Version::of(&first) <= Version::of(&last) => Wanted::Range(first, last),
            (first, last) => return Err(format!("`{text}` has its lower release last; write {last}..{first}")),
        },
    })
}

#[cfg(test)]
mod tests {
    use super::{Wanted::*, *};

    #[test]
    fn every_form_is_read() {
        let exact = |release: &str| Exact(release.into());
        let git = |url: &str, revision: &str| Git { url: url.into(), revision: revision.into() };
        let forms = [
            ("lib", vec![]),
            ("lib@v7.0.1", vec![exact("7.0.1")]),
            (" lib@6.1.5, 7.0.0-rc.0 ", vec![exact("6.1.5"), exact("7.0.0-rc.0")]),
            ("lib@6.1.9..6.1.10", vec![Range("6.1.9".into(), "6.1.10".into())]),
            ("lib@pinned,latest,all", vec![Pinned, Latest, All]),
            ("lib@1.0,path:../a,b@c", vec![exact("1.0"), Path("../a,b@c".into())]),
            ("lib@git:git@host:lib.git#pull/7/head", vec![git("git@host:lib.git", "pull/7/head")]),
            ("lib@git:../lib", vec![git("../lib", "HEAD")]),
        ];
        for (text, wanted) in forms {
            for one in &wanted {
                assert_eq!(format!("lib@{one}").parse::<Choice>().unwrap().wanted, std::slice::from_ref(one));
            }
            assert_eq!(text.parse(), Ok(Choice { name: "lib".into(), wanted }), "{text}");
        }
    }

    #[test]
    fn nothing_else_reaches_a_package_client() {
        for releases in
            ["", "1,", "^1.0", "2..1", "1..", "1..2..3", "../x", "1 --pre", "npm:x", "path:", "git:-x#y", "git:x#-y"]
        {
            assert!(format!("lib@{releases}").parse::<Choice>().is_err(), "{releases}");
        }
    }
}
