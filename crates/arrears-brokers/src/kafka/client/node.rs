//! One broker: its connection, its deadline, and whether it has stopped answering.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::connection::{Connection, Dialer};
use super::{Call, Failure};

/// One broker. Calls that overlap each get a connection of their own, and dropping a call is safe.
pub struct Node {
    address: String,
    dialer: Arc<Dialer>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// A connection leaves this list during a call, so one with an answer still due is never reused.
    idle: Vec<Connection>,
    outage: Option<Failure>,
}

impl Node {
    pub(super) fn new(address: String, dialer: &Arc<Dialer>) -> Arc<Self> {
        Arc::new(Self { address, dialer: dialer.clone(), state: Mutex::default() })
    }

    /// `HOST:PORT`.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Sends a request in the newest version that both sides speak. It may be sent twice, so it must be idempotent.
    pub async fn call<R: Call>(&self, request: &R) -> Result<R::Response, Failure> {
        self.guarded(async {
            if let Some(connection) = self.take_idle() {
                match self.call_on(connection, request).await {
                    // Brokers close connections that have been idle.
                    Err(Failure::Disconnected(_)) => {}
                    outcome => return outcome,
                }
            }
            let failure = match self.call_on(self.dialer.dial(&self.address).await?, request).await {
                Ok(response) => return Ok(response),
                Err(failure) => failure,
            };
            Err(self.dialer.explain(&self.address, failure).await)
        })
        .await
    }

    /// Sends a request at most once, even if the connection turns out to have been closed.
    pub async fn call_once<R: Call>(&self, request: &R) -> Result<R::Response, Failure> {
        self.guarded(async {
            let idle = self.state().idle.pop();
            match idle {
                Some(connection) => self.call_on(connection, request).await,
                None => self.call_on(self.dialer.dial(&self.address).await?, request).await,
            }
        })
        .await
    }

    /// The version in which a request would be sent.
    pub async fn version<R: Call>(&self) -> Result<i16, Failure> {
        self.guarded(async {
            let connection = match self.take_idle() {
                Some(connection) => connection,
                None => self.dialer.dial(&self.address).await?,
            };
            let version = connection.version::<R>();
            self.state().idle.push(connection);
            version
        })
        .await
    }

    pub(super) fn forgive(&self) {
        self.state().outage = None;
    }

    fn take_idle(&self) -> Option<Connection> {
        let idle = &mut self.state().idle;
        idle.retain(Connection::is_current);
        idle.pop()
    }

    async fn call_on<R: Call>(&self, mut connection: Connection, request: &R) -> Result<R::Response, Failure> {
        let response = connection.call(request).await?;
        self.state().idle.push(connection);
        Ok(response)
    }

    /// Runs `work` under the deadline, unless the broker is already known to be out.
    async fn guarded<T>(&self, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        if let Some(outage) = &self.state().outage {
            return Err(outage.clone());
        }
        let timeout = self.dialer.timeout;
        let outcome = tokio::time::timeout(timeout, work)
            .await
            .unwrap_or_else(|_| Err(Failure::TimedOut(format!("{} did not answer within {timeout:?}", self.address))));
        if let Err(outage @ (Failure::Disconnected(_) | Failure::Refused(_) | Failure::TimedOut(_))) = &outcome {
            *self.state() = State { idle: Vec::new(), outage: Some(outage.clone()) };
        }
        outcome
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
