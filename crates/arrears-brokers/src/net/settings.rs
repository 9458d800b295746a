//! A file of settings, such as a Java `client.properties` or kcat's, and the environment.
//!
//! Any value may be a secret, even by a slip such as a stray backslash. So errors name settings and never quote them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, anyhow, bail, ensure};
use java_properties::PropertiesIter;
use regex::Regex;

use crate::net;

const ENVIRONMENT_PREFIX: &str = "ARREARS_KAFKA_";
/// How the names that matter here begin. Other settings may refer to providers that only their own program has.
const FAMILIES: &[&str] = &[
    "security.",
    "sasl.",
    "ssl.",
    "https.",
    "enable.ssl.",
    "schema.registry.",
    "basic.",
    "bearer.",
    "username",
    "password",
    "token",
];
const ONLY_IN_JAVA: &[&str] = &["sasl.jaas.config", "ssl.truststore.", "ssl.keystore.key", "ssl.keystore.type"];
const ONLY_IN_KCAT: &[&str] = &[
    "metadata.broker.list",
    "sasl.mechanisms",
    "sasl.username",
    "sasl.password",
    "sasl.oauthbearer.method",
    "sasl.oauthbearer.client.secret",
    "ssl.ca.",
    "ssl.certificate.",
    "ssl.key.location",
    "ssl.key.pem",
];

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{([\w.-]+):(?:([^}]*):)?([^}:]*)\}").expect("the pattern is fixed"));

/// Settings by name. It has no `Debug`, on purpose.
#[derive(Clone, Default)]
pub(crate) struct Settings(BTreeMap<String, String>);

impl Settings {
    /// Reads the file, if any, and lays the `ARREARS_KAFKA_` variables over it, if asked.
    pub(crate) fn load(file: Option<&Path>, reads_environment: bool) -> anyhow::Result<Self> {
        let mut settings = match file {
            Some(path) => Self::read(path).with_context(|| format!("cannot use {}", path.display()))?,
            None => Self::default(),
        };
        settings.lay_over(reads_environment.then_some(ENVIRONMENT_PREFIX));
        settings.resolve()
    }

    /// The same for a file of plain `NAME=VALUE` lines that is ours alone, so that an unknown name is a mistake.
    pub(crate) fn load_plain(file: Option<&Path>, variables: Option<&str>, known: &[&str]) -> anyhow::Result<Self> {
        let read = |path| {
            let text = net::decode(&net::read_file(path)?);
            for (number, line) in lines(&text) {
                let name = line.split('=').next().unwrap_or_default().trim();
                let is_known = known.contains(&name) || name.starts_with("ssl.") || name.starts_with("enable.ssl.");
                ensure!(is_known, "line {number} sets none of {} and the ssl. settings", known.join(", "));
            }
            Self::parse_kcat(&text)
        };
        let settings = file.map(|path| read(path).with_context(|| format!("cannot use {}", path.display())));
        let mut settings = settings.transpose()?.unwrap_or_default();
        settings.lay_over(variables);
        settings.resolve()
    }

    /// Takes in the variables that begin with `prefix`.
    fn lay_over(&mut self, prefix: Option<&str>) {
        for (name, value) in std::env::vars_os() {
            if let Some(name) = prefix.and_then(|prefix| name.to_str()?.strip_prefix(prefix)) {
                self.set(&name.to_lowercase().replace('_', "."), &value.to_string_lossy());
            }
        }
    }

    fn read(path: &Path) -> anyhow::Result<Self> {
        let text = net::decode(&net::read_file(path)?);
        ensure!(!text.contains('\0'), "it is not a text file of NAME=VALUE lines");
        let has_any = |names: &[&str]| lines(&text).any(|(_, line)| names.iter().any(|name| line.starts_with(name)));
        // A backslash is an escape to Java, and an ordinary character to kcat.
        let is_kcat = has_any(ONLY_IN_KCAT) && !has_any(ONLY_IN_JAVA);
        let settings = if is_kcat { Self::parse_kcat(&text)? } else { Self::parse_java(&text)? };
        ensure!(
            settings.0.is_empty() || settings.0.keys().any(|name| is_plain_name(name) && name.contains('.')),
            "it holds no Kafka settings; write them one to a line, as in security.protocol=SASL_SSL"
        );
        Ok(settings)
    }

