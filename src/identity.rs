//! Who a command acts as. Check every other argument before resolving it, which may create folders.

use std::sync::{Once, OnceLock};

use anyhow::{Context, Result};
use rustix::io::Errno;
use smalltalk_store::{Agent, Error, Store};

use crate::output::note;

/// The agent whose desk `$ST_ROOT` is, else the one that the environment names. Changes nothing on disk.
pub fn from_env() -> Result<Option<Agent>> {
    static DESK: OnceLock<Option<Agent>> = OnceLock::new();
    // A root that cannot be reached is reported when it is opened.
    if let Some(agent) = DESK.get_or_init(|| Store::desk_from_env().ok().flatten()) {
        return Ok(Some(agent.clone()));
    }
    static WARNING: Once = Once::new();
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let older = || {
        let name = variable("ST_IDENTITY")?;
        WARNING.call_once(|| note!("[smalltalk] honoring ST_IDENTITY — migrate to ST_AGENT when convenient"));
        Some(name)
    };
    Ok(variable("ST_AGENT").or_else(older).map(|name| Agent::new(&name.to_string_lossy())).transpose()?)
}

/// The `named` agent, else the environment's. Changes nothing on disk.
pub fn name(named: Option<&str>) -> Result<Agent> {
    match named.filter(|name| !name.is_empty()) {
        Some(name) => Ok(Agent::new(name)?),
        None => from_env()?.context("agent required — set $ST_AGENT, or name one with <agent> or --from"),
    }
}

/// Who takes a claim or a lock. Changes nothing on disk.
pub fn holder() -> Result<Agent> {
    from_env()?.context("agent required — set $ST_AGENT to a name that no other worker uses")
}

/// The `named` agent, which must exist, else the environment's, whose folders are made.
pub fn resolve(store: &Store, named: Option<&str>) -> Result<Agent> {
    let agent = name(named)?;
    if is_named(named) {
        return if store.has_agent(&agent) { Ok(agent) } else { Err(missing(store, agent).into()) };
    }
    match store.create_agent(&agent) {
        // A tree that cannot be written can still be read, and a write reports its own error.
        Err(error) if !matches!(error.errno(), Errno::ROFS | Errno::ACCESS | Errno::PERM) => Err(error.into()),
        _ => Ok(agent),
    }
}

/// Like [`name`], for writing in that name: a named agent must have both of its mailboxes.
pub fn author(store: &Store, named: Option<&str>) -> Result<Agent> {
    let agent = name(named)?;
    store.check_author(&agent)?;
    if is_named(named) && !store.mailboxes(&agent)?.both_exist() {
        return Err(missing(store, agent).into());
    }
    Ok(agent)
}

/// Checks the [`author`], then [resolves](resolve) it.
pub fn resolve_author(store: &Store, named: Option<&str>) -> Result<Agent> {
    author(store, named)?;
    resolve(store, named)
}

/// Only a name that looks neither like a slip nor like a file's comes with the way to make its folders.
fn missing(store: &Store, agent: Agent) -> Error {
    let may_be_meant = store.desk().is_none() && !agent.as_str().contains('.');
    match store.unknown_agent(&agent) {
        Error::UnknownAgent(_, near) if store.has_agent(&agent) || near.is_empty() && may_be_meant => {
            Error::NoSuchAgent(agent)
        }
        error => error,
    }
}

fn is_named(named: Option<&str>) -> bool {
    named.is_some_and(|name| !name.is_empty())
}
