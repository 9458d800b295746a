//! Posts each notice to each webhook, in order, until it is taken or refused for good.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender, TrySendError};
use std::time::Duration;

use anyhow::ensure;
use arrears_brokers::net::http;
use arrears_brokers::net::tls::Tls;
use arrears_core::monitor::Turn;
use arrears_view::dashboard::Notice;
use arrears_view::metrics::{Labels, Samples};
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Client, StatusCode, Url};
use ring::digest::{Digest, SHA256, digest};

use super::store::{ClusterKey, Store};
use super::{Job, log, log_change};

const MOST_WAITING: usize = 10_000;
const TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

struct Webhook {
    url: Url,
    key: Digest,
    /// Its place in the config and its host. The rest of a URL is a secret.
    name: String,
    store: Arc<Store>,
    delivered: AtomicU64,
    failures: AtomicU64,
    dropped: AtomicU64,
}

pub struct Webhooks {
    store: Arc<Store>,
    all: Vec<(Arc<Webhook>, SyncSender<String>)>,
    stdout: Option<SyncSender<String>>,
}

impl Webhooks {
    /// The webhooks, with what an earlier run left undelivered, and the job that serves each.
    pub fn new(urls: &[String], store: &Arc<Store>) -> anyhow::Result<(Self, Vec<Job>)> {
        let (mut all, mut jobs) = (Vec::<(Arc<Webhook>, _)>::new(), Vec::<Job>::new());
        for (url, number) in urls.iter().zip(1..) {
            let url = http::url(url, &format!("webhook {number}"))?;
            let (key, name) =
                (digest(&SHA256, url.as_str().as_bytes()), format!("{number}:{}", url.host_str().unwrap_or("")));
            ensure!(all.iter().all(|(other, _)| other.url != url), "webhook {number} repeats an earlier one");
            let [delivered, failures, dropped] = Default::default();
            let webhook = Arc::new(Webhook { url, key, name, store: store.clone(), delivered, failures, dropped });
            let (queue, bodies) = mpsc::sync_channel(MOST_WAITING);
            store.undelivered(key.as_ref())?.into_iter().for_each(|body| webhook.enqueue(&queue, body));
            all.push((webhook.clone(), queue));
            jobs.push(Box::new(move || webhook.run(&bodies)));
        }
        Ok((Self { store: store.clone(), all, stdout: None }, jobs))
    }

    /// Also prints each notice. That is a job of its own, so that a reader that stalls holds up no poll.
    pub fn also_print(&mut self) -> Job {
        let (queue, bodies) = mpsc::sync_channel::<String>(MOST_WAITING);
        self.stdout = Some(queue);
        Box::new(move || bodies.iter().try_for_each(|body| crate::output::text(&(body + "\n"))))
    }

    /// Logs, stores and queues a notice. It never waits for a webhook.
    pub fn announce(&self, cluster: &ClusterKey, turn: &Turn, notice: &Notice) {
        log(notice.text.lines().next().unwrap_or_default());
        let body = notice.body();
        self.store.turn(cluster, turn, &body, self.all.iter().map(|(webhook, _)| webhook.key.as_ref()));
        self.all.iter().for_each(|(webhook, queue)| webhook.enqueue(queue, body.clone()));
        if self.stdout.as_ref().is_some_and(|queue| queue.try_send(body).is_err()) {
            log("a notice was not printed, since nothing reads stdout");
        }
    }

    pub fn add_samples(&self, samples: &mut Samples) {
        for (webhook, _) in &self.all {
            let labels = Labels::default().with("webhook", &webhook.name);
            for (name, help, count) in [
                ("arrears_webhook_deliveries_total", "Notices that were taken.", &webhook.delivered),
                ("arrears_webhook_failures_total", "Attempts that failed.", &webhook.failures),
                ("arrears_webhook_drops_total", "Notices that were given up.", &webhook.dropped),
            ] {
                samples.family(name, help).add(&labels, Some(count.load(Ordering::Relaxed)));
            }
        }
    }
}

enum Failure {
    /// It may work later, perhaps after a time that the receiver named.
    Passing(String, Option<Duration>),
    Final(StatusCode),
}

impl Webhook {
    fn enqueue(&self, queue: &SyncSender<String>, body: String) {
        if let Err(TrySendError::Full(body) | TrySendError::Disconnected(body)) = queue.try_send(body) {
            self.settle(body, &self.dropped);
        }
    }

    fn settle(&self, body: String, fate: &AtomicU64) {
        self.store.settle(self.key.as_ref(), body);
        fate.fetch_add(1, Ordering::Relaxed);
    }

    fn run(&self, bodies: &Receiver<String>) -> anyhow::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let client = http::client(Tls::default(), TIMEOUT)?;
        for body in bodies {
            let is_taken = runtime.block_on(self.deliver(&client, &body));
            self.settle(body, if is_taken { &self.delivered } else { &self.dropped });
        }
        Ok(())
    }

    /// Tries until the notice is taken, which gives true, or is refused for good.
    async fn deliver(&self, client: &Client, body: &str) -> bool {
        let (what, mut pause, mut last_cause) = (format!("webhook {}", self.name), FIRST_PAUSE, None);
        while let Err(failure) = self.post(client, body).await {
            self.failures.fetch_add(1, Ordering::Relaxed);
            match failure {
                Failure::Final(status) => {
                    log(&format!("{what} refused a notice with {status}, so it is dropped"));
                    return false;
                }
                Failure::Passing(cause, asked) => {
                    log_change(&what, last_cause.replace(cause).as_deref(), last_cause.as_deref());
                    tokio::time::sleep(asked.unwrap_or(pause).clamp(FIRST_PAUSE, LONGEST_PAUSE)).await;
                    pause = LONGEST_PAUSE.min(2 * pause);
                }
            }
        }
        log_change(&what, last_cause.as_deref(), None);
        true
    }

    async fn post(&self, client: &Client, body: &str) -> Result<(), Failure> {
        let request = client.post(self.url.clone()).header(CONTENT_TYPE, "application/json").body(body.to_owned());
        let unanswered = |error: reqwest::Error| anyhow::Error::new(error.without_url()).root_cause().to_string();
        let response = request.send().await.map_err(|error| Failure::Passing(unanswered(error), None))?;
        let asked = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        match response.status() {
            status if status.is_success() => Ok(()),
            status if status.is_server_error() || matches!(status.as_u16(), 408 | 429) => {
                Err(Failure::Passing(format!("it answers {status}"), asked.map(Duration::from_secs)))
            }
            status => Err(Failure::Final(status)),
        }
    }
}
