//! Gets libraries ready on a farm elsewhere: it builds what it can, and the rest is built here and sent.

use std::{collections::BTreeSet, process::Command};

use farm_bundler::{Choice, Language, Release, Wanted};
use farm_client::Controller;
use farm_fixtures::vectors::PINS;
use farm_proto::{Library, Provision, Version, grpc::ProvideRequest};
use tonic::Code;

use crate::{
    args::MachineArgs,
    exit::Failure,
    machine::{self, Machine},
    provision,
    remote::LinkArgs,
    tokens,
};

pub struct Remote<'a> {
    pub link: &'a LinkArgs,
    pub controller: &'a Controller,
    /// What its pods have, if it builds in Jobs.
    pub fits: &'a [String],
    pub args: &'a MachineArgs,
}

/// Such as `glibc 2.36`.
pub fn c_library() -> Option<String> {
    let answer = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?;
    Some(String::from_utf8(answer.stdout).ok()?.trim().to_owned()).filter(|name| name.starts_with("glibc "))
}

/// Builds `releases` and `partners`, and sends their bundles. Also gives those of them that are chosen.
pub async fn build_and_send(
    machine: &Machine,
    to: &Controller,
    releases: &[Release],
    partners: &[String],
) -> Result<(Vec<Library>, Vec<String>), Failure> {
    let (libraries, programs) = machine.libraries(&machine.with_partners(releases, partners)).await;
    for built in programs.iter().filter_map(|program| machine.cache.bundle(program.digest)) {
        to.upload(built.bundle.digest, || built.archive()).await?;
    }
    let chosen = provision::chosen(&libraries, releases);
    Ok((libraries, chosen))
}

impl Remote<'_> {
    pub async fn provide(
        &self,
        machine: &Machine,
        choices: &[Choice],
        partners: &[String],
    ) -> Result<Provision, Failure> {
        let uploader = self.link.controller(tokens::UPLOADER).await?;
        let fitting = if self.fits.is_empty() { BTreeSet::new() } else { self.help(machine, &uploader).await? };
        let is_built_here = |name: &str| {
            machine.is_own(name)
                || machine.source(name).is_some_and(|source| fitting.contains(&source.manifest.language))
        };
        let (own_partners, partners): (Vec<_>, Vec<_>) = partners.iter().cloned().partition(|name| is_built_here(name));
        let (mut own, mut chosen) = (Vec::new(), Vec::new());
        for Choice { name, wanted } in choices {
            for wanted in if wanted.is_empty() { &[Wanted::Pinned] } else { &wanted[..] } {
                match is_built_here(name) || wanted.is_checkout() {
                    true => own.push(Choice { name: name.clone(), wanted: vec![wanted.clone()] }),
                    false => chosen.push(format!("{name}@{wanted}")),
                }
            }
        }
        let releases = machine.releases(&own, None).await?;
        let mut provision = self.controller.provide(ProvideRequest { chosen, partners }).await?;
        if releases.len() + own_partners.len() > 0 && provision.farm.platform != machine::build().platform {
            return Err(Failure::input(format!(
                "a local build cannot run on that farm, which is {}",
                provision.farm.platform
            )));
        }
        let (libraries, chosen) = build_and_send(machine, &uploader, &releases, &own_partners).await?;
        let interpreters = libraries.iter().filter_map(Library::adapter).filter(|bundle| bundle.interpreted);
        if let Some(bundle) =
            interpreters.into_iter().find(|bundle| !self.fits.is_empty() && !self.fits.contains(&bundle.runtime))
        {
            return Err(Failure::input(format!(
                "a local build with {} cannot run in that farm's pods, which have {}",
                bundle.runtime,
                self.fits.join(", ")
            )));
        }
        provision::add(&mut provision, libraries, chosen);
        Ok(provision)
    }

    /// Sends the vector files that are here, and gives the languages in which what is built here runs in the farm's
    /// pods. Without the right to upload it does neither.
    async fn help(&self, machine: &Machine, uploader: &Controller) -> Result<BTreeSet<Language>, Failure> {
        match uploader.has(Default::default()).await {
            Err(status) if status.code() == Code::PermissionDenied => return Ok(BTreeSet::new()),
            asked => drop(asked?),
        }
        for pin in PINS {
            if let Some(bytes) = machine.cache.vector_bytes(self.args.vectors.as_deref(), pin) {
                uploader.upload(pin.digest(), || Ok(bytes)).await?;
            }
        }
        let version = |name: &str| name.strip_prefix("glibc ").map(Version::of);
        let is_no_newer = c_library()
            .and_then(|ours| version(&ours))
            .zip(self.fits.iter().find_map(|fit| version(fit)))
            .is_some_and(|(ours, theirs)| ours <= theirs);
        if !is_no_newer || !self.fits.contains(&machine::build().platform) {
            return Ok(BTreeSet::new());
        }
        let mut interpreters = farm_bundler::interpreters().await.map_err(Failure::farm)?;
        interpreters.retain(|interpreter| self.fits.contains(interpreter));
        let fits = |language: &Language| {
            let is_compiled = matches!(language, Language::Rust | Language::Go);
            language.tools_missing().is_none()
                && (is_compiled || interpreters.iter().any(|name| name.starts_with(&language.to_string())))
        };
        Ok(machine.sources.iter().map(|source| source.manifest.language).filter(fits).collect())
    }
}
