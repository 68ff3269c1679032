//! Summarising every message of a tree, on several cores and from the cache where it holds.
//!
//! Each worker lists one agent at a time, and hands out its messages in batches while it does, so
//! that one crowded inbox keeps every core busy too.

use std::num::NonZero;
use std::sync::Arc;
use std::thread;

use crossbeam_channel::Sender;
use parking_lot::Mutex;

use super::cache::{Cache, Saved};
use super::summary::{Reader, Summaries, Summary};
use crate::mail::Trimmed;
use crate::{Agent, Dir, FileName, MailKind, Mailbox, MessageId, Result, Store};

const MOST_WORKERS: usize = 8;
const BATCH: usize = 64;
/// A cache file pays for itself once it would spare this many reads, and a twentieth of all.
const WORTH_SAVING: usize = 32;

/// The mail that one agent holds, with twins and without what was trimmed.
pub(super) struct AgentMail {
    pub agent: Agent,
    batches: Vec<Summaries>,
    pub attachments: Vec<(Mailbox, FileName)>,
    /// How many summaries there are, at most.
    pub messages: usize,
}

impl AgentMail {
    pub fn summaries(&self) -> impl Iterator<Item = Summary<'_>> {
        self.batches.iter().flat_map(Summaries::iter)
    }
}

/// Gives `take` each agent's mail, in no order. An agent whose mailboxes cannot be listed is left
/// out. Returns whether a [shortage](crate::Error::is_shortage) kept some mail from being read.
pub(super) fn scan(store: &Store, take: impl FnMut(Arc<AgentMail>) + Send) -> Result<bool> {
    let agents = Mutex::new(store.agent_folders()?.into_iter());
    let scan = Scan { store, cache: Cache::of(store), take: Mutex::new(take), is_provisional: Mutex::new(false) };
    let (sender, steps) = crossbeam_channel::unbounded();
    let work = |sender| {
        for agent in std::iter::from_fn(|| agents.lock().next()) {
            if let Err(error) = scan.list(agent, &sender) {
                *scan.is_provisional.lock() |= error.is_shortage();
                tracing::warn!(%error, "some mail is left out of the threads");
            }
            steps.try_iter().for_each(|step| scan.run(step));
        }
        drop(sender);
        steps.iter().for_each(|step| scan.run(step));
    };
    thread::scope(|scope| {
        for _ in 1..thread::available_parallelism().map_or(1, NonZero::get).min(MOST_WORKERS) {
            let sender = sender.clone();
            // With no threads to be had, this one does it all.
            let _ = thread::Builder::new().spawn_scoped(scope, move || work(sender));
        }
        work(sender);
    });
    Ok(scan.is_provisional.into_inner())
}

struct Scan<'a, Take> {
    store: &'a Store,
    cache: Cache,
    take: Mutex<Take>,
    is_provisional: Mutex<bool>,
}

/// One agent's scan. Whoever lets go of it last finishes it.
struct AgentScan {
    agent: Agent,
    dirs: [Option<Dir>; 2],
    saved: Saved,
    found: Mutex<Found>,
    workers: Sender<Step>,
}

#[derive(Default)]
struct Found {
    batches: Vec<Summaries>,
    attachments: Vec<(Mailbox, FileName)>,
    messages: usize,
    files_read: usize,
    /// `None` unless both mailboxes were listed to their end.
    trimmed: Option<Arc<Trimmed>>,
}

enum Step {
    Summarise(Arc<AgentScan>, Vec<(MessageId, Mailbox)>),
    Save(Arc<AgentMail>),
}

