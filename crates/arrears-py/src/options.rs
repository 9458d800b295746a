//! Keyword arguments, which Python passes on as the text that a flag would have.

use std::num::NonZeroUsize;

use arrears_core::disorder::wait::{Engine, Question};
use arrears_core::time::duration;
use arrears_core::typed::{interval, share};
use arrears_core::words::excerpt;
use arrears_scan::{Request, read_bound, read_zone};
use pyo3::prelude::*;

use crate::messages::{refused, spell_flags};

/// Reads the value of a keyword as the command reads its flag's.
pub fn value<T>(keyword: &str, typed: &str, read: impl Fn(&str) -> Result<T, String>) -> PyResult<T> {
    read(typed).map_err(|advice| refused(format!("invalid value `{}` for {keyword}=: {advice}", excerpt(typed))))
}

/// The same, for a keyword that may be left out.
pub fn optional<T>(keyword: &str, typed: Option<String>, read: fn(&str) -> Result<T, String>) -> PyResult<Option<T>> {
    typed.map(|typed| value(keyword, &typed, read)).transpose()
}

/// The same, for a keyword that takes a list.
pub fn each<T>(keyword: &str, typed: &[String], read: fn(&str) -> Result<T, String>) -> PyResult<Vec<T>> {
    typed.iter().map(|typed| value(keyword, typed, read)).collect()
}

/// What to take from the data.
#[derive(FromPyObject)]
pub struct Fields {
    event_time: Option<String>,
    receipt_time: Option<String>,
    partition: Option<String>,
    by: Vec<String>,
    order: Option<String>,
    time_format: Vec<String>,
    tz: String,
    since: Option<String>,
    until: Option<String>,
    threads: Option<String>,
}

impl Fields {
    pub fn request(self) -> PyResult<Request> {
        let zone = value("tz", &self.tz, read_zone)?;
        let bound = |flag, typed: Option<String>| typed.map(|typed| read_bound(flag, &typed, &zone)).transpose();
        let count =
            |typed: &str| typed.parse::<NonZeroUsize>().map_err(|_| "give a whole number above zero".to_owned());
        Ok(Request {
            event_time: self.event_time,
            receipt_time: self.receipt_time,
            partition: self.partition,
            by: self.by,
            order: self.order,
            time_formats: each("time_format", &self.time_format, str::parse)?,
            since: bound("--since", self.since).map_err(refused)?,
            until: bound("--until", self.until).map_err(refused)?,
            threads: optional("threads", self.threads, count)?,
            zone,
            spell_flags,
            ..Request::default()
        })
    }
}

/// The job whose waits are priced.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Job {
    engine: Option<String>,
    window: Option<String>,
    trigger: Option<String>,
    idle_timeout: Option<String>,
    wait: Vec<String>,
    budget: Option<String>,
    max_loss: Option<String>,
}

impl Job {
    pub fn question(self) -> PyResult<Question> {
        let trigger = optional("trigger", self.trigger, interval)?;
        let idle_timeout = optional("idle_timeout", self.idle_timeout, interval)?;
        Ok(Question {
            engine: Engine::named(self.engine.as_deref(), trigger, idle_timeout).map_err(refused)?,
            window: optional("window", self.window, interval)?,
            waits: each("wait", &self.wait, duration)?,
            budget: optional("budget", self.budget, duration)?,
            max_loss: optional("max_loss", self.max_loss, share)?,
        })
    }
}
