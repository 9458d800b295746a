//! Bearer tokens: given, kept in a file, or fetched with OAuth client credentials.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail, ensure};
use reqwest::{Client, Url};
use serde_json::Value;
use tokio::sync::Mutex;

use super::jaas::Jaas;
use super::{Settings, ssl};
use crate::net::tls::Tls;
use crate::net::{self, http};

/// How long a token is used whose issuer does not say when it expires.
const ASSUMED_LIFE: Duration = Duration::from_secs(60);
/// The errors of RFC 6749. Other text from an issuer is not shown, since it may echo the request.
const KNOWN_ERRORS: &[&str] = &[
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "invalid_scope",
    "unauthorized_client",
    "unsupported_grant_type",
    "access_denied",
];
const WAY_AROUND: &str = "put a token in ARREARS_KAFKA_SASL_OAUTHBEARER_TOKEN, or keep one in a file and set \
                          sasl.oauthbearer.token.endpoint.url=file:PATH";

/// Where tokens come from.
pub(in crate::kafka) enum Tokens {
    Fixed(String),
    /// Read at each login, since something else keeps it fresh.
    File(PathBuf),
    Issued(Box<Issuer>),
}

/// An OAuth client's registration with an issuer.
pub(in crate::kafka) struct Grant {
    pub url: Url,
    pub id: String,
    pub secret: String,
    /// Form fields such as the scope, where set.
    pub fields: Vec<(&'static str, Option<String>)>,
}

pub(in crate::kafka) struct Issuer {
    client: Client,
    grant: Grant,
    /// The last token, and when to replace it.
    cached: Mutex<Option<(String, Instant)>>,
}

impl Tokens {
    /// From the settings of Kafka's Java client, of Strimzi's login handler or of librdkafka.
    pub(in crate::kafka) fn for_brokers(settings: &Settings, timeout: Duration) -> anyhow::Result<Self> {
        let jaas = Jaas::of(settings)?.options;
        let find = |names: &[&str], options: &[&str]| settings.get(names).or(jaas.get(options)).map(str::to_owned);
        if let Some(token) = find(&["sasl.oauthbearer.token"], &["oauth.access.token"]) {
            return Ok(Self::Fixed(token));
        }
        if let Some(path) = jaas.get(&["oauth.access.token.location"]) {
            return Ok(Self::File(path.into()));
        }
        let setting = "sasl.oauthbearer.token.endpoint.url";
        let Some(url) = find(&[setting], &["oauth.token.endpoint.uri"]) else {
            bail!("OAUTHBEARER needs {setting}, since Java login handlers cannot be run. Otherwise {WAY_AROUND}");
        };
        if let Some(path) = url.strip_prefix("file:") {
            let path = percent_encoding::percent_decode_str(path.strip_prefix("//").unwrap_or(path));
            return Ok(Self::File(path.decode_utf8_lossy().as_ref().into()));
        }
        let id = find(
            &["sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id"],
            &["clientId", "oauth.client.id"],
        );
        let secret = find(
            &["sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret"],
            &["clientSecret", "oauth.client.secret"],
        );
        let (Some(id), Some(secret)) = (id, secret) else {
            bail!("{setting} needs a client id and secret, since no other grant is supported. Otherwise {WAY_AROUND}");
        };
        let fields = vec![
            ("scope", find(&["sasl.oauthbearer.scope"], &["scope", "oauth.scope"])),
            ("audience", jaas.get(&["oauth.audience"]).map(str::to_owned)),
        ];
        let mut grant = Grant { url: http::url(&url, setting)?, id, secret, fields };
        if settings.word(&["sasl.oauthbearer.header.urlencode"]).as_deref() == Some("TRUE") {
            for part in [&mut grant.id, &mut grant.secret] {
                *part = url::form_urlencoded::byte_serialize(part.as_bytes()).collect();
            }
        }
        let mut tls = ssl::read(&jaas, if jaas.under("oauth.").next().is_some() { "oauth." } else { "" })?;
        tls.trusted.extend(ssl::authorities(settings, &["https.ca.location", "https.ca.pem"])?);
        Self::issued(grant, ssl::or_cluster_trust(tls, settings)?, timeout)
    }

    /// Tokens that are fetched as they are needed, each within most of `timeout`.
    pub(in crate::kafka) fn issued(grant: Grant, tls: Tls, timeout: Duration) -> anyhow::Result<Self> {
        // Less than the caller's own limit, so that a silent issuer is not taken for a silent broker.
        let client = http::client(tls, timeout.mul_f64(0.8))?;
        Ok(Self::Issued(Box::new(Issuer { client, grant, cached: Mutex::default() })))
    }

    /// A token that is fit to send.
    pub(in crate::kafka) async fn current(&self) -> anyhow::Result<String> {
        let token = match self {
            Self::Fixed(token) => token.clone(),
            Self::File(path) => net::decode(&net::read_file(path).context("cannot read the token's file")?),
            Self::Issued(issuer) => {
                let token = issuer.current().await;
                token.with_context(|| format!("cannot get a token from {}", http::origin(&issuer.grant.url)))?
            }
        };
        let token = token.trim();
        ensure!(!token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()), "the token must be one word");
        Ok(token.to_owned())
    }

    /// Drops a token that a server has refused.
    pub(in crate::kafka) async fn forget(&self) {
        if let Self::Issued(issuer) = self {
            *issuer.cached.lock().await = None;
        }
    }
}

impl Issuer {
    async fn current(&self) -> anyhow::Result<String> {
        let mut cached = self.cached.lock().await;
        match &*cached {
            Some((token, due)) if Instant::now() < *due => Ok(token.clone()),
            _ => Ok(cached.insert(self.fetch().await?).0.clone()),
        }
    }

    async fn fetch(&self) -> anyhow::Result<(String, Instant)> {
        let Grant { url, id, secret, fields } = &self.grant;
        let mut form = vec![("grant_type", "client_credentials")];
        form.extend(fields.iter().filter_map(|(name, value)| Some((*name, value.as_deref()?))));
        let asked_at = Instant::now();
        let request = self.client.post(url.clone()).header("Accept", "application/json");
        let (status, body) = http::send(request.basic_auth(id, Some(secret)).form(&form)).await?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        ensure!(!status.is_server_error() && status != 429, http::Outage(format!("it answered {status}")));
        if !status.is_success() {
            let error = KNOWN_ERRORS.iter().find(|known| answer["error"] == **known);
            let error = error.map(|error| format!(" ({error})")).unwrap_or_default();
            bail!("it answered {status}{error}; check the URL, and the client's id, secret and scope");
        }
        let token = answer["access_token"].as_str().ok_or_else(|| anyhow!("its answer has no access_token"))?;
        // Some issuers give the number as a string.
        let seconds = answer["expires_in"].to_string().trim_matches('"').parse::<u32>();
        let life = seconds.map_or(ASSUMED_LIFE, |seconds| Duration::from_secs(seconds.into()));
        Ok((token.to_owned(), asked_at + life / 2))
    }
}
