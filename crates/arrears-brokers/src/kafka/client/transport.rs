//! The socket to a broker, and what its failures mean in Kafka's terms.

use std::io;
use std::sync::Arc;

use arrears_core::lag::Cause;
use rustls::ClientConfig;

use super::Failure;
use crate::net::socket::{self, NEEDS_CERTIFICATE};
pub(super) use crate::net::socket::{Transport, host};

const WITHOUT_TLS: &str = "set security.protocol to PLAINTEXT or SASL_PLAINTEXT";

pub(super) async fn open(address: &str, tls: Option<&Arc<ClientConfig>>) -> Result<Box<dyn Transport>, Failure> {
    socket::open(address, tls, WITHOUT_TLS).await.map_err(|unknown| match unknown.cause {
        Cause::Denied => Failure::Refused(unknown.to_string()),
        _ => Failure::Disconnected(unknown.to_string()),
    })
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
    socket::tls_failure(address, error, WITHOUT_TLS).map(|unknown| Failure::Refused(unknown.to_string()))
}
