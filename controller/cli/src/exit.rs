//! The exit status, which is part of the command line's contract.

use std::{fmt::Display, process::ExitCode};

use farm_report::{Outcome, clean_block};
use tokio::signal::unix::SignalKind;
use tonic::{Code, Status};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Well,
    LibraryFailed,
    BadInput,
    CouldNotTell,
    Signalled(u8),
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Well => 0,
            Exit::LibraryFailed => 1,
            Exit::BadInput => 2,
            Exit::CouldNotTell => 3,
            Exit::Signalled(signal) => 128 + signal,
        })
    }
}

impl From<Outcome> for Exit {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Passed => Self::Well,
            Outcome::Failed => Self::LibraryFailed,
            Outcome::Inconclusive => Self::CouldNotTell,
        }
    }
}

/// Why a command has no result to print.
pub struct Failure {
    exit: Exit,
    message: String,
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        use Code::{FailedPrecondition, InvalidArgument, OutOfRange, PermissionDenied, Unauthenticated};
        let is_refusal = matches!(
            status.code(),
            InvalidArgument | FailedPrecondition | OutOfRange | PermissionDenied | Unauthenticated
        );
        Self {
            exit: if is_refusal { Exit::BadInput } else { Exit::CouldNotTell },
            message: farm_proto::grpc::explain(&status),
        }
    }
}

impl From<Failure> for Status {
    fn from(Failure { exit, message }: Failure) -> Self {
        if exit == Exit::BadInput { Self::invalid_argument(message) } else { Self::aborted(message) }
    }
}

impl Failure {
    pub fn input(error: impl Display) -> Self {
        Self { exit: Exit::BadInput, message: error.to_string() }
    }

    pub fn farm(error: impl Display) -> Self {
        Self { exit: Exit::CouldNotTell, message: error.to_string() }
    }

    /// The root of an error whose own message says little.
    pub fn cause(error: &dyn std::error::Error) -> String {
        error.source().map_or_else(|| error.to_string(), Self::cause)
    }

    pub fn interrupted(signal: SignalKind) -> Self {
        Self { exit: Exit::Signalled(signal.as_raw_value() as u8), message: "interrupted".into() }
    }

    pub fn report(self) -> Exit {
        crate::terminal::say(&format!("psbt-farm: {}", clean_block(&self.message, "")));
        self.exit
    }
}
