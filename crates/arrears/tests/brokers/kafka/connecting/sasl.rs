//! Each SASL mechanism, and sessions that expire.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use super::Listener::*;
use super::{Backlog, Client, SCRAM_PASSWORD, client, discreet, key_file, new_user, sasl, secure, settings};
use crate::support::http::Server;
use crate::support::kafka::heavy_batch;

const PLAIN_MODULE: &str = "org.apache.kafka.common.security.plain.PlainLoginModule required";
const SCRAM_MODULE: &str = "org.apache.kafka.common.security.scram.ScramLoginModule required";
const OAUTH_MODULE: &str = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required";

/// An unsigned token, which the test broker accepts until it expires.
pub fn token(life_s: i64) -> String {
    let now = jiff::Timestamp::now().as_second();
    let claims = json!({"sub": "admin", "iat": now - 1, "exp": now + life_s, "marks": "s3cret.s3cret.s3cret"});
    [json!({"alg": "none"}), claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()) + ".").concat()
}

/// An issuer over HTTPS that knows one client, and echoes the requests that it refuses.
pub fn issuer(life_s: i64) -> Server {
    Server::start(Some(&key_file("broker.both")), move |request| {
        let is_known = request.contains(&format!("Basic {}\r\n", BASE64_STANDARD.encode("app:oidc-s3cret")));
        match is_known && request.ends_with("\r\ngrant_type=client_credentials&scope=kafka+read") {
            true => (200, json!({"access_token": token(life_s), "expires_in": life_s}).to_string()),
            false => (401, json!({"error": "invalid_client", "error_description": request}).to_string()),
        }
    })
}

fn oidc(listener: super::Listener, issuer: &Server, secret: &str) -> Client {
    let url = format!("sasl.mechanism=OAUTHBEARER | sasl.oauthbearer.token.endpoint.url={}/token", issuer.url);
    let options = format!("clientId='app' clientSecret='{secret}' scope='kafka read' extension_logicalCluster='lkc-1'");
    sasl(listener, &format!("{url} | sasl.jaas.config={OAUTH_MODULE} {options};"))
}

fn scram(listener: super::Listener, mechanism: &str, password: &str) -> Client {
    sasl(listener, &format!("sasl.mechanisms={mechanism} | sasl.username=admin | sasl.password={password}"))
}

#[test]
fn plain_from_either_kind_of_file() {
    let jaas = format!("sasl.jaas.config={PLAIN_MODULE} \\ |   username=\"admin\" \\ |   password=\"pla1n-s3cret\";");
    sasl(Sasl, &format!("sasl.mechanism=PLAIN | {jaas}")).gets_in();
    let kcat = "security.protocol=sasl_plaintext | sasl.mechanisms=PLAIN | sasl.username=admin | sasl.password=";
    client(Bare, &format!("{kcat}pla1n-s3cret")).gets_in();
    client(Bare, &format!("{kcat}bad-s3cret")).is_told("Invalid username or password");
    sasl(Sasl, &format!("sasl.mechanism=PLAIN | {}", jaas.replace(" \\ | ", " | "))).is_told("with a backslash");
}

#[test]
fn the_environment_overrides_the_file_or_stands_alone() {
    let variables = [("SECURITY_PROTOCOL", "SASL_PLAINTEXT"), ("SASL_MECHANISM", "PLAIN"), ("SASL_USERNAME", "admin")];
    let set = |client: Client| {
        variables.iter().fold(client, |client, (name, value)| client.with(&format!("ARREARS_KAFKA_{name}"), value))
    };
    for file in ["", "security.protocol=SSL | sasl.password=bad-s3cret"] {
        set(client(Bare, file)).with("ARREARS_KAFKA_SASL_PASSWORD", "pla1n-s3cret").gets_in();
    }
    let jaas = format!("sasl.jaas.config={PLAIN_MODULE} password=\"${{env:WORD}}\";");
    set(client(Bare, &jaas)).with("WORD", "pla1n-s3cret").gets_in();
}

#[test]
fn scram_with_either_hash() {
    for mechanism in ["SCRAM-SHA-256", "SCRAM-SHA-512"] {
        scram(Sasl, mechanism, SCRAM_PASSWORD).gets_in();
        scram(Sasl, mechanism, "bad-s3cret").is_told("invalid credentials");
        // Once for the properties file, and once for JAAS.
        let escaped = SCRAM_PASSWORD.replace('\\', "\\\\\\\\");
        let jaas = format!("sasl.jaas.config={SCRAM_MODULE} username=admin password=\"{escaped}\";");
        sasl(Sasl, &format!("sasl.mechanism={mechanism} | {jaas}")).gets_in();
    }
    scram(Brief, "SCRAM-SHA-512", SCRAM_PASSWORD).is_told("set sasl.mechanism to OAUTHBEARER or SCRAM-SHA-256");
}

#[test]
fn a_scram_name_may_hold_its_separators() {
    let user = new_user("a=b,c");
    // This user may see nothing, which it is told only once it is logged in.
    let client = sasl(Sasl, &format!("sasl.mechanism=SCRAM-SHA-256 | sasl.username={user} | sasl.password=s3cret"));
    assert!(client.run("disorder", Backlog::shared()).stderr.contains("permission denied"));
}

#[test]
fn kerberos_is_refused_with_a_way_around_that_works() {
    sasl(Sasl, "sasl.mechanism=GSSAPI").is_told("delegation token");
    sasl(Sasl, "sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required;").is_told("Kerberos");

    let token = secure().drive(json!({"do": "delegate", "settings": {
        "bootstrap.servers": Bare.address(), "security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN",
        "sasl.jaas.config": format!("{PLAIN_MODULE} username=admin password=\"pla1n-s3cret\";"),
    }}));
    let jaas = format!("sasl.jaas.config={SCRAM_MODULE} username={} password={} tokenauth=true;", token[0], token[1]);
    sasl(Sasl, &format!("sasl.mechanism=SCRAM-SHA-512 | {jaas}")).gets_in();
}

