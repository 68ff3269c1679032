//! The texts that lost to another. They lie in the tree, under names that every machine would give them.

use std::fmt;
use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Instant;

use super::format::line;
use super::history::{Reason, Text};
use super::ledger::stage;
use super::path::{DISPLACED, KEPT, Versioned, digest_name};
use crate::local::create_private;
use crate::text::{one_line, shell_path};
use crate::violations::{Hint, Log, Rule, Violation};
use crate::{Dir, FileName, Kind, Result, Role, Store};

const ID_LENGTH: usize = 12;

/// A text that was kept. Prints as one line that says why, and where.
#[derive(Debug)]
pub struct Kept {
    file: Versioned,
    reason: Reason,
    copy: PathBuf,
    id: FileName,
}

impl Reason {
    const ALL: [Self; 3] = [Self::Conflict, Self::Newer, Self::Outdated];

    fn ending(self) -> &'static str {
        match self {
            Self::Conflict => ".conflict",
            Self::Newer => ".newer",
            Self::Outdated => ".outdated",
        }
    }

    fn story(self) -> &'static str {
        match self {
            Self::Conflict => "was changed on two machines; the other text is kept",
            Self::Newer => "was replaced by an older file; the newer text is kept",
            Self::Outdated => "had gone back to a version that was replaced, which is undone; that text is kept",
        }
    }
}

impl fmt::Display for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = if self.reason == Reason::Conflict { "conflict: " } else { "" };
        let path = self.file.path();
        write!(f, "{label}{} {} in {}", one_line(&path.to_string_lossy()), self.reason.story(), shell_path(&self.copy))
    }
}

impl Store {
    /// Keeps each text that is not kept yet, and returns the names of them all. A status needs no copy.
    ///
    /// A copy has the time of its making, so that to move it back counts as an edit.
    pub(crate) fn keep(&self, file: &Versioned, texts: &[(Reason, Text)]) -> Result<Vec<FileName>> {
        let is_meant = |reason: &Reason| *reason != Reason::Outdated || !self.is_being_pushed(file);
        let texts: Vec<_> = texts.iter().filter(|(reason, _)| is_meant(reason)).collect();
        if texts.is_empty() || file.role() == Role::Status {
            return Ok(Vec::new());
        }
        let dir = self.make_below_records(KEPT, &file.names())?;
        let mut names = Vec::new();
        for (reason, text) in texts {
            let name = name_of(earlier_reason(&dir, text).unwrap_or(*reason), text);
            if dir.stat_file(&name)?.is_none() {
                let mut staged = stage(&dir, &text.bytes, self.mode_of_copy(file, text.mode)?)?;
                self.sync_staged(&staged)?;
                staged.publish(&name)?;
                self.sync_dir(&dir)?;
            }
            names.push(name);
        }
        Ok(names)
    }

    /// A push that a pull has overtaken brings an outdated version, which nobody meant to have back.
    fn is_being_pushed(&self, file: &Versioned) -> bool {
        let names = file.names();
        let folder = self.below_records(DISPLACED, &names[..names.len() - 1]);
        matches!(folder, Ok(Some(dir)) if matches!(dir.stat_file(&file.name), Ok(Some(_))))
    }

    /// Why `text` was kept, if it was.
    pub(crate) fn reason_kept(&self, file: &Versioned, text: &Text) -> Option<Reason> {
        earlier_reason(&self.below_records(KEPT, &file.names()).ok()??, text)
    }

    /// Adds each kept text to the violation log, once on this machine, wherever it was kept first.
    pub fn log_kept(&self) {
        let Ok(state) = self.local_state() else { return };
        for kept in self.newly_kept("logged") {
            let hint =
                Hint::new(format!("It {}. Read it", kept.reason.story()), format!("cat {}", shell_path(&kept.copy)));
            Log::new(&state).record(Violation::found(Rule::KeptText, "sync", &kept.file.path(), &hint), Instant::now());
        }
    }

    /// The kept texts that no command on this machine has yet told of, which the caller must now do.
    pub fn take_untold_kept(&self) -> Vec<Kept> {
        self.log_kept();
        self.newly_kept("told")
    }

    /// Those that have no file in the local folder `list` yet. Making that file picks one of several processes.
    fn newly_kept(&self, list: &str) -> Vec<Kept> {
        let (Ok(Some(dir)), Ok(state)) = (self.below_records(KEPT, &[]), self.local_state()) else { return Vec::new() };
        let list = state.cache().join("kept").join(list);
        let mut all = Vec::new();
        collect(&dir, PathBuf::new(), &mut all);
        let _ = create_private(&list);
        all.retain(|kept| {
            !File::create_new(list.join(&kept.id)).is_err_and(|error| error.kind() == ErrorKind::AlreadyExists)
        });
        all.sort_by(|a, b| a.copy.cmp(&b.copy));
        all
    }
}

fn name_of(reason: Reason, text: &Text) -> FileName {
    let id = digest_name(line(&text.version).as_bytes());
    FileName::trusted([&id.as_bytes()[..ID_LENGTH], reason.ending().as_bytes()].concat())
}

fn earlier_reason(dir: &Dir, text: &Text) -> Option<Reason> {
    Reason::ALL.into_iter().find(|reason| matches!(dir.stat_file(&name_of(*reason, text)), Ok(Some(_))))
}

/// `dir` has the name of `path`, or of a folder that leads to a file.
fn collect(dir: &Dir, path: PathBuf, all: &mut Vec<Kept>) {
    let file = Versioned::parse(path.as_os_str().as_bytes());
    for (name, kind) in dir.entries().unwrap_or_default() {
        if let (Some(file), Kind::File) = (&file, kind) {
            let reason = Reason::ALL
                .into_iter()
                .find(|reason| name.as_bytes().get(ID_LENGTH..) == Some(reason.ending().as_bytes()));
            all.extend(reason.map(|reason| {
                let id = digest_name(&[path.as_os_str().as_bytes(), &name.as_bytes()[..ID_LENGTH]].concat());
                Kept { file: file.clone(), reason, copy: dir.path().join(&name), id }
            }));
        } else if let (true, Ok(Some(child))) = (path.iter().count() < 3, dir.child(&name)) {
            collect(&child, path.join(&name), all);
        }
    }
}
