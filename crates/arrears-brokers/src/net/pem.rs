//! PEM, whose line breaks may be lost as in a properties file, and the three ways in which its keys are encrypted.

use anyhow::{Context, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockCipherDecrypt, BlockModeDecrypt, KeyInit, KeyIvInit};
use md5::{Digest, Md5};
use pkcs8::der::Decode;
use pkcs12::kdf::{Pkcs12KeyType, derive_key_utf8};
use pkcs12::pbe_params::{EncryptedPrivateKeyInfo, Pkcs12PbeParams};
use regex::Regex;
use rustls::pki_types::PrivateKeyDer;

use super::store::{Access, Store};

const BLOCK: &str = concat!(
    r"-----BEGIN (?<label>[A-Z0-9 ]+)-----\s*",
    r"(?:Proc-Type: *4,ENCRYPTED\s*DEK-Info: *(?<cipher>[A-Z0-9-]+),(?<iv>[0-9A-Fa-f]{16}(?:[0-9A-Fa-f]{16})?))?",
    r"(?<body>[^-]*)-----END ",
);
const MOST_ITERATIONS: i32 = 10_000_000;
const WRONG_PASSWORD: &str = "the password of its key is wrong";
const UNKNOWN_CIPHER: &str =
    "its key is encrypted in a way that is not supported; encrypt it again with `openssl pkcs8 -topk8 -v2 aes256`";

pub(super) fn add(store: &mut Store, text: &str, access: Access<'_>) -> anyhow::Result<()> {
    let text = text.replace("\\r", "").replace("\\n", "\n");
    let blocks: Vec<_> = Regex::new(BLOCK)?.captures_iter(&text).collect();
    ensure!(
        blocks.len() == text.matches("-----BEGIN ").count(),
        "a PEM block is cut short; in a properties file, end each of its lines with a backslash"
    );
    let password = || access.key_password.or(access.password).context("its key is encrypted, and needs a password");
    for block in blocks {
        let body: String = block["body"].split_whitespace().collect();
        let der = BASE64_STANDARD.decode(body).map_err(|_| anyhow!("a PEM block is damaged"))?;
        let key = match (&block["label"], block.name("cipher")) {
            ("CERTIFICATE" | "X509 CERTIFICATE", _) => {
                store.certificates.push(der.into());
                continue;
            }
            (label, _) if !access.wants_keys || !label.ends_with("PRIVATE KEY") => continue,
            ("ENCRYPTED PRIVATE KEY", _) => decrypt_pkcs8(&der, password()?)?,
            (_, Some(cipher)) => decrypt_traditional(&der, cipher.as_str(), &block["iv"], password()?)?,
            (_, None) => der,
        };
        let key = PrivateKeyDer::try_from(key).map_err(|_| anyhow!("its key is damaged, or {WRONG_PASSWORD}"))?;
        store.keys.push(key);
    }
    Ok(())
}

fn decrypt_pkcs8(der: &[u8], password: &str) -> anyhow::Result<Vec<u8>> {
    let info = EncryptedPrivateKeyInfo::from_der(der).map_err(|_| anyhow!("its key is damaged"))?;
    if info.encryption_algorithm.oid == pkcs12::PKCS_12_PBE_WITH_SHAAND3_KEY_TRIPLE_DES_CBC {
        return decrypt_sha1_3des(&info, password).context(WRONG_PASSWORD);
    }
    let info = pkcs8::EncryptedPrivateKeyInfoRef::try_from(der).map_err(|_| anyhow!(UNKNOWN_CIPHER))?;
    ensure!(info.encryption_algorithm.pbes2().is_some(), UNKNOWN_CIPHER);
    Ok(info.decrypt(password).map_err(|_| anyhow!(WRONG_PASSWORD))?.as_bytes().to_vec())
}

/// `openssl pkcs8 -v1 PBE-SHA1-3DES`, which is the scheme that Kafka's Java client can read.
fn decrypt_sha1_3des(info: &EncryptedPrivateKeyInfo, password: &str) -> Option<Vec<u8>> {
    let parameters: Pkcs12PbeParams = info.encryption_algorithm.parameters.as_ref()?.decode_as().ok()?;
    let iterations = Some(parameters.iterations).filter(|count| (1..=MOST_ITERATIONS).contains(count))?;
    let derive = |kind, length| {
        derive_key_utf8::<sha1::Sha1>(password, parameters.salt.as_bytes(), kind, iterations, length).ok()
    };
    let (key, iv) = (derive(Pkcs12KeyType::EncryptionKey, 24)?, derive(Pkcs12KeyType::Iv, 8)?);
    decrypt_cbc::<des::TdesEde3>(&key, &iv, info.encrypted_data.as_bytes())
}

/// `Proc-Type: 4,ENCRYPTED`, which OpenSSL wrote by default before version 3.
fn decrypt_traditional(data: &[u8], cipher: &str, iv: &str, password: &str) -> anyhow::Result<Vec<u8>> {
    let iv: Vec<u8> =
        (0..iv.len()).step_by(2).map(|at| u8::from_str_radix(&iv[at..at + 2], 16)).collect::<Result<_, _>>()?;
    let seed = [password.as_bytes(), &iv[..8]].concat();
    let first = Md5::digest(&seed);
    let key = [first, Md5::digest([&first[..], &seed].concat())].concat();
    let plain = match cipher {
        "DES-EDE3-CBC" => decrypt_cbc::<des::TdesEde3>(&key[..24], &iv, data),
        "AES-128-CBC" => decrypt_cbc::<aes::Aes128>(&key[..16], &iv, data),
        "AES-192-CBC" => decrypt_cbc::<aes::Aes192>(&key[..24], &iv, data),
        "AES-256-CBC" => decrypt_cbc::<aes::Aes256>(&key, &iv, data),
        _ => bail!(UNKNOWN_CIPHER),
    };
    plain.context(WRONG_PASSWORD)
}

fn decrypt_cbc<C: BlockCipherDecrypt + KeyInit>(key: &[u8], iv: &[u8], data: &[u8]) -> Option<Vec<u8>> {
    cbc::Decryptor::<C>::new_from_slices(key, iv).ok()?.decrypt_padded_vec::<Pkcs7>(data).ok()
}
