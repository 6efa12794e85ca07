//! Logs, and traces and metrics over OTLP. Without the `OTEL_*` variables nothing is exported, and a span costs nothing.
//!
//! No span, metric or log line holds a PSBT or a token.

mod export;
pub mod metrics;

use std::collections::HashMap;

pub use export::{Log, Telemetry};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

const TRACEPARENT: &str = "traceparent";

/// The span as W3C Trace Context writes it for another process, or nothing if traces are off.
pub fn traceparent(span: &Span) -> String {
    let mut carrier = HashMap::new();
    TraceContextPropagator::new().inject_context(&span.context(), &mut carrier);
    carrier.remove(TRACEPARENT).unwrap_or_default()
}

/// Makes a new span the child of one in another process.
pub fn child_of(traceparent: &str, span: Span) -> Span {
    let carrier = HashMap::from([(TRACEPARENT.to_owned(), traceparent.to_owned())]);
    // It fails only if traces are off.
    let _ = span.set_parent(TraceContextPropagator::new().extract(&carrier));
    span
}
