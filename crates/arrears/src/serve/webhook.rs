//! Posts each notice to each webhook, in order, until it is taken or refused for good.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender, TrySendError};
use std::thread;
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

use super::store::{ClusterId, Store};
use super::{Job, log, log_change};

const MOST_WAITING: usize = 10_000;
const TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

struct Letter {
    /// Its row, unless the store could not take it.
    id: Option<i64>,
    body: String,
}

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
    all: Vec<(Arc<Webhook>, SyncSender<Letter>)>,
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
            let (queue, letters) = mpsc::sync_channel(MOST_WAITING);
            for (id, body) in store.undelivered(key.as_ref())? {
                webhook.enqueue(&queue, Letter { id: Some(id), body });
            }
            all.push((webhook.clone(), queue));
            jobs.push(Box::new(move || webhook.run(&letters)));
        }
        Ok((Self { store: store.clone(), all }, jobs))
    }

    /// Logs, stores and queues a notice. It never waits for a webhook.
    pub fn announce(&self, cluster: ClusterId, turn: &Turn, notice: &Notice) {
        log(notice.text.lines().next().unwrap_or_default());
        let (body, keys) =
            (notice.body(), self.all.iter().map(|(webhook, _)| webhook.key.as_ref()).collect::<Vec<_>>());
        let mut ids = self.store.tolerate(self.store.turn(cluster, turn, &body, &keys)).into_iter().flatten();
        for (webhook, queue) in &self.all {
            webhook.enqueue(queue, Letter { id: ids.next(), body: body.clone() });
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
    fn enqueue(&self, queue: &SyncSender<Letter>, letter: Letter) {
        if let Err(TrySendError::Full(letter) | TrySendError::Disconnected(letter)) = queue.try_send(letter) {
            self.settle(&letter, &self.dropped);
        }
    }

    fn settle(&self, letter: &Letter, fate: &AtomicU64) {
        if let Some(id) = letter.id {
            self.store.tolerate(self.store.settle(id));
        }
        fate.fetch_add(1, Ordering::Relaxed);
    }

    fn run(&self, letters: &Receiver<Letter>) -> anyhow::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (client, what) = (http::client(Tls::default(), TIMEOUT)?, format!("webhook {}", self.name));
        for letter in letters {
            let (mut pause, mut last_cause) = (FIRST_PAUSE, None);
            let fate = loop {
                let Err(failure) = runtime.block_on(self.post(&client, &letter.body)) else {
                    log_change(&what, last_cause.as_deref(), None);
                    break &self.delivered;
                };
                self.failures.fetch_add(1, Ordering::Relaxed);
                match failure {
                    Failure::Final(status) => {
                        log(&format!("{what} refused a notice with {status}, so it is dropped"));
                        break &self.dropped;
                    }
                    Failure::Passing(cause, asked) => {
                        log_change(&what, last_cause.replace(cause).as_deref(), last_cause.as_deref());
                        thread::sleep(asked.unwrap_or(pause).clamp(FIRST_PAUSE, LONGEST_PAUSE));
                        pause = LONGEST_PAUSE.min(2 * pause);
                    }
                }
            };
            self.settle(&letter, fate);
        }
        Ok(())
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
