//! TLS and mutual TLS, with each kind of store.

use super::Listener::*;
use super::{Client, Listener, client, key_file, key_text};

fn tls(listener: Listener, text: &str) -> Client {
    client(listener, &format!("security.protocol=ssl | {text}"))
}

fn mutual(text: &str) -> Client {
    tls(Mutual, &format!("ssl.ca.location=keys/ca.pem | {text}"))
}

/// A PEM file as people paste it into a properties file.
fn inline(name: &str) -> String {
    key_text(name).trim().replace('\n', " \\\n  ")
}

#[test]
fn every_kind_of_trust_store_opens() {
    for trust in [
        "ssl.truststore.location=keys/trust.jks | ssl.truststore.password=st0re-s3cret",
        "ssl.truststore.location=keys/trust.jks",
        "ssl.truststore.location=keys/trust.p12 | ssl.truststore.password=st0re-s3cret | ssl.truststore.type=JKS",
        "ssl.truststore.location=keys/trust-open.p12 | ssl.truststore.type=PKCS12",
        "ssl.truststore.location=keys/ca.pem | ssl.truststore.type=PEM",
        "ssl.ca.location=keys/ca.der",
        "ssl.ca.location=keys/authorities",
        &format!("ssl.truststore.type=PEM | ssl.truststore.certificates={}", inline("ca.pem")),
        &format!("ssl.ca.pem={}", key_text("ca.pem").replace('\n', "\\n")),
    ] {
        tls(Tls, trust).gets_in();
    }
}

#[test]
fn the_systems_authorities_count_only_without_a_trust_store() {
    let system = key_file("ca.pem").display().to_string();
    tls(Tls, "").with("SSL_CERT_FILE", &system).gets_in();
    tls(Tls, "ssl.ca.location=probe").with("SSL_CERT_FILE", &system).gets_in();
    tls(Tls, "ssl.ca.location=keys/impostor.pem").with("SSL_CERT_FILE", &system).is_told("not from a trusted");
    tls(Old, "").with("SSL_CERT_FILE", &system).is_told("not from a trusted");
}

#[test]
fn every_kind_of_client_key_opens() {
    for key in ["client", "client-pkcs1", "client-aes", "client-java", "client-des3", "client-aes256"] {
        let files = format!("ssl.certificate.location=keys/client.chain | ssl.key.location=keys/{key}.key");
        mutual(&format!("{files} | ssl.key.password=k3y-s3cret")).gets_in();
    }
    for store in ["client.p12", "client-legacy.p12", "keytool-ec.p12", "keytool-rsa.jks", "client.both"] {
        let passwords = "ssl.keystore.password=st0re-s3cret | ssl.key.password=k3y-s3cret";
        mutual(&format!("ssl.keystore.location=keys/{store} | {passwords}")).gets_in();
    }
    mutual("ssl.certificate.location=keys/client-old.pem | ssl.key.location=keys/client-old.key").gets_in();
    mutual("ssl.certificate.location=keys/client-ec.pem | ssl.key.location=keys/client-sec1.key").gets_in();
    let (key, chain) = (inline("client-java.key"), inline("client.chain"));
    mutual(&format!("ssl.keystore.key={key} | ssl.keystore.certificate.chain={chain} | ssl.key.password=k3y-s3cret"))
        .gets_in();
}

#[test]
fn a_store_that_does_not_open_says_why() {
    for (text, reason) in [
        ("ssl.keystore.location=keys/client.p12 | ssl.keystore.password=bad-s3cret", "its password is wrong"),
        ("ssl.keystore.location=keys/client.p12", "ssl.keystore.location: it needs a password"),
        ("ssl.keystore.location=keys/keytool-rsa.jks | ssl.keystore.password=bad-s3cret", "its password is wrong"),
        ("ssl.keystore.location=keys/keytool-rsa.jks | ssl.keystore.password=st0re-s3cret", "of its key is wrong"),
        ("ssl.key.location=keys/client-aes.key", "encrypted, and needs a password"),
        ("ssl.key.location=keys/client-aes.key | ssl.key.password=bad-s3cret", "of its key is wrong"),
        ("ssl.key.location=keys/client-java.key | ssl.key.password=bad-s3cret", "of its key is wrong"),
        ("ssl.key.location=keys/client-des3.key | ssl.key.password=bad-s3cret", "of its key is wrong"),
        ("ssl.key.location=keys/client.key", "without its certificate"),
        ("ssl.certificate.location=keys/client.pem", "without its private key"),
        ("ssl.key.location=keys/client.key | ssl.certificate.location=keys/broker.pem", "does not match"),
        ("ssl.key.location=keys/absent.key", "ssl.key.location: No such file"),
        ("ssl.keystore.type=PKCS11", "export the certificates"),
        (&format!("ssl.keystore.type=PEM | ssl.keystore.key={}", key_text("client.key")), "with a backslash"),
    ] {
        mutual(text).is_told(reason);
    }
}

#[test]
fn a_broker_that_wants_a_certificate_says_so() {
    mutual("").is_told("a client certificate that it trusts");
    mutual("ssl.keystore.location=keys/lone.both").is_told("a client certificate that it trusts");
}

#[test]
fn certificates_and_host_names_are_verified_by_default() {
    for listener in [Tls, Old] {
        tls(listener, "").is_told("not from a trusted authority");
        tls(listener, "ssl.ca.location=keys/impostor.pem").is_told("not from a trusted authority");
    }
    tls(Lone, "ssl.ca.location=keys/ca.pem").is_told("the certificate of");
    tls(Stranger, "ssl.ca.location=keys/ca.pem").is_told("is for another host");
    tls(Expired, "ssl.ca.location=keys/expired.pem").is_told("has expired");
}

#[test]
fn a_common_name_must_match_too() {
    let by_number = format!("kafka://{}", Old.address().replace("localhost", "127.0.0.1"));
    let file = super::settings("security.protocol=SSL | ssl.ca.location=keys/ca.pem");
    let run = super::discreet(crate::support::arrears().args(["lag", &by_number, "--command-config"]).arg(file.path()));
    assert!(run.stderr.contains("is for another host"), "{run:#?}");
}

#[test]
fn certificates_that_java_accepts_are_accepted() {
    tls(Old, "ssl.ca.location=keys/ca.pem").gets_in();
    tls(Lone, "ssl.ca.location=keys/lone.pem").gets_in();
}

#[test]
fn checks_are_waived_only_as_far_as_asked() {
    for waiver in ["ssl.endpoint.identification.algorithm=", "ssl.endpoint.identification.algorithm=none"] {
        tls(Stranger, &format!("ssl.ca.location=keys/ca.pem | {waiver}")).gets_in();
        tls(Stranger, &format!("ssl.ca.location=keys/impostor.pem | {waiver}")).is_told("not from a trusted");
    }
    tls(Stranger, "enable.ssl.certificate.verification=false").gets_in();
}

#[test]
fn a_mix_up_of_protocols_is_named() {
    client(Tls, "").is_told("expects TLS");
    tls(Plaintext, "ssl.ca.location=keys/ca.pem").is_told("if its listener has no TLS");
    client(Tls, "ssl.ca.location=keys/ca.pem").is_told("set security.protocol too");
    client(Bare, "").is_told("security.protocol=SASL_PLAINTEXT and credentials for PLAIN");
    tls(Sasl, "ssl.ca.location=keys/ca.pem").is_told("requires SASL");
    super::sasl(Tls, "sasl.mechanism=PLAIN | sasl.username=a | sasl.password=s3cret").is_told("does not use SASL");
}
