//! Which part of a broker's record a field's name means.

use arrears_core::message::STAMP;

use crate::field;

/// The names of what a broker keeps beside each record. The brackets keep them apart from any payload's fields.
pub const BROKER_TIME: &str = "(broker time)";
pub const PARTITION: &str = "(partition)";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part<'n> {
    Stamp,
    BrokerTime,
    Partition,
    Header(&'n str),
    /// A path into the key, or all of it if that is empty.
    Key(&'n str),
    Payload(&'n str),
}

impl<'n> Part<'n> {
    /// A field of the payload always wins, so `key` means the record's key only where the payload has no such field.
    pub fn named(name: &'n str, payload_fields: &[String]) -> Self {
        let inside = |part| field::matches(name, part).map(|found| found.rest);
        let below = |parts: [&str; 2]| {
            parts
                .into_iter()
                .find_map(|part| field::matches(name, part))
                .map(|found| found.rest)
                .filter(|rest| !rest.is_empty())
        };
        match name {
            STAMP => Self::Stamp,
            BROKER_TIME => Self::BrokerTime,
            PARTITION => Self::Partition,
            _ if payload_fields.iter().any(|known| field::matches(name, known).is_some()) => Self::Payload(name),
            _ if inside("partition") == Some("") => Self::Partition,
            _ => (inside("key").or_else(|| inside("(key)")).map(Self::Key))
                .or_else(|| below(["headers", "header"]).or_else(|| below(["(headers)"; 2])).map(Self::Header))
                .unwrap_or_else(|| Self::Payload(below(["payload", "value"]).unwrap_or(name))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_payloads_own_field_wins_and_brackets_reach_past_it() {
        let fields = ["key", "payload.at", "at"].map(String::from);
        let parts = ["key", "(key)", "payload.at", "value.at", "Headers.a.b", "partition", "other"]
            .map(|name| Part::named(name, &fields));
        let expected = [
            Part::Payload("key"),
            Part::Key(""),
            Part::Payload("payload.at"),
            Part::Payload("at"),
            Part::Header("a.b"),
            Part::Partition,
            Part::Payload("other"),
        ];
        assert_eq!(parts, expected);
    }
}
