//! A tiny library whose history is planted: see `tiny/publish.py`.

use std::process::Command;

use crate::support::{Farm, Ran};

/// A farm with the tiny library's releases in a folder that pip takes for its index.
pub struct Tiny(pub Farm);

impl Tiny {
    pub fn new() -> Self {
        let farm = Farm::new();
        let script = ["-c", include_str!("tiny/publish.py"), include_str!("tiny/library.py")];
        Ran::of(Command::new("python3").args(script).current_dir(farm.path(""))).exits(0);
        Self(farm)
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    pub fn command(&self, arguments: &str) -> Command {
        let wheels = format!("file://{}", self.0.path("wheels").display()).replace(' ', "%20");
        let mut command = self.0.command(&format!("{arguments} --adapter-dir tiny"));
        command.env("PIP_NO_INDEX", "1").env("PIP_FIND_LINKS", wheels);
        command
    }
}
