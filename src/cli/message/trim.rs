//! `st message archive trim`.

use std::collections::HashSet;
use std::io::Write;
use std::time::SystemTime;

use anyhow::{Result, ensure};
use smalltalk_store::mail::{Retention, Selection};
use smalltalk_store::text::counted;
use smalltalk_store::{Error, FileName, Mailboxes};

use crate::args::{age, number};
use crate::output::progress::{self, Progress};
use crate::output::{Out, note};
use crate::{exit, identity, locate};

#[derive(clap::Args)]
pub struct Args {
    /// Whose archive [default: $ST_AGENT]
    #[arg(value_name = "agent")]
    agent: Option<String>,
    /// Delete messages sent longer ago than this, such as 30d (s, m, h, d or w), or before a date
    #[arg(long, value_name = "DURATION")]
    older_than: Option<String>,
    /// Keep the newest N messages, however old
    #[arg(long, value_name = "N")]
    keep_last: Option<String>,
    /// List what would go, and delete nothing
    #[arg(long)]
    dry_run: bool,
    /// Delete their attachments too
    #[arg(long)]
    with_attachments: bool,
    /// Leave a record that deletes them on every machine, so that sync cannot bring them back
    #[arg(long)]
    everywhere: bool,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let retention = Retention {
            older_than: age(&self.older_than)?,
            keep_last: number(&self.keep_last, "--keep-last must be a non-negative integer")?.map(|n| n as usize),
            with_attachments: self.with_attachments,
        };
        ensure!(retention.has_rule(), "trim requires --older-than DURATION or --keep-last N");
        let store = locate::store()?;
        let store = if self.dry_run { store } else { store.plain()? };
        let mailboxes = store.mailboxes(&identity::resolve(&store, self.agent.as_deref())?)?;
        let mut selection = mailboxes.select_for_trim(&retention, SystemTime::now())?;
        if self.everywhere && !self.dry_run {
            let names = [&selection.messages[..], &selection.attachments].concat();
            progress::during("recording", || mailboxes.record_trim(&names))?;
        }
        let errors = if self.dry_run { Vec::new() } else { delete(&mailboxes, &mut selection) };

        let printed = out.names(selection.messages.iter().chain(&selection.attachments)).and_then(|()| out.flush());
        let files = counted(selection.messages.len(), "file");
        let (summary, also) = match self.dry_run {
            true => (format!("would trim {files} (dry run; nothing deleted)"), "would also trim"),
            false => (format!("trimmed {files}"), "also trimmed"),
        };
        note!("# {summary}");
        if !selection.attachments.is_empty() {
            note!("# {also} {}", counted(selection.attachments.len(), "attachment"));
        }
        exit::complain_of_all(&errors)?;
        Ok(printed?)
    }
}

/// Leaves in `selection` only what was deleted.
fn delete(mailboxes: &Mailboxes, selection: &mut Selection) -> Vec<Error> {
    let progress = Progress::steps("trimming", selection.messages.len() + selection.attachments.len());
    let mut errors = Vec::new();
    let mut delete = |name: &FileName| {
        progress.advance(1);
        mailboxes.trim(name).map_err(|error| errors.push(error)).is_ok()
    };
    // A message outlasts its attachments: once it is gone, a second run would not select them.
    let failed = selection.attachments.extract_if(.., |name| !delete(name));
    let unfinished: HashSet<_> = failed.filter_map(|name| name.family()).collect();
    selection.messages.retain(|name| name.message_id().is_none_or(|id| !unfinished.contains(&id)) && delete(name));
    errors
}
