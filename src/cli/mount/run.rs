//! `st run`.

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use smalltalk_mount::Options;
use smalltalk_mount::mountpoint::{self, Health};
use smalltalk_store::text::shell_path;
use smalltalk_store::{Agent, Store, env_path};

use super::start;
use crate::exit::{self, Exit};
use crate::locate;
use crate::output::Out;
use crate::presence::Presence;
use crate::signal::Relay;
use crate::{daemon, identity};

#[derive(clap::Args)]
pub struct Args {
    /// Who the command is [default: $ST_AGENT]
    #[arg(long = "as", value_name = "AGENT")]
    agent: Option<String>,
    /// The mount to use or start [default: $ST_MOUNT, else a live one of this root, else ~/st]
    #[arg(long, value_name = "DIR")]
    mount: Option<PathBuf>,
    /// The command and its arguments
    #[arg(value_name = "COMMAND", trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Args {
    pub fn run(self, _: &mut Out) -> Result<()> {
        let seat = Seat::choose(self.agent.as_deref(), self.mount)?;
        let (program, arguments) =
            self.command.split_first().context("a command is required: st run --as AGENT -- COMMAND…")?;
        seat.prepare()?;
        let mut command = seat.command(program);
        command.args(arguments);
        seat.run(command)
    }
}

/// An agent, and the mount that it works on.
pub struct Seat {
    pub store: Store,
    pub agent: Agent,
    mount: PathBuf,
    is_live: bool,
}

impl Seat {
    /// Changes nothing.
    pub fn choose(agent: Option<&str>, named: Option<PathBuf>) -> Result<Self> {
        let (agent, store) = (identity::name(agent)?, locate::plain_store(None)?);
        if named.is_none() && env_path("ST_MOUNT").is_none() {
            let mut mounts = mountpoint::list()?.into_iter().filter(|mounted| mounted.root == store.root());
            if let Some(mounted) = mounts.find(|mounted| matches!(mounted.health(), Health::Live(_))) {
                return Ok(Self { store, agent, mount: mounted.path, is_live: true });
            }
        }
        Ok(Self { store, agent, mount: locate::mount_folder(named)?, is_live: false })
    }

    pub fn desk(&self) -> PathBuf {
        self.mount.join(self.agent.desk_name())
    }

    /// Starts the mount and makes the agent, if need be.
    pub fn prepare(&self) -> Result<()> {
        if !self.is_live {
            daemon::launch(start::arguments(&self.store, &Options::new(self.mount.clone())))?;
        }
        self.store.create_agent(&self.agent)?;
        // Or else a name that the calling shell took in `.st/me` could outrank ST_AGENT.
        let _ = mountpoint::introduce(&self.mount, &self.agent);
        Ok(())
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env("ST_AGENT", self.agent.as_str()).env("ST_ROOT", &self.mount).env("ST_MOUNT", &self.mount);
        // A launched agent may start another, which must not pass for launched.
        command.env("ST_DESK", self.desk()).env_remove("ST_LAUNCH");
        command
    }

    /// Holds a session for as long as `command` runs, and ends with its status.
    pub fn run(&self, mut command: Command) -> Result<()> {
        let relay = Relay::new()?;
        let presence = Presence::new(&self.store, &self.agent);
        presence.come_online()?;
        let code = match command.spawn() {
            Ok(child) => relay
                .wait_for(child)
                .map(|status| status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1)),
            Err(error) => {
                exit::complain(format_args!("cannot run {}: {error}", shell_path(command.get_program())));
                Ok(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
            }
        };
        self.store.settle();
        presence.end();
        Err(Exit(code? as u8).into())
    }
}
