//! The keys of a configuration, checked as they are set.

use std::collections::BTreeMap;
use std::io::Read;
use std::time::Duration;

use super::diagnostic::{Concern, ConfigError, Quoted, Warning};
use super::file::{self, Content, Entry};
use super::form::{Form, LIST, Value};
use super::keys::{self, Key};
use super::queues::{QueueKey, Queues};

/// The scheduling keys of a Flink configuration.
///
/// Each value is checked when it is set. Keys that have nothing to do with scheduling are
/// dropped, so passwords in the same file are never kept or shown.
///
/// ```
/// use slotwheel::flink::Config;
/// use std::time::Duration;
///
/// let mut config = Config::parse("slot:\n  idle.timeout: 2 min\n  request.timout: 1 h\n")?;
/// config.define("taskmanager.numberOfTaskSlots=4")?;
///
/// assert_eq!(config.idle_timeout(), Duration::from_secs(120));
/// assert_eq!(config.slots_per_worker(), Some(4));
/// assert_eq!(
///     config.warnings()[0].to_string(),
///     r#"line 3: "slot.request.timout" is ignored: did you mean slot.request.timeout?"#
/// );
/// # Ok::<(), slotwheel::flink::ConfigError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Config {
    /// By the key's current name.
    settings: BTreeMap<&'static str, Setting>,
    queues: Queues,
    /// By vertex. Flink lets each entry of a map be a key of its own, as nested YAML makes it.
    overrides: BTreeMap<String, String>,
    warnings: Vec<Warning>,
}

#[derive(Clone, Debug)]
struct Setting {
    /// The one of the key's names that was used.
    name: &'static str,
    line: Option<usize>,
    text: String,
    value: Value,
}

impl Config {
    /// A configuration in which every key has its default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a flat `flink-conf.yaml`, a nested `config.yaml`, an operator manifest or a
    /// ConfigMap, telling them apart by content.
    ///
    /// # Errors
    /// If the input is none of these or exceeds 1 MiB, or a key has a value that it cannot take.
    pub fn parse(input: impl AsRef<[u8]>) -> Result<Self, ConfigError> {
        Self::from_entries(file::entries(input.as_ref())?)
    }

    /// Like [`parse`](Self::parse), and stops reading at the size limit.
    ///
    /// # Errors
    /// Those of `parse`, and any of the reader's.
    pub fn read(reader: impl Read) -> Result<Self, ConfigError> {
        let mut bytes = Vec::new();
        let read = reader.take(file::MAX_BYTES as u64 + 1).read_to_end(&mut bytes);
        read.map_err(|error| ConfigError::unreadable(None, error.to_string()))?;
        Self::parse(bytes)
    }

    /// Takes keys and values as if they were the lines of one file.
    ///
    /// # Errors
    /// If a key has a value that it cannot take.
    pub fn from_pairs(
        pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Self, ConfigError> {
        Self::from_entries(
            pairs.into_iter().map(|(key, value)| entry(key.as_ref(), value.as_ref())),
        )
    }

    /// Sets a key, replacing what it had under any of its names.
    ///
    /// # Errors
    /// If the key cannot take the value. The configuration is then unchanged.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), ConfigError> {
        let checked = self.check(entry(key, value))?;
        self.settings.extend(checked.map(|(key, setting)| (key.name, setting)));
        Ok(())
    }

    /// Sets a key from `key=value`, the argument of a `-D` option.
    ///
    /// # Errors
    /// Those of [`set`](Self::set), and if there is no key or no `=`.
    pub fn define(&mut self, definition: &str) -> Result<(), ConfigError> {
        match definition.split_once('=') {
            Some((key, value)) if !key.trim().is_empty() => self.set(key, value),
            _ => {
                let reason = format!("expected key=value, not {}", Quoted(definition));
                Err(ConfigError::unreadable(None, reason))
            }
        }
    }

    /// The value of a scheduling key as it was written, under whichever of its names.
    pub fn get(&self, key: &str) -> Option<&str> {
        if let Some(vertex) = keys::overridden_vertex(key) {
            return self.overrides.get(vertex).map(String::as_str);
        }
        match QueueKey::find(key) {
            Some(key) => self.queues.get(&key.ok()?),
            None => Some(&self.settings.get(keys::find(key)?.0.name)?.text),
        }
    }

    /// The scheduling keys that are set, by their current names.
    pub fn keys(&self) -> impl Iterator<Item = String> {
        let overrides = self.overrides.keys().map(|it| format!("{}.{it}", keys::OVERRIDES.name));
        self.settings.keys().map(|&name| name.to_owned()).chain(self.queues.keys()).chain(overrides)
    }

    /// Near misses of keys, scheduling keys that have no effect, and lines that were skipped.
    pub fn warnings(&self) -> Vec<Warning> {
        let mut warnings = self.warnings.clone();
        warnings.extend(self.settings.iter().filter_map(|(&name, setting)| {
            let concern = Concern::NoEffect { why: self.why_unused(name)? };
            Some(Warning { line: setting.line, key: setting.name.to_owned(), concern })
        }));
        warnings.sort_by_key(|warning| warning.line.unwrap_or(usize::MAX));
        warnings
    }

