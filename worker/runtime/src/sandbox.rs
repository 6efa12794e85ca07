//! Confines an adapter, or the build of one, without root: Landlock for files, seccomp for the rest, and resource limits.

mod filter;

use std::{
    io,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::process::CommandExt,
    },
    path::{Path, PathBuf},
    process::Command,
};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope,
    path_beneath_rules,
};
use rustix::{
    process::{Resource, Rlimit},
    thread::{CapabilitySet, CapabilitySets},
};

const MEMORY_BYTES: u64 = 1 << 30;

/// Bytes of memory, bytes in a file, and open files.
type Limits = [u64; 3];
const BUILD_LIMITS: Limits = [8 << 30, 2 << 30, 8192];

/// What any program needs in order to start. None of it is a user's.
const SYSTEM_READABLE: &[&str] = &[
    "/usr/bin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/lib",
    "/usr/share",
    "/lib",
    "/lib64",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/ssl/openssl.cnf",
    "/dev/random",
    "/dev/urandom",
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/sys/devices/system/cpu",
];

/// Compilers, their headers and their helpers, and the files that pip insists on reading if they exist.
#[rustfmt::skip]
const BUILD_READABLE: &[&str] = &[
    "/usr", "/bin", "/sbin", "/etc/ld.so.conf", "/etc/ld.so.conf.d", "/dev/zero",
    "/etc/os-release", "/etc/lsb-release", "/etc/debian_version",
    "/etc/mime.types", "/etc/apache2/mime.types", "/etc/httpd/conf/mime.types",
];

/// What is confined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Profile {
    Adapter,
    AdapterWithChildren,
    /// It may also set the modes and times of files, which linkers and installers need.
    Build,
}

/// What a process may reach, beyond the system's own files.
pub struct Reach<'a> {
    pub profile: Profile,
    pub readable: &'a [PathBuf],
    pub writable: &'a [&'a Path],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sandbox {
    Enforced,
    /// In a container of its own, which stands in for Landlock where the kernel has none.
    Contained {
        memory_bytes: u64,
    },
    Off,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "adapters cannot be sandboxed here: {0}. That takes Linux 5.13 or later with Landlock and seccomp enabled. \
     Pass --no-sandbox to run the libraries with all of your own access to files and the network"
)]
pub struct SandboxUnavailable(String);

impl Sandbox {
    /// The sandbox, once it has been put around a thread to see that this kernel allows it.
    ///
    /// # Errors
    ///
    /// Says what is missing, and names the flag that goes without.
    pub fn enforced() -> Result<Self, SandboxUnavailable> {
        let trial = || {
            Confinement::prepare(&Reach { profile: Profile::Build, readable: &[], writable: &[] }, Self::Enforced)?
                .restrict_thread()
        };
        let outcome = std::thread::spawn(trial).join().unwrap_or_else(|_| Err(io::Error::other("the trial panicked")));
        outcome.map(|()| Self::Enforced).map_err(|error| SandboxUnavailable(error.to_string()))
    }

    /// For an adapter.
    pub(crate) fn memory_bytes(self) -> u64 {
        match self {
            Self::Contained { memory_bytes } => memory_bytes.min(MEMORY_BYTES),
            _ => MEMORY_BYTES,
        }
    }

    pub fn apply(self, command: &mut Command, reach: &Reach<'_>) -> io::Result<()> {
        if self != Self::Off {
            let mut confinement = Confinement::prepare(reach, self)?;
            let limits =
                if reach.profile == Profile::Build { BUILD_LIMITS } else { [self.memory_bytes(), 64 << 20, 1024] };
            #[expect(unsafe_code, reason = "there is no safe way to run code between fork and exec")]
            // SAFETY: everything was prepared above; the closure only makes system calls and does not allocate.
            unsafe {
                command.pre_exec(move || limit_process(limits).and_then(|()| confinement.restrict_thread()))
            };
        }
        Ok(())
    }
}

/// For every thread of this process, and all that it starts. Containers of one pod share their network.
pub(crate) fn forbid_sockets() -> io::Result<()> {
    filter::no_sockets()
        .map_err(io::Error::other)?
        .iter()
        .try_for_each(|program| seccompiler::apply_filter_all_threads(program))
        .map_err(io::Error::other)
}

struct Confinement {
    ruleset: Option<OwnedFd>,
    filters: filter::Filters,
}

impl Confinement {
    fn prepare(reach: &Reach<'_>, sandbox: Sandbox) -> io::Result<Self> {
        let ruleset = ruleset(reach).ok().flatten();
        if ruleset.is_none() && sandbox == Sandbox::Enforced {
            return Err(io::Error::other("Landlock is not available"));
        }
        Ok(Self { ruleset, filters: filter::Filters::compile(reach.profile).map_err(io::Error::other)? })
    }

    fn restrict_thread(&mut self) -> io::Result<()> {
        // With no new privileges, root does not get its capabilities back at exec.
        rustix::thread::set_no_new_privs(true)?;
        let none = CapabilitySet::empty();
        rustix::thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
        if let Some(ruleset) = &self.ruleset {
            #[expect(unsafe_code, reason = "the landlock crate's own call is not safe after fork")]
            // SAFETY: the call takes a descriptor that we own, and no pointer.
            if unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) } != 0 {
                return Err(io::Error::last_os_error());
            }
        }
        self.filters.install()
    }
}

fn ruleset(reach: &Reach<'_>) -> Result<Option<OwnedFd>, RulesetError> {
    let tools = if reach.profile == Profile::Build { BUILD_READABLE } else { &[] };
    let newest = ABI::V6;
    let ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(ABI::V1))?
        // What later kernels add, the seccomp filter stands in for on earlier ones.
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(newest))?
        .scope(Scope::from_all(newest))?
        .create()?
        .add_rules(path_beneath_rules(SYSTEM_READABLE.iter().chain(tools), AccessFs::from_read(newest)))?
        .add_rules(path_beneath_rules(reach.readable, AccessFs::from_read(newest)))?
        .add_rules(path_beneath_rules(
            reach.writable.iter().chain([&Path::new("/dev/null")]),
            AccessFs::from_all(newest),
        ))?;
    Ok(ruleset.into())
}

fn limit_process([memory, file, open_files]: Limits) -> io::Result<()> {
    let limits =
        [(Resource::Data, memory), (Resource::Fsize, file), (Resource::Nofile, open_files), (Resource::Core, 0)];
    for (resource, wanted) in limits {
        let limit = Some(rustix::process::getrlimit(resource).maximum.map_or(wanted, |hard| hard.min(wanted)));
        rustix::process::setrlimit(resource, Rlimit { current: limit, maximum: limit })?;
    }
    // Descriptors that the farm inherited would reach past the sandbox.
    #[expect(unsafe_code, reason = "no crate in use wraps close_range")]
    // SAFETY: the call takes no pointer, and only marks descriptors to be closed at exec.
    match unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
