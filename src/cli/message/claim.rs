//! `st message claim`, `release`, `renew` and `claims`.

use std::ffi::OsString;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use smalltalk_store::holds::Item;
use smalltalk_store::{Client, parse_duration};

use crate::output::{Out, Tone, note};
use crate::process::exit;
use crate::request::args::given;
use crate::request::{identity, locate};

#[derive(clap::Args)]
pub struct Claim {
    /// The agent whose inbox holds the jobs
    #[arg(value_name = "queue")]
    queue: String,
    /// Block until there is a job
    #[arg(long)]
    wait: bool,
    /// Wait no longer than this, as in 30s or 5m, and then exit with 124
    #[arg(long, value_name = "DURATION")]
    timeout: Option<String>,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

impl Claim {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let limit = given(&self.timeout).map(parse_duration).transpose()?;
        identity::require_holder()?;
        let client = locate::client()?;
        let queue = client.agent(Some(&self.queue))?;
        let claimed = client.claim(&queue, limit.or((!self.wait).then_some(Duration::ZERO)))?;
        claimed.unfit.iter().for_each(|(_, reason)| exit::complain(format_args!("passed over a job: {reason}")));
        let home = claimed.awaits_home.and_then(|_| client.store().home_elsewhere(&queue));
        match (claimed.job, home) {
            (Some(job), _) => Ok(if self.json { out.json(&job) } else { out.names([&job.filename]) }?),
            (None, home) if limit.is_some() => {
                home.iter().for_each(|home| note!("# {}", home.why_waiting()));
                Err(exit::TIMED_OUT.into())
            }
            (None, Some(home)) => bail!("no messages to claim in {queue}'s inbox yet: {}", home.why_waiting()),
            (None, None) => bail!("no messages to claim in {queue}'s inbox; --wait blocks until there is one"),
        }
    }
}

#[derive(clap::Args)]
struct Claimed {
    /// The job: its file name, its id, a path to it, the last six characters of its id, or its name
    #[arg(value_name = "file")]
    file: OsString,
}

impl Claimed {
    /// Makes one `change` to the claim, and says that it is `done`.
    fn change(&self, change: fn(&Client, &Item) -> smalltalk_store::Result<()>, done: &str) -> Result<()> {
        identity::require_holder()?;
        let client = locate::client()?;
        let reference = locate::message(&client, &self.file)?;
        let unheld = || format!("nobody holds {}; `st message claims` lists what is held", self.file.display());
        change(&client, &client.find_claim(&reference)?.with_context(unheld)?)?;
        note!("{done}");
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Release {
    #[command(flatten)]
    job: Claimed,
}

impl Release {
    pub fn run(self, _: &mut Out) -> Result<()> {
        self.job.change(Client::release, "released")
    }
}

#[derive(clap::Args)]
pub struct Renew {
    #[command(flatten)]
    job: Claimed,
}

impl Renew {
    pub fn run(self, _: &mut Out) -> Result<()> {
        self.job.change(Client::renew, "renewed")
    }
}

#[derive(clap::Args)]
pub struct Claims {
    /// Only the jobs in this agent's inbox
    #[arg(value_name = "queue")]
    queue: Option<String>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

impl Claims {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let jobs = locate::client()?.claims(self.queue.as_deref())?;
        if self.json {
            return Ok(out.json(&jobs)?);
        }
        for job in jobs {
            out.row(&[
                (Tone::Plain, &format!("{}/inbox/{}", job.queue, job.filename)),
                (Tone::Agent, &job.hold.who()),
                (Tone::Plain, &format!("attempt {}", job.hold.attempt)),
                (Tone::Faint, &job.hold.end()),
            ])?;
        }
        Ok(())
    }
}
