//! The socket to a broker, with or without TLS, and what it means when that fails.

use std::error::Error;
use std::io;
use std::sync::Arc;

use arrears_core::lag::{Cause, Unknown};
use arrears_core::words;
use rustls::pki_types::ServerName;
use rustls::{AlertDescription, CertificateError, ClientConfig};
use tokio::io::{AsyncRead, AsyncWrite, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::Endpoint;

pub(crate) const NEEDS_CERTIFICATE: &str =
    "a client certificate that it trusts, in ssl.keystore.location or ssl.certificate.location";

/// rustls asks for 4 KiB at a time, which would otherwise be a system call each.
const TLS_BUFFER_BYTES: usize = 128 << 10;

pub(crate) trait Transport: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Transport for T {}

/// `without_tls` says how to turn TLS off.
pub(crate) async fn open(
    address: &str,
    tls: Option<&Arc<ClientConfig>>,
    without_tls: &str,
) -> Result<Box<dyn Transport>, Unknown> {
    let socket = TcpStream::connect(address).await.and_then(|socket| socket.set_nodelay(true).map(|()| socket));
    let socket =
        socket.map_err(|error| Unknown::new(Cause::Unreachable, format!("cannot connect to {address}: {error}")))?;
    let Some(tls) = tls else { return Ok(Box::new(socket)) };
    let name = ServerName::try_from(host(address).to_owned())
        .map_err(|_| Unknown::new(Cause::Denied, format!("{address} is not a name that a certificate can hold")))?;
    match TlsConnector::from(tls.clone()).connect(name, BufReader::with_capacity(TLS_BUFFER_BYTES, socket)).await {
        Ok(stream) => Ok(Box::new(stream)),
        Err(error) => Err(tls_failure(address, &error, without_tls).unwrap_or_else(|| {
            let reason = format!(
                "{address} hung up on the TLS handshake; if its listener has no TLS, {without_tls}. Otherwise it may \
                 need {NEEDS_CERTIFICATE}"
            );
            Unknown::new(Cause::Unreachable, reason)
        })),
    }
}

/// Connects to each of the endpoint's hosts in turn, until one is reached.
pub(crate) async fn first_of<'a, T, F: Future<Output = Result<T, Unknown>>>(
    endpoint: &'a Endpoint,
    connect: impl Fn(&'a str) -> F,
) -> Result<T, Unknown> {
    let mut reasons = Vec::new();
    for host in &endpoint.address.hosts {
        let attempt = tokio::time::timeout(endpoint.timeout, connect(host)).await;
        match attempt.unwrap_or_else(|_| Err(silence(endpoint, host))) {
            Err(unknown) if unknown.cause == Cause::Unreachable => reasons.push(unknown.reason),
            outcome => return outcome,
        }
    }
    Err(Unknown::new(Cause::Unreachable, reasons.join("; ")))
}

/// That a host did not answer in time.
pub(crate) fn silence(endpoint: &Endpoint, host: &str) -> Unknown {
    let timeout = words::duration(endpoint.timeout.as_micros().try_into().unwrap_or(i64::MAX));
    Unknown::new(Cause::Unreachable, format!("{host} did not answer within {timeout}"))
}

/// `HOST:PORT` without the port.
pub(crate) fn host(address: &str) -> &str {
    address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']'])
}

/// The failure, if one of TLS's own lies behind `error`.
pub(crate) fn tls_failure(address: &str, error: &(dyn Error + 'static), without_tls: &str) -> Option<Unknown> {
    use AlertDescription::{BadCertificate, CertificateExpired, CertificateRequired, CertificateUnknown, UnknownCA};
    let reason = match std::iter::successors(Some(error), |error| cause(*error))
        .find_map(|error| error.downcast_ref())?
    {
        rustls::Error::InvalidCertificate(error) => format!("the certificate of {address} {}", fault(error)),
        rustls::Error::AlertReceived(
            alert @ (BadCertificate | CertificateExpired | CertificateRequired | CertificateUnknown | UnknownCA),
        ) => format!("{address} needs {NEEDS_CERTIFICATE} ({alert:?})"),
        rustls::Error::AlertReceived(alert) => format!(
            "{address} refused the TLS handshake ({alert:?}); it may need {NEEDS_CERTIFICATE}, or lack TLS 1.2 or 1.3 \
             with an AEAD cipher"
        ),
        rustls::Error::InvalidMessage(_) => format!("{address} does not speak TLS; {without_tls}"),
        error => format!("TLS with {address} failed: {error}"),
    };
    Some(Unknown::new(Cause::Denied, words::printable(&reason)))
}

/// A broker that refuses a client's certificate may drop the connection before its alert can be read.
#[cfg(any(feature = "nats", feature = "rabbitmq"))]
pub(crate) fn with_certificate_hint(endpoint: &Endpoint, cause: String) -> String {
    match endpoint.login.tls.is_some() && !cause.contains("refused") {
        true => format!("{cause}; it may need {NEEDS_CERTIFICATE}"),
        false => cause,
    }
}

/// An I/O error's `source` skips the error that it wraps.
fn cause<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => error.source(),
    }
}

fn fault(error: &CertificateError) -> String {
    use CertificateError::*;
    match error {
        UnknownIssuer | BadSignature => {
            "is not from a trusted authority; put its issuer in ssl.truststore.location or ssl.ca.location".to_owned()
        }
        NotValidForName | NotValidForNameContext { .. } => format!(
            "is for another host ({error}); connect by a name that it holds, or set \
             ssl.endpoint.identification.algorithm=none to accept any host that its authority vouches for"
        ),
        Expired | ExpiredContext { .. } => "has expired".to_owned(),
        NotValidYet | NotValidYetContext { .. } => "is not valid yet; check this machine's clock".to_owned(),
        _ => format!(
            "is not acceptable ({error}); to trust it as it is, put it in ssl.truststore.location or ssl.ca.location"
        ),
    }
}
