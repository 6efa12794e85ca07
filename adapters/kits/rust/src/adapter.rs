//! An adapter's declaration. Declaring an operation both claims it in `hello` and serves it, so the
//! two cannot disagree.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;
use std::rc::Rc;

use serde_json::{Value, json};

use crate::capabilities::Capabilities;
use crate::grants::Grants;
use crate::payload::Payload;
use crate::{Codec, Constructor, Failure, Grant, Identity, Outcome, ScriptType, server};

type Handler<P> = Box<dyn Fn(&Context<P>, Payload) -> Outcome<Value>>;

/// One library, whose PSBT type is `P`, behind the protocol.
pub struct Adapter<P> {
    identity: Identity,
    codec: Codec<P>,
    capabilities: Capabilities,
    handlers: BTreeMap<&'static str, Handler<P>>,
}

/// A BIP373 participant, which keeps its secret nonces between requests.
pub trait Musig2<P> {
    /// Adds the granted key's public nonce.
    fn nonce(&mut self, psbt: P, grant: &Grant, session_id: &str) -> Outcome<P>;
    /// Adds the granted key's partial signature.
    fn partial_sign(&mut self, psbt: P, grant: &Grant, session_id: &str) -> Outcome<P>;
    /// Verifies the partial signatures and adds the key-path signature.
    fn aggregate(&self, psbt: P) -> Outcome<P>;
}

impl<P: 'static> Adapter<P> {
    /// An adapter that answers `hello` and `native-parse`.
    pub fn new(identity: Identity, psbt_versions: &'static [u32], codec: Codec<P>) -> Self {
        Self { identity, codec, capabilities: Capabilities::new(psbt_versions), handlers: BTreeMap::new() }
    }

    /// Claims features beyond those that come with an operation.
    pub fn features(mut self, features: &[&'static str]) -> Self {
        self.capabilities.features.extend(features);
        self
    }

    /// Declares `roundtrip`, which needs only the codec.
    pub fn roundtrip(self, script_types: &'static [ScriptType]) -> Self {
        let operation = ("roundtrip", "parser", "psbt.serialize_failed");
        self.declare(operation, script_types, |context, payload| context.codec.output(&context.parse_last(payload)?))
    }

    /// Declares `sign`.
    pub fn sign(self, script_types: &'static [ScriptType], sign: fn(P, &Grant) -> Outcome<P>) -> Self {
        let operation = ("sign", "signer", "signing.failed");
        self.declare(operation, script_types, move |context, payload| {
            let (psbt, grant) = context.regtest_fixture(payload)?;
            context.codec.output(&sign(psbt, grant)?)
        })
    }

    /// Declares `combine`, with a call that merges its second PSBT into its first.
    pub fn combine(self, script_types: &'static [ScriptType], combine: fn(P, P) -> Outcome<P>) -> Self {
        let operation = ("combine", "combiner", "combine.failed");
        self.declare(operation, script_types, move |context, mut payload| {
            let psbts =
                payload.take_if("psbts", "2 to 16 strings", |psbts: &Vec<String>| (2..=16).contains(&psbts.len()))?;
            payload.finish()?;
            let mut psbts = (psbts.iter().map(|psbt| context.codec.read(psbt))).collect::<Outcome<Vec<P>>>()?;
            let first = psbts.remove(0);
            let combined = psbts.into_iter().try_fold(first, combine)?;
            context.codec.output(&combined)
        })
    }

    /// Declares `finalize`.
    pub fn finalize(self, script_types: &'static [ScriptType], finalize: fn(P, &Grant) -> Outcome<P>) -> Self {
        let operation = ("finalize", "finalizer", "finalize.failed");
        self.declare(operation, script_types, move |context, payload| {
            let (psbt, grant) = context.regtest_fixture(payload)?;
            context.codec.output(&finalize(psbt, grant)?)
        })
    }

    /// Declares `finalize-inputs`, with a call that finalizes the input at an index, which may be out of range.
    pub fn finalize_inputs(
        self,
        script_types: &'static [ScriptType],
        finalize_input: fn(P, usize) -> Outcome<P>,
    ) -> Self {
        let operation = ("finalize-inputs", "finalizer", "finalize.failed");
        self.declare(operation, script_types, move |context, mut payload| {
            let requirement = "one or more distinct indexes";
            let indexes = payload.take_if("inputIndexes", requirement, |list: &Vec<usize>| {
                !list.is_empty() && BTreeSet::from_iter(list).len() == list.len()
            })?;
            let (psbt, _) = context.regtest_fixture(payload)?;
            let finalized = indexes.into_iter().try_fold(psbt, finalize_input)?;
            context.codec.output(&finalized)
        })
    }

    /// Declares `extract`, with a call that returns the serialized transaction.
    pub fn extract(self, script_types: &'static [ScriptType], extract: fn(P) -> Outcome<Vec<u8>>) -> Self {
        let operation = ("extract", "extractor", "extract.failed");
        self.declare(operation, script_types, move |context, payload| {
            let transaction = extract(context.parse_last(payload)?)?;
            Ok(json!({ "transaction": hex::encode(transaction) }))
        })
    }

    /// Declares `construct` and the features of its actions.
    pub fn construct(self, script_types: &'static [ScriptType], calls: Constructor<P>) -> Self {
        let operation = ("construct", "constructor", "construct.failed");
        self.features(Constructor::<P>::FEATURES)
            .declare(operation, script_types, move |context, payload| calls.run(&context.codec, payload))
    }

    /// Declares the three `musig2-*` operations and their feature.
    pub fn musig2<M: Musig2<P> + 'static>(self, participant: M) -> Self {
        const KEY_PATH: &[ScriptType] = &[ScriptType::P2trKeypath];
        let participant = Rc::new(RefCell::new(participant));
        let round = |step: fn(&mut M, P, &Grant, &str) -> Outcome<P>| {
            let participant = Rc::clone(&participant);
            move |context: &Context<P>, mut payload: Payload| {
                let session_id = payload.take_id("sessionId")?;
                let (psbt, grant) = context.fixture(payload, None)?;
                let psbt = step(&mut participant.borrow_mut(), psbt, grant, &session_id)?;
                context.codec.output(&psbt)
            }
        };
        let nonce = ("musig2-nonce", "signer", "musig2.nonce");
        let partial_sign = ("musig2-partial-sign", "signer", "musig2.partial_sign");
        let aggregate = ("musig2-aggregate", "signer", "musig2.aggregate");
        self.features(&["bip373-musig2-v1"])
            .declare(nonce, KEY_PATH, round(M::nonce))
            .declare(partial_sign, KEY_PATH, round(M::partial_sign))
            .declare(aggregate, KEY_PATH, move |context, payload| {
                let (psbt, _) = context.fixture(payload, None)?;
                context.codec.output(&participant.borrow().aggregate(psbt)?)
            })
    }

    /// Answers requests until stdin ends.
    pub fn serve(self) -> ExitCode {
        let id = self.identity.id();
        match self.try_serve() {
            Ok(()) => ExitCode::SUCCESS,
            Err(cause) => {
                eprintln!("{id}: {cause}");
                ExitCode::FAILURE
            }
        }
    }

    fn try_serve(self) -> Result<(), String> {
        let context = Context { codec: self.codec, grants: Grants::from_environment()? };
        let dispatch = |operation: &str, payload: Payload| match operation {
            "hello" => payload.finish().map(|()| self.capabilities.to_json()),
            "native-parse" => context.native_parse(self.identity.id(), payload),
            _ => match self.handlers.get(operation) {
                Some(handler) => handler(&context, payload),
                None => Err(Failure::unsupported(&format!("{operation:?}"))),
            },
        };
        server::serve(&self.identity.implementation()?, dispatch)
            .map_err(|error| format!("cannot talk to the farm: {error}"))
    }

    fn declare(
        mut self,
        (operation, role, library_class): (&'static str, &'static str, &'static str),
        script_types: &'static [ScriptType],
        handler: impl Fn(&Context<P>, Payload) -> Outcome<Value> + 'static,
    ) -> Self {
        self.capabilities.declare(operation, role, script_types);
        let classed = move |context: &Context<P>, payload| {
            handler(context, payload).map_err(|failure| failure.or_class(library_class))
        };
        self.handlers.insert(operation, Box::new(classed));
        self
    }
}

