//! `st run`.

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result};
use smalltalk_store::client::{Session, desk};
use smalltalk_store::holds::{Admission, Parting, Run};
use smalltalk_store::text::shell_path;
use smalltalk_store::{Agent, Client, Store, env_path};

use super::site::Site;
use crate::agent::keeper::{self, Keeper};
use crate::agent::{activity, presence};
use crate::output::Out;
use crate::process::exit::{self, Exit};
use crate::process::signal::Relay;
use crate::request::identity;

// The flags that `st run` and `st launch` share. A doc comment here would replace the help of both.
#[derive(clap::Args)]
pub struct Seating {
    /// Who it is [default: $ST_AGENT]
    #[arg(long = "as", value_name = "AGENT")]
    agent: Option<String>,
    /// The mount to use or start [default: $ST_MOUNT, else a live one of this root, else ~/st]
    #[arg(long, value_name = "DIR", hide = cfg!(not(mount)))]
    mount: Option<PathBuf>,
    /// A queue that the agent serves. Together, these replace its `queues` file
    #[arg(long = "queue", value_name = "NAME")]
    queues: Vec<String>,
    /// Run although the agent is running already, and share its jobs and locks
    #[arg(long)]
    join: bool,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    seating: Seating,
    /// Be the keeper of another `st run`
    #[arg(long, hide = true)]
    keep: bool,
    /// The command and its arguments
    #[arg(value_name = "COMMAND", trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Args {
    pub fn run(self, _: &mut Out) -> Result<()> {
        if self.keep {
            return keeper::keep();
        }
        let seat = Seat::choose(self.seating)?;
        let (program, arguments) =
            self.command.split_first().context("a command is required: st run --as AGENT -- COMMAND…")?;
        let sitting = seat.take()?;
        let mut command = seat.command(program);
        command.args(arguments);
        sitting.run(command)
    }
}

/// An agent, and the mount that it works on. A build with no mount seats it at the plain tree.
pub struct Seat {
    pub store: Store,
    pub agent: Agent,
    mount: Option<Site>,
    queues: Vec<Agent>,
    admission: Admission,
}

impl Seat {
    /// Changes nothing.
    pub fn choose(seating: Seating) -> Result<Self> {
        let agent = identity::name(seating.agent.as_deref())?;
        let names = seating.queues.iter().flat_map(|list| list.split(','));
        let queues = names.map(|name| Agent::new(name.trim())).collect::<Result<_, _>>()?;
        let outer = Run::around();
        let admission = if seating.join { Admission::Join } else { outer.map_or(Admission::Alone, Admission::Inside) };
        let (store, mount) = Site::choose(seating.mount, &agent)?;
        store.check_active(&agent)?;
        Ok(Self { store, agent, mount, queues, admission })
    }

    pub fn desk(&self) -> Option<PathBuf> {
        self.mount.as_ref().map(|mount| mount.desk(&self.agent))
    }

    /// Starts the mount and makes the agent, if need be, and begins its session. Fails if the agent is running.
    pub fn take(&self) -> Result<Sitting<'_>> {
        self.mount.iter().try_for_each(|mount| mount.start(&self.store))?;
        let client = self.reach();
        client.store().create_agent(&self.agent)?;
        self.mount.iter().for_each(|mount| mount.introduce(&self.agent));
        let run = Run::new(self.admission)?;
        let session = Arc::new(Session::new(client.clone(), self.agent.clone()));
        presence::begin(&session, Some(run))?;
        if !self.queues.is_empty() {
            client.serve(&self.agent, &self.queues, self.is_asked_at_a_desk()?)?;
            client.store().settle();
        }
        Ok(Sitting { seat: self, client, session, run })
    }

    /// Whether whoever asked for this run must keep a desk's rules, even for an agent of another name.
    fn is_asked_at_a_desk(&self) -> Result<bool> {
        let is_bound = self.mount.as_ref().is_some_and(|mount| mount.desk(&self.agent) == mount.path());
        Ok(is_bound || env_path("ST_LAUNCH").is_some() || desk::from_env()?.is_some())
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
}

/// A seat whose session has begun.
pub struct Sitting<'a> {
    seat: &'a Seat,
    client: Client,
    session: Arc<Session>,
    run: Run,
}

impl Sitting<'_> {
    /// Holds the session for as long as `command` runs, and ends with its status.
    pub fn run(self, mut command: Command) -> Result<()> {
        let Self { seat, client, session, run } = self;
        let mut relay = Relay::new()?;
        let keeper = session.share().map(|file| Keeper::start(seat.command(Keeper::program()), file)).transpose();
        let keeper = keeper.context("cannot start the process that keeps the session")?;
        keeper.iter().for_each(|keeper| keeper.follow(&mut command));
        command.env(Run::VARIABLE, run.id().to_string());
        session.come_online()?;
        let harness = command.get_envs().find(|(key, _)| *key == "ST_LAUNCH").and_then(|(_, value)| value?.to_str());
        let is_harness = harness.is_some();
        // Behind a mount there is no local state to keep an activity in.
        _ = client.store().begin_activity(&seat.agent, run, harness, activity::terminal());
        let mut mishap = "not started".to_owned();
        let code = match command.spawn() {
            Ok(child) => relay
                .wait_for(child)
                .inspect(|status| mishap = activity::mishap(*status))
                .map(|status| status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1)),
            Err(error) => {
                exit::complain(format_args!("cannot run {}: {error}", shell_path(command.get_program())));
                Ok(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
            }
        };
        drop(keeper);
        client.store().settle();
        // A harness ends well when its person quits it, but a script when it has nothing more to do.
        let parting = match code {
            _ if relay.is_stopping() => Parting::Stopped,
            Ok(0) if is_harness => Parting::Stopped,
            Ok(0) => Parting::Done,
            _ => Parting::Crashed,
        };
        _ = client.store().end_activity(&seat.agent, run, matches!(parting, Parting::Crashed).then_some(&mishap));
        presence::end(&session, &client, parting);
        Err(Exit(code? as u8).into())
    }
}
