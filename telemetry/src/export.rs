//! Where logs, spans and metrics go.

use std::{env, io};

use opentelemetry::{KeyValue, global, trace::TracerProvider};
use opentelemetry_otlp::{MetricExporter, SpanExporter, WithTonicConfig, tonic_types::transport::ClientTlsConfig};
use opentelemetry_sdk::{Resource, metrics::SdkMeterProvider, trace::SdkTracerProvider};
use tracing::{Level, Metadata};
use tracing_subscriber::{Layer, filter::filter_fn, fmt, layer::SubscriberExt, util::SubscriberInitExt};

/// Of the lines on stderr.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Log {
    Off,
    Text,
    Json,
}

/// Dropping it sends what is left, which needs the tokio runtime to be there still.
pub struct Telemetry {
    traces: Option<SdkTracerProvider>,
    metrics: Option<SdkMeterProvider>,
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// Whether `TRACES` or `METRICS` have somewhere to go.
fn is_wanted(signal: &str) -> Result<bool, String> {
    let setting = |name: &str| {
        variable(&format!("OTEL_EXPORTER_OTLP_{signal}_{name}"))
            .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
    };
    let is_off = variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"))
        || variable(&format!("OTEL_{signal}_EXPORTER")).is_some_and(|exporters| !exporters.contains("otlp"));
    match (setting("ENDPOINT").filter(|_| !is_off), setting("PROTOCOL")) {
        (Some(_), Some(protocol)) if protocol != "grpc" => {
            Err(format!("it is sent over gRPC only, and the protocol is set to {protocol}"))
        }
        (endpoint, _) => Ok(endpoint.is_some()),
    }
}

fn is_ours(metadata: &Metadata<'_>) -> bool {
    ["farm_", "psbt_farm"].iter().any(|prefix| metadata.target().starts_with(prefix))
}

impl Telemetry {
    /// Once in a process, inside tokio. Also gives why nothing is exported, if the variables cannot be followed: that
    /// is no reason to stop a run.
    pub fn start(service: &'static str, log: Log) -> (Self, Option<String>) {
        let (telemetry, problem) = match Self::export(service) {
            Ok(telemetry) => (telemetry, None),
            Err(problem) => (Self { traces: None, metrics: None }, Some(problem)),
        };
        let spans = telemetry
            .traces
            .as_ref()
            .map(|traces| tracing_opentelemetry::layer().with_tracer(traces.tracer("psbt-farm")));
        let lines = || fmt::layer().with_writer(io::stderr).with_target(false);
        let lines = match log {
            Log::Off => None,
            Log::Text => Some(lines().boxed()),
            Log::Json => Some(lines().json().flatten_event(true).boxed()),
        };
        let is_line =
            |metadata: &Metadata<'_>| metadata.is_event() && is_ours(metadata) && *metadata.level() <= Level::INFO;
        let layers = [
            lines.map(|lines| lines.with_filter(filter_fn(is_line)).boxed()),
            spans.map(|spans| spans.with_filter(filter_fn(is_ours)).boxed()),
        ];
        let layers: Vec<_> = layers.into_iter().flatten().collect();
        if !layers.is_empty() {
            tracing_subscriber::registry().with(layers).init();
        }
        (telemetry, problem)
    }

    fn export(service: &'static str) -> Result<Self, String> {
        let resource = || {
            let resource =
                Resource::builder().with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
            let is_named = variable("OTEL_SERVICE_NAME").is_some()
                || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|all| all.contains("service.name="));
            if is_named { resource } else { resource.with_service_name(service) }.build()
        };
        let (mut telemetry, tls) =
            (Self { traces: None, metrics: None }, || ClientTlsConfig::new().with_enabled_roots());
        if is_wanted("TRACES")? {
            let exporter = SpanExporter::builder()
                .with_tonic()
                .with_tls_config(tls())
                .build()
                .map_err(|error| error.to_string())?;
            telemetry.traces =
                Some(SdkTracerProvider::builder().with_resource(resource()).with_batch_exporter(exporter).build());
        }
        if is_wanted("METRICS")? {
            let exporter = MetricExporter::builder()
                .with_tonic()
                .with_tls_config(tls())
                .build()
                .map_err(|error| error.to_string())?;
            let metrics =
                SdkMeterProvider::builder().with_resource(resource()).with_periodic_exporter(exporter).build();
            global::set_meter_provider(telemetry.metrics.insert(metrics).clone());
        }
        Ok(telemetry)
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        // A collector that is away changes no result.
        self.traces.iter().for_each(|traces| drop(traces.shutdown()));
        self.metrics.iter().for_each(|metrics| drop(metrics.shutdown()));
    }
}
