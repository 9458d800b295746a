//! One connection to a Redis server, and what its failures mean.

use arrears_core::lag::{Cause, Unknown};
use arrears_core::words;
use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::{AsyncConnectionConfig, Cmd, ErrorKind, FromRedisValue, Pipeline, RedisConnectionInfo, RedisError, Value};

use crate::Endpoint;
use crate::net::login::Dialect;
use crate::net::socket;

pub(crate) const DIALECT: Dialect = Dialect { name: "REDIS", settings: &[], tls_scheme: Some("rediss://") };
const WITHOUT_TLS: &str = "begin the URL with redis://";

/// Connects when it is first used, and again after a failure. It belongs to the runtime that first uses it.
pub struct Client {
    endpoint: Endpoint,
    /// The host that answered, and the connection to it.
    session: Option<(String, MultiplexedConnection)>,
}

impl Client {
    /// Nothing connects yet.
    pub fn new(endpoint: &Endpoint) -> Self {
        Self { endpoint: endpoint.clone(), session: None }
    }

    /// Sends commands that change nothing, in one round trip. Each has an answer or a failure of its own: see [`answer`].
    ///
    /// If a kept connection turns out to be dead, they are sent again on a new one.
    pub async fn read_all(&mut self, commands: &Pipeline) -> Result<Vec<Value>, Unknown> {
        let was_kept = self.session.is_some();
        match self.send_all(commands).await {
            Err(_) if was_kept => self.send_all(commands).await,
            answers => answers,
        }
    }

    /// The answer to one command that changes nothing.
    pub async fn read<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<T, Unknown> {
        answer(self.read_all(redis::pipe().add_command(command.clone())).await?.pop().unwrap_or_default())
    }

    /// Sends commands in one round trip, and never twice. After an error, some may have been carried out.
    pub async fn send_all(&mut self, commands: &Pipeline) -> Result<Vec<Value>, Unknown> {
        if commands.is_empty() {
            return Ok(Vec::new());
        }
        // It is kept only if this goes well, so a caller that gives up leaves no answers in the way of the next.
        let (host, mut connection) = match self.session.take() {
            Some(session) => session,
            None => socket::first_of(&self.endpoint, |host| connect(&self.endpoint, host)).await?,
        };
        let answers = connection.req_packed_commands(commands, 0, commands.len()).await;
        let answers = answers.map_err(|error| broken(&self.endpoint, &host, &error))?;
        self.session = Some((host, connection));
        Ok(answers)
    }

    /// The answer to one command, which is never sent twice.
    pub async fn send<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<T, Unknown> {
        answer(self.send_all(redis::pipe().add_command(command.clone())).await?.pop().unwrap_or_default())
    }
}

/// One answer as a `T`, or why the server refused the command.
pub fn answer<T: FromRedisValue>(value: Value) -> Result<T, Unknown> {
    let Value::ServerError(error) = value else {
        let garbled = |_| Unknown::new(Cause::Unreadable, "the server's answer is not of the expected shape");
        return redis::from_redis_value(value).map_err(garbled);
    };
    let details = words::printable(error.details().unwrap_or_default());
    Err(match error.code() {
        "NOPERM" => Unknown::new(Cause::Denied, format!("permission denied: {details}")),
        "LOADING" | "BUSY" | "TRYAGAIN" | "MASTERDOWN" => Unknown::new(Cause::Changing, details),
        "MOVED" | "ASK" => {
            let node = details.rsplit(' ').next().unwrap_or_default();
            Unknown::new(
                Cause::Unreadable,
                format!("this is a Redis Cluster, and the key is on {node}: give that node"),
            )
        }
        "READONLY" => Unknown::new(Cause::Denied, "this server is a replica: give its primary"),
        code => Unknown::new(Cause::Unreadable, format!("the server answered {} {details}", words::excerpt(code))),
    })
}

async fn connect(endpoint: &Endpoint, host: &str) -> Result<(String, MultiplexedConnection), Unknown> {
    let login = &endpoint.login;
    let stream = socket::open(host, login.tls.as_ref(), WITHOUT_TLS).await?;
    let config = AsyncConnectionConfig::new().set_response_timeout(Some(endpoint.timeout));
    let info = RedisConnectionInfo::default().set_skip_set_lib_name();
    let opened = MultiplexedConnection::new_with_config(&info, stream, config).await;
    let (mut connection, driver) = opened.map_err(|error| broken(endpoint, host, &error))?;
    tokio::spawn(driver);

    // The library would log in too, but it drops the server's reasons.
    let mut greeting = redis::pipe();
    if let Some(password) = &login.password {
        greeting.cmd("AUTH").arg(&login.user).arg(password);
    }
    match endpoint.address.namespace.as_deref().filter(|database| *database != "0") {
        Some(database) => greeting.cmd("SELECT").arg(database),
        None => greeting.cmd("PING").ignore(),
    };
    let answers = connection.req_packed_commands(&greeting, 0, greeting.len()).await;
    let answers = answers.map_err(|error| no_greeting(endpoint, host, &error))?;
    for value in answers {
        let Value::ServerError(error) = &value else { continue };
        let details = error.details().unwrap_or_default();
        match error.code() {
            "WRONGPASS" | "NOAUTH" => return Err(Unknown::new(Cause::Denied, login.refusal(host))),
            "NOPERM" if details.contains("'ping'") => {}
            _ if details.contains("without any password configured") => {
                return Err(Unknown::new(Cause::Denied, format!("{host} has no password, but one was given")));
            }
            _ => answer::<()>(value)?,
        }
    }
    Ok((host.to_owned(), connection))
}

fn no_greeting(endpoint: &Endpoint, host: &str, error: &RedisError) -> Unknown {
    if let Some(failure) = socket::tls_failure(host, error, WITHOUT_TLS) {
        return failure;
    }
    if error.is_timeout() {
        return socket::silence(endpoint, host);
    }
    let need = if endpoint.login.tls.is_some() { socket::NEEDS_CERTIFICATE } else { "TLS, which is rediss://" };
    Unknown::new(Cause::Unreachable, format!("{host} does not answer as Redis does; it may need {need}"))
}

fn broken(endpoint: &Endpoint, host: &str, error: &RedisError) -> Unknown {
    match error.kind() {
        _ if error.is_timeout() => socket::silence(endpoint, host),
        ErrorKind::Parse => Unknown::new(Cause::Unreadable, format!("the answer from {host} cannot be understood")),
        _ => Unknown::new(Cause::Unreachable, words::printable(&format!("the connection to {host} broke: {error}"))),
    }
}
