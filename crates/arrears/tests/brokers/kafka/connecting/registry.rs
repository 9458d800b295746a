//! The Schema Registry: a real one end to end, and stand-ins for credentials and faults.

use std::process::Command;
use std::time::Duration;

use arrears_brokers::{Endpoint, Options};
use arrears_core::message::{SchemaKind, SchemaText};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{Backlog, Listener, assert_discreet, client, discreet, key_file, secure, settings};
use crate::kafka::scan::{events, expected, load};
use crate::support::http::Server;
use crate::support::{Run, assert_has, brokers, unique};

fn apicurio() -> String {
    format!("http://{}/apis/ccompat/v6", Run::of(brokers().args(["address", "registry"])).text().trim())
}

#[track_caller]
fn ask(text: &str, id: u32) -> Result<Option<SchemaText>, String> {
    let file = settings(&format!("security.protocol=PLAINTEXT | {text}"));
    let options =
        Options { command_config: Some(file.path().into()), timeout: Duration::from_secs(60), ..Options::default() };
    let registry = Endpoint::new("kafka://localhost", &options).unwrap().registry().unwrap();
    registry.schema(id).inspect_err(|reason| assert_discreet(reason))
}

#[track_caller]
fn assert_told(text: &str, reason: &str) {
    let told = ask(text, 1).unwrap_err();
    assert!(told.contains(reason), "expected '{reason}' in {told}");
}

/// A registry in which each subject refers to those that `references` names. A schema's id is its subject.
fn web(references: impl Fn(&str) -> Vec<String> + Send + 'static) -> String {
    let server = Server::start(None, move |request| {
        let path: Vec<_> = request.split([' ', '/']).collect();
        let subject = if path[2] == "schemas" { path[4] } else { path[3] };
        let refer = |name: String| json!({"name": name, "subject": name, "version": 1});
        let references: Value = references(subject).into_iter().map(refer).collect();
        (200, json!({"schema": subject, "schemaType": "PROTOBUF", "references": references}).to_string())
    });
    format!("schema.registry.url={}", server.url)
}

#[test]
fn avro_and_protobuf_are_read_through_a_real_registry() {
    let (events, folder) = (events(400, 2), tempfile::tempdir().unwrap());
    let times: Value = events.iter().map(|event| event.at).collect();
    std::fs::write(folder.path().join("events.json"), times.to_string()).unwrap();
    let mut python = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/python"));
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/brokers/support/register_payloads.py"));
    let encodings = Run::of(python.args([apicurio(), unique("schema")]).current_dir(folder.path())).json();

    let from_file = client(Listener::Plaintext, &format!("schema.registry.url={}", apicurio()));
    let from_flag = client(Listener::Plaintext, "schema.registry.url=overridden");
    assert_eq!(encodings.as_array().unwrap().len(), 3);
    for payloads in encodings.as_array().unwrap() {
        let backlog = Backlog { topic: secure().topic_with(&[1; 2], json!({})), group: String::new() };
        let records = payloads.as_array().unwrap().iter().zip(&events);
        load(
            &backlog.topic,
            records.map(|(value, event)| json!({"partition": event.partition, "value": value})),
            "lz4",
        );
        backlog.topic.produce(&[json!([{"value": "\0\u{7f}\0\0\0 has an id that the registry lacks"}])]);

        for (client, flags) in [(&from_file, vec![]), (&from_flag, vec!["--schema-registry".to_owned(), apicurio()])] {
            let mut command = client.command("disorder", &backlog);
            let found = discreet(command.args(["--event-time", "body.moment.at"]).args(flags)).json();
            assert_has(&found["disorder"], expected(&events));
            assert_eq!(found["skipped"], 1);
        }
    }
}

#[test]
fn a_missing_schema_is_told_from_a_wrong_url() {
    assert_eq!(ask(&format!("schema.registry.url={}/", apicurio()), 1 << 30), Ok(None));
    assert_told(&format!("schema.registry.url={}", apicurio().replace("/apis/ccompat/v6", "")), "check its URL");
}

