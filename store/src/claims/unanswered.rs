//! Keeping a job out of the archive while its holder's latest answer has not been delivered.
//!
//! A mount learns that a delivery has failed only after the writer has gone on. So it leaves the cause in local state,
//! in a file named `<author>_<job>`, where whichever process archives the job finds it.

use std::fs;
use std::path::PathBuf;

use crate::holds::Holds;
use crate::holds::{Item, UNANSWERED, make_folder};
use crate::{Agent, Error, FileName, MessageId, Result};

impl Holds {
    /// Records that `author`'s answer did not go, if `is_answered` picks a job that this agent holds.
    pub fn note_unanswered(&self, author: &Agent, is_answered: impl Fn(MessageId) -> bool, cause: &str) -> Result<()> {
        for job in self.claims()?.into_iter().filter(|job| job.hold.is_by(author)) {
            if job.filename.message_id().is_some_and(&is_answered) {
                let path = self.unanswered_path(author, &job.filename);
                let noted = make_folder(&self.path.join(UNANSWERED)).and_then(|()| fs::write(&path, cause));
                noted.map_err(|cause| Error::io("write", path, cause))?;
            }
        }
        Ok(())
    }

    /// Records that `author` has answered `job` after all.
    pub fn forget_unanswered(&self, author: &Agent, job: &FileName) {
        let _ = fs::remove_file(self.unanswered_path(author, job));
    }

    /// Removes what is recorded of jobs that have left their inbox.
    pub(super) fn tidy_unanswered(&self) -> Result<()> {
        for name in self.names_in(UNANSWERED)? {
            let Some(Ok(job)) = name.to_str().and_then(|name| name.split_once('_')).map(|(_, job)| FileName::new(job))
            else {
                continue;
            };
            let is_recorded = |queue| !matches!(self.record(&Item::Job(queue, job.clone())), Ok(None));
            if !self.queues()?.into_iter().any(is_recorded) {
                let _ = fs::remove_file(self.path.join(UNANSWERED).join(name));
            }
        }
        Ok(())
    }

    fn unanswered_path(&self, author: &Agent, job: &FileName) -> PathBuf {
        self.path.join(UNANSWERED).join(format!("{author}_{job}"))
    }

    /// Refuses to let `author` archive `job`, if its latest answer to that did not go.
    pub(crate) fn check_answered(&self, author: &Agent, job: &FileName) -> Result<()> {
        let Ok(cause) = fs::read_to_string(self.unanswered_path(author, job)) else { return Ok(()) };
        Err(Error::Refused(format!(
            "{job} is not archived, because your answer to it was not sent ({cause}); answer it again"
        )))
    }
}
