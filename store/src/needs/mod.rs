//! What only a person can move.
//!
//! No need is stored. Each is worked out from the jobs and from local state, so it goes by itself when its cause does.
//! The index gives the [`Snags`], and [`Store::needs`] adds who is alive. Every view words the same rows.

mod agents;
mod homes;
mod jobs;
mod ledger;
mod row;
mod unserved;
mod watch;

pub use ledger::Ledger;
pub use row::{Need, NeedKind, Needs, Reader};
pub use watch::{NeedWatch, StateWatch};

use crate::claims::Claim;
use crate::plan::Snags;
use crate::threads::Index;
use crate::{Agent, Result, Store};

impl Store {
    /// `reader`'s needs as of `now`, in Unix milliseconds. It may ask a mount, so hold no lock of one.
    pub fn needs(&self, reader: &Reader, snags: &Snags, now: u64) -> Result<Needs> {
        self.needs_with(&self.holds().map_or(Ok(Vec::new()), |holds| holds.claims())?, reader, snags, now)
    }

    /// The same, for a caller that has just read the claims.
    pub fn needs_with(&self, claims: &[Claim], reader: &Reader, snags: &Snags, now: u64) -> Result<Needs> {
        let mut needs = Needs::default();
        self.add_agents(&mut needs, reader, now);
        self.add_jobs(&mut needs, reader, snags, now);
        self.add_silent_homes(&mut needs, now);
        self.add_unserved(&mut needs, reader, claims, &snags.piles, now);
        needs.rows.sort_by_key(|need| (need.kind, need.since));
        Ok(needs)
    }

    /// `reader`'s snags, from an index that the caller keeps up.
    pub fn snags_by(&self, index: &mut Index, reader: Option<&Agent>) -> Result<Snags> {
        let claims = self.holds().map_or(Ok(Vec::new()), |holds| holds.claims())?;
        let queues = self.queues_by(index);
        Ok(index.snags(reader, &queues, claims.iter().map(Claim::place)))
    }
}
