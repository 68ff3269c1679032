//! `st team`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use smalltalk_store::text::shell_path;
use smalltalk_store::{Agent, env_path, parse_duration};

use super::group;
use super::mount::site::Site;
use crate::output::{Out, note};
use crate::request::{identity, locate};
use crate::team::{attach, down, file, find, init, seat, up};

group! {
    /// Write a commented team.yaml for the harnesses that are installed
    Init(Init),
    /// Start the agents of team.yaml that are not running, each in a tmux window
    Up(Up),
    /// Go to an agent's window, or to the team's `st top`
    Attach(Attach),
    /// Stop the team. Its jobs go back, and the mount and the mail stay
    Down(Down),
    /// Be the first process of a team's window
    #[command(hide = true)]
    Seat(Seat),
}

// A doc comment here would replace the help of each verb that has this flag.
#[derive(clap::Args)]
struct Which {
    /// The team's file [default: team.yaml]
    #[arg(long, short, value_name = "FILE")]
    file: Option<PathBuf>,
}

#[derive(clap::Args)]
struct Init {
    #[command(flatten)]
    which: Which,
}

impl Init {
    fn run(self, out: &mut Out) -> Result<()> {
        let path = find::path_of(&self.which.file.unwrap_or(file::NAME.into()));
        // Under a run, that variable names an agent and not the person.
        let person = identity::from_env()?.filter(|_| env_path("ST_RUN_ID").is_none());
        let harnesses = init::init(&path, person)?;
        writeln!(out, "{}", shell_path(&path))?;
        out.flush()?;
        if harnesses.is_empty() {
            note!("# no harness is on PATH, so its agents are commented out; install one, or give an agent a `run`");
        } else {
            note!("# it has a lead and a worker on {}; `st team up` starts them", harnesses.join(" and "));
        }
        Ok(())
    }
}

#[derive(clap::Args)]
struct Up {
    #[command(flatten)]
    which: Which,
    /// Begin new conversations, and resume none
    #[arg(long)]
    fresh: bool,
}

impl Up {
    fn run(self, out: &mut Out) -> Result<()> {
        let store = locate::plain_store()?;
        let team = find::meant(&store, self.which.file.as_deref());
        let team = team.unwrap_or_else(|| store.team(&find::path_of(file::NAME.as_ref())));
        let mount = |agent: &Agent| Site::choose(None, agent)?.1.map_or(Ok(()), |site| site.start(&store));
        up::up(&store, team, self.fresh, mount, out)
    }
}

#[derive(clap::Args)]
struct Attach {
    /// Whose window
    #[arg(value_name = "AGENT")]
    agent: Option<String>,
    #[command(flatten)]
    which: Which,
}

impl Attach {
    fn run(self, _: &mut Out) -> Result<()> {
        let agent = self.agent.as_deref().map(Agent::new).transpose()?;
        attach::attach(&locate::plain_store()?, self.which.file.as_deref(), agent.as_ref())
    }
}

#[derive(clap::Args)]
struct Down {
    #[command(flatten)]
    which: Which,
    /// How long an agent may take to stop, before it is killed
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = parse_duration)]
    grace: Duration,
}

impl Down {
    fn run(self, out: &mut Out) -> Result<()> {
        let store = locate::plain_store()?;
        let team = find::meant(&store, self.which.file.as_deref());
        let team = team.filter(|team| team.file.exists() || !team.agents.is_empty());
        down::down(&store, &team.map_or_else(|| find::none(&store, "down"), Ok)?, self.grace, out)
    }
}

#[derive(clap::Args)]
struct Seat {
    /// An agent's name, or an @ and the person's
    name: String,
}

impl Seat {
    fn run(self, _: &mut Out) -> Result<()> {
        seat::sit(&self.name)
    }
}
