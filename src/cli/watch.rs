//! `st watch`.

use std::io::Write;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use smalltalk_store::gate::Arrivals;
use smalltalk_store::watch::Scope;
use smalltalk_store::{Mail, Store, unix_millis};

use super::message::Placed;
use crate::output::{Out, Tone, note, program};
use crate::process::signal;
use crate::request::args::{given, number, since};
use crate::request::locate;

#[derive(clap::Args)]
pub struct Args {
    /// Whose inbox [default: everyone's but yours]
    #[arg(value_name = "agent")]
    agent: Option<String>,
    /// Watch every inbox but your own, new agents' too
    #[arg(long)]
    all: bool,
    /// Who you are [default: $ST_AGENT]
    #[arg(long, value_name = "ID")]
    from: Option<String>,
    /// Add each subject, after a tab
    #[arg(long)]
    with_subject: bool,
    /// Print a JSON object for each message, with its recipient
    #[arg(long)]
    json: bool,
    /// Of the mail already there, print only what was sent at this time or later: Unix ms, a duration such as 2d, a date, today or yesterday
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Skip the mail that was sent before now
    #[arg(long)]
    since_now: bool,
    #[command(flatten)]
    interval: Interval,
    /// Print what is there, then exit
    #[arg(long)]
    once: bool,
}

#[derive(clap::Args)]
pub struct Interval {
    /// How often to look at folders that send no file events [default: 500]
    #[arg(long, value_name = "MS")]
    interval: Option<String>,
}

impl Interval {
    pub fn get(&self) -> Result<Duration> {
        let millis = number(&self.interval, "--interval must be a non-negative integer (ms)")?;
        Ok(Duration::from_millis(millis.unwrap_or(500).min(u32::MAX.into())))
    }
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let (watched, since, interval) = (given(&self.agent), since(&self.since)?, self.interval.get()?);
        ensure!(!self.all || watched.is_none(), "--all and <identity> are mutually exclusive");
        ensure!(!self.since_now || since.is_none(), "--since and --since-now are mutually exclusive");
        let since = since.or(self.since_now.then(|| unix_millis(SystemTime::now())));
        signal::exit_on_stop()?;
        let client = locate::client()?;
        let agent = client.agent(watched.or(given(&self.from)))?;
        let scope = if watched.is_some() { Scope::MailOf(agent.clone()) } else { Scope::AllMail };
        let (mut arrivals, mut mail) = Arrivals::with_poll_interval(client.store(), scope, interval)?;
        if watched.is_none() && !self.all {
            note!("# watching all inboxes except {agent}'s (for your own: {} watch {agent})", program());
        }
        if let Some(since) = since {
            let sent =
                |mail: &Mail| mail.name.message_id().map_or_else(|| client.store().envelope(mail).ts, |id| id.millis());
            mail.retain(|mail| sent(mail) >= since);
        }
        signal::exit_when_reader_leaves();
        loop {
            for mail in mail.iter().filter(|mail| watched.is_some() || mail.agent != agent) {
                self.print(out, client.store(), mail)?;
            }
            out.flush()?;
            if self.once {
                return Ok(());
            }
            mail = arrivals.wait(None);
        }
    }

    fn print(&self, out: &mut Out, store: &Store, mail: &Mail) -> std::io::Result<()> {
        if self.json {
            out.json(&Placed::of(store, mail))
        } else if self.with_subject {
            let subject = store.envelope(mail).subject.unwrap_or_default();
            out.row(&[(Tone::Plain, &mail.name.to_string_lossy()), (Tone::Strong, &subject)])
        } else {
            out.names([&mail.name])
        }
    }
}
