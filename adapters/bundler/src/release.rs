//! Turns what a user asked for into releases that can be built.

use std::{io, sync::Arc};

use farm_proto::{Library, Version};

use crate::{Cache, Source, Wanted, checkout::Checkout, source::is_safe_name, tool::Bench};

/// An adapter with one release of its library.
#[derive(Clone)]
pub struct Release {
    pub source: Arc<Source>,
    pub(crate) origin: Origin,
}

#[derive(Clone)]
pub(crate) enum Origin {
    /// As the adapter's lock file has it.
    Pinned,
    Registry(String),
    Checkout(Arc<Checkout>),
}

impl Release {
    pub fn pinned(source: &Arc<Source>) -> Self {
        Self { source: source.clone(), origin: Origin::Pinned }
    }

    /// One that is known to be in the registry.
    pub fn published(source: &Arc<Source>, release: &str) -> Self {
        match Version::of(release) == Version::of(&source.manifest.release) {
            true => Self::pinned(source),
            false => Self { source: source.clone(), origin: Origin::Registry(release.to_owned()) },
        }
    }

    pub fn is_pinned(&self) -> bool {
        matches!(self.origin, Origin::Pinned)
    }

    /// Whether `library` was built from it.
    pub fn became(&self, library: &Library) -> bool {
        library.name == self.source.id
            && match &self.origin {
                Origin::Checkout(checkout) => library.release.ends_with(&checkout.mark),
                _ => library.release == self.name(),
            }
    }

    /// What it is called before it is built, which is when a checkout's version shows.
    pub fn name(&self) -> String {
        match &self.origin {
            Origin::Pinned => self.source.manifest.release.clone(),
            Origin::Registry(release) => release.clone(),
            Origin::Checkout(checkout) => format!("0+{}", checkout.mark),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ReleaseError {
    /// The user's to mend.
    #[error("{0}")]
    Input(String),
    #[error("cannot list the releases of {library}: {source}")]
    Registry { library: String, source: io::Error },
}

impl Cache {
    /// # Errors
    ///
    /// Refuses a release that does not exist, a range that holds none, and a checkout that cannot be read.
    pub async fn releases(&self, source: &Arc<Source>, wanted: &[Wanted]) -> Result<Vec<Release>, ReleaseError> {
        let (mut releases, listing) = (Vec::new(), tokio::sync::OnceCell::new());
        let listed = || listing.get_or_try_init(|| self.list(source, wanted));
        let from = |checkout| Release { source: source.clone(), origin: Origin::Checkout(Arc::new(checkout)) };
        let unreadable = |error| ReleaseError::Input(format!("cannot use that checkout of {}: {error}", source.id));
        let language = source.manifest.language;
        for wanted in wanted {
            match wanted {
                Wanted::Pinned => releases.push(Release::pinned(source)),
                Wanted::Path(folder) => releases.push(from(Checkout::of_folder(folder, language).map_err(unreadable)?)),
                Wanted::Git { url, revision } => {
                    releases.push(from(
                        Checkout::of_revision(url, revision, language, self.offline).await.map_err(unreadable)?,
                    ));
                }
                Wanted::Exact(name) => {
                    let asked = Release::published(source, name);
                    if asked.is_pinned() || self.cached_bundle(&asked).is_some() {
                        releases.push(asked);
                        continue;
                    }
                    releases.push(match listed().await {
                        Ok(listed) => Release::published(source, exactly(&source.id, name, listed)?),
                        // Its build will fail too, and say why.
                        Err(ReleaseError::Registry { .. }) => asked,
                        Err(refusal) => return Err(refusal),
                    });
                }
                Wanted::Latest | Wanted::All | Wanted::Range(..) => {
                    let names = several(source, wanted, listed().await?)?;
                    releases.extend(names.into_iter().map(|name| Release::published(source, name)));
                }
            }
        }
        Ok(releases)
    }

    /// What the library's registry has, lowest first.
    async fn list(&self, source: &Source, wanted: &[Wanted]) -> Result<Vec<String>, ReleaseError> {
        let manifest = &source.manifest;
        if manifest.oldest.is_none() {
            // A package of its name could be anybody's.
            return Ok(vec![manifest.release.clone()]);
        }
        let listing = async {
            if let Some(missing) = manifest.language.tools_missing() {
                return Err(io::Error::other(missing));
            }
            let (workshop, _lock) = self.workshop(&format!("{}-releases", source.id)).await?;
            let named = wanted.iter().flat_map(|wanted| match wanted {
                Wanted::Exact(release) => vec![release.as_str()],
                Wanted::Range(first, last) => vec![first.as_str(), last],
                _ => Vec::new(),
            });
            manifest.language.releases(&Bench::new(&workshop), &manifest.package, &named.collect::<Vec<_>>()).await
        };
        let mut listed =
            listing.await.map_err(|error| ReleaseError::Registry { library: source.id.clone(), source: error })?;
        listed.push(manifest.release.clone());
        listed.retain(|release| is_safe_name(release));
        listed.sort_by_cached_key(|release| Version::of(release));
        listed.dedup();
        Ok(listed)
    }
}

fn exactly<'a>(library: &str, name: &str, listed: &'a [String]) -> Result<&'a str, ReleaseError> {
    match listed.binary_search_by_key(&Version::of(name), |release| Version::of(release)) {
        Ok(place) => Ok(&listed[place]),
        Err(place) => {
            let nearest = listed[place.saturating_sub(1)..].iter().take(2).map(String::as_str).collect::<Vec<_>>();
            Err(ReleaseError::Input(format!("there is no {library}@{name}; nearest to it: {}", nearest.join(", "))))
        }
    }
}

/// Previews are left out: one is had only by its name.
fn several<'a>(source: &Source, wanted: &Wanted, listed: &'a [String]) -> Result<Vec<&'a String>, ReleaseError> {
    let finals = listed.iter().filter(|release| !Version::of(release).is_preview());
    let oldest = Version::of(source.manifest.oldest.as_deref().unwrap_or_default());
    let names: Vec<_> = match wanted {
        Wanted::Range(first, last) => {
            finals.filter(|release| (Version::of(first)..=Version::of(last)).contains(&Version::of(release))).collect()
        }
        Wanted::Latest => finals.rev().take(1).collect(),
        _ => finals.filter(|release| Version::of(release) >= oldest).collect(),
    };
    let known =
        listed.first().zip(listed.last()).map(|(first, last)| format!("; its releases go from {first} to {last}"));
    match names.is_empty() {
        true => {
            Err(ReleaseError::Input(format!("{} has no release in that range{}", source.id, known.unwrap_or_default())))
        }
        false => Ok(names),
    }
}
