//! What each engine makes of a measurement, in words.

use arrears_core::disorder::Profile;
use arrears_core::disorder::wait::{Basis, Engine, Held, MAX_HELD, Pricing};
use arrears_core::words::{count, counted, duration, excerpt, percent};

/// The front that the counts are taken against.
pub fn model(pricing: &Pricing) -> String {
    let front = match pricing.question.engine {
        Engine::Bounded => return "A bounded pass has no watermark, so nothing is late or dropped.".to_owned(),
        Engine::Unnamed => {
            "With no --engine, the wait is held behind the newest event time of each partition".to_owned()
        }
        Engine::KafkaStreams => {
            "Kafka Streams holds its grace period behind the newest event time of each partition".to_owned()
        }
        Engine::Flink { idle_timeout } => format!(
            "Flink holds the wait behind the partition that is furthest back{}",
            idle_timeout
                .map(|timeout| format!(", unless that has been silent for over {}", duration(timeout)))
                .unwrap_or_default()
        ),
        Engine::Spark { trigger } => {
            format!("Spark holds the wait behind the newest event time as of two {} batches ago", duration(trigger))
        }
    };
    match pricing.question.window {
        Some(window) => format!(
            "{front}. A record behind that is late, and is dropped if its {} window has closed.",
            duration(window)
        ),
        None => format!("{front}. A record behind that is late. Give --window to see how many of those are dropped."),
    }
}

/// What this engine can and cannot do with this source.
pub fn notes(pricing: &Pricing, profile: &Profile) -> Vec<String> {
    let across = profile.merged.as_ref().unwrap_or(&profile.disorder).summary();
    let mut notes = Vec::new();
    match pricing.question.engine {
        Engine::Unnamed => {}
        Engine::Bounded => notes.push(format!(
            "The whole input is there when the pass begins, so disorder costs a sort, not a wait: {} of {} are out of \
             order, by up to {}.",
            count(across.positive),
            counted(across.count, "record"),
            duration(across.max),
        )),
        Engine::Spark { trigger } => {
            let within = profile.merged.as_ref().unwrap_or(&profile.disorder).buckets();
            let within: u64 =
                within.iter().filter(|bucket| bucket.typical() < trigger).map(|bucket| bucket.count).sum();
            notes.push(format!(
                "The watermark moves once a micro-batch, so spread below the {} trigger interval cannot be acted on, \
                 and a wait far below it changes little. Of {} out of order, {} are within one interval. These counts \
                 are for a job that keeps up, on Spark 3.5 or later.",
                duration(trigger),
                counted(across.positive, "record"),
                percent(within as f64 / across.positive.max(1) as f64),
            ));
        }
        Engine::KafkaStreams => notes.push(
            "Each task acts on every record, so disorder translates directly into grace. After a repartition, stream \
             time is that of the repartition topic: measure the topic that the windowed step reads."
                .to_owned(),
        ),
        Engine::Flink { .. } => {
            notes.extend(pricing.held.iter().flat_map(|held| holds(pricing, held)));
            notes.push(
                match pricing.basis {
                    Basis::AtMost => {
                        "Nothing says how the partitions interleave, so these counts take each partition's own \
                    front, which bounds Flink's from above while no partition is marked idle. With --receipt-time they \
                    are exact, and the partition that holds the watermark back is named."
                    }
                    Basis::Exact => {
                        "These counts are for a job that keeps up and emits a watermark after every record. By \
                    default Flink emits one every 200 ms, which can only drop fewer. Allowed lateness adds to the wait."
                    }
                }
                .to_owned(),
            );
        }
    }
    if pricing.held.is_some() && matches!(pricing.question.engine, Engine::Flink { idle_timeout: Some(_) }) {
        notes.push(
            "Idleness is modelled as one source subtask reading every partition. A parallel source does not wait for a \
             subtask that returns from idleness to catch up, and can drop more just after that."
                .to_owned(),
        );
    }
    let is_by_partition = matches!(pricing.question.engine, Engine::Flink { .. } | Engine::KafkaStreams);
    if is_by_partition && profile.method.partition.is_none() {
        notes.push(
            "All records were taken as one partition. If the job reads several, name the field with --partition."
                .to_owned(),
        );
    }
    notes
}

fn holds(pricing: &Pricing, held: &Held) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(worst) = held.holders.first() {
        let others = match held.holders.len() - 1 {
            0 => String::new(),
            others => format!(
                " With {}, that makes {}.",
                counted(others as u64, "more partition"),
                percent(pricing.share(held.records))
            ),
        };
        notes.push(format!(
            "Partition {} was silent and held the watermark back for up to {}, while {} of the input was read.{others} \
             A held watermark drops nothing and emits nothing.",
            excerpt(&worst.partition),
            duration(worst.longest),
            percent(pricing.share(worst.records)),
        ));
    }
    let trail = held.trail.summary();
    if let Some((partition, share)) = held.slowest.as_ref().filter(|_| trail.max > 0) {
        notes.push(format!(
            "Before any wait, the watermark is typically {} behind the newest event time (p99 {}), and results come \
             that much later too. Partition {} is most often the one furthest back, {} of the time.",
            duration(trail.percentiles[0]),
            duration(trail.percentiles[2]),
            excerpt(partition),
            percent(*share),
        ));
    }
    notes
}

/// Why the counts cannot be turned into a wait, if they cannot.
pub fn why_no_wait(pricing: &Pricing) -> Option<String> {
    let held = pricing.held.as_ref().filter(|_| pricing.is_held())?;
    let way_out = match pricing.question.engine {
        Engine::Flink { idle_timeout: None } => "Price an --idle-timeout",
        _ => "Price a shorter --idle-timeout",
    };
    Some(format!(
        "The watermark was held back while {} of the input was read, most of all by partition {}. No window closes \
         meanwhile, so past {} the counts flatter every wait, and none is given for a loss. {way_out}, or leave out \
         --engine to price each partition on its own.",
        percent(pricing.share(held.records)),
        excerpt(&held.holders.first()?.partition),
        percent(MAX_HELD),
    ))
}

/// What becomes of the records that miss.
pub fn mechanism(engine: Engine) -> &'static str {
    match engine {
        Engine::Flink { .. } => {
            "What still misses needs a separate mechanism, such as sideOutputLateData or a batch job that corrects the results."
        }
        Engine::Spark { .. } | Engine::KafkaStreams => {
            "What still misses needs a separate mechanism, such as a batch job that corrects the results: this engine discards them."
        }
        Engine::Unnamed | Engine::Bounded => {
            "What still misses needs a separate mechanism, such as a side output or a batch job that corrects the results. Name an \
             --engine for the setting to paste."
        }
    }
}

/// What to call a setting.
pub fn label(api: &str) -> &'static str {
    match api {
        "flink" => "Flink",
        "flink-sql" => "Flink SQL, which needs 1 ms more to drop the same records",
        "spark" => "Spark",
        _ => "Kafka Streams",
    }
}
