//! The SASL mechanisms: which one the settings ask for, and what each says to the broker.

use std::time::Duration;

use anyhow::{Context, bail, ensure};

use super::aws::Iam;
use super::jaas::Jaas;
use super::oauth::Tokens;
use super::scram::{Hash, Scram};
use super::{BARE, Settings};

const SUPPORTED: &str = "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM";
const KERBEROS: &str = "Kerberos (GSSAPI) is not supported. Use a listener with SCRAM, OAUTHBEARER or mutual TLS, or \
                        log in by SCRAM with a delegation token from `kafka-delegation-tokens.sh --create`. For \
                        `disorder` and `wait`, you can also pipe the records in from `kcat -C -J -e`";

/// A name and a password.
pub(in crate::kafka) struct Account {
    pub username: String,
    pub password: String,
    is_delegation_token: bool,
}

/// A mechanism with its credentials.
pub(in crate::kafka) enum Sasl {
    Plain(Account),
    Scram(Hash, Account),
    /// With its extensions, as they are sent.
    Bearer(Tokens, String),
    Iam(Box<Iam>),
}

/// The broker's side of a login.
pub(in crate::kafka) trait Peer {
    /// Sends a message and returns the reply. A refusal is an error, from which `secret` is kept.
    fn say(&mut self, message: String, secret: &str) -> impl Future<Output = anyhow::Result<String>> + Send;
}

impl Account {
    /// From librdkafka's settings, or else from the JAAS entry.
    pub(in crate::kafka) fn of(settings: &Settings) -> anyhow::Result<Self> {
        let jaas = Jaas::of(settings)?.options;
        let find = |name: &str| {
            let found = settings.get(&[format!("sasl.{name}")]).or(jaas.get(&[name])).map(str::to_owned);
            found.with_context(|| {
                format!(
                    "there is no {name}: set sasl.{name}, or give it in sasl.jaas.config, with a backslash at the end \
                     of each line of that but its last"
                )
            })
        };
        let is_delegation_token = jaas.word(&["tokenauth"]).as_deref() == Some("TRUE");
        Ok(Self { username: find("username")?, password: find("password")?, is_delegation_token })
    }
}

impl Sasl {
    pub(super) fn new(settings: &Settings, timeout: Duration) -> anyhow::Result<Self> {
        let jaas = Jaas::of(settings)?;
        let handler = settings.get(&["sasl.login.callback.handler.class"]).unwrap_or_default();
        Ok(match settings.word(&["sasl.mechanism"]).as_deref() {
            Some("PLAIN") => Self::Plain(Account::of(settings)?),
            Some("SCRAM-SHA-256") => Self::Scram(Hash::Sha256, Account::of(settings)?),
            Some("SCRAM-SHA-512") => Self::Scram(Hash::Sha512, Account::of(settings)?),
            Some("OAUTHBEARER") if !handler.ends_with(".IAMOAuthBearerLoginCallbackHandler") => {
                Self::Bearer(Tokens::for_brokers(settings, timeout)?, extensions(settings, &jaas)?)
            }
            // MSK's IAM listener takes the same signature by either mechanism.
            Some("AWS_MSK_IAM" | "OAUTHBEARER") => Self::Iam(Box::new(Iam::new(jaas.options, timeout)?)),
            Some("GSSAPI") => bail!(KERBEROS),
            None if jaas.module == "Krb5LoginModule" || settings.under("sasl.kerberos.").next().is_some() => {
                bail!(KERBEROS)
            }
            _ => bail!("sasl.mechanism must be {SUPPORTED}, {BARE}"),
        })
    }

    /// Its name on the wire.
    pub(in crate::kafka) fn mechanism(&self) -> &'static str {
        match self {
            Self::Plain(_) => "PLAIN",
            Self::Scram(Hash::Sha256, _) => "SCRAM-SHA-256",
            Self::Scram(Hash::Sha512, _) => "SCRAM-SHA-512",
            Self::Bearer(..) => "OAUTHBEARER",
            Self::Iam(_) => "AWS_MSK_IAM",
        }
    }

    /// Holds the mechanism's conversation with the broker on `host`.
    pub(in crate::kafka) async fn log_in(&self, host: &str, peer: &mut impl Peer) -> anyhow::Result<()> {
        match self {
            Self::Plain(Account { username, password, .. }) => {
                peer.say(format!("\0{username}\0{password}"), password).await.map(drop)
            }
            Self::Scram(hash, Account { username, password, is_delegation_token }) => {
                let scram = Scram::new(*hash, username, *is_delegation_token)?;
                let (answer, expectation) = scram.answer(&peer.say(scram.opening(), password).await?, password)?;
                expectation.check(&peer.say(answer, password).await?)
            }
            Self::Bearer(tokens, extensions) => {
                let outcome = present(&tokens.current().await?, extensions, peer).await;
                if outcome.is_err() {
                    tokens.forget().await;
                }
                outcome
            }
            Self::Iam(iam) => {
                let message = iam.message(host).await?;
                let fields: serde_json::Value = serde_json::from_str(&message)?;
                peer.say(message, fields["x-amz-security-token"].as_str().unwrap_or_default()).await.map(drop)
            }
        }
    }
}

/// RFC 7628. A broker that refuses the token first sends a challenge, and gives its error once that is acknowledged.
async fn present(token: &str, extensions: &str, peer: &mut impl Peer) -> anyhow::Result<()> {
    let refused = "it refused the token, which may have expired or be meant for another audience";
    if peer.say(format!("n,,\x01auth=Bearer {token}\x01{extensions}\x01"), token).await?.is_empty() {
        return Ok(());
    }
    peer.say("\x01".to_owned(), token).await.context(refused)?;
    bail!(refused)
}

fn extensions(settings: &Settings, jaas: &Jaas) -> anyhow::Result<String> {
    let listed = settings.get(&["sasl.oauthbearer.extensions"]).into_iter().flat_map(|list| list.split(','));
    let listed = listed.map(|pair| pair.trim().split_once('=').unwrap_or_default());
    let pairs = listed.chain(jaas.options.under("extension_")).chain(jaas.options.under("oauth.sasl.extension."));
    let encode = |(name, value): (&str, &str)| {
        let is_sound =
            !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphabetic()) && !value.contains('\x01');
        ensure!(is_sound, "each OAUTHBEARER extension must be NAME=VALUE, with only letters in its name");
        Ok(format!("{name}={value}\x01"))
    };
    pairs.map(encode).collect()
}
