//! One connection to a NATS server, requests to JetStream over it, and what their failures mean.

use std::sync::{Arc, OnceLock};

use arrears_core::lag::{Cause, Unknown};
use arrears_core::words;
use async_nats::connection::State;
use async_nats::{
    ConnectError, ConnectErrorKind, ConnectOptions, Event, HeaderMap, Message, Request, RequestErrorKind, ServerError,
    StatusCode,
};
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::future::{Either, select};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::broadcast;

use crate::Endpoint;
use crate::net::login::{Dialect, Login, read_secret};
use crate::net::socket;

pub(crate) const DIALECT: Dialect =
    Dialect { name: "NATS", settings: &["token", "creds", "nkey", "inbox.prefix", "tls.first"], tls_scheme: None };
const WITHOUT_TLS: &str = "begin the URL with nats://";

/// How many requests to keep in flight. The server's refusals come through a buffer of 128, and more would be dropped.
pub const IN_FLIGHT: usize = 100;

/// JetStream's codes for its errors.
pub mod codes {
    /// There is no such consumer.
    pub const NO_CONSUMER: u32 = 10014;
    /// There is no such record.
    pub const NO_MESSAGE: u32 = 10037;
    /// There is no such stream.
    pub const NO_STREAM: u32 = 10059;
    pub(super) const OFF_FOR_ACCOUNT: u32 = 10039;
    pub(super) const OFF: u32 = 10076;
    pub(super) const UNAVAILABLE: u32 = 10008;
}

/// Why a request got no usable answer.
#[derive(Debug, Clone)]
pub struct Fault {
    /// JetStream's own code, if it answered with an error.
    pub code: Option<u32>,
    /// The cause and the reason.
    pub unknown: Unknown,
}

impl From<Unknown> for Fault {
    fn from(unknown: Unknown) -> Self {
        Self { code: None, unknown }
    }
}

impl From<Fault> for Unknown {
    fn from(fault: Fault) -> Self {
        fault.unknown
    }
}

impl From<Fault> for anyhow::Error {
    fn from(fault: Fault) -> Self {
        fault.unknown.into()
    }
}

/// One of many requests that JetStream answers with a sequence or an error.
#[derive(Clone)]
pub struct Letter {
    /// Where it goes.
    pub subject: String,
    /// Its headers, if any.
    pub headers: HeaderMap,
    /// Its body.
    pub body: Bytes,
}

/// Connects when it is first used, and again after a failure. It belongs to the runtime that first uses it.
pub struct Client {
    endpoint: Endpoint,
    session: Option<Session>,
}

impl Client {
    /// Nothing connects yet.
    pub fn new(endpoint: &Endpoint) -> Self {
        Self { endpoint: endpoint.clone(), session: None }
    }

    /// A live connection to a server that has JetStream. Ask for it anew at each poll.
    pub async fn session(&mut self) -> Result<Session, Unknown> {
        let is_live =
            |session: &Session| session.nats.connection_state() == State::Connected && session.flaw.get().is_none();
        let session = match self.session.take().filter(is_live) {
            Some(session) => session,
            None => socket::first_of(&self.endpoint, |host| connect(&self.endpoint, host)).await?,
        };
        Ok(self.session.insert(session).clone())
    }
}

/// A connection. Its clones share it, and their requests are in flight together.
#[derive(Clone)]
pub struct Session {
    /// The library's client, for subscriptions, statistics and the server's version.
    pub nats: async_nats::Client,
    endpoint: Arc<Endpoint>,
    host: Arc<str>,
    prefix: Arc<str>,
    /// The server refuses a subject apart from the request, which would otherwise only time out.
    refusals: broadcast::Sender<String>,
    /// Set once the connection is no longer worth keeping.
    flaw: Arc<OnceLock<()>>,
}

impl Session {
    /// Calls JetStream's API, as in `api("CONSUMER.INFO.orders.billing", "")`.
    pub async fn api<T: DeserializeOwned>(&self, call: &str, body: impl Into<Bytes>) -> Result<T, Fault> {
        parse(&self.request(&self.subject(call), Request::new().payload(body.into())).await?.payload)
    }

    /// The subject of a call to JetStream's API.
    pub fn subject(&self, call: &str) -> String {
        format!("{}.{call}", self.prefix)
    }

    /// Sends a request to any subject.
    pub async fn request(&self, subject: &str, request: Request) -> Result<Message, Unknown> {
        let refusal = Box::pin(self.refusal(|refused| refused == subject));
        let error = match select(Box::pin(self.nats.send_request(subject.to_owned(), request)), refusal).await {
            Either::Left((Ok(answer), _)) => return Ok(answer),
            Either::Left((Err(error), _)) => error,
            Either::Right((refusal, _)) => return Err(refusal),
        };
        let subject = words::excerpt(subject);
        Err(match error.kind() {
            RequestErrorKind::NoResponders if subject.starts_with(&*self.prefix) => self.no_jetstream(),
            RequestErrorKind::NoResponders => Unknown::new(Cause::Unreadable, format!("nothing listens on {subject}")),
            RequestErrorKind::TimedOut => {
                let _ = self.flaw.set(());
                socket::silence(&self.endpoint, &self.host)
            }
            RequestErrorKind::Other => {
                Unknown::new(Cause::Unreachable, format!("the connection to {} broke", self.host))
            }
            _ => Unknown::new(Cause::Unreadable, words::printable(&format!("cannot send to {subject}: {error}"))),
        })
    }

