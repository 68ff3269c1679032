//! Waiting for whatever is next.

use std::time::Duration;

use super::{Client, Way};
use crate::mounts::work_file;
use crate::work::Work;
use crate::{Error, Result};

impl Client {
    /// Claims the actor's next message or job, and reads it: its urgent mail, its other mail, the job that it holds,
    /// one from its queues, and last its mail of low priority. The same is given again until it is archived.
    ///
    /// It waits up to `timeout`, or with `None` for ever, but fails rather than wait on a queue that can give it
    /// nothing. `passed_over` is told of each message that nobody could finish. A mount puts that in `.st/why`.
    pub fn work(&self, timeout: Option<Duration>, passed_over: impl FnMut(Error)) -> Result<Option<Work>> {
        let me = self.worker()?;
        let Way::Mount(mounted) = &self.way else { return self.store.holds()?.take_work(&me, timeout, passed_over) };
        let path = mounted.controls(&me).join(work_file(timeout));
        let outcome = std::fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice::<Result<_, String>>(&bytes)?));
        outcome.map_err(|cause| Error::io("read", path, cause))?.map_err(Error::Invalid)
    }
}
