//! `st message claim`, `release`, `renew` and `claims`.

use std::ffi::OsString;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use smalltalk_store::holds::Item;
use smalltalk_store::mail::Reference;
use smalltalk_store::{Agent, Store, parse_duration};

use crate::args::given;
use crate::exit;
use crate::output::{Out, Tone, note};
use crate::{identity, locate};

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
        identity::holder()?;
        let store = locate::store()?;
        let (queue, agent) = (identity::resolve(&store, Some(&self.queue))?, identity::resolve(&store, None)?);
        let claimed = store.claim(&queue, &agent, limit.or((!self.wait).then_some(Duration::ZERO)))?;
        claimed.unfit.iter().for_each(|(_, reason)| exit::complain(format_args!("passed over a job: {reason}")));
        match claimed.job {
            Some(job) => Ok(if self.json { out.json(&job) } else { out.names([&job.filename]) }?),
            None if limit.is_some() => Err(exit::TIMED_OUT.into()),
            None => bail!("no messages to claim in {queue}'s inbox; --wait blocks until there is one"),
        }
    }
}

#[derive(clap::Args)]
struct Claimed {
    /// The job: its file name, its id, a path to it, or the last six characters of its id
    #[arg(value_name = "file")]
    file: OsString,
}

impl Claimed {
    /// The caller's own claim, if several queues hold that name.
    fn find(&self) -> Result<(Store, Item, Agent)> {
        let (reference, agent) = (locate::reference(&self.file)?, identity::holder()?);
        let store = locate::store()?;
        let mut jobs = store.claims()?;
        jobs.retain(|job| match &reference {
            Reference::Path { name, owner } => {
                job.filename == *name && owner.as_ref().is_none_or(|owner| job.queue == *owner)
            }
            _ => store.resolve(&reference, Some(&job.queue)).is_ok_and(|name| name == job.filename),
        });
        let job = jobs.into_iter().max_by_key(|job| job.hold.holder == agent);
        let job = job
            .with_context(|| format!("nobody holds {}; `st message claims` lists what is held", self.file.display()))?;
        Ok((store, Item::Job(job.queue, job.filename), agent))
    }
}

#[derive(clap::Args)]
pub struct Release {
    #[command(flatten)]
    job: Claimed,
}

impl Release {
    pub fn run(self, _: &mut Out) -> Result<()> {
        let (store, job, agent) = self.job.find()?;
        store.release(&job, &agent)?;
        note!("released");
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Renew {
    #[command(flatten)]
    job: Claimed,
}

impl Renew {
    pub fn run(self, _: &mut Out) -> Result<()> {
        let (store, job, agent) = self.job.find()?;
        store.renew(&job, &agent)?;
        note!("renewed");
        Ok(())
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
        let store = locate::store()?;
        let queue = given(&self.queue).map(|queue| identity::resolve(&store, Some(queue))).transpose()?;
        let mut jobs = store.claims()?;
        jobs.retain(|job| queue.as_ref().is_none_or(|queue| job.queue == *queue));
        if self.json {
            return Ok(out.json(&jobs)?);
        }
        for job in jobs {
            out.row(&[
                (Tone::Plain, &format!("{}/inbox/{}", job.queue, job.filename)),
                (Tone::Agent, job.hold.holder.as_str()),
                (Tone::Plain, &format!("attempt {}", job.hold.attempt)),
                (Tone::Faint, &job.hold.end()),
            ])?;
        }
        Ok(())
    }
}
