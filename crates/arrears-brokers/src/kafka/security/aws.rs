//! Amazon MSK's IAM login: a presigned `kafka-cluster:Connect` request, sent as JSON.

use std::time::Duration;

use anyhow::{Context as _, anyhow};
use bytes::Bytes;
use reqsign_aws_v4::{
    AssumeRoleCredentialProvider, Credential, DefaultCredentialProvider, EMPTY_STRING_SHA256, PayloadHash,
    RequestSigner, StaticCredentialProvider,
};
use reqsign_command_execute_tokio::TokioCommandExecute;
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{Context, Error, HttpSend, OsEnv, ProvideCredential, Signer};
use reqsign_file_read_tokio::TokioFileRead;
use ring::{digest, hmac};
use serde_json::{Map, Value};
use tokio::sync::OnceCell;

use super::Settings;
use crate::net::tls::Tls;

const SIGNATURE_LIFE: Duration = Duration::from_secs(900);

pub(in crate::kafka) struct Iam {
    context: Context,
    /// The options of the JAAS entry.
    options: Settings,
    /// Made at the first login, since the broker's name gives the region. It keeps its credentials fresh.
    signer: OnceCell<Signer<Credential>>,
}

impl Iam {
    pub(super) fn new(options: Settings, timeout: Duration) -> anyhow::Result<Self> {
        // Off AWS, the instance metadata service is silent, and that must not use up the broker's time.
        let http = Http(crate::net::http::client(Tls::default(), timeout / 3)?);
        let context = Context::new()
            .with_env(OsEnv)
            .with_file_read(TokioFileRead)
            .with_command_execute(TokioCommandExecute)
            .with_http_send(http)
            .with_crypto(Ring);
        Ok(Self { context, options, signer: OnceCell::new() })
    }

    /// The one message of a login to `host`.
    pub(super) async fn message(&self, host: &str) -> anyhow::Result<String> {
        let signer = self.signer.get_or_try_init(async || anyhow::Ok(self.signer_in(&self.region(host)?))).await?;
        let request = http::Request::get(format!("https://{host}/?Action=kafka-cluster%3AConnect"));
        let (mut request, ()) = request.extension(PayloadHash::new(EMPTY_STRING_SHA256)?).body(())?.into_parts();
        // The library's own words can hold what a credential process or service replied.
        signer.sign(&mut request, Some(SIGNATURE_LIFE)).await.map_err(|error| {
            anyhow!(
                "found no usable AWS credentials ({}); check with `aws sts get-caller-identity`, or set \
                 AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
                error.kind()
            )
        })?;
        let signed = url::form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
        let mut message: Map<_, _> = signed.map(|(name, value)| (name.to_lowercase(), value.into())).collect();
        let fixed = [("version", "2020_10_22"), ("host", host), ("user-agent", "arrears")];
        message.extend(fixed.map(|(name, value)| (name.to_owned(), value.into())));
        Ok(Value::from(message).to_string())
    }

    fn region(&self, host: &str) -> anyhow::Result<String> {
        let from_environment =
            || ["AWS_REGION", "AWS_DEFAULT_REGION"].iter().find_map(|name| self.context.env_var(name));
        let region = region_in(host).map(str::to_owned).or_else(from_environment);
        region.context("its name does not give the AWS region, so set AWS_REGION")
    }

    fn signer_in(&self, region: &str) -> Signer<Credential> {
        let option = |name: &str| self.options.get(&[name]).map(str::to_owned);
        let Some(role) = option("awsRoleArn") else {
            return self.signer_with(self.own_credentials(), "kafka-cluster", region);
        };
        let sts_region = option("awsStsRegion").unwrap_or_else(|| region.to_owned());
        let sts = match (option("awsRoleAccessKeyId"), option("awsRoleSecretAccessKey")) {
            (Some(id), Some(secret)) => {
                self.signer_with(StaticCredentialProvider::new(&id, &secret), "sts", &sts_region)
            }
            _ => self.signer_with(self.own_credentials(), "sts", &sts_region),
        };
        let mut assumed = AssumeRoleCredentialProvider::new(role, sts)
            .with_role_session_name(option("awsRoleSessionName").unwrap_or_else(|| "arrears".to_owned()))
            .with_region(sts_region)
            .with_regional_sts_endpoint();
        if let Some(id) = option("awsRoleExternalId") {
            assumed = assumed.with_external_id(id);
        }
        self.signer_with(assumed, "kafka-cluster", region)
    }

    fn own_credentials(&self) -> DefaultCredentialProvider {
        match self.options.get(&["awsProfileName"]) {
            Some(profile) => DefaultCredentialProvider::builder().no_env().with_profile(profile).build(),
            None => DefaultCredentialProvider::new(),
        }
    }

    fn signer_with(
        &self,
        credentials: impl ProvideCredential<Credential = Credential>,
        service: &str,
        region: &str,
    ) -> Signer<Credential> {
        Signer::new(self.context.clone(), credentials, RequestSigner::new(service, region))
    }
}

fn region_in(host: &str) -> Option<&str> {
    let host = host.trim_end_matches(".cn");
    let inner = host.strip_suffix(".amazonaws.com").or_else(|| host.strip_suffix(".api.aws"))?;
    let mut labels = inner.rsplit('.');
    let (region, service) = (labels.next()?, labels.next()?);
    service.starts_with("kafka").then_some(region)
}

#[derive(Debug)]
struct Http(reqwest::Client);

impl HttpSend for Http {
    async fn http_send(&self, request: http::Request<Bytes>) -> reqsign_core::Result<http::Response<Bytes>> {
        let exchange = async {
            let request = reqwest::RequestBuilder::from_parts(self.0.clone(), request.try_into()?);
            let (status, body) = crate::net::http::send(request).await?;
            anyhow::Ok(http::Response::builder().status(status).body(body.into())?)
        };
        exchange.await.map_err(|error| Error::unexpected(error.to_string()))
    }
}

/// The signer's hash functions, from the library that TLS already uses.
#[derive(Debug)]
struct Ring;

impl CryptoProvider for Ring {
    fn sha1(&self, input: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        sized(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        sized(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }
}

fn sized<const N: usize>(hash: impl AsRef<[u8]>) -> reqsign_core::Result<[u8; N]> {
    hash.as_ref().try_into().map_err(|_| Error::unexpected("a hash has the wrong length"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_brokers_name_gives_its_region() {
        assert_eq!(region_in("b-1.orders.abc123.c2.kafka.eu-west-1.amazonaws.com"), Some("eu-west-1"));
        assert_eq!(region_in("boot-abc.c1.kafka-serverless.us-east-2.amazonaws.com"), Some("us-east-2"));
        assert_eq!(region_in("b-1.orders.abc.c2.kafka.cn-north-1.amazonaws.com.cn"), Some("cn-north-1"));
        assert_eq!(region_in("balancer.eu-west-1.elb.amazonaws.com"), None);
    }
}
