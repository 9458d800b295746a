//! A broker's URL.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use percent_encoding::percent_decode_str;

/// The kind of broker.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scheme {
    /// `kafka://`
    #[cfg(feature = "kafka")]
    Kafka,
    /// `rabbitmq://` or `amqp://`
    #[cfg(feature = "rabbitmq")]
    RabbitMq,
    /// `nats://`
    #[cfg(feature = "nats")]
    Nats,
    /// `redis://`
    #[cfg(feature = "redis")]
    Redis,
}

/// What the part before `://` says.
struct Spelling {
    names: &'static [&'static str],
    scheme: Scheme,
    is_tls: bool,
    port: u16,
}

const SPELLINGS: &[Spelling] = &[
    #[cfg(feature = "kafka")]
    Spelling { names: &["kafka"], scheme: Scheme::Kafka, is_tls: false, port: 9092 },
    #[cfg(feature = "rabbitmq")]
    Spelling { names: &["rabbitmq"], scheme: Scheme::RabbitMq, is_tls: false, port: 15672 },
    #[cfg(feature = "rabbitmq")]
    Spelling { names: &["rabbitmqs", "rabbitmq+tls"], scheme: Scheme::RabbitMq, is_tls: true, port: 15671 },
    #[cfg(feature = "rabbitmq")]
    Spelling { names: &["amqp", "pyamqp"], scheme: Scheme::RabbitMq, is_tls: false, port: 5672 },
    #[cfg(feature = "rabbitmq")]
    Spelling { names: &["amqps", "amqp+tls", "amqp+ssl"], scheme: Scheme::RabbitMq, is_tls: true, port: 5671 },
    #[cfg(feature = "nats")]
    Spelling { names: &["nats"], scheme: Scheme::Nats, is_tls: false, port: 4222 },
    #[cfg(feature = "nats")]
    Spelling { names: &["tls", "nats+tls", "natss"], scheme: Scheme::Nats, is_tls: true, port: 4222 },
    #[cfg(feature = "redis")]
    Spelling { names: &["redis", "valkey"], scheme: Scheme::Redis, is_tls: false, port: 6379 },
    #[cfg(feature = "redis")]
    Spelling { names: &["rediss", "valkeys", "redis+tls"], scheme: Scheme::Redis, is_tls: true, port: 6379 },
];

/// Options that may follow a `?`, as each broker's own clients spell them, and the setting that each stands for.
const OPTIONS: &[(&[&str], &str)] = &[
    (&["ca", "cacertfile", "ssl_ca_certs"], "ssl.ca.location"),
    (&["cert", "certfile", "ssl_certfile"], "ssl.certificate.location"),
    (&["key", "keyfile", "ssl_keyfile"], "ssl.key.location"),
    (&["management"], "management"),
    (&["amqp"], "amqp"),
    (&["domain"], "domain"),
    (&["db"], "db"),
    (&["username"], "username"),
    (&["password"], "password"),
];
/// Options that only tune another program's connection.
const IGNORED_OPTIONS: &[&str] = &[
    "heartbeat",
    "connection_timeout",
    "channel_max",
    "frame_max",
    "protocol",
    "decode_responses",
    "health_check_interval",
    "socket_timeout",
    "socket_connect_timeout",
];

/// `SCHEME://[USER[:PASSWORD]@]HOST[:PORT][,HOST[:PORT]...][/NAMESPACE][/TOPIC][?OPTION=VALUE&...]`
///
/// It holds no password, and displays as it was typed without one, so it is safe to show and to store.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    /// The kind of broker.
    pub scheme: Scheme,
    /// Ways into the cluster, each as `HOST:PORT`.
    pub hosts: Vec<String>,
    /// The RabbitMQ virtual host, the Redis database or the JetStream domain, if one is given.
    pub namespace: Option<String>,
    /// The topic, queue or stream after the slash, if any.
    pub topic: Option<String>,
    /// Whether the URL asks for TLS.
    pub is_tls: bool,
    /// The settings that the URL holds, by their names in a settings file.
    pub(crate) settings: BTreeMap<&'static str, String>,
    shown: String,
}

/// A password or token from a URL.
pub(crate) struct Secret {
    pub(crate) text: String,
    /// Whether it stood alone before the `@`.
    pub(crate) could_be_user: bool,
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        Self::with_secret(typed).map(|(address, _)| address)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.shown)
    }
}

impl Address {
    /// The hosts, each with the namespace, since two namespaces on one server have nothing in common.
    pub fn sites(&self) -> Vec<String> {
        let default = |namespace: &&str| matches!(*namespace, "/" | "0");
        let namespace = self.namespace.as_deref().filter(|namespace| !default(namespace));
        self.hosts
            .iter()
            .map(|host| namespace.map_or(host.clone(), |namespace| format!("{host}/{namespace}")))
            .collect()
    }

