//! The generated code of `farm.proto`.

pub use generated::*;
use tonic::{
    Code, Request, Status, Streaming,
    metadata::AsciiMetadataValue,
    service::{Interceptor, interceptor::InterceptedService},
    transport::Channel,
};

#[expect(clippy::allow_attributes, reason = "generated code")]
mod generated {
    tonic::include_proto!("psbtfarm.v1");
}

/// The largest gRPC message, which is a pack.
pub const MAX_MESSAGE_BYTES: usize = 256 << 20;

/// The most that a stream of chunks may come to, and the size of each.
pub const MAX_TRANSFER_BYTES: usize = 512 << 20;
pub const CHUNK_BYTES: usize = 1 << 20;

/// For gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors"));

pub type Client = farm_client::FarmClient<InterceptedService<Channel, Bearer>>;

/// Gives each call its token.
#[derive(Clone)]
pub struct Bearer(Option<AsciiMetadataValue>);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(header) = &self.0 {
            request.metadata_mut().insert("authorization", header.clone());
        }
        Ok(request)
    }
}

/// A token that cannot be a header is not sent, and so is refused like any other wrong one.
pub fn client(channel: Channel, token: &str) -> Client {
    let mut header: Option<AsciiMetadataValue> = format!("Bearer {token}").parse().ok();
    header.iter_mut().for_each(|header| header.set_sensitive(true));
    farm_client::FarmClient::with_interceptor(channel, Bearer(header)).max_decoding_message_size(MAX_MESSAGE_BYTES)
}

/// Whether a call may succeed if repeated. The controller's own refusals have other codes than a broken connection.
pub fn may_pass(status: &Status) -> bool {
    matches!(
        status.code(),
        Code::Unavailable | Code::Unknown | Code::Internal | Code::Cancelled | Code::DeadlineExceeded
    )
}

/// For people. A broken connection's own message is only "transport error".
pub fn explain(status: &Status) -> String {
    let causes = std::iter::successors(std::error::Error::source(status), |cause| cause.source());
    causes.last().map_or_else(|| status.message().to_owned(), ToString::to_string)
}

/// Joins a stream of chunks.
pub async fn gather<Part>(
    mut parts: Streaming<Part>,
    mut data: impl FnMut(Part) -> Vec<u8>,
) -> Result<Vec<u8>, Status> {
    let mut bytes = Vec::new();
    while let Some(part) = parts.message().await? {
        bytes.extend(data(part));
        if bytes.len() > MAX_TRANSFER_BYTES {
            return Err(Status::out_of_range("it is over the limit of 512 MiB"));
        }
    }
    Ok(bytes)
}

impl Cell {
    /// The cell's id. It leaves releases out, so that runs of different releases line up.
    pub fn id(&self) -> String {
        let libraries = self.libraries.iter().map(|key| crate::library_name(key));
        let parts = [self.scenario.as_str(), self.case.as_str()].into_iter().chain(libraries);
        parts.collect::<Vec<_>>().join("/")
    }

    /// The id with the releases, which only one of a run's results has.
    pub fn key(&self) -> String {
        [&self.scenario, &self.case]
            .into_iter()
            .chain(&self.libraries)
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join("/")
    }
}
