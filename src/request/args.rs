//! Helpers for declaring and reading arguments.

use std::ffi::OsStr;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow};
use clap::builder::{PossibleValue, StringValueParser, TypedValueParser};
use smalltalk_store::{Day, parse_duration, unix_millis};

const DAYS: &str = "a day such as 2026-12-24, today or yesterday";

/// An optional argument, where an empty one counts as not given.
pub fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|value| !value.is_empty())
}

/// Parses an optional argument, if it is [`given`].
pub fn parsed<T: FromStr>(value: &Option<String>) -> Result<Option<T>, T::Err> {
    given(value).map(str::parse).transpose()
}

/// An optional whole number. Anything but digits fails with `complaint`.
pub fn number(value: &Option<String>, complaint: &'static str) -> Result<Option<u64>> {
    let parse = |text: &str| match text.bytes().all(|byte| byte.is_ascii_digit()) {
        true => Ok(text.parse().unwrap_or(u64::MAX)),
        false => Err(anyhow!(complaint)),
    };
    given(value).map(parse).transpose()
}

/// A time in Unix milliseconds, typed as that, as a duration before now, or as a day, of which `edge`
/// picks the moment. Anything else fails with `complaint` and the other forms.
pub fn time(value: &Option<String>, edge: fn(Day) -> u64, complaint: &'static str) -> Result<Option<u64>> {
    match given(value).map(|text| (Day::parse(text), parse_duration(text))) {
        Some((Some(day), _)) => Ok(Some(edge(day))),
        Some((_, Ok(age))) => Ok(Some(SystemTime::now().checked_sub(age).map_or(0, unix_millis))),
        _ => number(value, complaint).map_err(|_| anyhow!("{complaint}, a duration such as 2d, or {DAYS}")),
    }
}

/// The `--since` of a listing, in Unix milliseconds.
pub fn since(value: &Option<String>) -> Result<Option<u64>> {
    time(value, Day::start, "--since must be a unix-ms integer")
}

/// A duration, typed as that or as the day at whose start it began.
pub fn age(value: &Option<String>) -> Result<Option<Duration>> {
    let parse = |text| match Day::parse(text) {
        Some(day) => Ok(Duration::from_millis(unix_millis(SystemTime::now()).saturating_sub(day.start()))),
        None => parse_duration(text).map_err(|error| anyhow!("{error}; or give {DAYS}")),
    };
    given(value).map(parse).transpose()
}

// The `[<agent>] <file>` of a resource or a journal entry.
#[derive(clap::Args)]
pub struct OwnedFile {
    /// Whose it is [default: $ST_AGENT]
    #[arg(value_name = "agent")]
    first: Option<String>,
    /// The file's name
    #[arg(value_name = "file")]
    second: Option<String>,
}

impl OwnedFile {
    /// The agent, if one is named, and the file. With no file it fails with `complaint`.
    pub fn split(&self, complaint: &'static str) -> Result<(Option<&str>, &str)> {
        match (self.first.as_deref(), self.second.as_deref()) {
            (agent, Some(file)) => Ok((agent, file)),
            (Some(file), None) if file.ends_with(".md") => Ok((None, file)),
            _ => Err(anyhow!(complaint)),
        }
    }
}

/// The tags in repeated arguments such as `a, b`.
pub fn tags(values: &[String]) -> Vec<String> {
    values.iter().flat_map(|value| smalltalk_store::header::split_tags(value)).collect()
}

/// A `value_parser` that shows `words` in help and completions, and leaves checking to the verb.
pub fn suggest(words: impl IntoIterator<Item = &'static str>) -> Suggest {
    Suggest(words.into_iter().collect())
}

#[derive(Clone)]
pub struct Suggest(Vec<&'static str>);

impl TypedValueParser for Suggest {
    type Value = String;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<String, clap::Error> {
        StringValueParser::new().parse_ref(command, arg, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.0.iter().map(PossibleValue::new)))
    }
}