    /// Sends requests one after another without waiting, and returns their answers in the same order.
    pub async fn request_all(&self, letters: &[Letter]) -> Result<Vec<Bytes>, Unknown> {
        let refusal = Box::pin(self.refusal(|refused| letters.iter().any(|letter| letter.subject == refused)));
        match select(Box::pin(self.exchange(letters)), refusal).await {
            Either::Left((answers, _)) => answers,
            Either::Right((refusal, _)) => Err(refusal),
        }
    }

    async fn exchange(&self, letters: &[Letter]) -> Result<Vec<Bytes>, Unknown> {
        let unsent = |error: String| Unknown::new(Cause::Unreachable, format!("cannot send to {}: {error}", self.host));
        let inbox = self.nats.new_inbox();
        let mut answered =
            self.nats.subscribe(format!("{inbox}.*")).await.map_err(|error| unsent(error.to_string()))?;
        for (index, Letter { subject, headers, body }) in letters.iter().cloned().enumerate() {
            let sending = self.nats.publish_with_reply_and_headers(subject, format!("{inbox}.{index}"), headers, body);
            self.in_time(sending).await?.map_err(|error| unsent(error.to_string()))?;
        }
        let (mut answers, mut left) = (vec![None; letters.len()], letters.len());
        while left > 0 {
            let answer =
                self.in_time(answered.next()).await?.ok_or_else(|| unsent("the connection broke".to_owned()))?;
            let index = answer.subject.rsplit('.').next().and_then(|index| index.parse::<usize>().ok());
            // A plain subscriber of the subject may answer too.
            let is_ours = answer.payload.starts_with(b"{\"")
                && answer.payload.windows(6).any(|key| matches!(key, b"\"seq\":" | b"error\""));
            match index.filter(|index| answers.get(*index) == Some(&None)) {
                Some(index) if answer.status == Some(StatusCode::NO_RESPONDERS) => {
                    let subject = words::excerpt(&letters[index].subject);
                    return Err(Unknown::new(Cause::Unreadable, format!("nothing listens on {subject}")));
                }
                Some(index) if is_ours => (answers[index], left) = (Some(answer.payload), left - 1),
                _ => {}
            }
        }
        Ok(answers.into_iter().flatten().collect())
    }

    /// Waits for the server, for as long as it may take over a request.
    pub async fn in_time<T>(&self, answer: impl Future<Output = T>) -> Result<T, Unknown> {
        tokio::time::timeout(self.endpoint.timeout, answer)
            .await
            .map_err(|_| socket::silence(&self.endpoint, &self.host))
    }

    /// Ends when the server refuses a subject that `is_ours`, or the inbox for answers, from this call on.
    fn refusal<F: Fn(&str) -> bool>(&self, is_ours: F) -> impl Future<Output = Unknown> + use<F> {
        let (mut refusals, flaw) = (self.refusals.subscribe(), self.flaw.clone());
        async move {
            loop {
                let need = match refusals.recv().await.as_deref().map(|text| (text, text.split('"').nth(1))) {
                    Ok((_, Some(subject))) if is_ours(subject) => format!("to publish to {subject}"),
                    Ok((text, Some(inbox)))
                        if text.contains("Subscription") && inbox.ends_with(".*") && !inbox.starts_with('$') =>
                    {
                        let _ = flaw.set(());
                        "to subscribe to its answers under _INBOX, or under the inbox.prefix setting".to_owned()
                    }
                    Err(broadcast::error::RecvError::Closed) => std::future::pending().await,
                    _ => continue,
                };
                return Unknown::new(Cause::Denied, words::printable(&format!("permission denied: this needs {need}")));
            }
        }
    }

    fn no_jetstream(&self) -> Unknown {
        let reason = match &self.endpoint.address.namespace {
            Some(domain) => format!("{} knows no JetStream domain called {}", self.host, words::excerpt(domain)),
            None => format!("JetStream is turned off on {}: start the server with --jetstream", self.host),
        };
        Unknown::new(Cause::Unreadable, reason)
    }
}