    /// The address, and the password or token in it. No error quotes the URL.
    pub(crate) fn with_secret(typed: &str) -> Result<(Self, Option<Secret>), &'static str> {
        let (name, rest) = typed.trim().split_once("://").unwrap_or_default();
        let spelling = SPELLINGS.iter().find(|spelling| spelling.names.contains(&name.to_lowercase().as_str()));
        let spelling =
            spelling.ok_or("give the broker as kafka://HOST:PORT, or with rabbitmq://, nats:// or redis://")?;
        let kind = spelling.names[0];
        if kind == "kafka" && rest.contains(['@', '?']) {
            return Err("a Kafka URL takes no credentials or options");
        }
        let (login, rest) = if matches!(kind, "nats" | "tls") { split_list(name, rest)? } else { split_login(rest)? };
        let (place, query) = rest.split_once('?').unwrap_or((&rest, ""));
        let (hosts, path) = place.split_once('/').unwrap_or((place, ""));
        let hosts = hosts.split(',').map(|host| with_port(host.trim(), spelling.port)).collect::<Result<_, _>>()?;

        let (mut settings, query) = read_options(query)?;
        let is_rabbitmq = kind.starts_with("rabbitmq") || kind.starts_with("amqp");
        // Alone before the @, a word is a user to RabbitMQ's clients, a token to NATS's and a password to redis-cli.
        let (user, secret) = login.split_once(':').unwrap_or(if is_rabbitmq { (login, "") } else { ("", login) });
        let secret = Some(decode(secret)).filter(|secret| !secret.is_empty()).or(settings.remove("password"));
        let secret = secret
            .map(|text| Secret { text, could_be_user: !login.is_empty() && !login.contains(':') && !is_rabbitmq });
        settings.extend((!user.is_empty()).then(|| ("username", decode(user))));
        settings.extend(kind.starts_with("amqp").then(|| ("protocol", "amqp".to_owned())));

        let user =
            if user.is_empty() { String::new() } else { format!("{user}{}@", if is_rabbitmq { "" } else { ":" }) };
        let shown = format!("{name}://{user}{place}{query}");
        let (scheme, is_tls) = (spelling.scheme, spelling.is_tls);
        let (namespace, topic) = read_path(scheme, path, &mut settings)?;
        Ok((Self { scheme, hosts, namespace, topic, is_tls, settings, shown }, secret))
    }
}

/// What is before the last `@`, and what is after it.
fn split_login(rest: &str) -> Result<(&str, String), &'static str> {
    let (login, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
    if login.contains(['/', '?']) {
        return Err("in a broker's URL, write a / in the password as %2F, a ? as %3F, and an @ after the host as %40");
    }
    Ok((login, rest.to_owned()))
}

