//! Why a request got no output. The class says who refused, and so whom the farm may blame.

use std::error::Error;
use std::iter;
use std::panic::{self, AssertUnwindSafe};

/// What a library call gives back to the kit.
pub type Outcome<T> = Result<T, Failure>;

const UNSUPPORTED: &str = "operation.unsupported";
const PANICKED: &str = "library.panicked";

/// A refusal. Any error converts into one, as a refusal by the library.
#[derive(Debug)]
pub struct Failure {
    /// Unset for a library's error until the kit knows which step raised it.
    class: Option<&'static str>,
    message: String,
}

impl Failure {
    /// The library's refusal, for a result that is not one error value.
    pub fn library(message: impl Into<String>) -> Self {
        Self { class: None, message: message.into() }
    }

    /// The library's refusal, for a result that holds an error for each of some inputs.
    pub fn per_input<E: Error>(errors: impl IntoIterator<Item = (usize, E)>) -> Self {
        let messages: Vec<_> =
            (errors.into_iter()).map(|(index, error)| format!("input {index}: {}", describe(&error))).collect();
        Self::library(messages.join("; "))
    }

    /// A refusal with a class of its own, such as `reference.spent_output_missing`.
    pub fn new(class: &'static str, message: impl Into<String>) -> Self {
        Self { class: Some(class), message: message.into() }
    }

    /// For `map_err`: gives an error a class other than that of its operation.
    pub fn classed<E: Error>(class: &'static str) -> impl Fn(E) -> Self {
        move |error| Self::new(class, describe(&error))
    }

    pub(crate) fn invalid_payload(message: impl Into<String>) -> Self {
        Self::new("protocol.invalid_payload", message)
    }

    pub(crate) fn unsupported(what: &str) -> Self {
        Self::new(UNSUPPORTED, format!("this adapter does not declare {what}"))
    }

    pub(crate) fn panicked(message: String) -> Self {
        Self::new(PANICKED, message)
    }

    pub(crate) fn or_class(mut self, class: &'static str) -> Self {
        self.class.get_or_insert(class);
        self
    }

    pub(crate) fn class(&self) -> &'static str {
        self.class.expect("every operation gives its failures a class")
    }

    pub(crate) fn status(&self) -> &'static str {
        match self.class() {
            UNSUPPORTED => "unsupported",
            PANICKED => "crashed",
            _ => "rejected",
        }
    }

    pub(crate) fn message(&self) -> &str {
        &self.message
    }
}

impl<E: Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::library(describe(&error))
    }
}

/// An error's message with those of its sources, which is where many libraries keep the cause.
///
/// A library whose error panics when printed has still refused, so the refusal stands and its
/// message tells of the panic.
fn describe(error: &dyn Error) -> String {
    let print = || {
        iter::successors(Some(error), |&error| error.source()).map(ToString::to_string).collect::<Vec<_>>().join(": ")
    };
    catch_panic(print).unwrap_or_else(|cause| format!("printing the error panicked ({cause}); it is {error:?}"))
}

/// Runs `call`, or returns the message that it panicked with.
pub(crate) fn catch_panic<T>(call: impl FnOnce() -> T) -> Result<T, String> {
    panic::catch_unwind(AssertUnwindSafe(call)).map_err(|cause| {
        (cause.downcast_ref::<&str>().map(ToString::to_string))
            .or_else(|| cause.downcast_ref::<String>().cloned())
            .unwrap_or_default()
    })
}
