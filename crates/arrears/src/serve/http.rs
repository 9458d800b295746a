//! The routes. Each is a GET that changes nothing, and none waits for a broker.

use std::convert::Infallible;
use std::sync::Arc;

use arrears_core::lag::Snapshot;
use arrears_view::dashboard::{self, Filter, json};
use arrears_view::lag::diagnosis::Spell;
use arrears_view::metrics::{self, Labels, Samples};
use axum::Router;
use axum::body::Body;
use axum::extract::{Query, Request, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::cluster::Look;
use super::{Guard, Monitor};

const HEALTH: &str = "/healthz";
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'";

/// A group or a topic. The cluster may be left out where the name is enough.
#[derive(Deserialize)]
struct Named {
    cluster: Option<String>,
    name: String,
}

#[derive(Deserialize)]
struct Nothing {}

pub fn router(monitor: Arc<Monitor>, guard: Guard) -> Router {
    let site = monitor.site;
    Router::new()
        .route(HEALTH, get(async || "ok\n"))
        .route("/metrics", get(async |State(monitor): State<Arc<Monitor>>| monitor.scrape()))
        .route(
            "/",
            worked_out(move |monitor, filter: Filter| {
                Some(monitor.with_clusters(|clusters| {
                    monitor.with_topics(|topics| page(site.overview(clusters, topics, &filter)))
                }))
            }),
        )
        .route(
            "/group",
            worked_out(move |monitor, named| {
                monitor
                    .with_group(&named, |cluster, spell| page(site.group(cluster, &cluster.diagnosis.groups[0], spell)))
            }),
        )
        .route("/topic", worked_out(move |monitor, named| monitor.with_topic(&named, |topic| page(site.topic(topic)))))
        .route("/api/groups", worked_out(|monitor, Nothing {}| Some(data(&monitor.with_clusters(json::groups)))))
        .route(
            "/api/group",
            worked_out(|monitor, named| {
                monitor.with_group(&named, |cluster, spell| data(&json::group(cluster, spell)))
            }),
        )
        .route("/api/topics", worked_out(|monitor, Nothing {}| Some(data(&monitor.with_topics(json::topics)))))
        .route("/api/topic", worked_out(|monitor, named| monitor.with_topic(&named, |topic| data(&json::topic(topic)))))
        .layer(middleware::from_fn_with_state(Arc::new(guard), admit))
        .with_state(monitor)
}

async fn admit(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = match guard.refusal(request.headers(), request.uri().path() == HEALTH) {
        Some(refusal) => refusal,
        None => next.run(request).await,
    };
    let headers = [(CONTENT_SECURITY_POLICY, POLICY), (X_CONTENT_TYPE_OPTIONS, "nosniff"), (CACHE_CONTROL, "no-store")];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// A route whose answer takes work, which is done on another thread so that scrapes go on meanwhile.
fn worked_out<Q: DeserializeOwned + Send + Sync + 'static>(
    answer: impl Fn(&Monitor, Q) -> Option<Response> + Copy + Send + Sync + 'static,
) -> MethodRouter<Arc<Monitor>> {
    get(move |State(monitor): State<Arc<Monitor>>, Query(query): Query<Q>| async move {
        match tokio::task::spawn_blocking(move || answer(&monitor, query)).await {
            Ok(Some(response)) => response,
            Ok(None) => (StatusCode::NOT_FOUND, "Nothing of that name is watched, or several are: give its cluster.\n")
                .into_response(),
            Err(_) => (StatusCode::INTERNAL_SERVER_ERROR, "This is a fault in arrears.\n").into_response(),
        }
    })
}

fn page(html: String) -> Response {
    Html(html).into_response()
}

fn data(value: &Value) -> Response {
    ([(CONTENT_TYPE, "application/json")], value.to_string()).into_response()
}

impl Named {
    fn may_be_on(&self, cluster: &str) -> bool {
        self.cluster.as_ref().is_none_or(|wanted| wanted == cluster)
    }
}

fn only<T>(mut candidates: impl Iterator<Item = T>) -> Option<T> {
    candidates.next().filter(|_| candidates.next().is_none())
}

impl Monitor {
    fn scrape(&self) -> Response {
        let (mut own, version) = (Samples::default(), Labels::default().with("version", env!("CARGO_PKG_VERSION")));
        own.family("arrears_build_info", "The release that is running.").add(&version, Some(1));
        own.family("arrears_store_failures_total", "Writes to the state folder that failed.")
            .add(&Labels::default(), Some(self.shared.store.failures()));
        self.shared.webhooks.add_samples(&mut own);
        self.topics.iter().for_each(|topic| own.add_disorder(&topic.cluster, &topic.name, &topic.live()));
        let clusters: Vec<_> = self.clusters.iter().map(|cluster| cluster.samples()).collect();
        let pieces = metrics::scrape_in_pieces(clusters.iter().map(Arc::as_ref).chain([&own]));
        let body = Body::from_stream(futures_util::stream::iter(pieces.map(Ok::<_, Infallible>)));
        ([(CONTENT_TYPE, metrics::CONTENT_TYPE)], body).into_response()
    }

    fn with_clusters<T>(&self, show: impl FnOnce(&[dashboard::Cluster<'_>]) -> T) -> T {
        let looks: Vec<_> = self.clusters.iter().map(|cluster| cluster.look()).collect();
        show(&looks.iter().map(Look::view).collect::<Vec<_>>())
    }

    fn with_topics<T>(&self, show: impl FnOnce(&[dashboard::Topic<'_>]) -> T) -> T {
        let lives: Vec<_> = self.topics.iter().map(|topic| (topic, topic.live())).collect();
        show(&lives.iter().map(|(topic, live)| topic.view(live)).collect::<Vec<_>>())
    }

    /// Shows a cluster as if the named group were its only one.
    fn with_group<T>(&self, named: &Named, show: impl FnOnce(&dashboard::Cluster<'_>, Spell<'_>) -> T) -> Option<T> {
        let clusters = self.clusters.iter().filter(|cluster| named.may_be_on(&cluster.setup.name));
        let (look, group) = only(clusters.filter_map(|cluster| {
            let look = cluster.look();
            let group = look.snapshot().groups.iter().find(|group| *group.name == named.name)?.clone();
            Some((look, group))
        }))?;
        let whole = look.snapshot();
        let alone = Snapshot { groups: vec![group], blind_spots: whole.blind_spots.clone(), ..*whole };
        Some(show(&look.view_of(&alone), &|group, step| look.cluster.setup.commands.spell(group, step)))
    }

    fn with_topic<T>(&self, named: &Named, show: impl FnOnce(&dashboard::Topic<'_>) -> T) -> Option<T> {
        let topic =
            only(self.topics.iter().filter(|topic| topic.name == named.name && named.may_be_on(&topic.cluster)))?;
        Some(show(&topic.view(&topic.live())))
    }
}