/// JetStream's answer as a `T`, or its error.
pub fn parse<T: DeserializeOwned>(answer: &[u8]) -> Result<T, Fault> {
    #[derive(Deserialize)]
    struct Failed {
        error: Option<ApiError>,
    }
    #[derive(Deserialize)]
    struct ApiError {
        #[serde(default)]
        err_code: u32,
        #[serde(default)]
        description: String,
    }
    let garbled = |error| Unknown::new(Cause::Unreadable, format!("JetStream's answer cannot be understood: {error}"));
    let Some(error) = serde_json::from_slice::<Failed>(answer).map_err(garbled)?.error else {
        return Ok(serde_json::from_slice(answer).map_err(garbled)?);
    };
    let unknown = match error.err_code {
        codes::OFF_FOR_ACCOUNT => Unknown::new(Cause::Denied, "JetStream is turned off for this user's account"),
        codes::OFF => Unknown::new(Cause::Unreadable, "JetStream is turned off: start the server with --jetstream"),
        codes::UNAVAILABLE => Unknown::new(Cause::Changing, "JetStream has no leader at the moment"),
        _ => Unknown::new(Cause::Unreadable, format!("JetStream answered: {}", words::printable(&error.description))),
    };
    Err(Fault { code: Some(error.err_code), unknown })
}

async fn connect(endpoint: &Endpoint, host: &str) -> Result<Session, Unknown> {
    let refusals = broadcast::Sender::new(1024);
    let sender = refusals.clone();
    let options = options(&endpoint.login)
        .map_err(|error| Unknown::new(Cause::Denied, format!("{error:#}")))?
        .name("arrears")
        .connection_timeout(endpoint.timeout)
        .request_timeout(Some(endpoint.timeout))
        // `Client::session` connects again itself, since the library would keep the reason for a failure to itself.
        .ignore_discovered_servers()
        .max_reconnects(1)
        .event_callback(move |event| {
            if let Event::ServerError(ServerError::Other(text)) = event {
                let _ = sender.send(text);
            }
            async {}
        });
    let nats = options.connect(format!("nats://{host}")).await.map_err(|error| explain(endpoint, host, &error))?;
    let prefix = endpoint.address.namespace.as_ref().map_or("$JS.API".to_owned(), |domain| format!("$JS.{domain}.API"));
    let (endpoint, host, prefix) = (Arc::new(endpoint.clone()), host.into(), prefix.into());
    Ok(Session { nats, endpoint, host, prefix, refusals, flaw: Arc::default() })
}

/// Files are read at each connection, so that a monitor takes up renewed credentials.
fn options(login: &Login) -> anyhow::Result<ConnectOptions> {
    let setting = |name| login.settings.get(&[name]);
    let file =
        |name| setting(name).map(|path| read_secret(path).map_err(|error| error.context(format!("cannot use {name}"))));
    let mut options = match (login.user.clone(), login.password.clone().or(setting("token").map(str::to_owned))) {
        (Some(user), password) => ConnectOptions::with_user_and_password(user, password.unwrap_or_default()),
        (None, Some(token)) => ConnectOptions::with_token(token),
        (None, None) => ConnectOptions::new(),
    };
    if let Some(text) = file("creds").transpose()? {
        options = options.credentials(&text).map_err(|_| anyhow::anyhow!("creds is not a NATS credentials file"))?;
    }
    if let Some(text) = file("nkey").transpose()? {
        let seed = text.lines().map(str::trim).find(|line| line.starts_with("SU"));
        options = options.nkey(seed.ok_or_else(|| anyhow::anyhow!("the nkey file holds no user's seed"))?.to_owned());
    }
    if let Some(prefix) = setting("inbox.prefix") {
        options = options.custom_inbox_prefix(prefix);
    }
    if let Some(tls) = &login.tls {
        options = options.require_tls(true).tls_client_config((**tls).clone());
    }
    Ok(if login.settings.word(&["tls.first"]).as_deref() == Some("TRUE") { options.tls_first() } else { options })
}

fn explain(endpoint: &Endpoint, host: &str, error: &ConnectError) -> Unknown {
    if let Some(failure) = socket::tls_failure(host, error, WITHOUT_TLS) {
        return failure;
    }
    let has_other_credentials = endpoint.login.settings.first(&["token", "creds", "nkey"]).is_some();
    let cause = std::error::Error::source(error).map_or_else(|| error.to_string(), ToString::to_string);
    let (cause, reason) = match error.kind() {
        ConnectErrorKind::TimedOut => return socket::silence(endpoint, host),
        ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => match has_other_credentials {
            true => (Cause::Denied, format!("{host} refused the credentials")),
            false => (Cause::Denied, endpoint.login.refusal(host)),
        },
        ConnectErrorKind::Tls if cause.contains("does not offer") => {
            (Cause::Denied, format!("{host} does not speak TLS; {WITHOUT_TLS}, and give no TLS settings"))
        }
        _ => (
            Cause::Unreachable,
            format!("cannot connect to {host}: {}", socket::with_certificate_hint(endpoint, cause)),
        ),
    };
    Unknown::new(cause, words::printable(&reason))
}