    fn parse_java(text: &str) -> anyhow::Result<Self> {
        let mut settings = Self::default();
        PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8)
            .read_into(|name, value| settings.set(&name, &value))
            .map_err(|error| {
                let line = error.line_number().unwrap_or(1);
                anyhow!("line {line} has a malformed \\u escape; write a backslash as \\\\")
            })?;
        Ok(settings)
    }

    fn parse_kcat(text: &str) -> anyhow::Result<Self> {
        let mut settings = Self::default();
        for (number, line) in lines(text) {
            let (name, value) = line.split_once('=').with_context(|| format!("line {number} is not NAME=VALUE"))?;
            settings.set(name, value);
        }
        Ok(settings)
    }

    fn set(&mut self, name: &str, value: &str) {
        let name = if name.trim() == "sasl.mechanisms" { "sasl.mechanism" } else { name.trim() };
        self.set_exactly(name, value.trim());
    }

    pub(crate) fn set_exactly(&mut self, name: &str, value: &str) {
        self.0.insert(name.to_owned(), value.to_owned());
    }

    /// Fills in `${env:NAME}`, `${file:PATH:NAME}` and `${dir:PATH:FILE}`, as Kafka's config providers do.
    fn resolve(mut self) -> anyhow::Result<Self> {
        let used = self.0.iter().filter(|(name, _)| FAMILIES.iter().any(|family| name.starts_with(family)));
        let mut resolved = Vec::new();
        for (name, value) in used.filter(|(_, value)| value.contains("${")) {
            let mut filled = value.clone();
            for found in PLACEHOLDER.captures_iter(value) {
                let path = found.get(2).map_or("", |path| path.as_str());
                let provided = self.provide(&found[1], path, &found[3]);
                if let Some(provided) = provided.with_context(|| format!("cannot fill in the ${{…}} in {name}"))? {
                    filled = filled.replace(&found[0], provided.trim());
                }
            }
            resolved.push((name.clone(), filled));
        }
        self.0.extend(resolved);
        Ok(self)
    }

    fn provide(&self, provider: &str, path: &str, key: &str) -> anyhow::Result<Option<String>> {
        let class = self.get(&[&format!("config.providers.{provider}.class")]);
        Ok(Some(match class.and_then(|class| class.rsplit('.').next()).unwrap_or(provider) {
            "env" | "EnvVarConfigProvider" => std::env::var(key).ok().context("the environment variable is not set")?,
            "dir" | "DirectoryConfigProvider" => net::decode(&net::read_file(Path::new(path).join(key))?),
            "file" | "FileConfigProvider" => {
                let mut file = Self::parse_java(&net::decode(&net::read_file(path)?))?;
                file.0.remove(key).context("the file lacks that name")?
            }
            _ if class.is_some() => {
                bail!("its provider is a Java class; put the value in a variable and use ${{env:NAME}}")
            }
            _ => return Ok(None),
        }))
    }

    /// The first of `names` that has a value, and that value.
    pub(crate) fn first(&self, names: &[impl AsRef<str>]) -> Option<(&str, &str)> {
        let found = names.iter().filter_map(|name| self.0.get_key_value(name.as_ref()));
        found.map(|(name, value)| (name.as_str(), value.as_str())).find(|(_, value)| !value.is_empty())
    }

    /// The value of the first of `names` that has one.
    pub(crate) fn get(&self, names: &[impl AsRef<str>]) -> Option<&str> {
        self.first(names).map(|(_, value)| value)
    }

    /// The same in capitals, for a choice among fixed words.
    pub(crate) fn word(&self, names: &[impl AsRef<str>]) -> Option<String> {
        self.get(names).map(str::to_uppercase)
    }

    /// Whether the setting is there with no value, which for some has a meaning.
    pub(crate) fn is_blank(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(String::is_empty)
    }

    /// The settings that begin with `prefix`, without it.
    pub(crate) fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.iter().filter_map(move |(name, value)| Some((name.strip_prefix(prefix)?, value.as_str())))
    }
}

/// The lines that are neither blank nor comments, with their numbers.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.lines().flat_map(|line| line.split('\r')).map(str::trim);
    (1..).zip(lines).filter(|(_, line)| !line.is_empty() && !line.starts_with(['#', '!']))
}

fn is_plain_name(name: &str) -> bool {
    name.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(bytes: impl AsRef<[u8]>) -> anyhow::Result<Settings> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        Settings::load(Some(file.path()), false)
    }

    #[track_caller]
    fn password(bytes: impl AsRef<[u8]>) -> String {
        load(bytes).unwrap().get(&["ssl.key.password"]).unwrap().to_owned()
    }

    #[test]
    fn a_backslash_is_an_escape_only_in_a_java_file() {
        assert_eq!(password("ssl.key.password : a\\\\b\\u00e9\\\n    c=d#e  \n"), "a\\béc=d#e");
        assert_eq!(password("ssl.key.location=k\nssl.key.password = a\\user\\\n"), "a\\user\\");
    }

    #[test]
    fn encodings_and_line_ends_make_no_difference() {
        for other in ["ssl.key.location=k", "ssl.keystore.type=PEM"] {
            let text = format!("\u{feff}ssl.key.password=é\r\n# comment\r\n{other}\r\n");
            assert_eq!(password(&text), "é");
            assert_eq!(password(text.replace("\r\n", "\r")), "é");
            assert_eq!(password(text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), "é");
        }
        assert_eq!(password(b"ssl.key.password=\xe9"), "é");
    }

    #[test]
    fn providers_fill_in_values_and_other_braces_stay() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("vault"), "key=kept\n").unwrap();
        let folder = folder.path().display();
        assert_eq!(password(format!("ssl.key.password=a${{file:{folder}/vault:key}}b")), "akeptb");
        let alias = "config.providers.d.class=org.apache.kafka.common.config.provider.DirectoryConfigProvider";
        assert_eq!(password(format!("{alias}\nssl.key.password=${{d:{folder}:vault}}")), "key=kept");
        assert_eq!(password("ssl.key.password=${a:b}${c}"), "${a:b}${c}");
        assert!(load("ssl.key.password=${env:ARREARS_NEVER_SET}").is_err());
    }

    #[test]
    fn other_kinds_of_file_are_refused() {
        for text in [r#"{"security.protocol": "SSL"}"#, "SECURITY_PROTOCOL=SSL", "\0\u{1}", "sasl.password=a\nb"] {
            assert!(load(text).is_err(), "{text}");
        }
    }
}
