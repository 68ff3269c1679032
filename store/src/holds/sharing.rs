//! What a claim's record says when more than one machine has a part in the claim.
//!
//! All of it is optional, so a release that knows of one machine only still reads the record.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Moment;
use crate::FileName;

/// How long a home keeps a job for a worker elsewhere that it does not hear from.
const SILENCE: Duration = Duration::from_mins(15);
/// The most that a home adds to a job's own lease, for a renewal to reach it.
const TRAVEL: Duration = Duration::from_mins(2);
/// How long after the stamp that it answers a grant may be taken up. The home began to count later than that.
const GRANT_LIFE: Duration = Duration::from_mins(12);

/// The default is a claim that was made at the job's home, by a worker there.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Sharing {
    /// The id and the label of the holder's machine, unless that is this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine: Option<(String, String)>,
    /// Tells this claim from the holder's other claims on the job, on every machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ticket: Option<u64>,
    /// Set if another machine is the home, so that no attempt is counted against the job here.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_away: bool,
    /// Set until the holder has taken the job up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grant: Option<Grant>,
    /// The stamp of the holder's machine that last renewed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heard: Option<Moment>,
    /// Set once the holder's machine has said that the job is archived there.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_finished: bool,
    /// Why the home took it away, as a clause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
}

/// A job that its home keeps for a worker elsewhere.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Grant {
    /// The stamp of the snapshot that asked for it, which is by the worker's own clock.
    pub answers: Moment,
    /// The job's attachments, which must arrive first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileName>,
}

impl Grant {
    /// How much longer the machine that asked may take it up. A sleep counts, since the home stays awake.
    pub fn left(&self, now: &Moment) -> Duration {
        GRANT_LIFE.saturating_sub(now.at_most_since(&self.answers))
    }
}

/// How long a home waits to hear of a claim that was taken up, if its job has this lease.
pub(crate) fn patience(lease: Option<Duration>) -> Duration {
    lease.map_or(SILENCE, |lease| lease.saturating_add(lease.min(TRAVEL)))
}

impl Sharing {
    pub fn is_unshared(&self) -> bool {
        *self == Self::default()
    }
}