impl<Take: FnMut(Arc<AgentMail>)> Scan<'_, Take> {
    fn run(&self, step: Step) {
        match step {
            Step::Summarise(agent_scan, messages) => self.summarise(agent_scan, &messages),
            Step::Save(mail) => self.cache.save(&mail.agent, &mail.batches),
        }
    }

    fn list(&self, agent: Agent, workers: &Sender<Step>) -> Result<()> {
        let mailboxes = self.store.mailboxes(&agent)?;
        let dirs = Mailbox::BOTH.map(|mailbox| mailboxes.dir(mailbox).cloned());
        let saved = self.cache.load(&agent).unwrap_or_default();
        let agent_scan = Arc::new(AgentScan { agent, dirs, saved, found: Mutex::default(), workers: workers.clone() });
        let mut messages = Vec::with_capacity(BATCH);
        let trimmed = mailboxes.for_each_copy(|mailbox, name, kind| match kind {
            MailKind::Message(id) => {
                messages.push((id, mailbox));
                if messages.len() == BATCH {
                    let batch = std::mem::replace(&mut messages, Vec::with_capacity(BATCH));
                    let _ = workers.send(Step::Summarise(agent_scan.clone(), batch));
                }
            }
            MailKind::Attachment(_) => agent_scan.found.lock().attachments.push((mailbox, name)),
            MailKind::Outside => {}
        })?;
        *self.is_provisional.lock() |= trimmed.is_partial();
        agent_scan.found.lock().trimmed = Some(trimmed.clone());
        self.summarise(agent_scan, &messages);
        Ok(())
    }

    fn summarise(&self, agent_scan: Arc<AgentScan>, messages: &[(MessageId, Mailbox)]) {
        let (mut reader, mut files_read) = (Reader::new(), 0);
        // Cores that share a descriptor contend for its reference count.
        let mut own = [None, None];
        for &(id, listed_in) in messages {
            // One that has left the inbox may have reached the archive after that was listed.
            for mailbox in Mailbox::BOTH.into_iter().filter(|mailbox| *mailbox >= listed_in) {
                let Some(shared) = agent_scan.dir(mailbox) else { continue };
                let dir =
                    own[mailbox as usize].get_or_insert_with(|| shared.reopen().unwrap_or_else(|_| shared.clone()));
                if let Some(saved) = agent_scan.saved.get(id, mailbox).filter(|saved| saved.still_holds(dir)) {
                    reader.summaries.push(saved);
                    break;
                }
                if reader.read(dir, mailbox, id) {
                    files_read += 1;
                    break;
                }
            }
        }
        *self.is_provisional.lock() |= reader.is_provisional;
        let mut found = agent_scan.found.lock();
        found.batches.push(reader.summaries);
        found.messages += messages.len();
        found.files_read += files_read;
        drop(found);
        if let Some(mail) = Arc::into_inner(agent_scan).and_then(|scan| scan.finish(self.store)) {
            (self.take.lock())(mail);
        }
    }
}

impl AgentScan {
    fn dir(&self, mailbox: Mailbox) -> Option<&Dir> {
        self.dirs[mailbox as usize].as_ref()
    }

    fn finish(mut self, store: &Store) -> Option<Arc<AgentMail>> {
        let Found { mut batches, mut attachments, messages, files_read, trimmed } =
            std::mem::take(self.found.get_mut());
        let trimmed = trimmed?;
        if !trimmed.is_empty() {
            let mailboxes = store.mailboxes(&self.agent).ok().map(|mailboxes| mailboxes.with_trimmed(trimmed.clone()));
            let is_awaited = |dir, name: &FileName| mailboxes.as_ref().is_none_or(|both| both.is_awaited(dir, name));
            let counts = |mailbox, name: &FileName| {
                self.dir(mailbox).is_none_or(|dir| {
                    !trimmed.covers(dir, name) || mailbox == Mailbox::Archive && is_awaited(dir, name)
                })
            };
            attachments.retain(|(mailbox, name)| counts(*mailbox, name));
            for batch in &mut batches {
                let all = std::mem::take(batch);
                all.iter().filter(|one| counts(one.mailbox, &one.id.file_name())).for_each(|one| batch.push(one));
            }
        }
        let mail = Arc::new(AgentMail { agent: self.agent, batches, attachments, messages });
        if files_read >= WORTH_SAVING.max(messages / 20) {
            let _ = self.workers.send(Step::Save(mail.clone()));
        }
        Some(mail)
    }
}