#[test]
fn credentials_in_each_spelling() {
    let basic = format!("authorization: Basic {}\r\n", BASE64_STANDARD.encode("app:a/b:s3cret"));
    let server = Server::start(Some(&key_file("broker.both")), move |request| {
        let has_token = request.contains("authorization: Bearer eyJ") && request.contains("target-sr-cluster: lsrc-1");
        match request.contains(&basic) || has_token {
            true => (200, json!({"schema": "\"long\""}).to_string()),
            false => (401, json!({"message": request}).to_string()),
        }
    });
    let (issuer, url) = (super::sasl::issuer(600), format!("schema.registry.url={}", server.url));
    let base = format!("{url} | schema.registry.ssl.ca.location=keys/ca.pem | bearer.auth.logical.cluster=lsrc-1");
    let (basic, bearer) = ("basic.auth.credentials.source", "bearer.auth.credentials.source");
    for text in [
        format!("{basic}=USER_INFO | basic.auth.user.info=app:a/b:s3cret"),
        "schema.registry.basic.auth.user.info=app:a/b:s3cret".to_owned(),
        format!("{basic}=SASL_INHERIT | sasl.jaas.config=M required username=app password='a/b:s3cret';"),
        url.replace("://", "://app:a%2Fb:s3cret@"),
        format!("{bearer}=STATIC_TOKEN | bearer.auth.token={}", super::sasl::token(600)),
        format!(
            "{bearer}=OAUTHBEARER | bearer.auth.issuer.endpoint.url={} | bearer.auth.client.id=app | \
             bearer.auth.client.secret=oidc-s3cret | bearer.auth.scope=kafka read",
            issuer.url
        ),
        format!(
            "{bearer}=SASL_OAUTHBEARER_INHERIT | sasl.oauthbearer.token.endpoint.url={} | ssl.ca.location=keys/ca.pem \
             | sasl.jaas.config=M required clientId=app clientSecret=oidc-s3cret scope='kafka read';",
            issuer.url
        ),
    ] {
        assert_eq!(ask(&format!("{base} | {text}"), 1).unwrap().unwrap().kind, SchemaKind::Avro, "{text}");
    }
    assert_told(&format!("{base} | basic.auth.user.info=app:bad-s3cret"), "401 Unauthorized; check basic.auth");
    assert_told(&format!("{base} | {bearer}=CUSTOM"), "put its token in");
    assert_told(&url.replace("://", "://app:1/s3cret@"), "percent-encoded");
    assert_told(&url, "invalid peer certificate");
    let store = "ssl.truststore.location=keys/trust.jks";
    assert_told(&format!("{url} | {store}"), "401");
    assert_told(&format!("{url} | schema.registry.{store}"), "401");
}

#[test]
fn references_come_once_each_and_before_their_users() {
    let registry = web(|subject| {
        let names: &[&str] = match subject {
            "1" => &["left", "right"],
            "left" | "right" => &["shared/a b"],
            _ => &["left"],
        };
        names.iter().map(|name| (*name).to_owned()).collect()
    });
    let references = ask(&registry, 1).unwrap().unwrap().references;
    assert_eq!(json!(references), json!([["shared/a b", "shared%2Fa%20b"], ["left", "left"], ["right", "right"]]));
}

#[test]
fn answers_and_references_are_bounded() {
    assert_told(&web(|subject| vec![(subject.parse::<u32>().unwrap() + 1).to_string()]), "over 1000 other schemas");
    let huge = Server::start(None, |_| (200, " ".repeat(9 << 20)));
    assert_told(&format!("schema.registry.url={}", huge.url), "over 8 MiB");
}

#[test]
fn a_silent_registry_times_out() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let schema_registry = Some(format!("http://{}", silent.local_addr().unwrap()));
    let options = Options { schema_registry, timeout: Duration::from_secs(1), ..Options::default() };
    let told = Endpoint::new("kafka://localhost", &options).unwrap().registry().unwrap().schema(1).unwrap_err();
    assert!(told.contains("did not answer in time"), "{told}");
}

#[test]
fn a_busy_registry_is_asked_again_and_a_broken_one_passed_over() {
    let asked = std::sync::atomic::AtomicBool::new(false);
    let busy = Server::start(None, move |_| match asked.swap(true, std::sync::atomic::Ordering::Relaxed) {
        false => (429, String::new()),
        true => (200, json!({"schema": "{}", "schemaType": "JSON"}).to_string()),
    });
    let broken = Server::start(None, |_| (500, String::new()));
    let found = ask(&format!("schema.registry.url={}, {}", broken.url, busy.url), 1);
    assert_eq!(found.unwrap().unwrap().kind, SchemaKind::Json);
}
