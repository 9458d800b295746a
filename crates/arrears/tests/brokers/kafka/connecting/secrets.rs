//! Slips that put a secret where a message would be tempted to quote it.

use arrears_brokers::{Endpoint, Options};

use super::Listener::*;
use super::{assert_discreet, client, key_text, sasl, settings};

#[test]
fn a_misplaced_secret_is_not_quoted() {
    let key = key_text("client.key").replace('\n', " ");
    for (text, reason) in [
        ("security.protocol=SSL\\ | ssl.key.password=s3cret", "security.protocol must be"),
        ("security.protocol=SASL_SSL | sasl.mechanism=s3cret", "sasl.mechanism must be"),
        ("security.protocol=\"SSL\" # s3cret", "no quotes around it or comment after it"),
        ("sasl.username=a | sasl.password s3cret", "line 2 is not NAME=VALUE"),
        ("ssl.key.password=\\us3cret", "line 1 has a malformed"),
        ("s3cret", "holds no Kafka settings"),
        ("ssl.key.password=${env:s3cret}", "is not set"),
        ("security.protocol=SSL | ssl.truststore.location=a\\ | ssl.truststore.password=s3cret", "No such file"),
        (&format!("security.protocol=SSL | ssl.key.location={key}"), "cannot use ssl.key.location"),
    ] {
        client(Sasl, text).is_told(reason);
    }
    sasl(Sasl, "sasl.mechanism=PLAIN | sasl.jaas.config=M required password=\"s3cret;").is_told("must read like");
    let grant = "sasl.mechanism=OAUTHBEARER | sasl.oauthbearer.client.id=a | sasl.oauthbearer.client.secret=s3cret";
    let url = format!("http://a:s3cret@{}/s3cret?s3cret", Plaintext.address());
    sasl(Sasl, &format!("{grant} | sasl.oauthbearer.token.endpoint.url={url}")).is_told("cannot get a token");
}

#[test]
fn debug_text_holds_no_secret() {
    let file = settings(
        "security.protocol=SASL_SSL | sasl.mechanism=PLAIN | sasl.username=a | sasl.password=s3cret | \
         ssl.key.location=keys/client.key | ssl.certificate.location=keys/client.pem | \
         schema.registry.url=http://a:s3cret@localhost | basic.auth.user.info=a:s3cret",
    );
    let options = Options { command_config: Some(file.path().into()), ..Options::default() };
    let text = format!("{:?}", Endpoint::new("kafka://localhost", &options).unwrap());
    assert!(text.contains("PLAIN") && text.contains("SchemaRegistry"), "{text}");
    assert_discreet(&text);
}

#[test]
#[should_panic = "is in"]
fn the_search_finds_an_encoded_secret() {
    assert_discreet(&super::sasl::token(1));
}
