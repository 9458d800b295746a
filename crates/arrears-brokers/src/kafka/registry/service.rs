//! Requests to a Schema Registry, with its credentials as Confluent's clients spell them.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use reqwest::{Client, StatusCode, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::kafka::security::oauth::{Grant, Tokens};
use crate::kafka::security::sasl::Account;
use crate::kafka::security::{Settings, ssl};
use crate::net::http;

const PREFIX: &str = "schema.registry.";
const ACCEPT: &str = "application/vnd.schemaregistry.v1+json, application/json";
/// The waits before asking a busy registry again.
const PAUSES: [Duration; 3] = [Duration::from_millis(200), Duration::from_secs(1), Duration::from_secs(3)];
/// The codes for a missing subject, version and schema. Any other 404 means that the URL is wrong.
const NOT_FOUND: [u64; 3] = [40401, 40402, 40403];

enum Login {
    /// Or the name and password in the URL, which the HTTP client sends by itself.
    Anonymous,
    Basic(String, String),
    Bearer(Tokens),
}

pub(super) struct Service {
    client: Client,
    urls: Vec<Url>,
    /// Which of them answered last.
    preferred: AtomicUsize,
    login: Login,
    headers: Vec<(&'static str, String)>,
}

impl Service {
    pub(super) fn new(urls: &str, settings: &Settings, timeout: Duration) -> anyhow::Result<Self> {
        let urls = urls.split(',').map(|url| http::url(url, "its address")).collect::<anyhow::Result<_>>()?;
        let tls = ssl::or_cluster_trust(ssl::read(settings, PREFIX)?, settings)?;
        let headers = [
            ("target-sr-cluster", "bearer.auth.logical.cluster"),
            ("Confluent-Identity-Pool-Id", "bearer.auth.identity.pool.id"),
        ];
        let headers = headers.iter().filter_map(|(header, name)| Some((*header, get(settings, name)?))).collect();
        let login = Login::new(settings, timeout)?;
        Ok(Self { client: http::client(tls, timeout)?, urls, preferred: 0.into(), login, headers })
    }

    /// The resource at `path`, or `None` if the registry says that it has no such thing.
    pub(super) async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: Option<&str>,
    ) -> anyhow::Result<Option<T>> {
        let first = self.preferred.load(Relaxed);
        let mut outcome = Ok(None);
        for index in (first..self.urls.len()).chain(0..first) {
            let mut url = self.urls[index].clone();
            url.path_segments_mut().map_err(|()| anyhow!("its URL takes no path"))?.pop_if_empty().extend(path);
            url.set_query(query);
            outcome = self.get_at(&url).await.with_context(|| http::origin(&url));
            if outcome.is_ok() {
                self.preferred.store(index, Relaxed);
                break;
            }
        }
        outcome
    }

    async fn get_at<T: DeserializeOwned>(&self, url: &Url) -> anyhow::Result<Option<T>> {
        let mut answer = self.send(url).await?;
        for pause in PAUSES {
            if matches!(answer.0.as_u16(), 429 | 502..=504) {
                tokio::time::sleep(pause).await;
                answer = self.send(url).await?;
            }
        }
        interpret(answer.0, &answer.1)
    }

    async fn send(&self, url: &Url) -> anyhow::Result<(StatusCode, Vec<u8>)> {
        let mut request = self.client.get(url.clone()).header("Accept", ACCEPT);
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        http::send(match &self.login {
            Login::Basic(name, password) if url.username().is_empty() => request.basic_auth(name, Some(password)),
            Login::Bearer(tokens) if url.username().is_empty() => request.bearer_auth(tokens.current().await?),
            _ => request,
        })
        .await
    }
}

/// No error quotes the body, which may echo the request.
fn interpret<T: DeserializeOwned>(status: StatusCode, body: &[u8]) -> anyhow::Result<Option<T>> {
    let wrong_url = "check its URL, which for Apicurio ends in /apis/ccompat/v7 or /v6";
    let code = || serde_json::from_slice::<Value>(body).ok()?["error_code"].as_u64();
    match status.as_u16() {
        200 => serde_json::from_slice(body).map(Some).map_err(|_| anyhow!("its answer is not a schema; {wrong_url}")),
        404 if code().is_some_and(|code| NOT_FOUND.contains(&code)) => Ok(None),
        300..=399 | 404 => bail!("it answered {status}; {wrong_url}"),
        401 => bail!("it answered {status}; check basic.auth.user.info or the bearer.auth settings"),
        403 => bail!("it answered {status}; this needs read access to the topic's subjects and those they refer to"),
        _ => bail!("it answered {status}"),
    }
}

impl Login {
    fn new(settings: &Settings, timeout: Duration) -> anyhow::Result<Self> {
        let need = |name: &str| get(settings, name).with_context(|| format!("{name} is not set"));
        let source = |kind: &str, implied_by: &str, implied: &str| {
            let named = get(settings, &format!("{kind}.auth.credentials.source")).map(|word| word.to_uppercase());
            named.or_else(|| get(settings, implied_by).map(|_| implied.to_owned()))
        };
        let (bearer, basic) = (
            source("bearer", "bearer.auth.token", "STATIC_TOKEN"),
            source("basic", "basic.auth.user.info", "USER_INFO"),
        );
        Ok(match (bearer.as_deref(), basic.as_deref()) {
            (Some("STATIC_TOKEN"), _) => Self::Bearer(Tokens::Fixed(need("bearer.auth.token")?)),
            (Some("SASL_OAUTHBEARER_INHERIT"), _) => Self::Bearer(Tokens::for_brokers(settings, timeout)?),
            (Some("OAUTHBEARER"), _) => {
                let setting = "bearer.auth.issuer.endpoint.url";
                let grant = Grant {
                    url: http::url(&need(setting)?, setting)?,
                    id: need("bearer.auth.client.id")?,
                    secret: need("bearer.auth.client.secret")?,
                    fields: vec![("scope", get(settings, "bearer.auth.scope"))],
                };
                let mut tls = ssl::or_cluster_trust(ssl::read(settings, PREFIX)?, settings)?;
                tls.trusts_system = true;
                Self::Bearer(Tokens::issued(grant, tls, timeout)?)
            }
            (Some(_), _) => bail!(
                "bearer.auth.credentials.source must be STATIC_TOKEN, OAUTHBEARER or SASL_OAUTHBEARER_INHERIT; for \
                 another source, put its token in bearer.auth.token"
            ),
            (None, Some("USER_INFO")) => {
                let info = need("basic.auth.user.info")?;
                let (name, password) = info.split_once(':').context("basic.auth.user.info must be NAME:PASSWORD")?;
                Self::Basic(name.to_owned(), password.to_owned())
            }
            (None, Some("SASL_INHERIT")) => {
                let account = Account::of(settings)?;
                Self::Basic(account.username, account.password)
            }
            (None, None | Some("URL")) => Self::Anonymous,
            (None, Some(_)) => bail!("basic.auth.credentials.source must be USER_INFO, URL or SASL_INHERIT"),
        })
    }
}

/// Confluent's clients take each of these settings with the prefix or without.
fn get(settings: &Settings, name: &str) -> Option<String> {
    settings.get(&[&format!("{PREFIX}{name}"), name]).map(str::to_owned)
}
