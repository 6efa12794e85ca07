//! Results go to stdout, and progress to stderr: as bars on a terminal, and as a few plain lines elsewhere.

use std::{
    fmt::Display,
    io::{self, Write},
    sync::{LazyLock, Mutex},
    time::{Duration, Instant},
};

use farm_bundler::{Progress, Task};
use indicatif::{HumanDuration, MultiProgress, ProgressBar, ProgressStyle};
use serde_json::Value;

use crate::exit::Failure;

/// How often progress is worth a line in a log.
const LOG_INTERVAL: Duration = Duration::from_secs(20);

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints whichever form was asked for.
    pub fn print<T: Display>(self, json: impl FnOnce() -> Value, text: impl FnOnce() -> T) -> Result<(), Failure> {
        print(&if self.json { format!("{:#}", json()) } else { text().to_string() })
    }
}

pub fn print(text: &str) -> Result<(), Failure> {
    let newline = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    crate::streaming::print(|to| write!(to, "{text}{newline}"))
}

pub fn say(message: &str) {
    // There is nowhere left to report a failure of stderr.
    let _ = BARS.suspend(|| writeln!(io::stderr(), "{message}"));
}

/// Says what may have come from another program.
pub fn remark(message: &str) {
    say(&farm_report::clean_block(message, ""));
}

/// Something that takes a while.
pub struct Bar {
    bar: ProgressBar,
    what: String,
    logged_at: Mutex<Instant>,
}

impl Bar {
    fn new(what: String, length: u64, template: &str) -> Self {
        let style = ProgressStyle::with_template(template).expect("the template is valid").progress_chars("=> ");
        let bar = BARS.add(ProgressBar::new(length).with_style(style).with_prefix(what.clone()));
        if bar.is_hidden() {
            say(&what);
        }
        bar.enable_steady_tick(Duration::from_millis(200));
        Self { bar, what, logged_at: Mutex::new(Instant::now()) }
    }

    pub fn of_cells(run: &str, cells: u64) -> Self {
        Self::new(format!("Run {run}, {cells} cells"), cells, "{prefix} [{wide_bar}] {percent}%{msg}, about {eta} left")
    }

    pub fn advance(&self, position: u64, remark: String) {
        self.bar.set_position(position);
        if self.bar.is_hidden()
            && let Ok(mut logged_at) = self.logged_at.lock()
            && logged_at.elapsed() >= LOG_INTERVAL
        {
            *logged_at = Instant::now();
            say(&format!("{}: {}%{remark}", self.what, position * 100 / self.bar.length().unwrap_or(0).max(1)));
        }
        self.bar.set_message(remark);
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

impl Task for Bar {
    fn reached(&self, percent: u64) {
        self.advance(percent, String::new());
        self.bar.set_message(format!(", {percent}%"));
    }
}

pub struct Stderr;

impl Progress for Stderr {
    fn begin(&self, what: &str, estimate: Duration) -> Box<dyn Task> {
        Box::new(Bar::new(
            format!("{what} (once; about {})", HumanDuration(estimate)),
            100,
            "{spinner} {prefix} {elapsed}{msg}",
        ))
    }

    fn say(&self, message: &str) {
        remark(message);
    }
}
