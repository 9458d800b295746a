//! A small Kafka client: one connection to each broker, one request at a time on each.

mod calls;
mod connection;
mod failure;
mod login;
mod node;
mod transport;

use std::sync::Arc;

use arrears_core::lag::{Cause, Unknown};
use foldhash::HashMap;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{MetadataRequest, MetadataResponse};
use kafka_protocol::protocol::StrBytes;

pub use calls::Call;
pub use failure::{Failure, check};
pub use node::Node;

use crate::{Endpoint, Traffic};

/// The brokers of one cluster.
pub struct Cluster {
    dialer: Arc<connection::Dialer>,
    bootstrap: Vec<Arc<Node>>,
    brokers: HashMap<i32, Arc<Node>>,
    /// The last node that answered for the whole cluster.
    contact: Option<Arc<Node>>,
}

impl Cluster {
    /// A cluster that is reached through any of the hosts of `endpoint`. Nothing connects yet.
    pub fn new(endpoint: &Endpoint) -> Self {
        let dialer = Arc::new(connection::Dialer::new(endpoint));
        let bootstrap = endpoint.address.hosts.iter().map(|host| Node::new(host.clone(), &dialer)).collect();
        Self { dialer, bootstrap, brokers: HashMap::default(), contact: None }
    }

    /// Describes `topics` without creating any, and learns which brokers there are.
    pub async fn metadata(&mut self, topics: &[&str]) -> Result<MetadataResponse, Unknown> {
        let topics = topics.iter().map(|name| MetadataRequestTopic::default().with_name(Some(text(name)))).collect();
        let request = MetadataRequest::default().with_topics(Some(topics)).with_allow_auto_topic_creation(false);
        let response = self.ask_any(&request).await?;
        let brokers = response.brokers.iter().map(|broker| (broker.node_id.0, self.node_at(&broker.host, broker.port)));
        self.brokers = brokers.collect();
        Ok(response)
    }

    /// Sends a request that any broker can answer. If the usual one fails, all are asked and the first answer wins.
    pub async fn ask_any<R: Call>(&mut self, request: &R) -> Result<R::Response, Unknown> {
        if let Some(contact) = &self.contact
            && let Ok(response) = contact.call(request).await
        {
            return Ok(response);
        }
        let (response, contact) = self.race(request).await?;
        self.contact = Some(contact);
        Ok(response)
    }

    /// The brokers in the last metadata.
    pub fn brokers(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.brokers.values()
    }

    /// The broker that metadata names as a partition's leader.
    pub fn leader(&self, id: i32) -> Result<&Arc<Node>, Unknown> {
        let reason = "the partition has no leader, so the brokers that hold it are down";
        self.brokers.get(&id).ok_or_else(|| Unknown::new(Cause::Unreachable, reason))
    }

    /// Lets the brokers that failed be tried again. Until then they fail at once, so that each costs one timeout.
    pub fn forgive(&self) {
        self.nodes().chain(&self.contact).for_each(|node| node.forgive());
    }

    /// The cost of all requests so far.
    pub fn traffic(&self) -> Traffic {
        self.dialer.traffic()
    }

    /// The first answer or, failing that, a refusal before any other failure, since it says what to change.
    async fn race<R: Call>(&self, request: &R) -> Result<(R::Response, Arc<Node>), Failure> {
        let mut attempts = FuturesUnordered::new();
        for node in self.nodes() {
            attempts.push(async move { (node.call(request).await, node) });
        }
        let mut failure = Failure::Disconnected("there is no broker to ask".to_owned());
        while let Some((outcome, node)) = attempts.next().await {
            match outcome {
                Ok(response) => return Ok((response, node.clone())),
                Err(_) if matches!(failure, Failure::Refused(_)) => {}
                Err(other) => failure = other,
            }
        }
        Err(failure)
    }

    fn nodes(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.brokers.values().chain(&self.bootstrap)
    }

    fn node_at(&self, host: &str, port: i32) -> Arc<Node> {
        let address = if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
        self.nodes().find(|node| node.address() == address).cloned().unwrap_or_else(|| Node::new(address, &self.dialer))
    }
}

/// A name as one of the protocol's string types.
pub fn text<T: From<StrBytes>>(name: &str) -> T {
    StrBytes::from_string(name.to_owned()).into()
}
