//! What a push asks of the peer before it sends mail, since a survey tells only of names that both trees have.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use smalltalk_store::replica::TreePath;
use smalltalk_store::{Mail, Mailbox, Store, unix_millis};

use super::halves::path_of;
use super::transfer::Transfer;
use crate::sync::Location;
use crate::sync::rsync::{Files, Run};
use crate::sync::survey::{Survey, listed};

/// A new delivery may itself be a half at the peer, so mending calls for another look.
const ROUNDS: usize = 3;
/// No sync is so quick that a file could travel and then grow within this time of getting its name.
const AT_ONCE: Duration = Duration::from_millis(20);
const LATELY: Duration = Duration::from_secs(10);

impl Transfer<'_> {
    /// A survey for a push, made once the halves are whole. It leaves out the mail that the peer has trimmed.
    pub fn survey_for_push(&mut self, unfinished: &dyn Fn(&TreePath) -> bool) -> Result<Survey> {
        let mut rounds = 1..ROUNDS;
        loop {
            let mut survey = self.survey()?;
            survey.changed.retain(|path| path.mail().is_none() || !unfinished(path));
            let suspects = self.look_ahead(&mut survey, unfinished)?;
            if !self.mend_halves(&mut survey, suspects)? || rounds.next().is_none() {
                return Ok(survey);
            }
        }
    }

    /// Returns the peer's files that have the name of an offer in the other mailbox, and another size.
    fn look_ahead(&mut self, survey: &mut Survey, unfinished: &dyn Fn(&TreePath) -> bool) -> Result<Vec<TreePath>> {
        let is_named = matches!(self.files, Files::Only(_));
        let offers = survey.offers.iter().filter(|offer| !survey.lacks_root && !unfinished(&offer.path));
        let offers = offers.filter(|offer| !(is_named && was_just_sent(self.store, &offer.path)));
        let sizes: HashMap<_, _> = offers.filter_map(|offer| Some((counterpart(&offer.path)?, offer.size?))).collect();
        if sizes.is_empty() {
            return Ok(Vec::new());
        }
        let paths: Vec<_> = sizes.keys().cloned().chain([TreePath::of_trim_notices()]).collect();
        let to = Location::Local(".".into());
        let run = Run { from: &self.peer, to: &to, flags: &["--list-only"], files: Files::Only(&paths) };
        let mut found = HashMap::new();
        let ran = self.rsync.run(&run, |line| found.extend(listed(line)));
        // What cannot be listed cannot be written either, and that is reported.
        ran.or_else(|error| if super::transfer::is_partial(&error) { Ok(()) } else { Err(error) })?;
        if found.contains_key(&TreePath::of_trim_notices()) {
            self.leave_out_trimmed(survey)?;
        }
        let differs = |(path, size): &(TreePath, u64)| matches!(found.get(path), Some(Some(other)) if other != size);
        Ok(sizes.into_iter().filter(differs).map(|(path, _)| path).collect())
    }
}

fn counterpart(path: &TreePath) -> Option<TreePath> {
    let mail = path.mail()?;
    let mailbox = if mail.mailbox == Mailbox::Inbox { Mailbox::Archive } else { Mailbox::Inbox };
    Some(path_of(&Mail { mailbox, ..mail }))
}

/// The peer has neither trimmed such mail nor archived half of it, so it need not wait for the question.
fn was_just_sent(store: &Store, path: &TreePath) -> bool {
    let Some(id) = path.mail().filter(|mail| mail.mailbox == Mailbox::Inbox).and_then(|mail| mail.name.family()) else {
        return false;
    };
    let is_within = |time: SystemTime, span: Duration| unix_millis(time) <= id.millis() + span.as_millis() as u64;
    is_within(SystemTime::now(), LATELY)
        && matches!(store.stat_path(path), Ok(Some(meta)) if is_within(meta.modified, AT_ONCE))
}
