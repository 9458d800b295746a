//! Carries a SASL login over a new connection.

use std::time::{Duration, Instant};

use anyhow::bail;
use arrears_core::words;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{SaslAuthenticateRequest, SaslHandshakeRequest, SaslHandshakeResponse};

use super::connection::Connection;
use super::{Failure, text, transport};
use crate::kafka::security::sasl::{Peer, Sasl};
use crate::net::http::Outage;

/// The share of a session's life after which its connection is replaced.
const USABLE_SHARE: f64 = 0.8;

/// Logs in, and returns when to stop using the connection if the broker limits the session.
pub(super) async fn log_in(
    connection: &mut Connection,
    address: &str,
    sasl: &Sasl,
) -> Result<Option<Instant>, Failure> {
    let (mechanism, started) = (sasl.mechanism(), Instant::now());
    let answer = connection.call(&SaslHandshakeRequest::default().with_mechanism(text(mechanism))).await?;
    match ResponseError::try_from_code(answer.error_code) {
        None => {}
        Some(ResponseError::UnsupportedSaslMechanism) => {
            let reason = format!("{address} does not take {mechanism}; set sasl.mechanism to {}", offered(&answer));
            return Err(Failure::Refused(reason));
        }
        Some(_) => {
            let reason = format!("{address} does not use SASL; set security.protocol to SSL or PLAINTEXT");
            return Err(Failure::Refused(reason));
        }
    }
    let mut session = Session { connection, life_ms: 0, failure: None };
    if let Err(error) = sasl.log_in(transport::host(address), &mut session).await {
        let reason = format!("cannot log in to {address} by {mechanism}: {error:#}");
        let failure = if error.is::<Outage>() { Failure::Disconnected(reason) } else { Failure::Refused(reason) };
        return Err(session.failure.unwrap_or(failure));
    }
    let life = u64::try_from(session.life_ms).ok().filter(|life| *life > 0).map(Duration::from_millis);
    Ok(life.and_then(|life| started.checked_add(life.mul_f64(USABLE_SHARE))))
}

/// Asks whether the listener wants a login. One that does hangs up on other requests without saying why.
pub(super) async fn demand(mut connection: Connection, address: &str, has_tls: bool) -> Option<Failure> {
    let answer = connection.call(&SaslHandshakeRequest::default().with_mechanism(text("NONE"))).await.ok()?;
    let protocol = if has_tls { "SASL_SSL" } else { "SASL_PLAINTEXT" };
    (answer.error_code == ResponseError::UnsupportedSaslMechanism.code()).then(|| {
        Failure::Refused(format!(
            "{address} requires SASL; give --command-config a file with security.protocol={protocol} and credentials for {}",
            offered(&answer)
        ))
    })
}

fn offered(answer: &SaslHandshakeResponse) -> String {
    let mut names: Vec<_> = answer.mechanisms.iter().map(|name| words::excerpt(name)).collect();
    names.sort();
    names.join(" or ")
}

struct Session<'a> {
    connection: &'a mut Connection,
    life_ms: i64,
    /// Set where the connection failed, which says nothing of the credentials.
    failure: Option<Failure>,
}

impl Peer for Session<'_> {
    async fn say(&mut self, message: String, secret: &str) -> anyhow::Result<String> {
        let answer =
            match self.connection.call(&SaslAuthenticateRequest::default().with_auth_bytes(message.into())).await {
                Ok(answer) => answer,
                Err(failure) => {
                    self.failure = Some(failure);
                    bail!("the connection failed");
                }
            };
        if answer.error_code != 0 {
            let reason = answer.error_message.as_deref().unwrap_or("authentication failed");
            // A broker's plug-in may quote what it was sent.
            let is_safe = secret.is_empty() || !reason.contains(secret);
            bail!(if is_safe { words::printable(reason) } else { "the credentials were refused".to_owned() });
        }
        self.life_ms = answer.session_lifetime_ms;
        Ok(String::from_utf8_lossy(&answer.auth_bytes).into_owned())
    }
}
