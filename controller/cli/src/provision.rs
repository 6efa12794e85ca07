//! Gets the libraries, the node and the vectors of an order ready on this machine.

use farm_bundler::{Choice, Release};
use farm_proto::{BITCOIN_CORE, Library, Order, Provision, Version};
use farm_runtime::{Inventory, Program, Sandbox, core_library};

use crate::{
    args::MachineArgs,
    exit::Failure,
    machine::{self, Local, Machine},
};

/// How a selection names those of `libraries` that come from `releases`, in the order of those.
pub fn chosen(libraries: &[Library], releases: &[Release]) -> Vec<String> {
    let name = |release: &Release| match release.is_pinned() {
        true => Some(release.source.id.clone()),
        false => libraries.iter().find(|library| release.became(library)).map(Library::key),
    };
    releases.iter().filter_map(name).collect()
}

/// Adds libraries that were built somewhere else.
pub fn add(provision: &mut Provision, libraries: Vec<Library>, chosen: Vec<String>) {
    provision.chosen.extend(chosen);
    provision.libraries.extend(libraries);
    machine::sort(&mut provision.libraries);
}

impl Machine {
    /// `releases`, and the pinned release of each of `partners`.
    pub fn with_partners(&self, releases: &[Release], partners: &[String]) -> Vec<Release> {
        let has_pinned = |name: &str| releases.iter().any(|release| release.source.id == name && release.is_pinned());
        let partners = self.sources.iter().filter(|source| partners.contains(&source.id) && !has_pinned(&source.id));
        releases.iter().cloned().chain(partners.map(Release::pinned)).collect()
    }

    /// Builds `releases`, which are those of `choices`, and `partners`, while getting the node and the vectors.
    pub async fn provide(
        &self,
        local: Local,
        choices: &[Choice],
        releases: &[Release],
        partners: &[String],
    ) -> (Provision, Inventory) {
        let Local { node, mut vectors } = local;
        let node = async {
            match node {
                Some(node) => Ok(node),
                None => self.cache.install_node().await,
            }
        };
        let all = self.with_partners(releases, partners);
        let ((mut libraries, programs), node, ()) =
            tokio::join!(self.libraries(&all), node, self.cache.complete_vectors(&mut vectors));
        let mut chosen = chosen(&libraries, releases);
        chosen.extend(choices.iter().map(|choice| choice.name.clone()).find(|name| name == BITCOIN_CORE));
        if chosen.iter().chain(partners).any(|name| name == BITCOIN_CORE) {
            libraries.push(core_library(node.as_ref().map(|node| &node.identity).map_err(String::clone)));
            machine::sort(&mut libraries);
        } else if let Err(why) = &node {
            self.cache.progress.say(&format!("There is no Bitcoin Core: {why}"));
        }
        let node = node.ok().map(|node| (node.binary, node.identity));
        let provision = Provision {
            farm: machine::build(),
            libraries,
            chosen,
            node: node.as_ref().map(|(_, identity)| identity.clone()),
            vectors: vectors.digests(),
            sandboxed: self.cache.sandbox == Sandbox::Enforced,
        };
        (provision, Inventory { programs, node, vectors })
    }

    /// `libraries` with the very bundles and node that `earlier` had. One that it could not have is tried again.
    pub async fn provide_again(
        &self,
        args: &MachineArgs,
        earlier: &Order,
        libraries: impl Iterator<Item = &Library>,
    ) -> Result<(Provision, Inventory), Failure> {
        let local = self.local(args).await?;
        if let Some(node) = &earlier.node
            && local.node.as_ref().is_none_or(|here| here.identity.digest != node.digest)
        {
            let (version, digest) = (&node.subversion, node.digest);
            return Err(Failure::input(format!(
                "the run had another node, {version} ({digest}); pass it with --bitcoind"
            )));
        }
        let (core, others): (Vec<_>, Vec<_>) = libraries.partition(|library| library.name == BITCOIN_CORE);
        let core: Vec<_> = core.iter().map(|core| core.name.clone()).collect();
        let (mut provision, mut inventory) = self.provide(local, &[], &[], &core).await;
        for library in others {
            let (library, program) = self.same_bundle(library).await?;
            provision.libraries.push(library);
            inventory.programs.extend(program);
        }
        machine::sort(&mut provision.libraries);
        Ok((provision, inventory))
    }

    async fn same_bundle(&self, library: &Library) -> Result<(Library, Option<Program>), Failure> {
        if let Some(built) = library.adapter().and_then(|bundle| self.cache.bundle(bundle.digest)) {
            return Ok((library.clone(), Some(built.program)));
        }
        let (again, program) = match self.source(&library.name).filter(|_| !Version::of(&library.release).is_checkout())
        {
            Some(source) => self.cache.library(&Release::published(source, &library.release)).await,
            None => (library.clone(), None),
        };
        match library.adapter() {
            Some(bundle) if program.as_ref().is_none_or(|program| program.digest != bundle.digest) => {
                Err(Failure::input(format!(
                    "the run's bundle of {} ({}) is not in the cache, and cannot be built again byte for byte; \
                 `psbt-farm run --cell` runs a cell on today's bundles",
                    library.key(),
                    bundle.digest
                )))
            }
            _ => Ok((Library { pinned: library.pinned, ..again }, program)),
        }
    }
}
