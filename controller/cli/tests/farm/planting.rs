//! Runs single cells on the real libraries and node, with a fault planted in one of the answers.

use std::sync::{Arc, LazyLock};

use farm_bundler::{Cache, Release, Source};
use farm_engine::{Catalog, Flow, Libraries, Transport};
use farm_judge::Psbt;
use farm_proto::{Answer, Cell, CellResult, Exchange, Label, Order, Request, Target, adapter::Operation};
use farm_runtime::{Inventory, Program, Runtime, Sandbox, Session, core_library};
use futures::{FutureExt, future::BoxFuture};
use serde_json::{Value, json};

use crate::support;

/// Changes the exchanges of one operation. It is given the request's payload.
#[derive(Clone)]
pub struct Plant(Operation, Arc<Tamper>);

type Tamper = dyn Fn(&Value, &mut Exchange) + Send + Sync;

pub fn tamper(operation: Operation, tamper: impl Fn(&Value, &mut Exchange) + Send + Sync + 'static) -> Option<Plant> {
    Some(Plant(operation, Arc::new(tamper)))
}

pub fn answer(operation: Operation, answer: Answer) -> Option<Plant> {
    tamper(operation, move |_, exchange| exchange.answer = answer.clone())
}

pub fn refuse_to_parse() -> Option<Plant> {
    answer(Operation::NativeParse, Answer::rejected("psbt.native_parse_failed", "planted"))
}

/// The parser takes anything. What it accepts anyway keeps its true answer.
pub fn accept_anything() -> Option<Plant> {
    tamper(Operation::NativeParse, |_, exchange| {
        if !matches!(exchange.answer, Answer::Ok(_)) {
            exchange.answer = Answer::Ok(json!({}));
        }
    })
}

fn psbt(value: &Value) -> Psbt {
    Psbt::from_base64(value.as_str().unwrap()).unwrap()
}

/// Edits the PSBT that the library returns.
pub fn edit(operation: Operation, edit: fn(&mut Psbt)) -> Option<Plant> {
    tamper(operation, move |_, exchange| {
        if let Answer::Ok(output) = &mut exchange.answer {
            output["psbt"] = psbt(&output["psbt"]).edited(edit).to_base64().into();
        }
    })
}

/// Answers with the PSBT that was sent, edited, whatever the library made of it.
pub fn echo(operation: Operation, edit: fn(&mut Psbt)) -> Option<Plant> {
    tamper(operation, move |payload, exchange| {
        let sent = psbt(payload.get("psbt").unwrap_or(&payload["psbts"][0]));
        exchange.answer = Answer::Ok(json!({"psbt": sent.edited(edit).to_base64()}));
    })
}

struct Tampering(Box<dyn Transport>, Option<Plant>);

impl Transport for Tampering {
    fn ask(&self, request: Request) -> BoxFuture<'_, Flow<Arc<Exchange>>> {
        let ask = async {
            let mut exchange = self.0.ask(request).await?;
            if let (Some(Plant(planted, tamper)), Target::Adapter { operation, .. }) =
                (&self.1, &exchange.request.target)
                && planted == operation
            {
                tamper(&exchange.request.payload.to_value(), Arc::make_mut(&mut exchange));
            }
            Ok(exchange)
        };
        ask.boxed()
    }
}

/// A worker inside the test.
pub struct Bench {
    pub order: Order,
    pub programs: Vec<Program>,
    catalog: &'static Catalog,
    session: Arc<Session>,
}

impl Bench {
    pub async fn start() -> Self {
        static CATALOG: LazyLock<Catalog> = LazyLock::new(|| Catalog::new(vec![farm_interop::engine()]));
        let cache = Cache {
            root: support::cache(),
            offline: true,
            jobs: 2,
            sandbox: Sandbox::Enforced,
            progress: Box::new(()),
        };
        let vectors = cache.local_vectors(std::env::var_os("PSBT_FARM_VECTORS").as_ref().map(AsRef::as_ref)).unwrap();
        let node = cache.local_node(None).await.unwrap().expect("`make test` gets a node");
        let mut order = Order {
            libraries: vec![core_library(Ok(&node.identity))],
            node: Some(node.identity.clone()),
            ..Order::default()
        };
        let mut programs = Vec::new();
        for source in Source::bundled() {
            let (library, program) = cache.library(&Release::pinned(&source.into())).await;
            order.libraries.push(library);
            programs.push(program.unwrap());
        }
        let grants = CATALOG.grants(&vectors);
        let inventory = Inventory { programs: programs.clone(), node: Some((node.binary, node.identity)), vectors };
        let runtime = Runtime::new(inventory, grants, Sandbox::Enforced, 1).unwrap();
        Self { session: Session::new(Arc::new(runtime), &order), order, programs, catalog: &CATALOG }
    }

    pub async fn run(&self, id: &str, plant: Option<Plant>) -> CellResult {
        let mut parts = id.split('/').map(str::to_owned);
        let key = |name: String| self.order.libraries.iter().find(|library| library.name == name).expect(id).key();
        let cell =
            Cell { scenario: parts.next().unwrap(), case: parts.next().unwrap(), libraries: parts.map(key).collect() };
        let transport = Box::new(Tampering(self.session.link(true), plant));
        self.catalog.run(&cell, &Libraries::from(&self.order.libraries[..]), transport).await.result
    }

    /// What is wrong, unless the cell has this finding: with the plant, and only with it.
    pub async fn check(&self, id: &str, rule: &str, label: Label, plant: Option<Plant>) -> Option<String> {
        let has_it =
            |result: &CellResult| result.findings.iter().any(|finding| finding.rule == rule && finding.label == label);
        if plant.is_some() && has_it(&self.run(id, None).await) {
            return Some(format!("{id} has {rule} without any fault being planted"));
        }
        let result = self.run(id, plant).await;
        let fails_as_due = (label == Label::Violation) == (result.status == farm_proto::Status::Failed);
        (!has_it(&result) || !fails_as_due).then(|| {
            format!("{id}: no {label} of {rule}, but {} {:?} {:#?}", result.status, result.detail, result.findings)
        })
    }
}
