//! From what a user types to a place that rsync takes as a place, never as an option or shell text.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use smalltalk_store::env_path;
use smalltalk_store::text::{is_control, one_line};

const DEFAULT_REMOTE_ROOT: &str = ".local/state/smalltalk";

/// Where a tree is. Prints with one `/` at its end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    Local(PathBuf),
    /// `machine` is all that precedes the path: `sam@box:`, `box::` or `rsync://box/`.
    Remote {
        machine: String,
        path: String,
    },
}

impl Location {
    /// Reads a spec that is no peer's name.
    pub(super) fn parse(spec: &str) -> Result<Self> {
        let invalid = |why: &str| format!("invalid peer: {} ({why})", one_line(spec));
        ensure!(!spec.starts_with('-'), invalid("it cannot start with -"));
        ensure!(!spec.contains(is_control), invalid("it holds a control character"));
        if let Some(path) = local_path(spec) {
            ensure!(!path.is_empty(), "local: peer requires a path");
            return expand_home(path).map(Self::Local);
        }
        let (machine, path) = split_remote(spec);
        let login = machine.trim_start_matches("rsync://").trim_end_matches([':', '/']);
        if !is_login(login) {
            bail!(invalid("use a host, user@host:path, local:path or a name from `st peer ls`"));
        }
        ensure!(!path.contains(['*', '?', '[', '\\']), invalid("rsync would take its path for a pattern"));
        let is_daemon = machine.ends_with("::") || machine.ends_with('/');
        ensure!(!(is_daemon && path.is_empty()), invalid("it names no rsync module"));
        let machine = if path.is_empty() { format!("{login}:") } else { machine.to_owned() };
        let path = if path.is_empty() { DEFAULT_REMOTE_ROOT } else { path.trim_end_matches('/') };
        Ok(Self::Remote { machine, path: path.to_owned() })
    }

    /// Whether the path would need quoting for the remote shell, and so must go round it.
    pub(super) fn needs_seclusion(&self) -> bool {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./@:+,~".contains(c);
        matches!(self, Self::Remote { path, .. } if !path.chars().all(is_plain))
    }

    /// The word for rsync's command line.
    pub(super) fn argument(&self) -> OsString {
        self.word(self.needs_seclusion())
    }

    /// The word for a path below the root, under `-s` and `--relative`.
    pub(super) fn argument_for(&self, path: &str) -> OsString {
        let mut word = self.word(true);
        word.push(format!("./{path}"));
        word
    }

    fn word(&self, is_secluded: bool) -> OsString {
        match self {
            // Without `./`, rsync takes `a:b` for a host.
            Self::Local(path) => Path::new(".").join(path).components().collect::<PathBuf>().join("").into(),
            Self::Remote { machine, path } => match path.strip_prefix("~/") {
                Some(rest) if is_secluded => format!("{machine}./{rest}/").into(),
                _ if path.starts_with('-') => format!("{machine}./{path}/").into(),
                _ => self.to_string().into(),
            },
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => write!(f, "{}/", one_line(path.to_string_lossy().trim_end_matches('/'))),
            Self::Remote { machine, path } => write!(f, "{machine}{path}/"),
        }
    }
}

/// `spec` in a form that means the same from any working folder.
pub fn anchored(spec: &str) -> Result<String> {
    match local_path(spec).filter(|path| !path.is_empty() && !path.starts_with('/') && below_home(path).is_none()) {
        Some(path) => {
            let path = std::path::absolute(path).with_context(|| format!("cannot locate {path}"))?;
            Ok(format!("local:{}", path.to_str().context("the working folder's path is not UTF-8")?))
        }
        None => Ok(spec.to_owned()),
    }
}

fn local_path(spec: &str) -> Option<&str> {
    let is_path = ["/", "./", "../", "~/"].iter().any(|start| spec.starts_with(start));
    if is_path { Some(spec) } else { spec.strip_prefix("local:") }
}

fn below_home(path: &str) -> Option<&str> {
    path.strip_prefix("~/").map(|rest| rest.trim_start_matches('/'))
}

fn expand_home(path: &str) -> Result<PathBuf> {
    match below_home(path) {
        Some(rest) => Ok(env_path("HOME").context("a peer's path starts with ~, and HOME is not set")?.join(rest)),
        None => Ok(path.into()),
    }
}

/// `box` for `box` and `box:`, which name a peer or a host.
pub(super) fn as_word(spec: &str) -> Option<&str> {
    let word = spec.strip_suffix(':').unwrap_or(spec);
    (local_path(spec).is_none() && !word.contains(':') && !word.starts_with('-')).then_some(word)
}

fn split_remote(spec: &str) -> (&str, &str) {
    if let Some(rest) = spec.strip_prefix("rsync://") {
        return spec.split_at("rsync://".len() + rest.find('/').map_or(0, |slash| slash + 1));
    }
    // The colons of `[::1]` belong to the host.
    let is_bracketed = spec.split(':').next().is_some_and(|start| start.contains('['));
    let host_end = spec.find(']').filter(|_| is_bracketed).unwrap_or(0);
    let Some(colon) = spec[host_end..].find(':').map(|colon| host_end + colon) else { return (spec, "") };
    spec.split_at(colon + if spec[colon..].starts_with("::") { 2 } else { 1 })
}

/// ssh's own configuration may hand a user or a host to a shell, so neither may hold anything odd.
fn is_login(login: &str) -> bool {
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_alphanumeric() || "_:".contains(c))
            && name.chars().all(|c| c.is_alphanumeric() || "._-+:%".contains(c))
    };
    login.split('@').all(|part| {
        is_name(part.strip_prefix('[').and_then(|rest| rest.split_once(']')).map_or(part, |(address, port)| {
            if port.chars().all(|c| c == ':' || c.is_ascii_digit()) { address } else { part }
        }))
    })
}
