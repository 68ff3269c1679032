//! `st message archive trim`.

use std::io::Write;

use anyhow::{Result, ensure};
use smalltalk_store::jobs::Trim;
use smalltalk_store::mail::{Retention, Selection};
use smalltalk_store::plan::Marker;
use smalltalk_store::text::counted;
use smalltalk_store::{Agent, Error, Mailboxes, Store};

use crate::output::progress::{self, Progress};
use crate::output::{Out, note, program};
use crate::process::exit;
use crate::request::args::{age, number};
use crate::request::locate;

#[derive(clap::Args)]
pub struct Args {
    /// Whose archive [default: $ST_AGENT]
    #[arg(value_name = "agent")]
    agent: Option<String>,
    /// Trim every agent's archive, and print each file behind its agent
    #[arg(long, conflicts_with = "agent")]
    all: bool,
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
    /// Delete them on every machine that syncs with this one, too
    #[arg(long)]
    everywhere: bool,
    /// Let the next sync bring back what was trimmed here without --everywhere
    #[arg(long, conflicts_with_all = ["older_than", "keep_last", "dry_run", "with_attachments", "everywhere"])]
    undo: bool,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let retention = Retention {
            older_than: age(&self.older_than)?,
            keep_last: number(&self.keep_last, "--keep-last must be a non-negative integer")?.map(|n| n as usize),
            with_attachments: self.with_attachments,
        };
        ensure!(self.undo || retention.has_rule(), "trim requires --older-than DURATION or --keep-last N");
        let client = locate::client()?;
        let store = if self.dry_run { client.store().clone() } else { client.for_trimming()? };
        let agents = if self.all { store.agents()? } else { vec![client.agent(self.agent.as_deref())?] };
        if self.undo {
            return undo(&store, &agents);
        }
        let mut trim = Trim::new(retention);
        let mut spared = 0;
        let mut messages = 0;
        let mut attachments = 0;
        let mut errors = Vec::new();
        let mut printed = Ok(());
        for agent in agents {
            let trimmed =
                store.mailboxes(&agent).and_then(|mailboxes| self.trim(&store, &mailboxes, &mut trim, &mut errors));
            let trimmed = match trimmed {
                Err(error) if !self.all => return Err(error.into()),
                trimmed => trimmed.map_err(|error| errors.push(error)).unwrap_or_default(),
            };
            messages += trimmed.messages.len();
            spared += trimmed.spared;
            attachments += trimmed.attachments.len();
            let prefix = if self.all { format!("{agent}\t") } else { String::new() };
            let mut names = trimmed.messages.iter().chain(&trimmed.attachments);
            printed = printed
                .and_then(|()| names.try_for_each(|name| write!(out, "{prefix}").and_then(|()| out.names([name]))));
        }
        if !self.dry_run {
            // Without them a peer sends the mail again, and it is swept.
            let _ = store.post_trim_notices();
        }
        let printed = printed.and_then(|()| out.flush());
        let files = counted(messages, "file");
        let (summary, also) = match self.dry_run {
            true => (format!("would trim {files} (dry run; nothing deleted)"), "would also trim"),
            false => (format!("trimmed {files}"), "also trimmed"),
        };
        note!("# {summary}");
        if attachments > 0 {
            note!("# {also} {}", counted(attachments, "attachment"));
        }
        if spared > 0 {
            note!("# spared {} that jobs still need", counted(spared, "file"));
        }
        exit::complain_of_all(&errors)?;
        Ok(printed?)
    }

    /// What was deleted, or would be.
    fn trim(
        &self,
        store: &Store,
        mailboxes: &Mailboxes,
        trim: &mut Trim,
        errors: &mut Vec<Error>,
    ) -> Result<Selection, Error> {
        let mut selection = trim.select(mailboxes)?;
        if self.dry_run {
            return Ok(selection);
        }
        // Records may arrive in any order, so each job comes just before its marker.
        let mut names = [&selection.messages[..], &selection.attachments].concat();
        names.sort_by_key(|name| (name.is_attachment() && Marker::of(name).is_none(), name.family()));
        progress::during("recording", || match self.everywhere {
            true => mailboxes.record_trim(&names),
            // A root that nobody syncs must still be able to make room on a full disk.
            false => {
                mailboxes.record_trim_here(&names).or_else(|error| if store.is_marked() { Err(error) } else { Ok(()) })
            }
        })?;
        let progress = Progress::steps("trimming", selection.messages.len() + selection.attachments.len());
        errors.extend(mailboxes.trim_selected(&mut selection, || progress.advance(1)));
        Ok(selection)
    }
}

fn undo(store: &Store, agents: &[Agent]) -> Result<()> {
    let mut has_any = false;
    for agent in agents {
        has_any |= store.mailboxes(agent)?.forget_trims_here()?;
    }
    store.post_trim_notices()?;
    match has_any {
        true => note!("# `{} sync` will bring the trimmed mail back from any peer that still has it", program()),
        false => note!("# nothing to undo: no mail was trimmed on this machine alone"),
    }
    Ok(())
}
