//! Occasional HTTP requests that carry credentials.

use std::fmt;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use arrears_core::words;
use reqwest::redirect::Policy;
use reqwest::{Client, RequestBuilder, StatusCode, Url};

use super::tls::Tls;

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

/// A client that follows no redirect, since one could take its credentials elsewhere.
pub fn client(tls: Tls, timeout: Duration) -> anyhow::Result<Client> {
    let builder = Client::builder()
        .tls_backend_preconfigured(tls.build()?)
        .user_agent(concat!("arrears/", env!("CARGO_PKG_VERSION")))
        .redirect(Policy::none())
        .timeout(timeout)
        // A kept connection would belong to the runtime that made it, and callers use several.
        .pool_max_idle_per_host(0);
    Ok(builder.build()?)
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
    let mut response = request.send().await.map_err(explain)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(explain)? {
        body.extend_from_slice(&chunk);
        ensure!(body.len() <= ANSWER_MIB << 20, "its answer is over {ANSWER_MIB} MiB");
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