    /// The keys of a restart strategy count only once it is chosen, which is easy to overlook.
    fn why_unused(&self, name: &str) -> Option<&'static str> {
        let (strategy, _) = name.strip_prefix("restart-strategy.")?.split_once('.')?;
        let chosen = self.choice(keys::RESTART).unwrap_or_default();
        (strategy.replace('-', "") != chosen.replace('-', ""))
            .then_some("restart-strategy.type does not name this strategy")
    }

    fn from_entries(entries: impl IntoIterator<Item = Entry>) -> Result<Self, ConfigError> {
        let mut config = Self::new();
        for entry in entries {
            let Some((key, later)) = config.check(entry)? else { continue };
            // As in Flink, the last line wins, except that an old name yields to the current one.
            let (winner, loser) = match config.settings.remove(key.name) {
                Some(earlier) if earlier.name == key.name && later.name != key.name => {
                    (earlier, Some(later))
                }
                earlier => (later, earlier),
            };
            let contradicts =
                |loser: &Setting| loser.name != winner.name && loser.value != winner.value;
            if let Some(loser) = loser.filter(contradicts) {
                config.warn(loser.line, loser.name, Concern::Overridden { by: winner.name });
            }
            config.settings.insert(key.name, winner);
        }
        Ok(config)
    }

    /// The setting that `entry` makes, if any. One of a queue or a vertex is made at once.
    fn check(&mut self, entry: Entry) -> Result<Option<(&'static Key, Setting)>, ConfigError> {
        let Entry { key: written, content, line } = entry;
        let text = match content {
            Content::Text(text) => Ok(text),
            Content::List => Ok(LIST.to_owned()),
            Content::Empty => Err(Concern::NoValue),
            Content::Unseparated => Err(Concern::NoSeparator),
        };
        if let Some(key) = QueueKey::find(&written) {
            match key.and_then(|key| Ok((key, text?))) {
                Ok((key, text)) => self.queues.set(key, text, line)?,
                Err(concern) => self.warn(line, &written, concern),
            }
            return Ok(None);
        }
        if let Some(vertex) = keys::overridden_vertex(&written) {
            match text {
                Ok(text) => self.add_override(vertex, text, line)?,
                Err(concern) => self.warn(line, &written, concern),
            }
            return Ok(None);
        }
        let Some((key, name)) = keys::find(&written) else {
            if let Some(concern) = keys::concern_about(&written) {
                self.warn(line, &written, concern);
            }
            return Ok(None);
        };
        let Ok(text) = text.inspect_err(|&concern| self.warn(line, &written, concern)) else {
            return Ok(None);
        };
        let value = match key.form.parse(&text) {
            Ok(value) => value,
            Err(expected) => {
                return Err(ConfigError::BadValue { line, key: name, value: text, expected });
            }
        };
        if written != name {
            self.warn(line, &written, Concern::OtherCase { meant: name });
        }
        Ok(Some((key, Setting { name, line, text, value })))
    }

    fn add_override(
        &mut self,
        vertex: &str,
        text: String,
        line: Option<usize>,
    ) -> Result<(), ConfigError> {
        match Form::Count(1).parse(&text) {
            Ok(_) => _ = self.overrides.insert(vertex.to_owned(), text),
            Err(expected) => {
                return Err(ConfigError::BadValue {
                    line,
                    key: keys::OVERRIDES.name,
                    value: text,
                    expected,
                });
            }
        }
        Ok(())
    }

    /// Those that are set one by one.
    pub(super) fn single_overrides(&self) -> impl Iterator<Item = (&str, u32)> {
        self.overrides
            .iter()
            .filter_map(|(vertex, text)| Some((&**vertex, text.trim().parse().ok()?)))
    }

    fn warn(&mut self, line: Option<usize>, key: &str, concern: Concern) {
        self.warnings.push(Warning { line, key: key.to_owned(), concern });
    }

    pub(super) fn queue_settings(&self) -> &Queues {
        &self.queues
    }

    pub(super) fn value(&self, key: &Key) -> Option<Value> {
        self.settings.get(key.name).map(|setting| setting.value)
    }
}

/// One reader for each kind of value. It gives `None` for a key that is unset or -1.
macro_rules! typed_readers {
    ($($reader:ident: $variant:ident($type:ty);)*) => {
        impl Config {$(
            pub(super) fn $reader(&self, key: &Key) -> Option<$type> {
                match self.value(key)? {
                    Value::$variant(value) => Some(value),
                    _ => None,
                }
            }
        )*}
    };
}

typed_readers! {
    duration: Duration(Duration);
    size: Size(u64);
    flag: Flag(bool);
    count: Count(u32);
    integer: Integer(i32);
    real: Real(f64);
    choice: Choice(&'static str);
}

fn entry(key: &str, value: &str) -> Entry {
    Entry {
        key: key.trim().to_owned(),
        content: Content::Text(value.trim().to_owned()),
        line: None,
    }
}

/// Calls a builder's setter only for a key that is set, so that defaults live in one place.
pub(super) trait Apply: Sized {
    fn apply<T>(self, value: Option<T>, setter: impl FnOnce(Self, T) -> Self) -> Self {
        match value {
            Some(value) => setter(self, value),
            None => self,
        }
    }
}

impl<Builder> Apply for Builder {}
