//! `sasl.jaas.config`: a login module's name, a flag, and options.

use std::sync::LazyLock;

use anyhow::{Context, ensure};
use regex::{Captures, Regex};

use super::Settings;

const MALFORMED: &str = "sasl.jaas.config must read like `MODULE required username=\"NAME\" password=\"PASSWORD\";`, \
                         with a backslash at the end of each line but its last";

static HEAD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^([\w.$]+)\s+(?:required|requisite|sufficient|optional)\b"));
static OPTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?s)^\s*([\w.$-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;"'“”‘’]+))"#)
});
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)\\([0-3][0-7]{2}|[0-7]{1,2}|.)"));

/// A login module's entry.
#[derive(Default)]
pub(super) struct Jaas {
    /// The class, without its package.
    pub(super) module: String,
    pub(super) options: Settings,
}

impl Jaas {
    /// Empty where the settings have no entry.
    pub(super) fn of(settings: &Settings) -> anyhow::Result<Self> {
        settings.get(&["sasl.jaas.config"]).map_or_else(|| Ok(Self::default()), Self::parse)
    }

    fn parse(entry: &str) -> anyhow::Result<Self> {
        let head = HEAD.captures(entry).context(MALFORMED)?;
        let module = head[1].rsplit('.').next().unwrap_or_default().to_owned();
        let (mut options, mut rest) = (Settings::default(), &entry[head[0].len()..]);
        while let Some(option) = OPTION.captures(rest) {
            let value = option.iter().skip(2).flatten().next().map_or("", |value| value.as_str());
            options.set_exactly(&option[1], &ESCAPE.replace_all(value, unescape));
            rest = &rest[option[0].len()..];
        }
        ensure!(matches!(rest.trim(), ";" | ""), MALFORMED);
        Ok(Self { module, options })
    }
}

/// The escapes of Java's `StreamTokenizer`.
fn unescape(escape: &Captures<'_>) -> String {
    let control = "abtnvfr".find(&escape[1]).map(|index| 7 + index as u8);
    control
        .or(u8::from_str_radix(&escape[1], 8).ok())
        .map_or_else(|| escape[1].to_owned(), |code| char::from(code).into())
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the patterns are fixed")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_read_however_they_are_quoted() {
        let jaas = Jaas::parse(r#"a.b.Plain Required username = 'o"ne' password=" p;\"\\\t\101="bare=true ;"#).unwrap();
        assert_eq!(jaas.module, "Plain");
        let values = ["username", "password", "bare"].map(|name| jaas.options.get(&[name]).unwrap());
        assert_eq!(values, ["o\"ne", " p;\"\\\tA=", "true"]);
    }

    #[test]
    fn a_broken_entry_is_refused() {
        for entry in ["Plain", "Plain required a=\"b;", "Plain required a=“b”;", "Plain required a=b; Other required;"]
        {
            assert!(Jaas::parse(entry).is_err(), "{entry}");
        }
    }
}
