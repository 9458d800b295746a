//! The means of being let in to a queue broker, from its URL, a settings file and the environment.

use std::fmt;
use std::sync::Arc;

use anyhow::{Context, ensure};
use rustls::ClientConfig;

use super::settings::Settings;
use super::{decode, read_file, ssl};
use crate::address::Secret;
use crate::{Address, Options};

const COMMON: &[&str] = &["username", "password", "password.file"];

/// What a broker takes besides the settings that all of them do.
pub(crate) struct Dialect {
    /// The word in its `ARREARS_` variables.
    pub(crate) name: &'static str,
    /// Its own settings.
    pub(crate) settings: &'static [&'static str],
    /// Its scheme with TLS, if TLS settings alone do not turn that on.
    pub(crate) tls_scheme: Option<&'static str>,
}

/// Credentials and TLS. `Debug` leaves them out.
#[derive(Default)]
pub(crate) struct Login {
    pub(crate) user: Option<String>,
    pub(crate) password: Option<String>,
    pub(crate) tls: Option<Arc<ClientConfig>>,
    pub(crate) settings: Settings,
    name: &'static str,
}

impl Login {
    /// The URL overrides the environment, which overrides the file.
    pub(crate) fn new(
        address: &Address,
        secret: Option<Secret>,
        options: &Options,
        dialect: &Dialect,
    ) -> anyhow::Result<Self> {
        let known = [COMMON, dialect.settings].concat();
        let variables = options.reads_environment.then(|| format!("ARREARS_{}_", dialect.name));
        let mut settings = Settings::load_plain(options.command_config.as_deref(), variables.as_deref(), &known)?;
        for (name, value) in &address.settings {
            let is_known = known.contains(name) || name.starts_with("ssl.") || *name == "protocol";
            ensure!(is_known, "the URL's option {name} is for another kind of broker");
            settings.set_exactly(name, value);
        }
        let has_tls_settings = settings.under("ssl.").any(|(_, value)| !value.is_empty());
        if let Some(scheme) = dialect.tls_scheme.filter(|_| has_tls_settings && !address.is_tls) {
            anyhow::bail!("there are TLS settings, but the URL asks for no TLS: begin it with {scheme}");
        }
        let tls = (address.is_tls || has_tls_settings).then(|| ssl::read(&settings, "")?.build().map(Arc::new));
        let own = |name| settings.get(&[name]).map(str::to_owned);
        ensure!(
            !secret.as_ref().is_some_and(|secret| secret.could_be_user)
                || settings.first(&["password", "password.file"]).is_none(),
            "the word before the @ would be a password, and the settings give one too. Write a user as USER:@HOST"
        );
        let password = match (secret.map(|secret| secret.text).or_else(|| own("password")), own("password.file")) {
            (None, Some(path)) => Some(read_secret(&path).context("cannot use password.file")?),
            (password, _) => password,
        };
        Ok(Self { user: own("username"), password, tls: tls.transpose()?, name: dialect.name, settings })
    }

    /// Why a broker turned these credentials away, and where to give others.
    pub(crate) fn refusal(&self, host: &str) -> String {
        let ways = format!(
            "in the URL, in ARREARS_{0}_USERNAME and ARREARS_{0}_PASSWORD, or in a --command-config file",
            self.name
        );
        match self.password {
            Some(_) => format!("{host} refused the credentials: the user name or the password is wrong"),
            None => format!("{host} needs credentials: give them {ways}"),
        }
    }
}

/// A file that holds one secret, without the line end that editors and `echo` add.
pub(crate) fn read_secret(path: &str) -> anyhow::Result<String> {
    let text = decode(&read_file(path)?);
    let secret = text.trim_end_matches(['\r', '\n']);
    ensure!(!secret.is_empty(), "it is empty");
    Ok(secret.to_owned())
}

impl fmt::Debug for Login {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Login").field("tls", &self.tls.is_some()).finish_non_exhaustive()
    }
}
