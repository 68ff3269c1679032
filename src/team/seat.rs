//! A *seat*: the first process of a pane. It runs the command that `st team up` left for it, with exactly the
//! variables that came with that, and whatever the server was started with counts for nothing.

use std::ffi::OsString;
use std::process::Command;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use smalltalk_store::text::shell_path;

use super::environment::OF_PANE;
use super::{lock, tmux};
use crate::agent::activity::mishap;
use crate::output::note;
use crate::process::signal::Relay;

/// What a seat is to run. Both ends are the same program, and it is never stored.
#[derive(Serialize, Deserialize)]
pub struct Order {
    /// The arguments of `st`.
    pub arguments: Vec<OsString>,
    pub folder: OsString,
    pub variables: Vec<(OsString, OsString)>,
    /// The lock that `st team down` holds.
    pub stopping: OsString,
}

pub fn sit(seat: &str) -> Result<()> {
    let order = tmux::run_here(&["save-buffer", "-b", seat, "-", ";", "delete-buffer", "-b", seat]);
    let order: Order = serde_json::from_str(&order.context("only `st team up` starts an agent here")?)?;
    let mut command = Command::new(std::env::current_exe().context("cannot find st's own path")?);
    command.args(&order.arguments).current_dir(&order.folder).env_clear().env("PWD", &order.folder);
    command.envs(OF_PANE.iter().filter_map(|name| Some((name, std::env::var_os(name)?)))).envs(order.variables);
    let mut relay = Relay::new()?;
    let status = loop {
        let child = command.spawn().with_context(|| format!("cannot start in {}", shell_path(&order.folder)))?;
        let status = relay.wait_for(child)?;
        // Whoever quits `st top` wants to leave, and to find it there the next time.
        let has_quit_top = seat.starts_with('@') && status.success() && !relay.is_stopping();
        if !has_quit_top || tmux::run_here(&["detach-client"]).is_err() {
            break status;
        }
    };
    // The end of this process hangs up on all that is left in the pane, which would cut its grace period short.
    lock::wait_for(order.stopping.as_ref());
    note!("\n[{}; `st team up` starts it again]", mishap(status));
    Ok(())
}
