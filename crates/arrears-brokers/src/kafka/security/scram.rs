//! SCRAM (RFC 5802) as Kafka speaks it.
//!
//! General SASL libraries normalise the password first. Kafka does not, so they fail on some that are not ASCII.

use std::num::NonZeroU32;
use std::ops::RangeInclusive;

use anyhow::{Context, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::rand::{SystemRandom, generate};
use ring::{digest, hmac, pbkdf2};

/// Fewer would make the proof easy to crack, and more would stall the client. Kafka itself allows up to 16,384.
const ITERATIONS: RangeInclusive<u32> = 4096..=1_000_000;

/// The hash function.
#[derive(Clone, Copy)]
pub(in crate::kafka) enum Hash {
    Sha256,
    Sha512,
}

/// One login.
pub(super) struct Scram {
    hash: Hash,
    nonce: String,
    opening: String,
}

/// What the server must show to prove that it knows the password too.
pub(super) struct Expectation {
    key: hmac::Key,
    transcript: String,
}

impl Scram {
    /// `is_token` says that the name and password are those of a delegation token.
    pub(super) fn new(hash: Hash, username: &str, is_token: bool) -> anyhow::Result<Self> {
        let random =
            generate::<[u8; 24]>(&SystemRandom::new()).map_err(|_| anyhow!("the system gave no randomness"))?;
        Ok(Self::with_nonce(hash, username, is_token, BASE64_STANDARD.encode(random.expose())))
    }

    fn with_nonce(hash: Hash, username: &str, is_token: bool, nonce: String) -> Self {
        let username = username.replace('=', "=3D").replace(',', "=2C");
        let opening = format!("n={username},r={nonce}{}", if is_token { ",tokenauth=true" } else { "" });
        Self { hash, nonce, opening }
    }

    pub(super) fn opening(&self) -> String {
        format!("n,,{}", self.opening)
    }

    pub(super) fn answer(&self, challenge: &str, password: &str) -> anyhow::Result<(String, Expectation)> {
        let nonce = attribute(challenge, "r=")?;
        ensure!(nonce.starts_with(&self.nonce), "its SCRAM challenge belongs to another login");
        let salt = BASE64_STANDARD.decode(attribute(challenge, "s=")?)?;
        let iterations: NonZeroU32 = attribute(challenge, "i=")?.parse()?;
        ensure!(ITERATIONS.contains(&iterations.get()), "it asks for {iterations} SCRAM iterations");

        let (stretch, mac) = match self.hash {
            Hash::Sha256 => (pbkdf2::PBKDF2_HMAC_SHA256, hmac::HMAC_SHA256),
            Hash::Sha512 => (pbkdf2::PBKDF2_HMAC_SHA512, hmac::HMAC_SHA512),
        };
        let sign = |key: &[u8], text: &str| hmac::sign(&hmac::Key::new(mac, key), text.as_bytes());
        let mut salted = vec![0; mac.digest_algorithm().output_len()];
        pbkdf2::derive(stretch, iterations, &salt, password.as_bytes(), &mut salted);

        let reply = format!("c=biws,r={nonce}");
        let transcript = format!("{},{challenge},{reply}", self.opening);
        let client_key = sign(&salted, "Client Key");
        let signature = sign(digest::digest(mac.digest_algorithm(), client_key.as_ref()).as_ref(), &transcript);
        let proof: Vec<u8> =
            client_key.as_ref().iter().zip(signature.as_ref()).map(|(one, other)| one ^ other).collect();
        let key = hmac::Key::new(mac, sign(&salted, "Server Key").as_ref());
        Ok((format!("{reply},p={}", BASE64_STANDARD.encode(proof)), Expectation { key, transcript }))
    }
}

impl Expectation {
    pub(super) fn check(&self, verdict: &str) -> anyhow::Result<()> {
        let signature = BASE64_STANDARD.decode(attribute(verdict, "v=")?)?;
        hmac::verify(&self.key, self.transcript.as_bytes(), &signature)
            .map_err(|_| anyhow!("it could not prove that it knows the password, so it may be an impostor"))
    }
}

fn attribute<'a>(message: &'a str, prefix: &str) -> anyhow::Result<&'a str> {
    message.split(',').find_map(|part| part.strip_prefix(prefix)).context("its SCRAM message is malformed")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The exchange in section 3 of RFC 7677.
    #[test]
    fn the_server_must_prove_itself_too() {
        let scram = Scram::with_nonce(Hash::Sha256, "user", false, "rOprNGfwEbeRWgbNEkqO".to_owned());
        let challenge = "r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096";
        let (answer, expectation) = scram.answer(challenge, "pencil").unwrap();
        assert!(answer.ends_with(",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="));
        assert!(expectation.check("v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=").is_ok());
        assert!(expectation.check("v=7rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=").is_err());
        assert!(scram.answer(&challenge.replace("r=r", "r=x"), "pencil").is_err());
        assert!(scram.answer(&challenge.replace("4096", "1"), "pencil").is_err());
    }
}
