//! A broker's URL.

use std::str::FromStr;

/// The kind of broker.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scheme {
    /// `kafka://`
    #[cfg(feature = "kafka")]
    Kafka,
}

/// `SCHEME://HOST[:PORT][,HOST[:PORT]...][/TOPIC]`
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    /// The kind of broker.
    pub scheme: Scheme,
    /// Ways into the cluster, each as `HOST:PORT`.
    pub hosts: Vec<String>,
    /// The topic after the slash, if any.
    pub topic: Option<String>,
}

impl FromStr for Address {
    type Err = &'static str;

    /// No error quotes the URL, which may hold a password.
    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let (scheme, rest) = typed.trim().split_once("://").unwrap_or_default();
        let (scheme, default_port) = match scheme.to_lowercase().as_str() {
            #[cfg(feature = "kafka")]
            "kafka" => (Scheme::Kafka, 9092),
            _ => return Err("give the broker as kafka://HOST:PORT"),
        };
        if rest.contains(['@', '?']) {
            return Err("a broker's URL takes no credentials or options");
        }
        let (hosts, topic) = rest.split_once('/').unwrap_or((rest, ""));
        let hosts = hosts.split(',').map(|host| with_port(host.trim(), default_port)).collect::<Result<_, _>>()?;
        let topic = Some(topic.trim_end_matches('/')).filter(|topic| !topic.is_empty());
        if topic.is_some_and(|topic| topic.contains('/')) {
            return Err("give several brokers as kafka://HOST:PORT,HOST:PORT, and at most one /TOPIC");
        }
        Ok(Self { scheme, hosts, topic: topic.map(str::to_owned) })
    }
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

#[cfg(all(test, feature = "kafka"))]
mod tests {
    use super::*;

    #[test]
    fn hosts_take_the_default_port() {
        let address: Address = "Kafka://a, b:1,[::1],[::1]:2/orders/".parse().unwrap();
        assert_eq!(address.hosts, ["a:9092", "b:1", "[::1]:9092", "[::1]:2"]);
        assert_eq!(address.topic.as_deref(), Some("orders"));
    }

    #[test]
    fn malformed_addresses_are_refused() {
        for typed in ["a:1", "http://a", "kafka://", "kafka://a:x", "kafka://u:p@a", "kafka://a,kafka://b"] {
            assert!(typed.parse::<Address>().is_err(), "{typed}");
        }
    }
}
