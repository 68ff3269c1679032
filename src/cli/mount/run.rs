//! `st run`.

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result};
use smalltalk_store::client::Session;
use smalltalk_store::text::shell_path;
use smalltalk_store::{Agent, Client, Store};

use super::site::Site;
use crate::agent::presence;
use crate::output::Out;
use crate::process::exit::{self, Exit};
use crate::process::signal::Relay;
use crate::request::identity;

#[derive(clap::Args)]
pub struct Args {
    /// Who the command is [default: $ST_AGENT]
    #[arg(long = "as", value_name = "AGENT")]
    agent: Option<String>,
    /// The mount to use or start [default: $ST_MOUNT, else a live one of this root, else ~/st]
    #[arg(long, value_name = "DIR", hide = cfg!(not(mount)))]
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

/// An agent, and the mount that it works on. A build with no mount seats it at the plain tree.
pub struct Seat {
    pub store: Store,
    pub agent: Agent,
    mount: Option<Site>,
}

impl Seat {
    /// Changes nothing.
    pub fn choose(agent: Option<&str>, named: Option<PathBuf>) -> Result<Self> {
        let agent = identity::name(agent)?;
        let (store, mount) = Site::choose(named, &agent)?;
        Ok(Self { store, agent, mount })
    }

    pub fn desk(&self) -> Option<PathBuf> {
        self.mount.as_ref().map(|mount| mount.desk(&self.agent))
    }

    /// Starts the mount and makes the agent, if need be.
    pub fn prepare(&self) -> Result<()> {
        self.mount.iter().try_for_each(|mount| mount.start(&self.store))?;
        self.reach().store().create_agent(&self.agent)?;
        self.mount.iter().for_each(|mount| mount.introduce(&self.agent));
        Ok(())
    }

    /// The tree as the command will reach it: through the mount, if that is another user's or the only way to write.
    fn reach(&self) -> Client {
        let through = self.mount.as_ref().and_then(|mount| Client::open(Some(mount.path().into())).ok());
        through.filter(Client::is_through_mount).unwrap_or_else(|| Client::new(self.store.clone()))
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        // A launched agent may start another, which must not pass for launched.
        command.env("ST_AGENT", self.agent.as_str()).env_remove("ST_LAUNCH");
        match self.mount.as_ref().map(Site::path).zip(self.desk()) {
            Some((mount, desk)) => command.env("ST_ROOT", mount).env("ST_MOUNT", mount).env("ST_DESK", desk),
            None => command.env("ST_ROOT", self.store.root()).env_remove("ST_MOUNT").env_remove("ST_DESK"),
        };
        command
    }

    /// Holds a session for as long as `command` runs, and ends with its status.
    pub fn run(&self, mut command: Command) -> Result<()> {
        let relay = Relay::new()?;
        let client = self.reach();
        let session = Arc::new(Session::new(client.clone(), self.agent.clone()));
        presence::begin(&session)?;
        session.come_online()?;
        let code = match command.spawn() {
            Ok(child) => relay
                .wait_for(child)
                .map(|status| status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1)),
            Err(error) => {
                exit::complain(format_args!("cannot run {}: {error}", shell_path(command.get_program())));
                Ok(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
            }
        };
        client.store().settle();
        presence::end(&session, &client);
        Err(Exit(code? as u8).into())
    }
}
