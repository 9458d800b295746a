//! One connection: framing, the choice of versions, and matching answers to requests.

use std::fmt::Display;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures_util::{SinkExt, StreamExt};
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::{ApiKey, ApiVersionsRequest, RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_util::codec::{Framed, LengthDelimitedCodec, LengthDelimitedCodecError};

use super::{Call, Failure, text};
use crate::Traffic;

/// The largest answer accepted. It is also the largest request that a broker accepts by default, and so bounds a batch.
const RESPONSE_MIB: usize = 100;

trait Transport: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Transport for T {}

/// How connections to one cluster are made, and what has passed over them.
pub(super) struct Dialer {
    pub(super) timeout: Duration,
    requests: AtomicU64,
    record_reads: AtomicU64,
    bytes: AtomicU64,
}

impl Dialer {
    pub(super) fn new(timeout: Duration) -> Self {
        Self { timeout, requests: 0.into(), record_reads: 0.into(), bytes: 0.into() }
    }

    pub(super) fn traffic(&self) -> Traffic {
        let [requests, record_reads, bytes] =
            [&self.requests, &self.record_reads, &self.bytes].map(|sum| sum.load(Relaxed));
        Traffic { requests, record_reads, bytes }
    }

    /// Connects, and learns which versions the broker speaks.
    pub(super) async fn dial(self: &Arc<Self>, address: &str) -> Result<Connection, Failure> {
        let transport = open(address)
            .await
            .map_err(|error| Failure::Disconnected(format!("cannot connect to {address}: {error}")))?;
        let codec = LengthDelimitedCodec::builder().max_frame_length(RESPONSE_MIB << 20).new_codec();
        let mut connection = Connection {
            address: address.to_owned(),
            dialer: self.clone(),
            frames: Framed::new(transport, codec),
            versions: Vec::new(),
            correlation_id: 0,
        };
        // Every broker answers version 0, so there is nothing to negotiate.
        let answer = connection.exchange(&ApiVersionsRequest::default(), 0).await.map_err(|_| {
            Failure::Disconnected(format!("{address} does not answer as a Kafka broker on a plaintext listener does"))
        })?;
        connection.versions = answer.api_keys;
        Ok(connection)
    }
}

async fn open(address: &str) -> io::Result<Box<dyn Transport>> {
    let socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    Ok(Box::new(socket))
}

pub(super) struct Connection {
    address: String,
    dialer: Arc<Dialer>,
    frames: Framed<Box<dyn Transport>, LengthDelimitedCodec>,
    versions: Vec<ApiVersion>,
    correlation_id: i32,
}

impl Connection {
    pub(super) fn version<R: Call>(&self) -> Result<i16, Failure> {
        let offered = self.versions.iter().find(|offered| offered.api_key == R::KEY as i16);
        let common = offered.and_then(|offered| {
            R::SPOKEN.rev().find(|version| (offered.min_version..=offered.max_version).contains(version))
        });
        common
            .ok_or_else(|| Failure::Incompatible(format!("{} offers no usable version of {:?}", self.address, R::KEY)))
    }

    pub(super) async fn call<R: Call>(&mut self, request: &R) -> Result<R::Response, Failure> {
        self.exchange(request, self.version::<R>()?).await
    }

    async fn exchange<R: Call>(&mut self, request: &R, version: i16) -> Result<R::Response, Failure> {
        self.correlation_id = self.correlation_id.wrapping_add(1);
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY as i16)
            .with_request_api_version(version)
            .with_correlation_id(self.correlation_id)
            .with_client_id(Some(text("arrears")));
        let mut frame = BytesMut::new();
        header
            .encode(&mut frame, R::header_version(version))
            .and_then(|()| request.encode(&mut frame, version))
            .map_err(|error| self.incompatible(error))?;
        self.dialer.requests.fetch_add(1, Relaxed);
        self.dialer.record_reads.fetch_add(u64::from(R::KEY == ApiKey::Fetch), Relaxed);

        let mut frame = self.round_trip(frame.freeze()).await.map_err(|error| self.broken(&error))?;
        self.dialer.bytes.fetch_add(frame.len() as u64, Relaxed);
        let header = ResponseHeader::decode(&mut frame, R::Response::header_version(version))
            .map_err(|error| self.incompatible(error))?;
        if header.correlation_id != self.correlation_id {
            return Err(self.incompatible("it answered another request"));
        }
        R::Response::decode(&mut frame, version).map_err(|error| self.incompatible(error))
    }

    async fn round_trip(&mut self, frame: Bytes) -> io::Result<Bytes> {
        self.frames.send(frame).await?;
        Ok(self.frames.next().await.ok_or(io::ErrorKind::UnexpectedEof)??.freeze())
    }

    fn broken(&self, error: &io::Error) -> Failure {
        if error.get_ref().is_some_and(|inner| inner.is::<LengthDelimitedCodecError>()) {
            return Failure::TooLarge(format!("an answer from {} is over {RESPONSE_MIB} MiB", self.address));
        }
        Failure::Disconnected(format!(
            "lost the connection to {} ({error}); it may be down, or require SASL",
            self.address
        ))
    }

    fn incompatible(&self, error: impl Display) -> Failure {
        Failure::Incompatible(format!("cannot understand {}: {error}", self.address))
    }
}