/// Turns what is left of a payload into the library's PSBT.
struct Context<P> {
    codec: Codec<P>,
    grants: Grants,
}

impl<P> Context<P> {
    fn native_parse(&self, adapter_id: &str, payload: Payload) -> Outcome<Value> {
        let psbt = (self.codec.parse)(&payload.finish_with::<String>("psbt")?)
            .map_err(|failure| failure.or_class("psbt.native_parse_failed"))?;
        let shape = (self.codec.shape)(&psbt);
        Ok(json!({
            "nativeParser": adapter_id,
            "psbtVersion": shape.version,
            "inputs": shape.inputs,
            "outputs": shape.outputs,
        }))
    }

    fn parse_last(&self, payload: Payload) -> Outcome<P> {
        self.codec.read(&payload.finish_with::<String>("psbt")?)
    }

    fn regtest_fixture(&self, mut payload: Payload) -> Outcome<(P, &Grant)> {
        let network: String = payload.take("network")?;
        self.fixture(payload, Some(&network))
    }

    fn fixture(&self, mut payload: Payload, network: Option<&str>) -> Outcome<(P, &Grant)> {
        let fixture_id = payload.take_id("fixtureId")?;
        let psbt: String = payload.finish_with("psbt")?;
        if let Some(network) = network.filter(|&network| network != "regtest") {
            let message = format!("only regtest is allowed, not {network:?}");
            return Err(Failure::new("policy.network_not_allowed", message));
        }
        let grant = self.grants.authorize(&fixture_id, &psbt)?;
        Ok((self.codec.read(&psbt)?, grant))
    }
}
