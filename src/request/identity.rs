//! Who the environment says that a command is. Nothing here changes the disk.

use std::sync::{Once, OnceLock};

use anyhow::Context;
use smalltalk_store::client::desk;
use smalltalk_store::{Agent, Error, Result};

use crate::output::note;

/// The agent whose desk `$ST_ROOT` is, else the one that the environment names.
pub fn from_env() -> Result<Option<Agent>> {
    static DESK: OnceLock<Option<Agent>> = OnceLock::new();
    // A root that cannot be reached is reported when it is opened.
    if let Some(agent) = DESK.get_or_init(|| desk::from_env().ok().flatten()) {
        return Ok(Some(agent.clone()));
    }
    static WARNING: Once = Once::new();
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let older = || {
        let name = variable("ST_IDENTITY")?;
        WARNING.call_once(|| note!("[smalltalk] honoring ST_IDENTITY — migrate to ST_AGENT when convenient"));
        Some(name)
    };
    variable("ST_AGENT").or_else(older).map(|name| Agent::new(&name.to_string_lossy())).transpose()
}

/// The `named` agent, else the environment's, for a command that must know before it opens the tree.
pub fn name(named: Option<&str>) -> Result<Agent> {
    named.filter(|name| !name.is_empty()).map_or_else(|| from_env()?.ok_or(Error::NoActor), Agent::new)
}

/// Fails unless there is an agent to take a claim or a lock.
pub fn require_holder() -> anyhow::Result<()> {
    from_env()?.map(drop).context("agent required — set $ST_AGENT to a name that no other worker uses")
}
