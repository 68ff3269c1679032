//! The steps that a push and a pull share.

use std::cell::LazyCell;
use std::collections::HashMap;

use anyhow::Result;
use parking_lot::Mutex;
use smalltalk_store::replica::{Skim, Travel, TreePath};
use smalltalk_store::{Agent, Place, Store};

use super::{Direction, Outcome};
use crate::output::progress::Progress;
use crate::sync::plan::Batch;
use crate::sync::rsync::{Failure, Files, Run};
use crate::sync::survey::{Survey, number};
use crate::sync::{Location, Presence, Rsync};

/// Peers sync side by side, and a terminal has one line for progress.
static PROGRESS_LINE: Mutex<()> = Mutex::new(());

pub(super) struct Transfer<'a> {
    pub store: &'a Store,
    pub here: Location,
    pub peer: Location,
    pub presence: &'a Presence,
    pub outcome: &'a mut Outcome,
    pub rsync: &'a Rsync,
    pub direction: Direction,
    /// Whether the user asked for pushes too, so that a pull may write mail at the peer.
    pub is_two_way: bool,
    pub route: &'a str,
    pub files: Files<'a>,
    pub skims: &'a HashMap<Agent, Skim>,
}

impl Transfer<'_> {
    /// How the sender's files differ from the receiver's.
    pub fn survey(&mut self) -> Result<Survey> {
        let mut survey = self.compare(self.files, &[])?;
        // To a peer that is missing, whatever is sent begins with a new name in its root.
        let may_be_missing = match self.direction {
            Direction::Push => {
                survey.lacks_root || survey.offers.iter().any(|offer| offer.path.place() == Some(Place::Root))
            }
            Direction::Pull => !survey.peer_has_mark(true),
        };
        if may_be_missing && let Err(error) = self.presence.check(self.rsync) {
            // What rsync made of it would only confuse.
            self.outcome.errors.clear();
            self.outcome.stderr.clear();
            return Err(error);
        }
        self.outcome.compared = survey.compared;
        if !self.skims.is_empty() {
            self.skim(self.skims, &mut survey)?;
        }
        Ok(survey)
    }

    /// Records the offers. Some may be held back, and become fit to go with no change to their folder.
    pub fn note_offers(&mut self, survey: &Survey) {
        self.outcome.offered = survey.offers.iter().map(|offer| offer.path.clone()).collect();
    }

    pub fn compare(&mut self, files: Files<'_>, flags: &[&str]) -> Result<Survey> {
        let (mut survey, mut ran) = self.dry_run(files, flags, &[]);
        // rsync fails on what it cannot look at behind a clash, which is not to travel anyway.
        if !survey.clashes.is_empty() && ran.as_ref().is_err_and(is_partial) {
            let clashes = survey.clashes;
            (survey, ran) = self.dry_run(files, flags, &clashes);
            survey.clashes.extend(clashes);
        }
        self.excuse_partial(ran)?;
        Ok(survey.finish())
    }

    pub fn dry_run(&self, files: Files<'_>, extra: &[&str], skipped: &[TreePath]) -> (Survey, Result<()>) {
        let flags = Survey::flags(skipped);
        let flags: Vec<_> = flags.iter().map(String::as_str).chain(extra.iter().copied()).collect();
        let (from, to) = match self.direction {
            Direction::Push => (&self.here, &self.peer),
            Direction::Pull => (&self.peer, &self.here),
        };
        let mut survey = Survey::default();
        let spinner = LazyCell::new(|| shown(|| Progress::spinner("comparing")));
        let ran = self.rsync.run(&Run { from, to, flags: &flags, files }, |line| {
            LazyCell::force(&spinner);
            survey.take(line);
        });
        (survey, ran)
    }

    /// Copies a batch, and says whether all of it went.
    pub fn copy(&mut self, batch: &Batch, (from, to): (&Location, &Location), flags: &[&str]) -> Result<bool> {
        if batch.paths.is_empty() {
            return Ok(true);
        }
        let flags = [flags, &["--info=progress2"]].concat();
        let label = format!("{} {}", self.direction, self.peer);
        let bar = LazyCell::new(|| shown(|| Progress::bytes(&label, batch.bytes)));
        let mut counted = 0;
        let ran = self.rsync.run(&Run { from, to, flags: &flags, files: Files::Only(&batch.paths) }, |line| {
            let done = line.trim_ascii_start().split(|byte| *byte == b' ').next().and_then(number);
            if let (Some(done), Some((bar, _))) = (done, &*bar) {
                bar.advance(done.saturating_sub(counted));
                counted = counted.max(done);
            }
        });
        let is_whole = ran.is_ok();
        self.excuse_partial(ran).map(|()| is_whole)
    }

    /// Records the survey's clashes, and which of its changed files must not have changed.
    pub fn note_differences(&mut self, survey: Survey) -> Result<()> {
        self.outcome.clashes = survey.clashes;
        let suspects: Vec<_> = survey.changed.into_iter().filter(|path| path.travel() == Travel::Once).collect();
        if !suspects.is_empty() {
            let divergent = self.compare(Files::Only(&suspects), &["--checksum"])?.changed;
            for path in divergent {
                match self.store.other_spellings(&path)?.is_empty() {
                    true => self.outcome.divergent.push(path),
                    false => self.outcome.errors.push(path.case_clash().to_string()),
                }
            }
        }
        Ok(())
    }

    /// A file that cannot be read or written fails the transfer, but only once the rest has gone.
    fn excuse_partial(&mut self, ran: Result<()>) -> Result<()> {
        match ran {
            Err(error) if is_partial(&error) => {
                self.outcome.add_error(&error, self.direction, self.route);
                Ok(())
            }
            ran => ran,
        }
    }
}

pub(super) fn is_partial(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|failure: &Failure| failure.is_partial)
}

/// Started only once rsync speaks, so as not to draw over ssh's question.
pub(super) fn shown(progress: impl FnOnce() -> Progress) -> Option<(Progress, impl Sized)> {
    PROGRESS_LINE.try_lock().map(|line| (progress(), line))
}
