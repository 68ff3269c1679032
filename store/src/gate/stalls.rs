//! Telling senders of the jobs that will not start until somebody acts.
//!
//! A mount does it by itself. With none it is done by a failure or a send, by any command that waits, and by the first command
//! that comes once an archived job has had its grace. Empty files in local state keep track:
//!
//! - `stalls/plan`: some job was held back when a command last looked. Without it no command looks.
//! - `stalls/due`: something was archived since, at the file's time.
//! - `stalls/told-1/<cause>.<state>.<sender>.<time>`: the sender was told of its jobs up to that time.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::stall_notice::Notice;
use crate::plan::JobState;
use crate::threads::Index;
use crate::{Mailbox, Result, Store, local};

/// How long a job may lie archived with no answer, since a worker may archive first and then reply.
const GRACE: Duration = Duration::from_secs(10);
/// The same in a tree that is synced, where the answer may come a few passes after its job.
const SYNCED_GRACE: Duration = Duration::from_mins(2);
const PLAN: &str = "plan";
const DUE: &str = "due";
const TOLD: &str = "told-1";

/// What an index knows of the jobs that are held up.
pub struct Stalls {
    notices: Vec<Notice>,
    has_plan: bool,
}

impl Stalls {
    /// How long changes gather before they are told of, so that the jobs of one plan share a notice.
    pub const GATHER: Duration = Duration::from_millis(250);

    /// Takes time in proportion to the jobs that are held up, and touches no file.
    pub fn of(index: &Index) -> Self {
        let notices = index.stalls().into_iter().filter_map(|stall| Notice::new(index, stall)).collect();
        Self { notices, has_plan: has_plan(index) || index.is_provisional() }
    }

    /// Sends each notice that has not been sent. Returns how soon to do so again, if some must wait.
    pub fn tell(self, store: &Store) -> Option<Duration> {
        let folder = store.stall_folder()?;
        if !self.has_plan {
            let _ = fs::remove_dir_all(folder);
            return None;
        }
        touch(&folder, PLAN);
        let folder = folder.join(TOLD);
        let records = fs::read_dir(&folder).into_iter().flatten().flatten();
        let records: Vec<_> = records.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        let tell = |notice: &Notice| -> Result<Option<Duration>> {
            let key = notice.key();
            let told = records.iter().filter_map(|record| record.strip_prefix(&key)?.parse().ok()).max();
            if told >= Some(notice.newest()) || store.is_retired(&notice.sender) {
                return Ok(None);
            }
            if let Some(left) = grace_left(store, notice)? {
                return Ok(Some(left));
            }
            notice.send(store, told)?;
            touch(&folder, format!("{key}{}", notice.newest()));
            Ok(None)
        };
        let put_off = |error| {
            tracing::warn!(%error, "a sender is told later of jobs that are held up");
            Some(GRACE)
        };
        self.notices.iter().filter_map(|notice| tell(notice).unwrap_or_else(put_off)).min()
    }
}

/// A rename sets a file's time of change, so that says when the job was archived on this machine.
fn grace_left(store: &Store, notice: &Notice) -> Result<Option<Duration>> {
    let cause = &notice.cause;
    let archive = store.dir(&cause.mail.place())?.filter(|_| cause.state == JobState::Archived);
    let meta = archive.map_or(Ok(None), |archive| archive.stat(&cause.mail.name))?;
    let grace = if store.is_marked() { SYNCED_GRACE } else { GRACE };
    Ok(meta.and_then(|meta| grace.checked_sub(meta.changed.elapsed().ok()?)))
}

fn has_plan(index: &Index) -> bool {
    [JobState::Waiting, JobState::Blocked].into_iter().any(|state| index.inboxes_with(state).next().is_some())
}

/// A file that cannot be made only puts off or repeats a look at the tree.
pub(crate) fn touch(folder: &Path, name: impl AsRef<Path>) {
    let _ = local::create_private(folder).map(|()| File::create_new(folder.join(name)));
}

impl Store {
    /// `None` behind a mount, which tells of stalls itself, and with no local state.
    fn stall_folder(&self) -> Option<PathBuf> {
        Some(self.local_state().ok().filter(|_| !self.is_view())?.path().join("stalls"))
    }

    /// Tells the senders of jobs that are held up, unless a mount does. Call it once a job has failed, or one
    /// with `after` was sent. It reads the whole tree.
    pub fn tell_of_stalls(&self) {
        if self.stall_folder().is_none() || self.mount_tells_of_stalls() {
            return;
        }
        let Ok(index) = Index::build(self) else { return self.note_archived() };
        let retired = self.retired_agents().unwrap_or_default();
        let waits =
            retired.iter().filter_map(|agent| self.tell_of_crossed_in_time(agent, |mail| index.held_up_by(mail)));
        if waits.chain(Stalls::of(&index).tell(self)).count() > 0 {
            self.note_archived();
        }
    }

    /// Has a later command look for stalls, if the tree has jobs that wait.
    pub(crate) fn note_archived(&self) {
        self.stall_folder().filter(|folder| folder.join(PLAN).exists()).inspect(|folder| touch(folder, DUE));
    }

    /// Does what [`note_archived`](Self::note_archived) asked for, once the grace is over.
    pub(crate) fn tell_of_stalls_if_due(&self) {
        let Some(due) = self.stall_folder().map(|folder| folder.join(DUE)) else { return };
        let noted = fs::metadata(&due).and_then(|meta| meta.modified());
        if noted.is_ok_and(|time| time.elapsed().unwrap_or(GRACE) >= GRACE) && fs::remove_file(due).is_ok() {
            self.tell_of_stalls();
        }
    }

    pub(super) fn note_plan_in(&self, index: &Index) {
        self.stall_folder().filter(|_| has_plan(index)).inspect(|folder| touch(folder, PLAN));
    }

    pub(super) fn may_have_plan(&self) -> bool {
        self.stall_folder().is_some_and(|folder| folder.join(PLAN).exists())
    }

    /// Whether any message in any inbox has `after`.
    pub(super) fn search_for_plan(&self) -> bool {
        self.agent_folders().unwrap_or_default().iter().any(|agent| {
            let Ok(mailboxes) = self.mailboxes(agent) else { return false };
            let names = mailboxes.dir(Mailbox::Inbox).and_then(|inbox| inbox.files().ok()).unwrap_or_default();
            mailboxes.dependents(&names).is_ok_and(|ids| !ids.is_empty())
        })
    }
}
