//! `st run`.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use smalltalk_mount::Options;
use smalltalk_mount::mountpoint::{self, Health};
use smalltalk_store::text::shell_path;
use smalltalk_store::{Store, env_path};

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
        let agent = identity::name(self.agent.as_deref())?;
        let (program, arguments) =
            self.command.split_first().context("a command is required: st run --as AGENT -- COMMAND…")?;
        let store = locate::plain_store(None)?;
        let mount = find_or_start(&store, self.mount)?;
        store.create_agent(&agent)?;
        // Or else a name that the calling shell took in `.st/me` could outrank ST_AGENT.
        let _ = mountpoint::introduce(&mount, &agent);

        let relay = Relay::new()?;
        let presence = Presence::new(&store, &agent);
        presence.come_online()?;
        let mut command = Command::new(program);
        command.args(arguments).env("ST_AGENT", agent.as_str()).env("ST_ROOT", &mount).env("ST_MOUNT", &mount);
        command.env("ST_DESK", mount.join(agent.desk_name()));
        let code = match command.spawn() {
            Ok(child) => relay
                .wait_for(child)
                .map(|status| status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1)),
            Err(error) => {
                exit::complain(format_args!("cannot run {}: {error}", shell_path(program)));
                Ok(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
            }
        };
        store.settle();
        presence.end();
        Err(Exit(code? as u8).into())
    }
}

fn find_or_start(store: &Store, named: Option<PathBuf>) -> Result<PathBuf> {
    if named.is_none() && env_path("ST_MOUNT").is_none() {
        let mut mounts = mountpoint::list()?.into_iter().filter(|mounted| mounted.root == store.root());
        if let Some(mounted) = mounts.find(|mounted| matches!(mounted.health(), Health::Live(_))) {
            return Ok(mounted.path);
        }
    }
    let options = Options::new(locate::mount_folder(named)?);
    daemon::launch(start::arguments(store, &options))?;
    Ok(options.mountpoint)
}
