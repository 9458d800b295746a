//! Who may ask: the Host header on loopback, and the token.

use std::env;
use std::net::{IpAddr, TcpListener};
use std::path::Path;

use anyhow::ensure;
use axum::http::header::{AUTHORIZATION, HOST, WWW_AUTHENTICATE};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use subtle::ConstantTimeEq;

use crate::{output, text_file};

const FOREIGN_HOST: &str = "This Host is not known here. Behind a proxy, add it to allowed_hosts under [serve].\n";
const NO_TOKEN: &str = "Give the token as a bearer token, or as the password with any user name.\n";

pub struct Guard {
    /// The names that are allowed besides loopback's own. `None` allows any.
    hosts: Option<Vec<String>>,
    token: Option<String>,
}

impl Guard {
    pub fn new(listener: &TcpListener, allowed_hosts: &[String], token_file: Option<&Path>) -> anyhow::Result<Self> {
        let token = token_file.map(text_file::read).transpose()?;
        let token = token.or_else(|| Some(env::var_os("ARREARS_TOKEN")?.to_string_lossy().into_owned()));
        let token = token.map(|token| token.trim().to_owned());
        // An empty one comes from a secret that failed to mount, and must not turn the check off.
        let is_usable = |token: &String| !token.is_empty() && !token.contains('\n');
        ensure!(token.as_ref().is_none_or(is_usable), "the token must be one line, and not empty");
        let is_loopback = listener.local_addr()?.ip().to_canonical().is_loopback();
        if !is_loopback && token.is_none() {
            output::note(
                "anyone who reaches this address can read the names and figures; --token-file requires a token",
            );
        }
        let hosts = allowed_hosts.iter().map(|host| name_of(host.trim()).unwrap_or_default());
        let hosts: Vec<_> = hosts.collect();
        ensure!(!hosts.contains(&String::new()), "allowed_hosts takes names such as lag.example.com, not URLs");
        Ok(Self { hosts: (is_loopback || !hosts.is_empty()).then_some(hosts), token })
    }

    /// The answer to a request that may not go on.
    pub fn refusal(&self, headers: &HeaderMap, is_public: bool) -> Option<Response> {
        if !self.knows_host(headers) {
            return Some((StatusCode::MISDIRECTED_REQUEST, FOREIGN_HOST).into_response());
        }
        let token = self.token.as_ref().filter(|_| !is_public)?;
        let is_right = offered_token(headers).is_some_and(|offered| offered.ct_eq(token.as_bytes()).into());
        let challenge = [(WWW_AUTHENTICATE, r#"Basic realm="arrears", charset="UTF-8""#)];
        (!is_right).then(|| (StatusCode::UNAUTHORIZED, challenge, NO_TOKEN).into_response())
    }

    /// A web page can point its own name at loopback, but cannot make a browser send an address or `localhost` as Host.
    fn knows_host(&self, headers: &HeaderMap) -> bool {
        let Some(hosts) = &self.hosts else { return true };
        let Some(name) = headers.get(HOST).and_then(|host| name_of(host.to_str().ok()?)) else { return false };
        name == "localhost" || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok() || hosts.contains(&name)
    }
}

fn name_of(host: &str) -> Option<String> {
    Some(host.parse::<Authority>().ok()?.host().trim_end_matches('.').to_lowercase())
}

fn offered_token(headers: &HeaderMap) -> Option<Vec<u8>> {
    let (scheme, value) = str::from_utf8(headers.get(AUTHORIZATION)?.as_bytes()).ok()?.split_once(' ')?;
    match scheme.to_lowercase().as_str() {
        "bearer" => Some(value.trim().into()),
        "basic" => BASE64_STANDARD.decode(value.trim()).ok()?.splitn(2, |byte| *byte == b':').nth(1).map(Vec::from),
        _ => None,
    }
}
