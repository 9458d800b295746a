//! `--html`, in headless Chromium.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use serde_json::Value;

use crate::compare::profiles;
use crate::harness::{FIELDS, Folder, csv, events, succeeded};

const MARKUP: &str = "</td></svg><img src=x onerror=alert(1)>'&amp;<script>";

/// Leaves what the browser made of the page in its title.
const PROBE: &str = r#"<script>
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const inside = (inner, outer) => inner.left >= outer.left - 1 && inner.right <= outer.right + 1
    && inner.top >= outer.top - 1 && inner.bottom <= outer.bottom + 1;
const box = element => element.getBoundingClientRect();
document.title = encodeURIComponent(JSON.stringify({
  text: document.body.innerText,
  charts: all("svg").map(svg => ({
    lines: all("polyline[stroke-width='4']", svg).filter(line => box(line).width > 100).length,
    clipped: all("polyline, text", svg).filter(part => !inside(box(part), box(svg))).length,
  })),
  shaded: all(".heat td[style]").length,
  active: all("img, script, link, iframe, [src], [href], [onerror]").length - 1,
  overflows: document.documentElement.scrollWidth > innerWidth,
}));
</script>"#;

/// Opens the page without its content security policy, so that only its escaping protects it.
fn open(folder: &Folder, name: &str) -> Value {
    let page = String::from_utf8(folder.read(name)).unwrap();
    assert!(page.contains("default-src 'none'") && !page.contains("url(") && !page.contains("NaN"));
    folder.write("probed.html", page.replacen("Content-Security-Policy", "", 1) + PROBE);
    let mut chromium = Command::new(std::env::var("CHROMIUM").unwrap_or_else(|_| "chromium".to_owned()));
    chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--window-size=1100,800"]);
    chromium.args(["--disable-background-networking", "--disable-component-update", "--disable-sync"]);
    chromium.args(["--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom"]);
    // Chromium refuses to start its sandbox as root.
    chromium.args((folder.path(name).metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
    chromium.arg(format!("--user-data-dir={}", folder.path("browser").display())).arg(folder.path("probed.html"));
    let dom = succeeded(chromium.output().expect("Chromium is missing: run scripts/setup"));
    let title = dom.split_once("<title>").unwrap().1.split_once("</title>").unwrap().0;
    let mut pieces = title.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap());
    for piece in pieces {
        bytes.push(u8::from_str_radix(&piece[..2], 16).unwrap());
        bytes.extend(piece[2..].bytes());
    }
    let seen: Value = serde_json::from_slice(&bytes).unwrap();
    assert!(seen["active"] == 0 && seen["overflows"] == false, "{name}: {seen}");
    seen
}

#[test]
fn each_report_draws_its_charts() {
    let folder = profiles();
    for (command, charts, words) in [
        (format!("disorder new.csv {FIELDS}"), 5, "network = lora"),
        (format!("wait new.csv {FIELDS} --engine flink --window 5s --budget 30s"), 5, "Duration.ofSeconds(30)"),
        ("compare old new --wait 30s".to_owned(), 5, "Drift."),
    ] {
        folder.pipe(&format!("{command} --html report.html"), b"");
        let seen = open(&folder, "report.html");
        let drawn = seen["charts"].as_array().unwrap();
        assert!(
            drawn.len() == charts && drawn.iter().all(|chart| chart["lines"] != 0 && chart["clipped"] == 0),
            "{seen}"
        );
        let text = seen["text"].as_str().unwrap();
        assert!(seen["shaded"] != 0 && text.contains(words) && text.contains("Less than a week"), "{seen}");
    }
}

#[test]
fn values_and_names_from_the_data_stay_text() {
    let (folder, mut events) = (profiles(), events(1000));
    for event in events.iter_mut().step_by(10) {
        (event.network, event.at) = (MARKUP, event.at - jiff::SignedDuration::from_hours(1));
    }
    folder.write("<i>.csv", csv(&events));
    folder.write("named.csv", csv(&events).replacen("at,", "<img>,", 1).replacen("network", "<script>", 1));
    let named = "named.csv --event-time <img> --receipt-time received --by <script>";
    for command in [
        format!("disorder <i>.csv {FIELDS} --save marked"),
        format!("wait {named} --engine spark --trigger 1s --wait 1s"),
        "compare old marked".to_owned(),
    ] {
        folder.pipe(&format!("{command} --html report.html"), b"");
        assert!(open(&folder, "report.html")["text"].as_str().unwrap().contains(MARKUP), "{command}");
        std::fs::remove_file(folder.path("report.html")).unwrap();
    }
}

#[test]
fn one_record_and_wild_times_still_make_a_page() {
    for times in ["2026-03-25T12:00:00Z\n", "9999-01-01T00:00:00Z\n0001-01-01T00:00:00Z\n2026-03-25T12:00:00Z\n"] {
        let folder = Folder::with("a.csv", format!("at\n{times}"));
        let source = "a.csv --event-time at --order file";
        for command in [&format!("disorder {source} --save a"), &format!("wait {source} --max-loss 0%"), "compare a a"]
        {
            folder.text(&format!("{command} --html a.html"));
            assert!(String::from_utf8(folder.read("a.html")).unwrap().contains("</svg>"));
        }
    }
}
