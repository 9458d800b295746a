//! An AMQP connection, which only operations need, and what its failures mean.

use arrears_core::lag::{Cause, Unknown};
use arrears_core::words;
use lapin::tcp::{AsyncTcpStream, RustlsConnector};
use lapin::uri::{AMQPAuthority, AMQPUri, AMQPUserInfo};
use lapin::{Connection, ConnectionProperties, ErrorKind};
use serde::Deserialize;

use super::client::{Client, WITHOUT_TLS};
use crate::net::socket;

const ACCESS_REFUSED: u16 = 403;
const NOT_ALLOWED: u16 = 530;

impl Client {
    /// A new connection to the virtual host, named `name` in the broker's lists.
    pub async fn amqp(&self, name: &str) -> Result<Connection, Unknown> {
        socket::first_of(&self.endpoint, |host| self.amqp_on(host, name)).await
    }

    async fn amqp_on(&self, host: &str, name: &str) -> Result<Connection, Unknown> {
        let port = match self.ports(host).0 {
            Some(port) => port,
            None => self.listed_port().await?,
        };
        let (host, (user, password)) = (socket::host(host).to_owned(), self.credentials());
        let site = format!("{host}:{port}");
        let userinfo = AMQPUserInfo { username: user.to_owned(), password: password.to_owned() };
        let authority = AMQPAuthority { userinfo, host, port };
        let uri = AMQPUri { authority, vhost: self.vhost().to_owned(), ..AMQPUri::default() };
        let tls = self.endpoint.login.tls.clone().map(RustlsConnector::from);
        let runtime = lapin::runtime::default_runtime().map_err(|error| explain(&error))?;
        let connecting = Connection::connector(
            uri,
            runtime,
            async move |uri: AMQPUri, runtime| {
                let AMQPAuthority { host, port, .. } = uri.authority;
                let stream = AsyncTcpStream::connect(&runtime, runtime.to_socket_addrs((host.clone(), port))).await?;
                Ok(match &tls {
                    Some(tls) => stream.into_rustls(tls, &host).await?,
                    None => stream,
                })
            },
            ConnectionProperties::default().with_connection_name(name.into()),
        );
        connecting.await.map_err(|error| self.unconnected(&site, &error))
    }

    /// The port on which the broker says that it speaks AMQP.
    async fn listed_port(&self) -> Result<u16, Unknown> {
        #[derive(Deserialize)]
        struct Overview {
            #[serde(default)]
            listeners: Vec<Listener>,
        }
        #[derive(Deserialize)]
        struct Listener {
            protocol: String,
            port: u16,
        }
        let protocol = if self.endpoint.address.is_tls { "amqp/ssl" } else { "amqp" };
        let listeners = self.get::<Overview>("overview").await?.into_iter().flat_map(|overview| overview.listeners);
        let listeners: Vec<_> = listeners.collect();
        // Behind a proxy or in a container the ports differ from outside, and that one could be another broker's.
        let is_direct = self
            .endpoint
            .address
            .hosts
            .iter()
            .any(|host| listeners.iter().any(|listener| Some(listener.port) == self.ports(host).1));
        let port = listeners
            .iter()
            .filter(|listener| is_direct && listener.protocol == protocol)
            .map(|listener| listener.port)
            .min();
        port.ok_or_else(|| {
            Unknown::new(Cause::Unreadable, "the broker's AMQP port is not known: add ?amqp=PORT to the URL")
        })
    }

    fn unconnected(&self, site: &str, error: &lapin::Error) -> Unknown {
        let reason = match error.kind() {
            ErrorKind::ProtocolError(refusal) if refusal.get_id() == ACCESS_REFUSED => {
                return Unknown::new(Cause::Denied, self.endpoint.login.refusal(site));
            }
            ErrorKind::ProtocolError(_) => return explain(error),
            ErrorKind::IOError(error) => match socket::tls_failure(site, &**error, WITHOUT_TLS) {
                Some(failure) => return failure,
                None => error.to_string(),
            },
            _ => error.to_string(),
        };
        let reason = socket::with_certificate_hint(&self.endpoint, reason);
        let advice = "if its AMQP port is another, add ?amqp=PORT to the URL";
        Unknown::new(Cause::Unreachable, words::printable(&format!("cannot connect to {site}: {reason}; {advice}")))
    }
}

/// What an error on an open connection means.
pub fn explain(error: &lapin::Error) -> Unknown {
    if matches!(error.kind(), ErrorKind::ParsingError(_)) {
        let reason = "a record cannot be read, as when its routing key, a header's name or a text property is not UTF-8. \
                      It stays in the queue, and another try would only count as one more delivery of it and those near it";
        return Unknown::new(Cause::Unreadable, reason);
    }
    let ErrorKind::ProtocolError(refusal) = error.kind() else {
        return Unknown::new(
            Cause::Unreachable,
            words::printable(&format!("the connection to the broker broke: {error}")),
        );
    };
    let text = words::printable(refusal.get_message().as_str());
    match refusal.get_id() {
        ACCESS_REFUSED | NOT_ALLOWED => Unknown::new(Cause::Denied, format!("permission denied: {text}")),
        _ => Unknown::new(Cause::Unreadable, format!("the broker answered {text}")),
    }
}
