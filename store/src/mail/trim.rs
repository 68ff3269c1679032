//! Deleting old mail from the archive.

use std::time::{Duration, SystemTime};

use foldhash::HashSet;

use super::Mailboxes;
use crate::plan::Marker;
use crate::{Error, FileName, Mailbox, MessageId, Result, unix_millis};

/// What a trim keeps. A message goes only if every rule that is given selects it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Retention {
    /// Selects messages sent more than this long ago.
    pub older_than: Option<Duration>,
    /// Selects all but this many of the newest.
    pub keep_last: Option<usize>,
    /// Whether a message's attachments go with it.
    pub with_attachments: bool,
}

impl Retention {
    /// Whether it could select anything.
    pub fn has_rule(&self) -> bool {
        self.older_than.is_some() || self.keep_last.is_some()
    }
}

/// The archive files that a trim selects, each list oldest first.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// The messages. Outside messages are never selected.
    pub messages: Vec<FileName>,
    /// Their attachments.
    pub attachments: Vec<FileName>,
    /// How many more messages the rules selected, which jobs still need.
    pub spared: usize,
}

impl Selection {
    /// Takes out the messages that `is_needed` picks, with their attachments.
    pub(crate) fn spare(&mut self, is_needed: impl Fn(MessageId) -> bool) {
        let stays = |name: &FileName| name.family().is_some_and(&is_needed);
        self.spared += self.messages.extract_if(.., |name| stays(name)).count();
        self.attachments.retain(|name| !stays(name));
    }
}

impl Mailboxes {
    /// What `retention` would delete at `now`; with no rule, nothing. Changes nothing.
    pub(crate) fn select_for_trim(&self, retention: &Retention, now: SystemTime) -> Result<Selection> {
        if !retention.has_rule() {
            return Ok(Selection::default());
        }
        let super::Listing { mut messages, mut attachments, .. } = self.list(Mailbox::Archive)?;
        messages.retain(|name| name.message_id().is_some());
        messages.truncate(messages.len().saturating_sub(retention.keep_last.unwrap_or(0)));
        if let Some(age) = retention.older_than {
            let cutoff = now.checked_sub(age).map_or(0, unix_millis);
            messages.retain(|name| name.message_id().is_some_and(|id| id.millis() < cutoff));
        }
        let is_selected =
            |file: &FileName| file.family().is_some_and(|id| messages.binary_search(&id.file_name()).is_ok());
        attachments.retain(|file| retention.with_attachments && is_selected(file));
        Ok(Selection { messages, attachments, spared: 0 })
    }

    /// Deletes what is selected, and leaves in `selection` only what was deleted. `step` is called for each file.
    pub fn trim_selected(&self, selection: &mut Selection, step: impl Fn()) -> Vec<Error> {
        let mut errors = Vec::new();
        let mut delete = |name: &FileName| {
            step();
            self.trim(name).map_err(|error| errors.push(error)).is_ok()
        };
        // A message outlasts its attachments: once it is gone, a second run would not select them.
        let is_last = |name: &FileName| Marker::of(name) == Some(Marker::Failed);
        let failed = selection.attachments.extract_if(.., |name| !is_last(name) && !delete(name));
        let unfinished: HashSet<_> = failed.filter_map(|name| name.family()).collect();
        selection.messages.retain(|name| name.message_id().is_none_or(|id| !unfinished.contains(&id)) && delete(name));
        // But a failed job would pass for done without its marker, were the trim cut short.
        let is_gone = |id: MessageId| selection.messages.binary_search(&id.file_name()).is_ok();
        selection.attachments.retain(|name| !is_last(name) || name.family().is_some_and(is_gone) && delete(name));
        errors
    }

    /// Deletes an archive file, after its inbox twin, which would otherwise become unread again.
    fn trim(&self, name: &FileName) -> Result<()> {
        if let Some(inbox) = &self.inbox
            && inbox.stat_file(name)?.is_some()
            && self.compare_copies(name)? == Some(true)
        {
            inbox.remove(name)?;
        }
        self.archive.as_ref().map_or(Ok(()), |archive| archive.remove(name).map(drop))
    }
}