#[test]
fn a_token_from_the_environment_or_a_file() {
    let given =
        |token: &str| sasl(Sasl, "sasl.mechanism=OAUTHBEARER").with("ARREARS_KAFKA_SASL_OAUTHBEARER_TOKEN", token);
    given(&token(600)).gets_in();
    given(&token(-60)).is_told("it refused the token");
    given("two s3cret words").is_told("must be one word");
    let file = settings(&format!("{}\r\n", token(600)));
    let url = format!("sasl.oauthbearer.token.endpoint.url=file://{}", file.path().display());
    sasl(Sasl, &format!("sasl.mechanism=OAUTHBEARER | {url}")).gets_in();
    sasl(Sasl, "sasl.mechanism=OAUTHBEARER | sasl.login.callback.handler.class=our.Own").is_told("put a token in");
}

#[test]
fn client_credentials_in_each_spelling() {
    let issuer = issuer(600);
    oidc(Sasl, &issuer, "oidc-s3cret").gets_in();
    assert_eq!(issuer.count(), 2, "each command asks once, however many connections it opens");
    oidc(Sasl, &issuer, "bad-s3cret").is_told("401 Unauthorized (invalid_client)");

    let url = &issuer.url;
    for family in ["sasl.oauthbearer.client", "sasl.oauthbearer.client.credentials.client"] {
        let grant = format!("{family}.id=app | {family}.secret=oidc-s3cret | sasl.oauthbearer.scope=kafka read");
        let text = format!("sasl.mechanism=OAUTHBEARER | sasl.oauthbearer.token.endpoint.url={url} | {grant}");
        sasl(Sasl, &format!("{text} | sasl.oauthbearer.extensions=a=1,b=2")).gets_in();
        sasl(Sasl, &format!("{text} | https.ca.location=keys/impostor.pem")).is_told("invalid peer certificate");
    }
    let strimzi = format!(
        "oauth.client.id=app oauth.client.secret=oidc-s3cret oauth.scope='kafka read' oauth.token.endpoint.uri='{url}'"
    );
    sasl(Sasl, &format!("sasl.mechanism=OAUTHBEARER | sasl.jaas.config={OAUTH_MODULE} {strimzi};")).gets_in();
}

#[test]
fn a_watch_outlives_its_sessions_and_tokens() {
    let issuer = issuer(6);
    for client in [scram(Brief, "SCRAM-SHA-256", SCRAM_PASSWORD), oidc(Brief, &issuer, "oidc-s3cret")] {
        let mut command = client.command("lag", Backlog::shared());
        command.args(["--watch", "--interval", "250ms"]).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut watch = command.spawn().unwrap();
        let readings: Vec<_> = BufReader::new(watch.stdout.take().unwrap()).lines().take(30).collect();
        // It ends at its next reading, for which there is no longer a reader.
        let notes = String::from_utf8(watch.wait_with_output().unwrap().stderr).unwrap();
        assert!(readings.len() == 30 && !notes.contains("no reading"), "{notes}");
        for reading in readings {
            assert_eq!(serde_json::from_str::<Value>(&reading.unwrap()).unwrap()["groups"][0]["unread"], 7);
        }
    }
    assert!(issuer.count() > 2);
}

#[test]
fn a_scan_outlives_its_sessions() {
    let backlog = Backlog::new();
    backlog.topic.produce(&vec![heavy_batch(10, 1, 10_000); 50]);
    let client = scram(Brief, "SCRAM-SHA-256", SCRAM_PASSWORD);
    assert_eq!(discreet(client.command("disorder", &backlog).args(["--max-rate", "1MB"])).json()["records"], 510);
}

/// The broker's side is `scripts/kafka/IamLogin.java`. The keys are always found before any service would be asked.
#[test]
fn msk_iam_signs_with_aws_credentials() {
    let module = "sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required";
    let keyed = |text: &str, secret: &str| {
        sasl(Sasl, text).with("AWS_ACCESS_KEY_ID", "TESTKEY").with("AWS_SECRET_ACCESS_KEY", secret)
    };
    let regional = |text: &str, secret: &str| keyed(text, secret).with("AWS_REGION", "eu-west-1");
    let native = format!("sasl.mechanism=AWS_MSK_IAM | {module};");
    let handler = "sasl.login.callback.handler.class=software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler";
    regional(&native, "aws-s3cret").gets_in();
    regional(&format!("sasl.mechanism=OAUTHBEARER | {handler}"), "aws-s3cret").gets_in();
    regional(&native, "aws-s3cret").with("AWS_SESSION_TOKEN", "a+/s3cret=").gets_in();
    regional(&native, "bad-s3cret").is_told("Access denied");
    regional(&native, "bad-s3cret").with("AWS_SESSION_TOKEN", "a+/s3cret=").is_told("credentials were refused");
    keyed(&native, "aws-s3cret").is_told("set AWS_REGION");

    let profiles = settings("[ops] | aws_access_key_id=TESTKEY | aws_secret_access_key=aws-s3cret");
    regional(&format!("sasl.mechanism=AWS_MSK_IAM | {module} awsProfileName=\"ops\";"), "bad-s3cret")
        .with("AWS_SHARED_CREDENTIALS_FILE", profiles.path().to_str().unwrap())
        .gets_in();
}
