//! Requests to one bucket, and what their failures mean.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use arrears_core::words::printable;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path as Key;
use object_store::{Certificate, ClientOptions, ObjectMeta, ObjectStoreExt, RetryConfig};
use tokio::runtime::Runtime;

/// The buckets of one source, so that its objects share connections and credentials.
#[derive(Default)]
pub struct Buckets(HashMap<String, Arc<Bucket>>);

impl Buckets {
    pub fn open(&mut self, name: &str) -> Result<Arc<Bucket>, String> {
        if !self.0.contains_key(name) {
            self.0.insert(name.to_owned(), Arc::new(Bucket::new(name)?));
        }
        Ok(Arc::clone(&self.0[name]))
    }
}

pub struct Bucket {
    pub store: AmazonS3,
    pub runtime: Runtime,
}

impl Bucket {
    fn new(name: &str) -> Result<Self, String> {
        // It fails only if the program around us has chosen already.
        #[allow(deprecated, reason = "the provider with post-quantum key exchange needs a heavier build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let store = AmazonS3Builder::from_env()
            .with_bucket_name(name)
            .with_client_options(client_options()?)
            .with_retry(RetryConfig { max_retries: 5, retry_timeout: Duration::from_secs(60), ..Default::default() });
        let endpoints = [AmazonS3ConfigKey::Endpoint, AmazonS3ConfigKey::S3Endpoint];
        let is_url = |text: String| url::Url::parse(&text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        if !endpoints.iter().filter_map(|key| store.get_config_value(key)).all(is_url) {
            return Err("AWS_ENDPOINT_URL must be an http:// or https:// URL".to_owned());
        }
        let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build();
        Ok(Self { store: store.build().map_err(explain)?, runtime: runtime.map_err(|error| error.to_string())? })
    }

    pub fn head(&self, key: &str) -> Result<Option<ObjectMeta>, String> {
        let key = Key::parse(key).map_err(|error| printable(&error.to_string()))?;
        match self.runtime.block_on(self.store.head(&key)) {
            Ok(meta) => Ok(Some(meta)),
            // The answer to HEAD has no body, so the listing that follows is what names the cause.
            Err(object_store::Error::NotFound { .. } | object_store::Error::PermissionDenied { .. }) => Ok(None),
            Err(error) => Err(explain(error)),
        }
    }

    /// Every object whose key starts with `prefix`.
    pub fn list(&self, prefix: &str) -> Result<Vec<ObjectMeta>, String> {
        let (mut objects, mut page_token) = (Vec::new(), None);
        loop {
            let options = PaginatedListOptions { page_token, ..Default::default() };
            let page = self.runtime.block_on(self.store.list_paginated(Some(prefix), options)).map_err(explain)?;
            objects.extend(page.result.objects);
            page_token = page.page_token;
            if page_token.is_none() {
                return Ok(objects);
            }
        }
    }
}

fn client_options() -> Result<ClientOptions, String> {
    // Only an endpoint that the user spelled with http:// goes without TLS.
    let options = ClientOptions::new().with_allow_http(true);
    // A slow link may take long over a large column. A silent one is given up.
    let options = options.with_timeout_disabled().with_read_timeout(Duration::from_secs(20));
    let Some(bundle) = std::env::var_os("AWS_CA_BUNDLE").filter(|path| !path.is_empty()) else { return Ok(options) };
    let unusable = |cause: &dyn Display| format!("cannot use AWS_CA_BUNDLE: {cause}");
    let bundle = std::fs::read(bundle).map_err(|error| unusable(&error))?;
    let trusted = Certificate::from_pem_bundle(&bundle).map_err(|error| unusable(&error))?;
    Ok(trusted.into_iter().fold(options.with_no_system_certificates(true), ClientOptions::with_root_certificate))
}

const NO_CREDENTIALS: &str = "found no AWS credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; for a profile or \
    single sign-on, run `eval \"$(aws configure export-credentials --format env)\"`; for a public bucket, set \
    AWS_SKIP_SIGNATURE=true";

/// A refusal's body is never quoted: it can repeat the request, with the session token in it.
pub fn explain(error: object_store::Error) -> String {
    let text = error.to_string();
    let code = text.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<')).map(|(code, _)| code);
    match (code, &error) {
        (_, object_store::Error::Precondition { .. }) => "it was replaced while it was being read. Run again",
        (Some("NoSuchBucket"), _) => "there is no such bucket",
        (_, object_store::Error::NotFound { .. }) => "it was deleted while it was being read. Run again",
        (Some("InvalidAccessKeyId"), _) => "the store does not know this AWS_ACCESS_KEY_ID",
        (Some("SignatureDoesNotMatch"), _) => "AWS_SECRET_ACCESS_KEY is not the secret of this AWS_ACCESS_KEY_ID",
        (Some("ExpiredToken" | "InvalidToken"), _) => "AWS_SESSION_TOKEN has expired, or is not valid",
        (Some("AccessDenied"), _) => "access is denied. Reading needs s3:GetObject, and a folder or glob s3:ListBucket",
        (Some("InvalidObjectState"), _) => "it is archived. Restore it first",
        (Some("AuthorizationHeaderMalformed" | "PermanentRedirect"), _) => WRONG_REGION,
        (Some(code), _) => return format!("the store answered {}", printable(code)),
        _ if text.contains("redirect without LOCATION") => WRONG_REGION,
        _ if text.contains("/latest/api/token") || text.contains("/latest/meta-data/") => NO_CREDENTIALS,
        _ => return format!("cannot read from the store: {}", root_cause(&error)),
    }
    .to_owned()
}

const WRONG_REGION: &str = "the bucket is in another region. Set AWS_REGION to it";

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string();
    printable(root.split(['<', '{']).next().unwrap_or_default().trim_end_matches([' ', ':']))
}
