//! RabbitMQ's management API, and what its failures mean.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use arrears_core::lag::{Cause, Unknown};
use arrears_core::words;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{StatusCode, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::net::TcpStream;
use tokio::sync::OnceCell;

use crate::net::login::Dialect;
use crate::net::{http, socket};
use crate::{Endpoint, Traffic};

pub(crate) const DIALECT: Dialect =
    Dialect { name: "RABBITMQ", settings: &["management", "amqp"], tls_scheme: Some("rabbitmqs:// or amqps://") };
pub(super) const WITHOUT_TLS: &str = "begin the URL with rabbitmq:// or amqp://";
const ENABLE: &str = "`rabbitmq-plugins enable rabbitmq_management`";
/// Far above a page of queues with every field.
const ANSWER_MIB: usize = 256;
/// The usual ports of AMQP and of the management API, without TLS and with it.
const USUAL_PORTS: [(u16, u16); 2] = [(5672, 15672), (5671, 15671)];

/// Keeps its connections between requests, which may be in flight together. It belongs to the runtime that first uses it.
pub struct Client {
    pub(super) endpoint: Endpoint,
    http: OnceCell<reqwest::Client>,
    /// The index of the host that answered last.
    preferred: AtomicUsize,
    requests: AtomicU64,
    bytes: AtomicU64,
}

/// A virtual host's or a queue's name as one segment of a path.
pub fn segment(name: &str) -> String {
    utf8_percent_encode(name, NON_ALPHANUMERIC).to_string()
}

impl Client {
    /// Nothing connects yet.
    pub fn new(endpoint: &Endpoint) -> Self {
        let (preferred, requests, bytes) = Default::default();
        Self { endpoint: endpoint.clone(), http: OnceCell::new(), preferred, requests, bytes }
    }

    /// The virtual host in the URL, or else the default one.
    pub fn vhost(&self) -> &str {
        self.endpoint.address.namespace.as_deref().unwrap_or("/")
    }

    /// The requests made and the bytes received so far.
    pub fn traffic(&self) -> Traffic {
        let (requests, bytes) = (self.requests.load(Ordering::Relaxed), self.bytes.load(Ordering::Relaxed));
        Traffic { requests, bytes, record_reads: 0 }
    }

    /// What is at `/api/PATH`, where the path may have a query. It is `None` if the broker has no such object.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, Unknown> {
        let hosts = &self.endpoint.address.hosts;
        let (first, mut failure) = (self.preferred.load(Ordering::Relaxed), None);
        for index in (0..hosts.len()).map(|step| (first + step) % hosts.len()) {
            match self.get_from(&hosts[index], path).await {
                Err(unknown) if unknown.cause == Cause::Unreachable => _ = failure.get_or_insert(unknown),
                answer => {
                    self.preferred.store(index, Ordering::Relaxed);
                    return answer;
                }
            }
        }
        Err(failure.unwrap_or_else(|| Unknown::new(Cause::Unreachable, "the URL has no host")))
    }

    /// The user's name and password. With none given they are RabbitMQ's own defaults, as in its other clients.
    pub(super) fn credentials(&self) -> (&str, &str) {
        match (self.endpoint.login.user.as_deref(), self.endpoint.login.password.as_deref()) {
            (None, password) => ("guest", password.unwrap_or("guest")),
            (Some(user), password) => (user, password.unwrap_or_default()),
        }
    }

    /// The ports of AMQP and of the management API on a host of the URL, as far as it and the settings say.
    pub(super) fn ports(&self, host: &str) -> (Option<u16>, Option<u16>) {
        let port = host.rsplit(':').next().and_then(|port| port.parse().ok());
        let usual = USUAL_PORTS.into_iter().find(|(amqp, management)| port == Some(*amqp) || port == Some(*management));
        let setting = |name| self.endpoint.login.settings.get(&[name]);
        let (amqp, management) = match usual {
            Some((amqp, management)) => (Some(amqp), Some(management)),
            None if setting("protocol").is_some() => (port, None),
            None => (None, port),
        };
        let given = |name| setting(name).map(|port: &str| port.parse().ok());
        (given("amqp").unwrap_or(amqp), given("management").unwrap_or(management))
    }

    /// Where the management API is. It is not guessed from an unusual port, since a guess could be another broker.
    fn management(&self, host: &str) -> Result<Url, Unknown> {
        let scheme = if self.endpoint.address.is_tls { "https" } else { "http" };
        let url = match (self.ports(host).1, self.endpoint.login.settings.get(&["management"])) {
            (Some(port), _) => format!("{scheme}://{}:{port}", host.rsplit_once(':').map_or(host, |(name, _)| name)),
            (None, Some(url)) => url.to_owned(),
            (None, None) => {
                let reason = format!("{host} is for AMQP, so add ?management=PORT to say where the management API is");
                return Err(Unknown::new(Cause::Unreadable, reason));
            }
        };
        http::url(&url, "management, unless it is a port,")
            .map_err(|error| Unknown::new(Cause::Unreadable, error.to_string()))
    }

    async fn get_from<T: DeserializeOwned>(&self, host: &str, path: &str) -> Result<Option<T>, Unknown> {
        let base = self.management(host)?;
        let site =
            format!("{}:{}", base.host_str().unwrap_or_default(), base.port_or_known_default().unwrap_or_default());
        let build = || async { http::keeping(self.endpoint.login.tls.as_deref(), &base, self.endpoint.timeout) };
        let client = self.http.get_or_try_init(build).await;
        let client = client.map_err(|error| Unknown::new(Cause::Unreadable, error.to_string()))?;
        let (user, password) = self.credentials();
        let request = client.get(format!("{}/api/{path}", base.as_str().trim_end_matches('/')));
        self.requests.fetch_add(1, Ordering::Relaxed);
        let (status, body) = match http::send_up_to(request.basic_auth(user, Some(password)), ANSWER_MIB).await {
            Ok(answer) => answer,
            Err(error) => return Err(self.unanswered(host, &site, &error).await),
        };
        self.bytes.fetch_add(body.len() as u64, Ordering::Relaxed);
        if status != StatusCode::OK {
            return self.refused(&site, status, &body).map(|()| None);
        }
        let garbled = |error| format!("{site} does not answer as RabbitMQ's management API does: {error}");
        serde_json::from_slice(&body)
            .map(Some)
            .map_err(|error| Unknown::new(Cause::Unreadable, words::printable(&garbled(error))))
    }

    /// Fails with the reason, unless all that is wrong is that there is no such object.
    fn refused(&self, site: &str, status: StatusCode, body: &[u8]) -> Result<(), Unknown> {
        #[derive(Deserialize)]
        struct Refusal {
            reason: String,
        }
        let reason = serde_json::from_slice::<Refusal>(body).ok().map(|refusal| words::printable(&refusal.reason));
        let (cause, reason) = match (status.as_u16(), reason.as_deref()) {
            (404, Some(_)) => return Ok(()),
            (401, None | Some("Login failed" | "Not_Authorized" | "Unauthorized")) => {
                (Cause::Denied, self.endpoint.login.refusal(site))
            }
            (401 | 403, Some(reason)) => (
                Cause::Denied,
                format!("permission denied ({reason}): this needs the monitoring tag and access to the virtual host"),
            ),
            (404, None) => {
                (Cause::Unreadable, format!("{site} is not RabbitMQ's management API, or it has a path prefix"))
            }
            (500.., reason) => (Cause::Unreachable, format!("{site} answered {status} {}", reason.unwrap_or_default())),
            (_, reason) => (Cause::Unreadable, format!("{site} answered {status} {}", reason.unwrap_or_default())),
        };
        Err(Unknown::new(cause, reason.trim_end()))
    }

    async fn unanswered(&self, host: &str, site: &str, error: &anyhow::Error) -> Unknown {
        if let Some(failure) = socket::tls_failure(site, error.as_ref(), WITHOUT_TLS) {
            return failure;
        }
        let cause = socket::with_certificate_hint(&self.endpoint, words::printable(&error.root_cause().to_string()));
        let reason = match error.downcast_ref::<reqwest::Error>() {
            None => return Unknown::new(Cause::Unreadable, format!("cannot read from {site}: {cause}")),
            Some(error) if error.is_timeout() => return socket::silence(&self.endpoint, site),
            Some(error) if !error.is_connect() => format!(
                "{site} does not answer as RabbitMQ's management API does ({cause}); for TLS, begin the URL with \
                 rabbitmqs://, and for an AMQP port with amqp://"
            ),
            Some(_) => match self.answering_amqp_port(host).await {
                Some(port) => format!(
                    "RabbitMQ is up on port {port}, but its management plugin does not answer on {site} ({cause}): run \
                     {ENABLE}, or add ?management=PORT"
                ),
                None => format!("cannot connect to {site}: {cause}. The broker is down, or it needs {ENABLE}"),
            },
        };
        Unknown::new(Cause::Unreachable, reason)
    }

    async fn answering_amqp_port(&self, host: &str) -> Option<u16> {
        let port = self.ports(host).0?;
        let connecting = TcpStream::connect((socket::host(host), port));
        tokio::time::timeout(self.endpoint.timeout, connecting).await.ok()?.ok().map(|_| port)
    }
}
