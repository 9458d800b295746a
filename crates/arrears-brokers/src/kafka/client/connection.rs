//! One connection: framing, the choice of versions, and matching answers to requests.

use std::fmt::Display;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use futures_util::{SinkExt, StreamExt};
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::{ApiKey, ApiVersionsRequest, RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion};
use tokio_util::codec::{Framed, LengthDelimitedCodec, LengthDelimitedCodecError};

use super::transport::{self, Transport};
use super::{Call, Failure, login, text};
use crate::kafka::security::Security;
use crate::{Endpoint, Traffic};

/// The largest answer accepted. It is also the largest request that a broker accepts by default, and so bounds a batch.
const RESPONSE_MIB: usize = 100;

/// How connections to one cluster are made, and what has passed over them.
pub(super) struct Dialer {
    pub(super) timeout: Duration,
    security: Arc<Security>,
    requests: AtomicU64,
    record_reads: AtomicU64,
    bytes: AtomicU64,
}

impl Dialer {
    pub(super) fn new(endpoint: &Endpoint) -> Self {
        let (timeout, security) = (endpoint.timeout, endpoint.kafka.clone());
        Self { timeout, security, requests: 0.into(), record_reads: 0.into(), bytes: 0.into() }
    }

    pub(super) fn traffic(&self) -> Traffic {
        let [requests, record_reads, bytes] =
            [&self.requests, &self.record_reads, &self.bytes].map(|sum| sum.load(Relaxed));
        Traffic { requests, record_reads, bytes }
    }

    /// Connects and logs in.
    pub(super) async fn dial(self: &Arc<Self>, address: &str) -> Result<Connection, Failure> {
        let mut connection = self.greet(address).await?;
        if let Some(sasl) = &self.security.sasl {
            connection.retires_at = login::log_in(&mut connection, address, sasl).await?;
        }
        Ok(connection)
    }

    /// A better reason for a failure on a new connection, if there is one.
    pub(super) async fn explain(self: &Arc<Self>, address: &str, failure: Failure) -> Failure {
        if matches!(failure, Failure::Disconnected(_))
            && self.security.sasl.is_none()
            && let Ok(connection) = self.greet(address).await
            && let Some(demand) = login::demand(connection, address, self.security.tls.is_some()).await
        {
            return demand;
        }
        failure
    }

    /// Connects, and learns which versions the broker speaks.
    async fn greet(self: &Arc<Self>, address: &str) -> Result<Connection, Failure> {
        let tls = self.security.tls.as_ref();
        let codec = LengthDelimitedCodec::builder().max_frame_length(RESPONSE_MIB << 20).new_codec();
        let mut connection = Connection {
            address: address.to_owned(),
            dialer: self.clone(),
            frames: Framed::new(transport::open(address, tls).await?, codec),
            versions: Vec::new(),
            correlation_id: 0,
            retires_at: None,
        };
        // Every broker answers version 0, so there is nothing to negotiate.
        connection.versions = match connection.exchange(&ApiVersionsRequest::default(), 0).await {
            Ok(answer) => answer.api_keys,
            Err(refused @ Failure::Refused(_)) => return Err(refused),
            Err(_) => return Err(transport::no_greeting(address, tls.is_some(), connection.frames.read_buffer())),
        };
        Ok(connection)
    }
}

pub(super) struct Connection {
    address: String,
    dialer: Arc<Dialer>,
    frames: Framed<Box<dyn Transport>, LengthDelimitedCodec>,
    versions: Vec<ApiVersion>,
    correlation_id: i32,
    /// When its login is about to lapse, after which the broker would hang up.
    retires_at: Option<Instant>,
}

impl Connection {
    pub(super) fn is_current(&self) -> bool {
        self.retires_at.is_none_or(|due| Instant::now() < due)
    }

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
        // Under TLS 1.3, the verdict on the client's certificate comes in place of the first answer.
        let refusal = transport::tls_failure(&self.address, error).filter(|_| self.versions.is_empty());
        refusal.unwrap_or_else(|| Failure::Disconnected(format!("lost the connection to {} ({error})", self.address)))
    }

    fn incompatible(&self, error: impl Display) -> Failure {
        Failure::Incompatible(format!("cannot understand {}: {error}", self.address))
    }
}
