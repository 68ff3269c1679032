//! `st message archive`.

use anyhow::Result;
use smalltalk_store::mail::Archived;
use smalltalk_store::text::counted;
use smalltalk_store::{Client, Mailbox};

use super::target::Target;
use super::trim;
use crate::cli::verbs;
use crate::output::progress::Progress;
use crate::output::{Out, note};
use crate::process::exit;
use crate::request::locate;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    verb: Option<Verb>,
    #[command(flatten)]
    target: Target,
    /// Archive every message in the inbox
    #[arg(long)]
    all: bool,
    /// Move the attachments too
    #[arg(long)]
    with_attachments: bool,
}

verbs! {
    enum Verb {
        /// Delete old messages from the archive
        Trim(trim::Args),
    }
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        match self.verb {
            Some(verb) => verb.run(out),
            None if self.all => self.archive_all(&locate::client()?),
            None => self.archive_one(&locate::client()?),
        }
    }

    fn archive_one(&self, client: &Client) -> Result<()> {
        let (agent, name) = self.target.in_mailboxes(client)?;
        if !self.with_attachments {
            note!("{}", describe(client.archive(&agent, &name)?));
            return Ok(());
        }
        let family = client.archive_family(&agent, &name)?;
        note!("{}", describe(family.message));
        report_attachments(family.attachments.len());
        for (name, outcome) in family.attachments {
            note!("  {name}: {}", describe(outcome));
        }
        Ok(())
    }

    fn archive_all(&self, client: &Client) -> Result<()> {
        let agent = client.agent(self.target.only_agent()?.as_deref())?;
        let listing = client.store().mailboxes(&agent)?.list_and_sweep(Mailbox::Inbox)?;
        let progress = Progress::steps("archiving", listing.messages.len());
        let cleared = client.archive_listed(&agent, &listing, self.with_attachments, || progress.advance(1))?;
        drop(progress);
        note!("# archived {}", counted(cleared.messages, "message"));
        report_attachments(cleared.attachments);
        if cleared.held_back > 0 {
            note!("# left {}, waiting or blocked", counted(cleared.held_back, "job"));
        }
        exit::complain_of_all(&cleared.errors)
    }
}

fn report_attachments(count: usize) {
    if count > 0 {
        note!("# also archived {}", counted(count, "attachment"));
    }
}

fn describe(outcome: Archived) -> &'static str {
    match outcome {
        Archived::Moved => "archived",
        Archived::Idempotent => "archived (idempotent: archive copy already present)",
    }
}
