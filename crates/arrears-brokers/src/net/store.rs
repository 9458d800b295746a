//! Files of certificates and keys. The format is told from the content, as Java does: many a `.jks` is PKCS#12.

use anyhow::{anyhow, bail, ensure};
use p12_keystore::Pkcs12Archive;
use p12_keystore::error::Error as Pkcs12Error;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use sha1::{Digest, Sha1};

use super::pem;

const JKS: [u8; 4] = jks::common::MAGIC.to_be_bytes();
const JCEKS: [u8; 4] = [0xce; 4];
const DER_SEQUENCE: u8 = 0x30;
const CONVERT: &str = "convert it with `keytool -importkeystore -deststoretype PKCS12`";

/// What one or more files hold.
#[derive(Default)]
pub struct Store {
    /// In no particular order.
    pub certificates: Vec<CertificateDer<'static>>,
    /// Decrypted.
    pub keys: Vec<PrivateKeyDer<'static>>,
}

/// How to open a file.
#[derive(Clone, Copy, Default)]
pub struct Access<'a> {
    /// The password of the file as a whole.
    pub password: Option<&'a str>,
    /// The password of its keys, where that differs.
    pub key_password: Option<&'a str>,
    /// Whether to decrypt its keys, for which a trust store has no use.
    pub wants_keys: bool,
}

impl Store {
    /// Adds the contents of a PEM, DER, PKCS#12 or JKS file.
    pub fn add(&mut self, bytes: &[u8], access: Access<'_>) -> anyhow::Result<()> {
        ensure!(!bytes.starts_with(&JCEKS), "JCEKS stores are not supported; {CONVERT}");
        if bytes.starts_with(&JKS) {
            return self.add_jks(bytes, access);
        }
        let text = super::decode(bytes);
        if text.contains("-----BEGIN ") {
            pem::add(self, &text, access)
        } else if x509_parser::parse_x509_certificate(bytes).is_ok() {
            self.certificates.push(bytes.to_vec().into());
            Ok(())
        } else if pkcs8::PrivateKeyInfoRef::try_from(bytes).is_ok() {
            self.keys.push(PrivateKeyDer::Pkcs8(bytes.to_vec().into()));
            Ok(())
        } else if bytes.first() == Some(&DER_SEQUENCE) {
            self.add_pkcs12(bytes, access)
        } else {
            bail!("it is not in PEM, DER, PKCS#12 or JKS form")
        }
    }

    fn add_pkcs12(&mut self, bytes: &[u8], access: Access<'_>) -> anyhow::Result<()> {
        let password = access.password.or(access.key_password);
        let archive = Pkcs12Archive::from_pkcs12(bytes, password.unwrap_or_default()).map_err(|error| match error {
            Pkcs12Error::MacError(_) if password.is_none() => anyhow!("it needs a password"),
            Pkcs12Error::MacError(_) => anyhow!("its password is wrong"),
            error => anyhow!("it cannot be read as PKCS#12 ({error}); export it as PEM with `openssl pkcs12`"),
        })?;
        self.certificates.extend(archive.certs.iter().map(|bag| bag.cert.as_der().to_vec().into()));
        self.keys.extend(archive.keys.iter().map(|bag| PrivateKeyDer::Pkcs8(bag.key.as_der().to_vec().into())));
        Ok(())
    }

    /// Entry by entry, since the library's own loader knows only ASCII passwords and cannot do without one.
    fn add_jks(&mut self, bytes: &[u8], access: Access<'_>) -> anyhow::Result<()> {
        let damaged = || anyhow!("it is a damaged JKS store");
        let (body, digest) = bytes.split_last_chunk::<20>().ok_or_else(damaged)?;
        if let Some(password) = access.password {
            let expected = Sha1::digest([&utf16(password), jks::common::WHITENER_MESSAGE, body].concat());
            ensure!(expected[..] == digest[..], "its password is wrong, or it is damaged");
        }
        let (&[.., a, b, c, d, _, _, _, _], mut rest) = body.split_first_chunk::<12>().ok_or_else(damaged)?;
        while !rest.is_empty() {
            let is_key = rest.starts_with(&jks::common::PRIVATE_KEY_TAG.to_be_bytes());
            ensure!(!is_key || access.password.is_some(), "it needs a password");
            let entry = jks::decoder::Decoder::new(&mut rest).read_entry(u32::from_be_bytes([a, b, c, d]));
            match entry.map_err(|_| damaged())?.1 {
                jks::Entry::TrustedCertificate(entry) => self.certificates.push(entry.certificate.content.into()),
                jks::Entry::PrivateKey(entry) => self.add_jks_key(entry, access)?,
            }
        }
        Ok(())
    }

    fn add_jks_key(&mut self, entry: jks::PrivateKeyEntry, access: Access<'_>) -> anyhow::Result<()> {
        self.certificates.extend(entry.certificate_chain.into_iter().map(|certificate| certificate.content.into()));
        if access.wants_keys {
            let password = utf16(access.key_password.or(access.password).unwrap_or_default());
            let key = jks::keyprotector::decrypt(&entry.private_key, &password, <[u8]>::to_vec)
                .map_err(|_| anyhow!("the password of its key is wrong"))?;
            self.keys.push(PrivateKeyDer::Pkcs8(key.into()));
        }
        Ok(())
    }
}

fn utf16(password: &str) -> Vec<u8> {
    password.encode_utf16().flat_map(u16::to_be_bytes).collect()
}
