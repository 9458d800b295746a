//! A wait as each engine spells it.

use super::{Engine, Question};
use crate::message::STAMP;
use crate::time::{DAY, HOUR, MILLISECOND, MINUTE, Micros, SECOND};

/// Code to paste.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Setting {
    /// Where it goes: `flink`, `flink-sql`, `spark` or `kafka-streams`.
    pub api: &'static str,
    /// The code.
    pub code: String,
}

impl Question {
    /// The settings that give the engine this wait, rounded up to a millisecond. `column` holds event time.
    pub fn settings(&self, wait: Micros, column: &str) -> Vec<Setting> {
        // A record's own timestamp has no column's name, so the job must give it one.
        let column = if column == STAMP { "event_time" } else { column };
        let setting = |api, code| Setting { api, code };
        match self.engine {
            Engine::Unnamed | Engine::Bounded => Vec::new(),
            Engine::Flink { idle_timeout } => vec![
                setting("flink", flink(wait, idle_timeout)),
                setting("flink-sql", flink_sql(wait, idle_timeout, column)),
            ],
            Engine::Spark { .. } => vec![setting("spark", spark(wait, column))],
            Engine::KafkaStreams => {
                let size = self.window.map_or_else(|| "windowSize".to_owned(), java_duration);
                vec![setting("kafka-streams", format!("TimeWindows.ofSizeAndGrace({size}, {})", java_duration(wait)))]
            }
        }
    }
}

fn whole_millis(duration: Micros) -> i64 {
    duration / MILLISECOND + i64::from(duration % MILLISECOND > 0)
}

/// A count of the largest unit that fits exactly, with the unit's name in Java and in Spark.
fn in_largest_unit(duration: Micros) -> (i64, &'static str, &'static str) {
    let millis = whole_millis(duration);
    let units = [(HOUR, "Hours", "hours"), (MINUTE, "Minutes", "minutes"), (SECOND, "Seconds", "seconds")];
    let fits = units.into_iter().find(|(unit, ..)| millis > 0 && millis % (unit / MILLISECOND) == 0);
    let (unit, java, spark) = fits.unwrap_or((MILLISECOND, "Millis", "milliseconds"));
    (millis / (unit / MILLISECOND), java, spark)
}

fn java_duration(duration: Micros) -> String {
    let (count, unit, _) = in_largest_unit(duration);
    format!("Duration.of{unit}({count}{})", if count > i32::MAX.into() { "L" } else { "" })
}

fn flink(wait: Micros, idle_timeout: Option<Micros>) -> String {
    let idleness = idle_timeout.map(|timeout| format!(".withIdleness({})", java_duration(timeout)));
    format!("WatermarkStrategy.forBoundedOutOfOrderness({}){}", java_duration(wait), idleness.unwrap_or_default())
}

fn flink_sql(wait: Micros, idle_timeout: Option<Micros>, column: &str) -> String {
    // The DataStream API takes 1 ms off its watermark and SQL does not, so SQL needs it added to drop the same records.
    let millis = whole_millis(wait) + 1;
    let (seconds, fraction) = (millis / 1000, millis % 1000);
    let (days, hours, minutes) = (seconds / (DAY / SECOND), seconds / 3600 % 24, seconds / 60 % 60);
    // The leading field takes two digits unless it is told three, and never more.
    let precision = |leading: i64| if leading < 100 { "" } else { "(3)" };
    let interval = match seconds {
        0..1000 => format!("'{seconds}.{fraction:03}' SECOND{}", precision(seconds)),
        _ => format!(
            "'{days} {hours:02}:{minutes:02}:{:02}.{fraction:03}' DAY{} TO SECOND",
            seconds % 60,
            precision(days)
        ),
    };
    let column = format!("`{}`", column.replace('`', "``"));
    let idleness =
        idle_timeout.map(|timeout| format!("\nSET 'table.exec.source.idle-timeout' = '{} ms';", whole_millis(timeout)));
    format!("WATERMARK FOR {column} AS {column} - INTERVAL {interval}{}", idleness.unwrap_or_default())
}

fn spark(wait: Micros, column: &str) -> String {
    let (count, _, unit) = in_largest_unit(wait);
    format!(".withWatermark(\"{}\", \"{count} {unit}\")", column.replace('\\', r"\\").replace('"', "\\\""))
}
