//! The system calls that an adapter may not make.

use std::{collections::BTreeMap, io};

use libc::*;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

use super::Profile;

/// Stands for the adapter's process id, which is not known until after the fork.
const OWN_PID: u32 = 0x7fff_fff1;

/// Calls from Linux 5.1 on have the same number everywhere, and the libc crate lacks some of them.
const SYS_FCHMODAT2: c_long = 452;
const SYS_SETXATTRAT: c_long = 463;
const SYS_REMOVEXATTRAT: c_long = 466;
const SYS_FILE_SETATTR: c_long = 469;

#[rustfmt::skip]
const DENIED: &[c_long] = &[
    // Any socket: a Unix one would reach the user's Docker or desktop.
    SYS_socket, SYS_connect, SYS_bind,
    // Landlock does not stop changes to the metadata of files that it hides, nor truncation before Linux 6.2.
    SYS_fchown, SYS_fchownat, SYS_truncate, SYS_FILE_SETATTR,
    SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SYS_SETXATTRAT,
    SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr, SYS_REMOVEXATTRAT,
    // Leaving the process group would escape the kill.
    SYS_setsid, SYS_setpgid, SYS_unshare, SYS_setns,
    // Other processes, and what the user shares with them.
    SYS_ptrace, SYS_process_vm_readv, SYS_process_vm_writev, SYS_pidfd_getfd, SYS_pidfd_send_signal, SYS_tkill,
    SYS_setpriority, SYS_keyctl, SYS_add_key, SYS_request_key, SYS_shmget, SYS_shmat, SYS_shmctl, SYS_msgget,
    SYS_msgsnd, SYS_msgrcv, SYS_msgctl, SYS_semget, SYS_semop, SYS_semctl, SYS_mq_open, SYS_mq_unlink,
    SYS_bpf, SYS_perf_event_open, SYS_userfaultfd,
];

#[cfg(target_arch = "x86_64")]
const DENIED_LEGACY: &[c_long] = &[SYS_chown, SYS_lchown];
#[cfg(not(target_arch = "x86_64"))]
const DENIED_LEGACY: &[c_long] = &[];

const MODES_AND_TIMES: &[c_long] = &[SYS_fchmod, SYS_fchmodat, SYS_FCHMODAT2, SYS_utimensat];

/// Their arguments are out of seccomp's sight. Told that they do not exist, runtimes use calls that we can see.
const ABSENT: &[c_long] = &[SYS_clone3, SYS_openat2, SYS_io_uring_setup, SYS_memfd_create];

pub(super) struct Filters([BpfProgram; 3]);

impl Filters {
    pub fn compile(profile: Profile) -> Result<Self, BackendError> {
        let when = |argument, operator, value: c_int| {
            let condition = SeccompCondition::new(argument, SeccompCmpArgLen::Dword, operator, value as u64)?;
            SeccompRule::new(vec![condition]).map(|rule| vec![rule])
        };
        let masked = |argument, mask: c_int, value| when(argument, SeccompCmpOp::MaskedEq(mask as u64), value);
        let truncates_read_only = |argument| masked(argument, O_ACCMODE | O_TRUNC, O_RDONLY | O_TRUNC);

        let mut denied = always(&[DENIED, DENIED_LEGACY].concat());
        // A datagram pair can send to any path. SOCK_RAW, which is the same thing here, also has that bit.
        denied.insert(SYS_socketpair, masked(1, SOCK_DGRAM, SOCK_DGRAM)?);
        denied.insert(SYS_openat, truncates_read_only(2)?);
        denied.insert(SYS_prlimit64, when(0, SeccompCmpOp::Ne, 0)?);
        #[cfg(target_arch = "x86_64")]
        denied.insert(SYS_open, truncates_read_only(1)?);
        if profile != Profile::Build {
            denied.extend(always(MODES_AND_TIMES));
            #[cfg(target_arch = "x86_64")]
            denied.extend(always(&[SYS_chmod, SYS_utime, SYS_utimes, SYS_futimesat]));
        }
        if profile == Profile::Adapter {
            denied.insert(SYS_clone, masked(0, CLONE_THREAD, 0)?);
            #[cfg(target_arch = "x86_64")]
            denied.extend(always(&[SYS_fork, SYS_vfork]));
            // Landlock scopes signals only from Linux 6.12.
            for call in [SYS_kill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo] {
                denied.insert(call, when(0, SeccompCmpOp::Ne, OWN_PID as c_int)?);
            }
        }
        Ok(Self([program(denied, EACCES)?, program(always(ABSENT), ENOSYS)?, deny_x32()]))
    }

    /// Does not allocate, so it may run between fork and exec.
    pub fn install(&mut self) -> io::Result<()> {
        let pid = std::process::id();
        for program in &mut self.0 {
            program
                .iter_mut()
                .filter(|instruction| instruction.k == OWN_PID)
                .for_each(|instruction| instruction.k = pid);
            seccompiler::apply_filter(program).map_err(|_| io::Error::last_os_error())?;
        }
        Ok(())
    }
}

pub(super) fn no_sockets() -> Result<[BpfProgram; 2], BackendError> {
    Ok([program(always(&[SYS_socket, SYS_connect, SYS_io_uring_setup]), EACCES)?, deny_x32()])
}

fn always(calls: &[c_long]) -> BTreeMap<c_long, Vec<SeccompRule>> {
    calls.iter().map(|&call| (call, Vec::new())).collect()
}

fn program(rules: BTreeMap<c_long, Vec<SeccompRule>>, errno: c_int) -> Result<BpfProgram, BackendError> {
    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Errno(errno as u32), architecture)?.try_into()
}

/// The x32 calls are the same calls under other numbers.
fn deny_x32() -> BpfProgram {
    const X32_BIT: u32 = 0x4000_0000;
    let instruction = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
    vec![
        instruction(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        instruction(BPF_JMP | BPF_JGE | BPF_K, 1, X32_BIT),
        instruction(BPF_RET | BPF_K, 0, SECCOMP_RET_ERRNO | ENOSYS as u32),
        instruction(BPF_RET | BPF_K, 0, SECCOMP_RET_ALLOW),
    ]
}
