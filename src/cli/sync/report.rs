//! Saying what came of a transfer.

use std::collections::{HashMap, HashSet};
use std::io::{self, IsTerminal};

use parking_lot::Mutex;
use smalltalk_store::format_age;
use smalltalk_store::text::counted;

use crate::output::note;
use crate::process::exit::complain;
use crate::sync::{Direction, Location, Outcome, Report};

/// Says each lasting trouble once in a run.
#[derive(Default)]
pub struct Reporter {
    notices: Mutex<HashSet<String>>,
    last_errors: Mutex<HashMap<String, Vec<String>>>,
}

impl Reporter {
    /// For a command that ends. Off a terminal, success adds nothing to the banner.
    pub fn once(&self, peer: &Location, direction: Direction, outcome: &Outcome) {
        if io::stderr().is_terminal() && outcome.errors.is_empty() {
            note!("# {}", moved(direction, outcome.files));
        }
        self.notices(peer, outcome);
        errors(outcome);
    }

    /// For the log of a watch.
    pub fn watched(&self, Report { peer, direction, outcome, retry, has_recovered, is_pass }: Report<'_>) {
        // Held throughout, so that the lines about two peers do not mix.
        let mut last_errors = self.last_errors.lock();
        let label = format!("{direction} {peer}");
        if has_recovered {
            note!("# {label}: working again");
        }
        if outcome.files > 0 {
            note!("# {peer}: {}", moved(direction, outcome.files));
        }
        self.notices(peer, &outcome);
        if is_pass && last_errors.insert(label.clone(), outcome.errors.clone()).as_ref() != Some(&outcome.errors) {
            errors(&outcome);
        }
        if let Some(retry) = retry {
            note!("# {label}: failed; retrying in {}", format_age(retry.as_millis() as u64));
        }
    }

    fn notices(&self, peer: &Location, outcome: &Outcome) {
        let conflicts = crate::cli::sweep::problems(&outcome.sweep);
        let divergent = outcome.divergent.iter().map(|path| {
            format!("# sync: conflict: {path} differs from the copy at {peer}; both are kept, so delete the wrong one")
        });
        let clashes = outcome.clashes.iter().map(|path| {
            format!("# sync: conflict: {path} is another kind of file at {peer}; it is skipped until one is moved away")
        });
        let crossed = outcome.crossed.iter().map(|crossed| match crossed {
            Ok(crossed) => format!("# sync: {crossed}"),
            Err(error) => format!("# sync: a sender of mail to an agent that has retired is told later: {error}"),
        });
        let mended = outcome.mended.iter().map(|mended| format!("# sync: {mended}"));
        let halves =
            outcome.halves.iter().map(|path| format!("# sync: {path} is cut short at {peer}; a push makes it whole"));
        let conflicts = conflicts.chain(mended).chain(halves);
        let mut said = self.notices.lock();
        for line in conflicts.chain(divergent).chain(clashes).chain(crossed).filter(|line| said.insert(line.clone())) {
            note!("{line}");
        }
    }
}

fn moved(direction: Direction, files: usize) -> String {
    format!("{direction}ed {}", counted(files, "file"))
}

fn errors(outcome: &Outcome) {
    outcome.stderr.iter().for_each(|line| note!("{line}"));
    outcome.errors.iter().for_each(complain);
}
