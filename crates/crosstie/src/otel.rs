//! Tracing, as the standard `OTEL_*` variables set it up.

use crosstie_engine::telemetry::Tracer;
use opentelemetry::{Key, KeyValue};
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::resource::{EnvResourceDetector, ResourceDetector};
use opentelemetry_sdk::trace::{BatchSpanProcessor, Config, SpanProcessor};

const SERVICE_NAME: &str = "service.name";

/// Starts tracing if the environment asks for it. A mistake there is logged, and the server runs
/// without traces: these variables are often set for a whole cluster.
pub(crate) fn start() {
    if Tracer::installed().is_some() {
        return;
    }
    match tracer() {
        Ok(Some(tracer)) => {
            tracer.install();
            tracing::info!("exporting traces over OTLP");
        }
        Ok(None) => {}
        Err(why) => tracing::error!("no traces are exported: {why}"),
    }
}

/// Exports the spans that wait for their batch. It gives up after five seconds.
pub(crate) async fn flush() {
    if let Some(tracer) = Tracer::installed()
        && let Ok(Err(error)) = tokio::task::spawn_blocking(|| tracer.processor.force_flush()).await
    {
        tracing::warn!("the last spans were not exported: {error}");
    }
}

/// In lower case. An empty one counts as unset.
fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?.trim().to_lowercase();
    Some(value).filter(|value| !value.is_empty())
}

/// A setting of the exporter, for traces or else for all signals.
fn exporter_variable(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

fn tracer() -> Result<Option<Tracer>, String> {
    if !is_wanted()? {
        return Ok(None);
    }
    let exporter = match exporter_variable("PROTOCOL").as_deref() {
        None | Some("http/protobuf") => SpanExporter::builder().with_http().build(),
        Some("grpc") if exporter_variable("ENDPOINT").is_some_and(|it| it.starts_with("https")) => {
            return Err("gRPC is exported only without TLS; use the protocol http/protobuf".into());
        }
        Some("grpc") => SpanExporter::builder().with_tonic().build(),
        Some(other) => {
            return Err(format!(
                "OTEL_EXPORTER_OTLP_PROTOCOL is {other}; expected http/protobuf or grpc"
            ));
        }
    };
    let exporter = exporter.map_err(|error| error.to_string())?;
    let mut processor = BatchSpanProcessor::builder(exporter).build();
    processor.set_resource(&resource());
    let propagators = variable("OTEL_PROPAGATORS").unwrap_or("tracecontext,baggage".into());
    let propagates = |name| propagators.split(',').any(|it| it.trim() == name);
    let content = variable("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT");
    Ok(Some(Tracer {
        processor: Box::new(processor),
        sampler: Config::default().sampler,
        propagates: propagates("tracecontext"),
        propagates_baggage: propagates("baggage"),
        captures_content: matches!(
            content.as_deref(),
            Some("true" | "span_only" | "span_and_event")
        ),
    }))
}

fn is_wanted() -> Result<bool, String> {
    if variable("OTEL_SDK_DISABLED").as_deref() == Some("true") {
        return Ok(false);
    }
    match variable("OTEL_TRACES_EXPORTER").as_deref() {
        None => Ok(exporter_variable("ENDPOINT").is_some()),
        Some("none") => Ok(false),
        Some(names) if names.split(',').any(|name| name.trim() == "otlp") => Ok(true),
        Some(other) => Err(format!(
            "OTEL_TRACES_EXPORTER is {other}; expected otlp or none"
        )),
    }
}

/// The SDK would call a service that the environment does not name `unknown_service`.
fn resource() -> Resource {
    let stated = EnvResourceDetector::new().detect();
    let is_stated = |key: &'static str| stated.get(&Key::new(key)).is_some();
    let mut resource = Resource::builder();
    if !is_stated(SERVICE_NAME) && variable("OTEL_SERVICE_NAME").is_none() {
        resource = resource.with_service_name("crosstie");
    }
    if !is_stated("service.version") {
        let version = KeyValue::new("service.version", env!("CARGO_PKG_VERSION"));
        resource = resource.with_attribute(version);
    }
    resource.build()
}
