//! HTTP requests that carry credentials.

use std::fmt;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use arrears_core::words;
use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, RequestBuilder, StatusCode, Url};
use rustls::ClientConfig;

use super::tls::{Check, Tls};

const ANSWER_MIB: usize = 8;

/// A failure that may pass by itself, unlike a refusal.
#[derive(Debug)]
pub struct Outage(pub String);

impl fmt::Display for Outage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Outage {}

/// A client that keeps no connection, since one would belong to the runtime that made it and callers use several.
pub fn client(tls: Tls, timeout: Duration) -> anyhow::Result<Client> {
    Ok(builder(tls.build()?, timeout).pool_max_idle_per_host(0).build()?)
}

/// A client that keeps its connections to `url`. With no `tls` it trusts the system, which plain HTTP need not read.
pub fn keeping(tls: Option<&ClientConfig>, url: &Url, timeout: Duration) -> anyhow::Result<Client> {
    let check = if url.scheme() == "https" { Check::ChainAndName } else { Check::Nothing };
    let tls = tls.map_or_else(|| Tls { check, ..Tls::default() }.build(), |tls| Ok(tls.clone()))?;
    Ok(builder(tls, timeout).build()?)
}

/// No redirect is followed, since one could take the credentials elsewhere.
fn builder(tls: ClientConfig, timeout: Duration) -> ClientBuilder {
    Client::builder()
        .tls_backend_preconfigured(tls)
        .user_agent(concat!("arrears/", env!("CARGO_PKG_VERSION")))
        .redirect(Policy::none())
        .timeout(timeout)
}

/// Reads the URL that `setting` holds.
pub fn url(typed: &str, setting: &str) -> anyhow::Result<Url> {
    // A `/`, `?` or `#` in a password would turn the rest of it into the host or the path, which errors show.
    let is_sound = |url: &Url| !url[url::Position::BeforePath..].contains('@');
    let url = Url::parse(typed.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https") && is_sound(url));
    url.ok_or_else(|| anyhow!("{setting} must be an http:// or https:// URL, with any password in it percent-encoded"))
}

/// The scheme, host and port, which are safe to show.
pub fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

/// Sends a request and reads its answer, up to a cap.
pub async fn send(request: RequestBuilder) -> anyhow::Result<(StatusCode, Vec<u8>)> {
    let answer = send_up_to(request, ANSWER_MIB).await;
    answer.map_err(|error| error.downcast().map_or_else(|other| other, |error| explain(error).into()))
}

/// The same with a cap of the caller's, and with the library's own errors.
pub async fn send_up_to(request: RequestBuilder, mib: usize) -> anyhow::Result<(StatusCode, Vec<u8>)> {
    let mut response = request.send().await?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        ensure!(body.len() <= mib << 20, "its answer is over {mib} MiB");
    }
    Ok((response.status(), body))
}

fn explain(error: reqwest::Error) -> Outage {
    if error.is_timeout() {
        return Outage("it did not answer in time".to_owned());
    }
    let error = anyhow::Error::new(error.without_url());
    Outage(words::printable(&error.root_cause().to_string()))
}
