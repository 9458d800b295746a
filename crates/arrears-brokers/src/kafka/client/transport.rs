//! The socket to a broker, with or without TLS, and what it means when that fails.

use std::io;
use std::sync::Arc;

use arrears_core::words;
use rustls::pki_types::ServerName;
use rustls::{AlertDescription, CertificateError, ClientConfig};
use tokio::io::{AsyncRead, AsyncWrite, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::Failure;

const NEEDS_CERTIFICATE: &str =
    "a client certificate that it trusts, in ssl.keystore.location or ssl.certificate.location";

/// rustls asks for 4 KiB at a time, which would otherwise be a system call each.
const TLS_BUFFER_BYTES: usize = 128 << 10;

pub(super) trait Transport: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Transport for T {}

pub(super) async fn open(address: &str, tls: Option<&Arc<ClientConfig>>) -> Result<Box<dyn Transport>, Failure> {
    let socket = TcpStream::connect(address).await.and_then(|socket| socket.set_nodelay(true).map(|()| socket));
    let socket = socket.map_err(|error| Failure::Disconnected(format!("cannot connect to {address}: {error}")))?;
    let Some(tls) = tls else { return Ok(Box::new(socket)) };
    let name = ServerName::try_from(host(address).to_owned())
        .map_err(|_| Failure::Refused(format!("{address} is not a name that a certificate can hold")))?;
    match TlsConnector::from(tls.clone()).connect(name, BufReader::with_capacity(TLS_BUFFER_BYTES, socket)).await {
        Ok(stream) => Ok(Box::new(stream)),
        Err(error) => Err(tls_failure(address, &error).unwrap_or_else(|| {
            Failure::Disconnected(format!(
                "{address} hung up on the TLS handshake; if its listener has no TLS, set security.protocol to \
                 PLAINTEXT or SASL_PLAINTEXT. Otherwise it may need {NEEDS_CERTIFICATE}"
            ))
        })),
    }
}

/// `HOST:PORT` without the port.
pub(super) fn host(address: &str) -> &str {
    address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']'])
}

/// Why the first request failed, given what came back.
pub(super) fn no_greeting(address: &str, has_tls: bool, received: &[u8]) -> Failure {
    const TLS_ALERT: [u8; 2] = [0x15, 0x03];
    if !has_tls && received.starts_with(&TLS_ALERT) {
        return Failure::Refused(format!(
            "{address} expects TLS; give --command-config a file with security.protocol=SSL or SASL_SSL"
        ));
    }
    let need = if has_tls { NEEDS_CERTIFICATE } else { "TLS, which is security.protocol=SSL or SASL_SSL" };
    Failure::Disconnected(format!("{address} does not answer as a Kafka broker does; it may need {need}"))
}

/// The failure, if `error` is TLS's own.
pub(super) fn tls_failure(address: &str, error: &io::Error) -> Option<Failure> {
    use AlertDescription::{BadCertificate, CertificateExpired, CertificateRequired, CertificateUnknown, UnknownCA};
    let reason = match error.get_ref()?.downcast_ref()? {
        rustls::Error::InvalidCertificate(error) => format!("the certificate of {address} {}", fault(error)),
        rustls::Error::AlertReceived(
            alert @ (BadCertificate | CertificateExpired | CertificateRequired | CertificateUnknown | UnknownCA),
        ) => format!("{address} needs {NEEDS_CERTIFICATE} ({alert:?})"),
        rustls::Error::AlertReceived(alert) => format!(
            "{address} refused the TLS handshake ({alert:?}); it may need {NEEDS_CERTIFICATE}, or lack TLS 1.2 or 1.3 \
             with an AEAD cipher"
        ),
        rustls::Error::InvalidMessage(_) => {
            format!("{address} does not speak TLS; set security.protocol to PLAINTEXT or SASL_PLAINTEXT")
        }
        error => format!("TLS with {address} failed: {error}"),
    };
    Some(Failure::Refused(words::printable(&reason)))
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
