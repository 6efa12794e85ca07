//! Processes that cannot outlive the farm.

use std::{
    collections::HashSet,
    fs, io,
    os::unix::process::CommandExt,
    process::{self, Command, ExitStatus},
    sync::{Arc, LazyLock, Mutex, mpsc},
    time::Duration,
};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};

use crate::lock;

/// The CPU time of a family of processes, living and ended.
#[derive(Clone, Default)]
pub struct CpuMeter(Arc<Mutex<Usage>>);

#[derive(Default)]
struct Usage {
    living: HashSet<Pid>,
    ended: Duration,
}

impl CpuMeter {
    /// For a process that something else watches.
    pub(crate) fn add(&self, time: Duration) {
        lock(&self.0).ended += time;
    }

    pub fn seconds(&self) -> f64 {
        let usage = lock(&self.0);
        (usage.ended + usage.living.iter().map(|&pid| stat(pid).cpu).sum::<Duration>()).as_secs_f64()
    }
}

/// What the kernel says of a process.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stat {
    pub runnable: bool,
    /// With that of the children that it has waited for.
    pub cpu: Duration,
    pub resident_bytes: u64,
}

fn stat(pid: Pid) -> Stat {
    let stat = fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero())).unwrap_or_default();
    // The second field is the command's name, which may hold anything.
    let fields: Vec<&str> = stat.rsplit_once(')').unwrap_or_default().1.split_whitespace().collect();
    // Numbered as in proc(5).
    let field = |number: usize| fields.get(number - 3).and_then(|field| field.parse::<u64>().ok()).unwrap_or(0);
    Stat {
        runnable: fields.first() == Some(&"R"),
        cpu: Duration::from_millis((14..=17).map(field).sum::<u64>() * 1000 / rustix::param::clock_ticks_per_second()),
        resident_bytes: field(24) * rustix::param::page_size() as u64,
    }
}

type Spawn = (Command, mpsc::Sender<io::Result<process::Child>>);

/// The kernel sends a child its death signal when the *thread* that started it ends, so one thread starts them all.
static SPAWNER: LazyLock<mpsc::Sender<Spawn>> = LazyLock::new(|| {
    let (sender, receiver) = mpsc::channel::<Spawn>();
    std::thread::spawn(move || {
        for (mut command, reply) in receiver {
            let _ = reply.send(command.spawn());
        }
    });
    sender
});

/// A process in a group of its own. Dropping it kills the group; if the farm is killed, the kernel kills the process.
pub struct Child {
    pub(crate) process: process::Child,
    meter: CpuMeter,
}

impl Child {
    pub fn spawn(mut command: Command, meter: &CpuMeter) -> io::Result<Self> {
        let parent = rustix::process::getpid();
        let die_with_parent = move || {
            rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
            // The parent may have died before the signal was asked for.
            if rustix::process::getppid() == Some(parent) { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
        };
        #[expect(unsafe_code, reason = "there is no safe way to run code between fork and exec")]
        // SAFETY: the closure makes two system calls and does not allocate.
        unsafe {
            command.process_group(0).pre_exec(die_with_parent)
        };
        let (reply, spawned) = mpsc::channel();
        SPAWNER.send((command, reply)).map_err(|_| io::Error::other("the spawning thread has ended"))?;
        let child = Self { process: spawned.recv().map_err(io::Error::other)??, meter: meter.clone() };
        lock(&meter.0).living.insert(child.pid());
        Ok(child)
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    fn pid(&self) -> Pid {
        Pid::from_child(&self.process)
    }

    pub(crate) fn stat(&self) -> Stat {
        stat(self.pid())
    }

    /// Leaves the process unreaped, so that its id cannot go to a stranger before [`Child::end`] signals it.
    pub(crate) fn has_exited(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        !matches!(rustix::process::waitid(WaitId::Pid(self.pid()), options), Ok(None))
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        while !self.has_exited() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        self.end()
    }

    pub(crate) fn end(&mut self) -> io::Result<ExitStatus> {
        let mut usage = lock(&self.meter.0);
        if usage.living.remove(&self.pid()) {
            usage.ended += self.stat().cpu;
            // It fails only if the whole group has gone already.
            let _ = rustix::process::kill_process_group(self.pid(), Signal::KILL);
        }
        drop(usage);
        self.process.wait()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.end();
    }
}
