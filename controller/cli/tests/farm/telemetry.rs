//! Traces and metrics, as an OTLP collector on loopback receives them.

use std::{
    collections::BTreeMap,
    process::Command,
    sync::{Arc, Mutex},
};

use opentelemetry_proto::tonic::{
    collector::{
        metrics::v1::{
            ExportMetricsServiceRequest, ExportMetricsServiceResponse,
            metrics_service_server::{MetricsService, MetricsServiceServer},
        },
        trace::v1::{
            ExportTraceServiceRequest, ExportTraceServiceResponse,
            trace_service_server::{TraceService, TraceServiceServer},
        },
    },
    metrics::v1::{metric::Data, number_data_point::Value},
    trace::v1::Span,
};
use rustix::process::Signal;
use tonic::{
    Request, Response, Status,
    transport::{Server, server::TcpIncoming},
};

use crate::{
    served::{GATED, Process, Served, adapter_at_gate, open_gate, shut_gate},
    support::{Farm, Ran, eventually},
};

#[derive(Clone, Default)]
struct Collector {
    /// Each with its resource, as text.
    spans: Arc<Mutex<Vec<(String, Span)>>>,
    /// The highest value of each.
    metrics: Arc<Mutex<BTreeMap<String, i64>>>,
}

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        for resource in request.into_inner().resource_spans {
            let (name, spans) =
                (format!("{:?}", resource.resource), resource.scope_spans.into_iter().flat_map(|scope| scope.spans));
            self.spans.lock().unwrap().extend(spans.map(|span| (name.clone(), span)));
        }
        Ok(Response::new(Default::default()))
    }
}

#[tonic::async_trait]
impl MetricsService for Collector {
    async fn export(
        &self,
        request: Request<ExportMetricsServiceRequest>,
    ) -> Result<Response<ExportMetricsServiceResponse>, Status> {
        let scopes = request.into_inner().resource_metrics.into_iter().flat_map(|resource| resource.scope_metrics);
        for metric in scopes.flat_map(|scope| scope.metrics) {
            let points = match metric.data {
                Some(Data::Sum(sum)) => sum.data_points,
                Some(Data::Gauge(gauge)) => gauge.data_points,
                _ => Vec::new(),
            };
            let value: i64 =
                points.iter().map(|point| if let Some(Value::AsInt(value)) = point.value { value } else { 0 }).sum();
            self.metrics
                .lock()
                .unwrap()
                .entry(metric.name)
                .and_modify(|most| *most = value.max(*most))
                .or_insert(value);
        }
        Ok(Response::new(Default::default()))
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn one_trace_joins_the_client_the_controller_and_the_worker() {
    let (collector, incoming) = (Collector::default(), TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap());
    let endpoint = format!("http://{}", incoming.local_addr().unwrap());
    let services = Server::builder()
        .add_service(TraceServiceServer::new(collector.clone()))
        .add_service(MetricsServiceServer::new(collector.clone()));
    tokio::spawn(services.serve_with_incoming(incoming));
    let exporting = |mut command: Command| {
        command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &endpoint).env("OTEL_METRIC_EXPORT_INTERVAL", "200");
        command
    };
    let (farm, metric) = (Farm::new(), |name: &str| collector.metrics.lock().unwrap().get(name).copied().unwrap_or(0));
    let run = format!("run --json --scenario sign --library libwally --library {GATED}");

    Ran::of(
        exporting(farm.command("run --scenario sign --library libwally --artifacts other"))
            .env("OTEL_SDK_DISABLED", "true"),
    )
    .exits(0);
    assert!(collector.spans.lock().unwrap().is_empty() && collector.metrics.lock().unwrap().is_empty());

    let served = Served::with(&farm, |arguments| exporting(farm.command(arguments)));
    shut_gate(&farm);
    let client = Process::start(&farm, exporting(served.command(&run)));
    eventually("the queue has a depth", || metric("psbt_farm.queue.depth") > 0);
    let lost = served.start("worker");
    adapter_at_gate(&farm);
    drop(lost);
    open_gate(&farm);
    let worker = Process::start(&farm, exporting(served.command("worker")));
    client.wait().exits(1);
    let cached = served.run(&run).exits(1).json()["cached"].as_i64().unwrap();
    for service in [worker, served.controller] {
        service.signal(Signal::TERM);
        service.wait().exits(0);
    }
    assert_eq!((metric("psbt_farm.cache.hits"), metric("psbt_farm.cells")), (cached, 2 * cached));
    assert!(cached > 0 && metric("psbt_farm.retries") > 0);

    let spans = collector.spans.lock().unwrap();
    for call in ["adapter call", "node call"] {
        let first = spans.iter().find(|(_, span)| span.name == call);
        let parent = |(_, child): &&(String, Span)| {
            spans.iter().find(|(_, span)| (&span.trace_id, &span.span_id) == (&child.trace_id, &child.parent_span_id))
        };
        let service = |resource: &str| {
            ["psbt-farm-worker", "psbt-farm-controller"]
                .into_iter()
                .find(|name| resource.contains(name))
                .unwrap_or("client")
        };
        let chain: Vec<_> = std::iter::successors(first, parent)
            .map(|(resource, span)| format!("{}: {}", service(resource), span.name))
            .collect();
        let expected = format!(
            "psbt-farm-worker: {call}, psbt-farm-worker: cell, psbt-farm-worker: shard, psbt-farm-controller: lease, psbt-farm-controller: run, client: submit"
        );
        assert_eq!(chain.join(", "), expected);
    }
    assert!(!format!("{spans:?}").contains("cHNidP8"));
}
