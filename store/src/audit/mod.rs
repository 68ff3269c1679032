//! Finding what is wrong in a plain tree: all of it at once, or [as it happens](Live).

mod inspect;
mod jobs;
mod live;
mod repair;
mod retired;
mod roster;

pub use inspect::{new_agent, redeliver_hint};
pub use live::Live;
pub use repair::Repair;

use crate::violations::Violation;
use crate::{Error, Place, Store};

/// What an audit found.
#[derive(Debug, Default)]
pub struct Audit {
    /// The violations and notices, by folder and name, and then those of what jobs wait for.
    pub findings: Vec<Violation>,
    /// What could not be looked at.
    pub errors: Vec<Error>,
}

impl Store {
    /// Audits the whole tree. Changes nothing.
    pub fn audit(&self) -> Audit {
        let mut audit = Audit::default();
        inspect::place(self, &Place::Root, inspect::Depth::Contents, &mut audit);
        jobs::inspect(self, &mut audit);
        retired::inspect(self, &mut audit);
        audit
    }
}
