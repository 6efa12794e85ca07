//! A cell's only way to the outside, and the record of what it did.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use farm_fixtures::vectors::{List, Vector};
use farm_judge::{Observation, Psbt, rules};
use farm_proto::{
    Answer, Cell, Exchange, Label, Library, Request, Target,
    adapter::{Operation, feature},
};
use futures::future::BoxFuture;
use serde_json::Value;

use crate::{Recorded, record::Record};

/// Why a cell ended before its last step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// A violation is on record, and what follows from it would say nothing about anyone else.
    Blamed,
    Unsupported(String),
    /// Something that the cell needs is missing.
    Unverified(String),
    /// The farm's own fault.
    Error(String),
}

pub type Flow<T = ()> = Result<T, Stop>;

/// Carries one cell's requests: to live processes, or to a stored record.
pub trait Transport: Send + Sync {
    fn ask(&self, request: Request) -> BoxFuture<'_, Flow<Arc<Exchange>>>;
}

#[derive(Clone)]
pub struct Context(Arc<Shared>);

struct Shared {
    cast: Vec<Arc<Library>>,
    transport: Box<dyn Transport>,
    record: Mutex<Record>,
}

impl Context {
    pub(crate) fn new(cast: Vec<Arc<Library>>, transport: Box<dyn Transport>) -> Self {
        Self(Arc::new(Shared { cast, transport, record: Mutex::default() }))
    }

    pub(crate) fn finish(&self, cell: &Cell, flow: Flow) -> Recorded {
        std::mem::take(&mut *self.record()).finish(cell, flow)
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        self.0.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn library(&self, role: usize) -> &Library {
        &self.0.cast[role]
    }

    async fn ask(&self, target: Target, payload: &Value) -> Flow<Arc<Exchange>> {
        let exchange = self.0.transport.ask(Request { target, payload: payload.into() }).await?;
        self.record().exchanges.push(exchange.clone());
        Ok(exchange)
    }

    /// # Errors
    ///
    /// Stops the cell if a violation is on record.
    pub fn stop_if_blamed(&self) -> Flow {
        if self.record().has_violation() { Err(Stop::Blamed) } else { Ok(()) }
    }

    /// Asks the library in `role`.
    ///
    /// # Errors
    ///
    /// Once a violation is on record no library is asked again, so none is blamed for choking on another's output.
    pub async fn ask_adapter(&self, role: usize, operation: Operation, payload: &Value) -> Flow<Arc<Exchange>> {
        self.stop_if_blamed()?;
        let library = self.library(role);
        let exchange = self.ask(Target::Adapter { library: library.key(), operation }, payload).await?;
        if operation.is_stateful()
            || operation == Operation::Sign && library.has_feature(feature::RANDOMIZED_SIGNATURES)
        {
            self.record().is_random = true;
        } else if exchange.earlier.is_some() {
            let summary = "gave another answer than it had given to the same request";
            self.note(role, operation.name(), Observation::new(&rules::ANSWER_REPEATS, Label::Unspecified, summary));
        }
        Ok(exchange)
    }

    /// Calls the node. The inner error is the node's own refusal.
    ///
    /// # Errors
    ///
    /// Stops the cell if there is no node, or it does not answer.
    pub async fn ask_node(&self, method: &str, params: &Value) -> Flow<Result<Value, String>> {
        match &self.ask(Target::Node { method: method.to_owned() }, params).await?.answer {
            Answer::Ok(result) => Ok(Ok(result.clone())),
            Answer::Rejected { message, .. } => Ok(Err(message.clone())),
            Answer::Unsupported { message } | Answer::Fault { message, .. } => {
                Err(Stop::Error(format!("the node {message} on {method}")))
            }
        }
    }

    /// An official vector. It goes into the record, so replay needs no vector pack.
    ///
    /// # Errors
    ///
    /// Stops the cell as unverified if its pack is missing.
    pub async fn vector(&self, list: &List, index: usize) -> Flow<Vector> {
        let exchange = self.ask(Target::Vectors { list: list.name.to_owned() }, &index.into()).await?;
        let vector = match &exchange.answer {
            Answer::Ok(vector) => serde_json::from_value(vector.clone()).ok(),
            _ => None,
        };
        vector.ok_or_else(|| Stop::Error(format!("{} has no vector {index}", list.name)))
    }

    pub fn checkpoint(&self, stage: impl Into<String>, psbt: &Psbt) {
        self.record().checkpoint(stage.into(), psbt);
    }

    /// Records one assertion about the library in `role`. It holds unless an observation is a violation.
    pub fn assert(
        &self,
        role: usize,
        operation: &str,
        name: &str,
        observations: impl IntoIterator<Item = Observation>,
    ) {
        let library = self.library(role);
        let mut record = self.record();
        let mut passed = true;
        for observation in observations {
            passed &= !observation.is_violation();
            record.find(library, operation, observation);
        }
        record.assert(format!("{}-{name}", library.name), passed);
    }

    /// Records an assertion about the farm's own work.
    ///
    /// # Errors
    ///
    /// One that does not hold is the farm's error, and no library's.
    pub fn assert_reference(&self, name: &str, outcome: Result<(), String>) -> Flow {
        self.record().assert(format!("farm-reference-{name}"), outcome.is_ok());
        outcome.map_err(|why| Stop::Error(format!("farm-reference failed `{name}`: {why}")))
    }

    pub fn has_asserted(&self, role: usize, name: &str) -> bool {
        self.record().has_asserted(&format!("{}-{name}", self.library(role).name))
    }

    /// Records a finding that asserts nothing.
    pub fn note(&self, role: usize, operation: &str, observation: Observation) {
        self.record().find(self.library(role), operation, observation);
    }
}
