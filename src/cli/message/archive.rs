//! `st message archive`.

use anyhow::Result;
use smalltalk_store::mail::Archived;
use smalltalk_store::text::counted;
use smalltalk_store::{Mailbox, Store};

use super::target::Target;
use super::trim;
use crate::cli::verbs;
use crate::output::progress::Progress;
use crate::output::{Out, note};
use crate::{exit, identity, locate};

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
            None if self.all => self.archive_all(&store()?),
            None => self.archive_one(&store()?),
        }
    }

    fn archive_one(&self, store: &Store) -> Result<()> {
        let (agent, name) = self.target.in_mailboxes(store)?;
        let mailboxes = store.mailboxes(&agent)?;
        if !self.with_attachments {
            note!("{}", describe(mailboxes.archive(&name)?));
            return Ok(());
        }
        let family = mailboxes.archive_family(&name)?;
        note!("{}", describe(family.message));
        report_attachments(family.attachments.len());
        for (name, outcome) in family.attachments {
            note!("  {name}: {}", describe(outcome));
        }
        Ok(())
    }

    fn archive_all(&self, store: &Store) -> Result<()> {
        let mailboxes = store.mailboxes(&identity::resolve(store, self.target.only_agent()?.as_deref())?)?;
        let listing = mailboxes.list_and_sweep(Mailbox::Inbox)?;
        let progress = Progress::steps("archiving", listing.messages.len());
        let cleared = mailboxes.archive_listed(&listing, self.with_attachments, || progress.advance(1))?;
        drop(progress);
        note!("# archived {}", counted(cleared.messages, "message"));
        report_attachments(cleared.attachments);
        exit::complain_of_all(&cleared.errors)
    }
}

/// Whose mail it is can be named with no identity, even an invalid one. Then no claim is the caller's.
fn store() -> Result<Store> {
    Ok(locate::store()?.acting_as(identity::from_env().ok().flatten()))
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
