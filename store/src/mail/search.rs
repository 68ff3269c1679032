//! Finding messages across every agent's mailboxes.

use std::num::NonZero;
use std::ops::{ControlFlow, RangeInclusive};
use std::os::unix::fs::FileExt;
use std::thread;

use parking_lot::Mutex;

use super::{Mail, Mailboxes, Message, OUTSIDE, Standing};
use crate::text::{fold, has_tag};
use crate::{Agent, Dir, Error, FileName, Mailbox, Result, Store};

const MOST_WORKERS: usize = 8;
const BATCH: usize = 128;
/// A file up to this size is first looked at without reading its header.
const SMALL: usize = 32 << 10;
/// No text is more than so many times as long as its folded form.
const MOST_SHRINKAGE: usize = 4;

/// What to look for. A message must meet every condition that is given.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Query {
    /// Texts that must each occur in the subject, a tag or the body, in any letter case and Unicode form.
    pub words: Vec<String>,
    /// The sender.
    pub from: Option<String>,
    /// The recipient.
    pub to: Option<Agent>,
    /// Tags that it must have.
    pub tags: Vec<String>,
    /// The earliest send time, in Unix milliseconds.
    pub since: Option<u64>,
    /// The latest send time.
    pub until: Option<u64>,
}

/// What a search found.
#[derive(Debug, Default)]
pub struct Found {
    /// The matches, by name and then recipient.
    pub mail: Vec<Mail>,
    /// What could not be searched.
    pub errors: Vec<Error>,
}

impl Store {
    /// Searches every inbox and archive, on several cores. Bodies of any size are streamed.
    pub fn search(&self, query: &Query) -> Result<Found> {
        let query = Query { words: query.words.iter().map(|word| fold(word)).collect(), ..query.clone() };
        let sender = query.from.as_deref().filter(|from| *from != OUTSIDE).and_then(|from| Agent::new(from).ok());
        let candidates = self.possibly_sent(sender, query.to.as_ref())?;
        let times = query.since.unwrap_or(0)..=query.until.unwrap_or(u64::MAX);
        let found = Mutex::new(Found::default());
        let helpers = thread::available_parallelism().map_or(1, NonZero::get).min(MOST_WORKERS) - 1;
        let (sender, batches) = crossbeam_channel::bounded(4 * helpers);
        let search = |batch| query.search(batch, &found);
        thread::scope(|scope| {
            for _ in 0..helpers {
                // With no threads to be had, this one does it all.
                let _ = thread::Builder::new().spawn_scoped(scope, || batches.iter().for_each(search));
            }
            let hand_out = |batch| sender.try_send(batch).unwrap_or_else(|refused| search(refused.into_inner()));
            for (agent, names) in candidates {
                let listed = self.mailboxes(&agent).and_then(|mailboxes| mailboxes.batches(names, &times, hand_out));
                found.lock().errors.extend(listed.err());
            }
            drop(sender);
            batches.iter().for_each(search);
        });
        let mut found = found.into_inner();
        found.mail.sort_unstable_by(|a, b| (&a.name, &a.agent, a.mailbox).cmp(&(&b.name, &b.agent, b.mailbox)));
        found.mail.dedup_by(|a, b| a.name == b.name && a.agent == b.agent);
        Ok(found)
    }
}

/// Some messages of one mailbox.
struct Batch {
    dir: Dir,
    mail: Vec<Mail>,
}

impl Mailboxes {
    fn batches(&self, only: Option<Vec<FileName>>, times: &RangeInclusive<u64>, take: impl Fn(Batch)) -> Result<()> {
        for mailbox in Mailbox::BOTH {
            let Some(dir) = self.dir(mailbox) else { continue };
            let mut mail = Vec::new();
            let mut visit = |name: FileName, standing: Standing| {
                if standing.counts() && name.is_message() && times.contains(&self.millis(mailbox, &name)) {
                    mail.push(Mail { agent: self.agent.clone(), mailbox, name });
                }
                if mail.len() == BATCH {
                    take(Batch { dir: dir.clone(), mail: std::mem::take(&mut mail) });
                }
            };
            let walked = match &only {
                Some(names) => names
                    .iter()
                    .try_for_each(|name| self.standing(mailbox, name).map(|standing| visit(name.clone(), standing))),
                None => self.walk(mailbox, visit),
            };
            take(Batch { dir: dir.clone(), mail });
            walked?;
        }
        Ok(())
    }
}

impl Query {
    fn search(&self, Batch { dir, mail }: Batch, found: &Mutex<Found>) {
        // Cores that share a descriptor contend for its reference count.
        let (dir, mut buffer) = (dir.reopen().unwrap_or(dir), [0; SMALL]);
        for outcome in mail.into_iter().filter_map(|mail| self.try_one(&dir, mail, &mut buffer).transpose()) {
            match outcome {
                Ok(mail) => found.lock().mail.push(mail),
                Err(error) => found.lock().errors.push(error),
            }
        }
    }

    fn try_one(&self, dir: &Dir, mail: Mail, buffer: &mut [u8]) -> Result<Option<Mail>> {
        let Some((file, meta)) = dir.open_for_scan(&mail.name)? else { return Ok(None) };
        let whole = buffer.get_mut(..meta.size as usize).filter(|_| !self.words.is_empty());
        match whole
            .and_then(|bytes| file.read_exact_at(bytes, 0).ok().and_then(|()| has_words_if_plain(bytes, &self.words)))
        {
            Some(false) => return Ok(None),
            Some(true) if self.from.is_none() && self.tags.is_empty() => return Ok(Some(mail)),
            _ => {}
        }
        let message = Message::new(dir, mail, (file, meta))?;
        let tags = message.header().map(|header| header.tags()).unwrap_or_default();
        let is_match = self.from.as_deref().is_none_or(|from| message.from() == Some(from))
            && self.tags.iter().all(|tag| has_tag(tags, tag))
            && self.has_words(&message, tags)?;
        Ok(is_match.then_some(message.mail))
    }

    fn has_words(&self, message: &Message, tags: &[String]) -> Result<bool> {
        let mut missing: Vec<_> = self.words.iter().map(String::as_str).collect();
        for text in message.subject().into_iter().chain(tags.iter().map(String::as_str)) {
            let text = fold(text);
            missing.retain(|word| !text.contains(word));
        }
        let Some(longest) = missing.iter().map(|word| word.len()).max() else { return Ok(true) };
        let mut window = String::new();
        let scanned = message.document.for_each_text(|text| {
            // The end of the last piece stays, for a word that spans two. It is folded again with the next,
            // since the cut may part a letter from its accent.
            window.drain(..window.floor_char_boundary(window.len().saturating_sub(longest * MOST_SHRINKAGE)));
            window.push_str(text);
            let folded = fold(&window);
            missing.retain(|word| !folded.contains(word));
            if missing.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Ok(scanned.is_break())
    }
}

/// Whether a whole file has the folded `words`, if that shows without reading its header, as it nearly
/// always does.
fn has_words_if_plain(bytes: &[u8], words: &[String]) -> Option<bool> {
    let text = fold(str::from_utf8(bytes).ok()?);
    // Reading a file changes its line ends and quotes, and drops a byte order mark.
    if words.iter().any(|word| word.contains(|c: char| c.is_whitespace() || matches!(c, '\'' | '\u{feff}'))) {
        return None;
    }
    if !words.iter().all(|word| text.contains(word)) {
        // An escape in the header could spell the word.
        return (!text.contains('\\')).then_some(false);
    }
    let (_, body) = text.strip_prefix("---\n")?.split_once("\n---\n")?;
    words.iter().all(|word| body.contains(word)).then_some(true)
}
