//! `st message ls`.

use std::io::Write;

use anyhow::Result;
use serde_json::json;
use smalltalk_store::text::{counted, one_line};
use smalltalk_store::{FileName, Mailbox, Mailboxes};

use crate::output::{Out, Tone, heading, progress};
use crate::request::args::{given, since};
use crate::request::locate;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("form").args(["count", "json", "with_subject"]))]
pub struct Args {
    /// Whose mail [default: $ST_AGENT]
    #[arg(value_name = "agent")]
    agent: Option<String>,
    /// List the archive, not the inbox
    #[arg(long)]
    archive: bool,
    /// Print only the number, without the jobs that are waiting or blocked
    #[arg(long)]
    count: bool,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    /// Show each sender and subject
    #[arg(long)]
    with_subject: bool,
    /// Only mail sent at this time or later: Unix ms, a duration such as 2d, a date, today or yesterday
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// List the attachments whose message is not in the same folder
    #[arg(long)]
    orphans: bool,
    /// Only mail from this sender
    #[arg(long, value_name = "ID")]
    from: Option<String>,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let (since, from) = (since(&self.since)?, given(&self.from));
        anyhow::ensure!(!self.orphans || from.is_none(), "--orphans and --from are mutually exclusive");
        let client = locate::client()?;
        let mailboxes = client.store().mailboxes(&client.agent(self.agent.as_deref())?)?;
        let mailbox = if self.archive { Mailbox::Archive } else { Mailbox::Inbox };
        let names = progress::during("listing", || match self.orphans {
            true => mailboxes.orphans(mailbox, since),
            false => mailboxes.select(mailbox, since, from),
        })?;
        if self.count {
            let held = if self.archive || self.orphans { 0 } else { mailboxes.held_back(&names)?.len() };
            writeln!(out, "{}", names.len() - held)?;
        } else if self.json && self.orphans {
            out.json_array(names.iter().map(|name| json!({"filename": name, "ts": mailboxes.millis(mailbox, name)})))?;
        } else if self.json {
            out.json_array(names.iter().map(|name| mailboxes.envelope(mailbox, name)))?;
        } else {
            let noun = if self.orphans { "orphan attachment" } else { "message" };
            heading(format_args!("# {} in {mailbox}", counted(names.len(), noun)));
            match self.with_subject && !self.orphans {
                true => print_with_subjects(out, &mailboxes, mailbox, &names)?,
                false => out.names(&names)?,
            }
        }
        Ok(())
    }
}

/// Reads each header twice, which keeps memory flat however many long subjects there are.
fn print_with_subjects(out: &mut Out, mailboxes: &Mailboxes, mailbox: Mailbox, names: &[FileName]) -> Result<()> {
    let envelopes = || names.iter().map(|name| mailboxes.envelope(mailbox, name));
    let widths = envelopes().map(|envelope| envelope.from.map_or(1, |from| from.chars().count()));
    let width = progress::during("listing", || widths.max()).unwrap_or(0).min(FileName::MAX_LEN);
    let palette = out.palette();
    for envelope in envelopes() {
        let from = palette.paint(Tone::Agent, one_line(envelope.from.as_deref().unwrap_or("-")));
        let subject = one_line(envelope.subject.as_deref().unwrap_or_default());
        writeln!(out, "{} {from:width$}  {} {subject}", envelope.filename, palette.paint(Tone::Faint, "Subject:"))?;
    }
    Ok(())
}
