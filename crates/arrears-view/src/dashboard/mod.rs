//! The monitor's pages, JSON and notices. Pages have no script, and link relatively so that a proxy can move them.

mod group;
pub mod json;
mod notice;
mod overview;
mod topic;
mod trace;

use arrears_core::lag::{Diagnosis, Ground, GroupDiagnosis, Verdict};
use arrears_core::monitor::{LiveDisorder, Polls};
use arrears_core::words::{self, printable};
use maud::{DOCTYPE, Markup, PreEscaped, html};
pub use notice::Notice;
pub use overview::Filter;

use crate::html::STYLE;
use crate::lag::diagnosis::verdict;

/// One cluster as of its last poll.
pub struct Cluster<'a> {
    /// Its name in the config.
    pub name: &'a str,
    /// How polling has gone.
    pub polls: &'a Polls,
    /// Its groups.
    pub diagnosis: Diagnosis<'a>,
}

/// One topic whose disorder is measured.
pub struct Topic<'a> {
    /// Its cluster's name.
    pub cluster: &'a str,
    /// Its own.
    pub name: &'a str,
    /// The measurement.
    pub live: &'a LiveDisorder,
}

/// What all pages share.
#[derive(Debug, Clone, Copy)]
pub struct Site {
    /// Whether the figures come from the simulator, which every page then says.
    pub is_simulated: bool,
}

impl Site {
    fn page(self, title: &str, body: Markup) -> String {
        let markup = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="refresh" content="30";
                    title { (title) " · arrears" }
                    style { (PreEscaped(STYLE)) (PreEscaped(include_str!("style.css"))) }
                }
                body.arrears.dashboard {
                    nav {
                        a.home href="./" { "arrears" }
                        a href="./#backlog" { "Backlog" }
                        a href="./#lateness" { "Lateness" }
                        a href="metrics" { "Metrics" }
                        a href="api/groups" { "JSON" }
                        @if self.is_simulated { strong.simulated { "Simulation: no broker is connected" } }
                    }
                    main { (body) }
                    footer.label { "arrears " (env!("CARGO_PKG_VERSION")) ". Times are in UTC. The page reloads every 30 s." }
                }
            }
        };
        markup.into_string()
    }
}

/// A link to the page of a group or a topic. Names go in the query, since a path cannot hold one such as `..`.
fn link(page: &str, cluster: &str, name: &str) -> Markup {
    let query =
        form_urlencoded::Serializer::new(String::new()).extend_pairs([("cluster", cluster), ("name", name)]).finish();
    html! { a href={ (page) "?" (query) } { (words::excerpt(name)) } }
}

/// Green is only for what is seen whole and is well.
fn tone(ground: Ground, needs_attention: bool) -> &'static str {
    match ground.verdict() {
        found if found.is_fault() => "fault",
        _ if needs_attention => "warning",
        Verdict::Unknown => "unknown",
        _ => "well",
    }
}

fn badge(group: &GroupDiagnosis<'_>) -> Markup {
    html! { span class={ "badge " (tone(group.ground, group.needs_attention)) } { (verdict(group.ground)) } }
}

/// What of a cluster cannot be seen, if anything.
fn blindness(cluster: &Cluster<'_>) -> Markup {
    let name = printable(cluster.name);
    html! {
        @if let Some(outage) = &cluster.polls.outage {
            p.lead.blind {
                "Blind: " (name) " does not answer, so nothing is known of its groups. "
                @if let Some(at) = cluster.polls.answered_at { "It last answered at " (words::instant(at)) ". " }
                "Cause: " (printable(&outage.reason))
            }
        } @else if let Some(reason) = hidden_because(&cluster.diagnosis) {
            p.lead.blind { "Part of " (name) " cannot be seen. Cause: " (printable(&reason)) }
        }
    }
}

/// The first reason for which something is hidden.
fn hidden_because(diagnosis: &Diagnosis<'_>) -> Option<String> {
    let of_group = |group: &GroupDiagnosis<'_>| {
        let (group, partitions) = (group.reading.group, &group.reading.partitions);
        let of_partition = || partitions.iter().find_map(|reading| reading.unread.unknown());
        let unknown = group.cursors.as_ref().err().or(group.membership.as_ref().err()).or_else(of_partition);
        format!(
            "group {}: {}",
            words::excerpt(&group.name),
            unknown.map_or("the broker did not say why", |unknown| &unknown.reason)
        )
    };
    let of_cluster = diagnosis.snapshot.blind_spots.first().map(|unknown| unknown.reason.to_string());
    of_cluster.or_else(|| diagnosis.groups.iter().find(|group| group.is_partly_blind()).map(of_group))
}