/// The same for a list of whole URLs with commas between them, which is how NATS clients take a cluster.
fn split_list<'a>(scheme: &str, rest: &'a str) -> Result<(&'a str, String), &'static str> {
    let urls = rest.split(&format!("{scheme}://")).collect::<Vec<_>>();
    let (last, earlier) = urls.split_last().unwrap_or((&"", &[]));
    let earlier = earlier.iter().map(|url| url.trim_end().trim_end_matches([',', '/']));
    let parts = earlier.chain([*last]).map(split_login).collect::<Result<Vec<_>, _>>()?;
    Ok((parts[0].0, parts.iter().map(|(_, host)| host.as_str()).collect::<Vec<_>>().join(",")))
}

/// The settings after the `?`, and that part of the URL without any password.
fn read_options(query: &str) -> Result<(BTreeMap<&'static str, String>, String), &'static str> {
    let (mut settings, mut shown) = (BTreeMap::new(), String::new());
    for option in query.split('&').filter(|option| !option.is_empty()) {
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        let is_default = matches!(option, "verify=verify_peer" | "ssl_cert_reqs=required");
        if is_default || IGNORED_OPTIONS.contains(&name) {
            continue;
        }
        let (_, setting) = OPTIONS.iter().find(|(names, _)| names.contains(&name)).ok_or(
            "the URL has an option that is not one of ca, cert, key, management, amqp, domain and db; other settings go \
             in a --command-config file",
        )?;
        let value = decode(value);
        if *setting == "management" && value.contains('@') {
            return Err("give the management URL without credentials: it takes the broker's");
        }
        settings.insert(*setting, value);
        if *setting != "password" {
            shown += &format!("{}{option}", if shown.is_empty() { '?' } else { '&' });
        }
    }
    Ok((settings, shown))
}

/// The namespace and the topic.
fn read_path(
    scheme: Scheme,
    path: &str,
    settings: &mut BTreeMap<&'static str, String>,
) -> Result<(Option<String>, Option<String>), &'static str> {
    let some = |text: &str| Some(decode(text)).filter(|text| !text.is_empty());
    let (first, second) = path.split_once('/').unwrap_or((path, ""));
    match scheme {
        #[cfg(feature = "kafka")]
        Scheme::Kafka if !second.trim_end_matches('/').is_empty() => {
            Err("give several brokers as kafka://HOST:PORT,HOST:PORT, and at most one /TOPIC")
        }
        #[cfg(feature = "kafka")]
        Scheme::Kafka => Ok((None, some(first))),
        // `//` is how Celery and others spell the default virtual host.
        #[cfg(feature = "rabbitmq")]
        Scheme::RabbitMq => Ok((if path.starts_with('/') { some("/") } else { some(first) }, some(second))),
        #[cfg(feature = "nats")]
        Scheme::Nats if !second.is_empty() => Err("give at most one /STREAM after the servers"),
        #[cfg(feature = "nats")]
        Scheme::Nats => Ok((settings.remove("domain"), some(first))),
        #[cfg(feature = "redis")]
        Scheme::Redis => {
            let is_numbered = first.parse::<u32>().is_ok();
            let (database, key) = if is_numbered { (some(first), second) } else { (settings.remove("db"), path) };
            let number = |typed: String| typed.parse::<u32>().map(|number| number.to_string());
            Ok((database.map(number).transpose().map_err(|_| "a Redis database is a number")?, some(key)))
        }
    }
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn with_port(typed: &str, default_port: u16) -> Result<String, &'static str> {
    let (host, port) = match typed.rsplit_once(':') {
        Some((host, port)) if !typed.ends_with(']') => {
            (host, port.parse().map_err(|_| "the broker's port must be a number up to 65535")?)
        }
        _ => (typed, default_port),
    };
    if host.is_empty() {
        return Err("the broker's URL lacks a host");
    }
    Ok(format!("{host}:{port}"))
}

#[cfg(all(test, feature = "kafka", feature = "rabbitmq", feature = "nats", feature = "redis"))]
mod tests {
    use super::*;

    #[test]
    fn hosts_take_the_default_port() {
        let address: Address = "Kafka://a, b:1,[::1],[::1]:2/orders/".parse().unwrap();
        assert_eq!(address.hosts, ["a:9092", "b:1", "[::1]:9092", "[::1]:2"]);
        assert_eq!(address.topic.as_deref(), Some("orders"));
        assert_eq!("tls://a:1/, tls://b/S".parse::<Address>().unwrap().hosts, ["a:1", "b:4222"]);
    }

    #[test]
    fn paths_name_a_namespace_and_a_topic() {
        for (typed, namespace, topic) in [
            ("amqp://h", None, None),
            ("amqp://h/", None, None),
            ("amqp://h//", Some("/"), None),
            ("amqps://h/%2f/a%20b?heartbeat=30", Some("/"), Some("a b")),
            ("rabbitmq://h/shop/a/b", Some("shop"), Some("a/b")),
            ("nats://h/ORDERS?domain=hub", Some("hub"), Some("ORDERS")),
            ("redis://h/2", Some("2"), None),
            ("redis://h/2/jobs:a/b", Some("2"), Some("jobs:a/b")),
            ("rediss://h/jobs?db=03", Some("3"), Some("jobs")),
        ] {
            let address: Address = typed.parse().unwrap();
            assert_eq!((address.namespace.as_deref(), address.topic.as_deref()), (namespace, topic), "{typed}");
        }
    }

    #[test]
    fn what_is_shown_has_no_secret_and_means_the_same() {
        for (typed, shown, secret) in [
            ("amqp://me:p%2Fs@s#:,@h/v?ca=x", "amqp://me@h/v?ca=x", Some("p/s@s#:,")),
            ("amqp://me@h", "amqp://me@h", None),
            ("redis://:pass@h/1", "redis://h/1", Some("pass")),
            ("redis://pass@h", "redis://h", Some("pass")),
            ("redis://me:pass@h", "redis://me:@h", Some("pass")),
            ("redis://h?password=pass&db=1", "redis://h?db=1", Some("pass")),
            ("nats://me:pass@a,nats://me:pass@b", "nats://me:@a,b", Some("pass")),
            (" kafka://a,b/t ", "kafka://a,b/t", None),
        ] {
            let (address, found) = Address::with_secret(typed).unwrap();
            assert_eq!((address.to_string().as_str(), found.map(|found| found.text).as_deref()), (shown, secret));
            assert!(matches!(Address::with_secret(shown), Ok((again, None)) if again == address));
        }
    }

    #[test]
    fn malformed_addresses_are_refused() {
        let kafka = ["a:1", "http://a", "kafka://", "kafka://a:x", "kafka://u:p@a", "kafka://a,kafka://b"];
        let others = ["redis://:a/b@h", "redis://h?db=x", "amqp://h?secret", "nats://a,tls://u:p@b", "nats://h/a/b"];
        for typed in kafka.into_iter().chain(others) {
            assert!(typed.parse::<Address>().is_err(), "{typed}");
        }
    }
}
