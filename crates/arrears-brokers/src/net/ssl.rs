//! The `ssl.` settings, in Java's spelling and in librdkafka's.

use std::path::Path;

use anyhow::{Context, bail, ensure};
use rustls::pki_types::CertificateDer;

use super::settings::Settings;
use crate::net::read_file;
use crate::net::store::{Access, Store};
use crate::net::tls::{Check, Tls};

const TRUST: &[&str] = &["ssl.truststore.location", "ssl.truststore.certificates", "ssl.ca.location", "ssl.ca.pem"];
const IDENTITY: &[&str] = &[
    "ssl.keystore.location",
    "ssl.keystore.key",
    "ssl.keystore.certificate.chain",
    "ssl.key.location",
    "ssl.key.pem",
    "ssl.certificate.location",
    "ssl.certificate.pem",
];
const EXPORT: &str = "export the certificates and the key to PEM or PKCS#12 files";
const UNSUPPORTED: &[(&str, &str)] = &[
    ("ssl.engine.factory.class", EXPORT),
    ("ssl.engine.location", EXPORT),
    ("ssl.crl.location", "remove it to connect without checking for revoked certificates"),
];

/// Reads the settings whose names begin with `prefix` and `ssl.`.
pub(crate) fn read(settings: &Settings, prefix: &str) -> anyhow::Result<Tls> {
    let scope = Scope { settings, prefix };
    scope.refuse_unsupported()?;
    let access = Access {
        password: scope.get("ssl.keystore.password"),
        key_password: scope.get("ssl.key.password"),
        wants_keys: true,
    };
    let identity = scope.load(IDENTITY, access)?;
    Ok(Tls { trusted: scope.trusted()?, trusts_system: false, identity, check: scope.check() })
}

/// For a service beside the brokers. With no trust store of its own, it may share their authority or have a public one.
pub(crate) fn or_cluster_trust(mut tls: Tls, settings: &Settings) -> anyhow::Result<Tls> {
    if tls.trusted.is_empty() {
        (tls.trusted, tls.trusts_system) = (Scope { settings, prefix: "" }.trusted()?, true);
    }
    Ok(tls)
}

/// The authorities in the files or text that `names` hold.
pub(crate) fn authorities(settings: &Settings, names: &[&str]) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    Scope { settings, prefix: "" }.certificates(names)
}

struct Scope<'a> {
    settings: &'a Settings,
    prefix: &'a str,
}

impl Scope<'_> {
    fn full(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.settings.get(&[self.full(name)])
    }

    fn is(&self, name: &str, word: &str) -> bool {
        self.get(name).is_some_and(|value| value.eq_ignore_ascii_case(word))
    }

    fn refuse_unsupported(&self) -> anyhow::Result<()> {
        if let Some((name, way_around)) = UNSUPPORTED.iter().find(|(name, _)| self.get(name).is_some()) {
            bail!("{} is not supported; {way_around}", self.full(name));
        }
        for name in ["ssl.keystore.type", "ssl.truststore.type"] {
            let is_file = self.get(name).is_none() || ["JKS", "PKCS12", "PEM"].iter().any(|kind| self.is(name, kind));
            ensure!(is_file, "{} must be JKS, PKCS12 or PEM; {EXPORT}", self.full(name));
        }
        Ok(())
    }

    fn check(&self) -> Check {
        let name_check = "ssl.endpoint.identification.algorithm";
        if self.is("enable.ssl.certificate.verification", "false") {
            Check::Nothing
        } else if self.is(name_check, "none") || self.settings.is_blank(&self.full(name_check)) {
            Check::Chain
        } else {
            Check::ChainAndName
        }
    }

    fn trusted(&self) -> anyhow::Result<Vec<CertificateDer<'static>>> {
        self.certificates(TRUST)
    }

    fn certificates(&self, names: &[&str]) -> anyhow::Result<Vec<CertificateDer<'static>>> {
        // librdkafka's word for the system's authorities.
        let names: Vec<_> = names.iter().copied().filter(|name| !self.is(name, "probe")).collect();
        let access = Access { password: self.get("ssl.truststore.password"), ..Access::default() };
        let Some(store) = self.load(&names, access)? else { return Ok(Vec::new()) };
        ensure!(!store.certificates.is_empty(), "the trust store holds no certificate");
        Ok(store.certificates)
    }

    /// Everything in the files and inline text that `names` hold, unless none is set.
    fn load(&self, names: &[&str], access: Access<'_>) -> anyhow::Result<Option<Store>> {
        let mut store = None;
        for (name, value) in names.iter().filter_map(|name| Some((name, self.get(name)?))) {
            let store: &mut Store = store.get_or_insert_default();
            let added = match name.ends_with(".location") {
                true => add_path(store, Path::new(value), access),
                false => store.add(value.as_bytes(), access),
            };
            added.with_context(|| format!("cannot use {}", self.full(name)))?;
        }
        Ok(store)
    }
}

fn add_path(store: &mut Store, path: &Path, access: Access<'_>) -> anyhow::Result<()> {
    if !path.is_dir() {
        return store.add(&read_file(path)?, access);
    }
    store.certificates.extend(rustls_native_certs::load_certs_from_paths(None, Some(path)).certs);
    Ok(())
}
