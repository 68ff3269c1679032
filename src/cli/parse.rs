//! From words to a verb, and from clap's errors to the phrases that scripts expect.

use std::error::Error as _;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::num::{ParseFloatError, ParseIntError};

use anyhow::{Result, anyhow};
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, Command, Parser};

use super::{Cli, definition, help};
use crate::output::{Out, program};
use crate::process::plugin;

/// The subcommands of `message` that can be typed alone, unless a plugin has that name.
const SHORT_VERBS: [&str; 3] = ["send", "reply", "read"];

pub fn run(mut words: Vec<OsString>, out: &mut Out) -> Result<()> {
    let position = usize::from(words.first().is_some_and(|word| word == "help"));
    if words
        .get(position)
        .is_some_and(|verb| SHORT_VERBS.iter().any(|short| verb == short) && plugin::find(verb).is_none())
    {
        words.insert(position, "message".into());
    }
    let joined = join_hyphen_values(&words);
    match Cli::try_parse_from([&OsString::from("st")].into_iter().chain(joined.as_ref().unwrap_or(&words))) {
        Ok(cli) => cli.verb.run(out),
        Err(error) => explain(&error, &words, out),
    }
}

fn is_flag(word: &OsStr) -> bool {
    word.as_encoded_bytes().starts_with(b"-")
}

fn value_flag<'c>(command: &'c Command, word: &OsStr) -> Option<&'c Arg> {
    let word = word.to_str()?;
    command.get_arguments().filter(|arg| arg.get_action().takes_values()).find(|arg| {
        arg.get_long().is_some_and(|long| word.strip_prefix("--") == Some(long))
            || arg.get_short().is_some_and(|short| word == format!("-{short}"))
    })
}

/// Rewrites `-m --x` as `-m=--x`, because a value flag takes the next word whatever it is.
fn join_hyphen_values(words: &[OsString]) -> Option<Vec<OsString>> {
    if !words.windows(2).any(|pair| is_flag(&pair[0]) && is_flag(&pair[1])) {
        return None;
    }
    let top = definition();
    let (mut command, mut joined, mut rest) = (&top, Vec::new(), words.iter());
    while let Some(word) = rest.next() {
        let mut word = word.clone();
        let starts_other_program = !is_flag(&word) && command.get_positionals().any(Arg::is_trailing_var_arg_set);
        if word == "--" || starts_other_program {
            joined.push(word);
            break;
        } else if value_flag(command, &word).is_some() {
            word.extend(rest.next().into_iter().flat_map(|value| [OsStr::new("="), value]));
        } else if let Some(inner) = command.find_subcommand(&word) {
            command = inner;
        }
        joined.push(word);
    }
    joined.extend(rest.cloned());
    Some(joined)
}

fn explain(error: &clap::Error, words: &[OsString], out: &mut Out) -> Result<()> {
    let top = definition();
    let (command, rest) = help::descend(&top, words);
    let unknown = rest.first().filter(|word| command.is_subcommand_required_set() && !is_flag(word));
    match (error.kind(), unknown) {
        (_, Some(word)) if word == "help" => Ok(write!(out, "{}", help::text(help::descend(command, &rest[1..]).0))?),
        (_, Some(word)) if rest.len() == words.len() => unknown_verb(&top, word, &rest[1..]),
        (_, Some(word)) => Err(help::misuse(command, Some(&format!("unknown subcommand: {}", word.display())))),
        (ErrorKind::DisplayHelp, _) => Ok(write!(out, "{}", help::text(command))?),
        (ErrorKind::DisplayVersion, _) => Ok(writeln!(out, "{} {}", program(), env!("CARGO_PKG_VERSION"))?),
        (ErrorKind::MissingSubcommand | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand, _) => {
            Err(help::misuse(command, None))
        }
        _ => Err(anyhow!(phrase(error, command, rest))),
    }
}

fn unknown_verb(top: &Command, verb: &OsStr, arguments: &[OsString]) -> Result<()> {
    let hint = match verb.to_str() {
        Some(verb @ ("ls" | "archive" | "thread")) => {
            format!(". Did you mean `{} message {verb}`?", program())
        }
        _ => match plugin::find(verb) {
            Some(plugin) => return plugin::run(&plugin, arguments),
            None => String::new(),
        },
    };
    Err(help::misuse(top, Some(&format!("unknown subcommand: {}{hint}", verb.display()))))
}

fn phrase(error: &clap::Error, command: &Command, words: &[OsString]) -> String {
    let context = |kind| match error.get(kind) {
        Some(ContextValue::String(text)) => vec![text.as_str()],
        Some(ContextValue::Strings(texts)) => texts.iter().map(String::as_str).collect(),
        _ => Vec::new(),
    };
    let first = |kind| context(kind).first().copied().unwrap_or_default();
    let (culprit, value) = (first(ContextKind::InvalidArg), first(ContextKind::InvalidValue));
    let flag = name_of(culprit);
    match error.kind() {
        ErrorKind::UnknownArgument if culprit.starts_with('-') && culprit != "-" => format!("unknown flag: {culprit}"),
        ErrorKind::UnknownArgument => format!("unexpected arg: {culprit}"),
        ErrorKind::InvalidSubcommand => format!("unexpected arg: {}", first(ContextKind::InvalidSubcommand)),
        ErrorKind::TooManyValues if flag.starts_with('-') => format!("{flag} takes no value"),
        ErrorKind::TooManyValues => format!("unexpected arg: {value}"),
        ErrorKind::InvalidValue if value.is_empty() => {
            let typed = words.last().filter(|word| value_flag(command, word).is_some());
            format!("{} requires a value", typed.and_then(|word| word.to_str()).unwrap_or(flag))
        }
        ErrorKind::InvalidValue => format!("{flag} must be one of: {}", context(ContextKind::ValidValue).join(", ")),
        ErrorKind::ValueValidation => match error.source() {
            Some(cause) if cause.is::<ParseIntError>() => format!("{flag} must be a non-negative integer"),
            Some(cause) if cause.is::<ParseFloatError>() => format!("{flag} must be a number"),
            Some(cause) => cause.to_string(),
            None => format!("invalid value for {flag}: {value}"),
        },
        ErrorKind::ArgumentConflict if !culprit.is_empty() => {
            let mut pair = [flag, name_of(first(ContextKind::PriorArg))];
            pair.sort_by_key(|name| command.get_arguments().position(|arg| name_of(&arg.to_string()) == *name));
            format!("{} and {} are mutually exclusive", pair[0], pair[1])
        }
        ErrorKind::MissingRequiredArgument => format!("{} is required", culprit.trim_end_matches("...")),
        ErrorKind::InvalidUtf8 => "an argument is not valid UTF-8".into(),
        _ => error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: ").into(),
    }
}

/// `--since` for `--since <UNIX_MS>`.
fn name_of(usage: &str) -> &str {
    usage.split(' ').next().unwrap_or(usage)
}
