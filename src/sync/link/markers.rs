//! The markers of the jobs that ended while their archive was being listed.
//!
//! A marker is written before its job moves, but a listing may pass its name before the one and reach the job's after
//! the other. The job would then arrive alone, and could pass for done.

use std::collections::HashSet;

use anyhow::Result;
use smalltalk_store::Mailbox;
use smalltalk_store::plan::Marker;
use smalltalk_store::replica::TreePath;

use super::Direction;
use super::transfer::Transfer;
use crate::sync::rsync::Files;
use crate::sync::survey::Survey;

impl Transfer<'_> {
    /// Asks by name for the marker of each archived message that is offered without one.
    pub fn add_missed_markers(&mut self, survey: &mut Survey) -> Result<()> {
        let offered: HashSet<_> = survey.offers.iter().map(|offer| &offer.path).collect();
        let archived = offered.iter().filter_map(|path| path.mail()).filter(|mail| mail.mailbox == Mailbox::Archive);
        let mut doubtful: Vec<_> = archived
            .filter_map(|mail| {
                Some(TreePath::within(&mail.place(), &Marker::Failed.file_name(mail.name.message_id()?)))
            })
            .filter(|marker| !offered.contains(marker))
            // This tree can rule most of them out: a sender that lacks it, or a receiver that has it.
            .filter(|marker| matches!(self.store.stat_path(marker), Ok(Some(_))) == (self.direction == Direction::Push))
            .collect();
        if !doubtful.is_empty() {
            doubtful.sort_unstable();
            let missed = self.compare(Files::Only(&doubtful), &[])?.offers;
            survey.offers.extend(missed.into_iter().filter(|offer| offer.size.is_some()));
        }
        Ok(())
    }
}
