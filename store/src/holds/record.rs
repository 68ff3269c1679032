//! The record of a claim or a lock, and when it ends.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::sharing::patience;
use super::{Holds, Moment, Sharing};
use crate::{Agent, FileName, Hold, Result};

/// How long a hold lasts with no session behind it, unless it is renewed.
const LEASE: Duration = Duration::from_secs(15 * 60);
/// How many claims on a job may end unfinished before it has failed, once every live worker has tried it.
pub(super) const ATTEMPTS: usize = 3;
/// So many orderly stops are no attempts. A client that a job crashes looks as if it had closed its `st mcp`.
const FREE_STOPS: usize = 20;

/// One unbroken stretch in which an agent has at least one session. The id is empty if its record is damaged.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Presence(pub(super) String);

impl Presence {
    /// Whether the agent has had a session ever since, if this is its presence `now`. Damage robs no live one.
    pub fn lasts_into(&self, now: Option<&Self>) -> bool {
        now.is_some_and(|now| now == self || now.0.is_empty() || self.0.is_empty())
    }
}

/// The latest hold on one item. It outlasts a claim that ends unfinished, to count the attempts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    pub holder: Agent,
    /// The holder's presence when it was last renewed.
    pub session: Option<Presence>,
    /// The job's own limit.
    pub lease_ms: Option<u64>,
    pub since_ms: u64,
    pub renewed: Moment,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub released: bool,
    /// See [`Hold::is_picked_up`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_picked_up: bool,
    /// Who held the job before, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tried: Vec<Agent>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub promise: Option<Promise>,
    /// A lock's name, where that is too long for its file's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The repository in which a lock was taken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repository: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Set if its end is no attempt.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_excused: bool,
    /// How it ended, and when that was first seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended: Option<(Ending, Moment)>,
    /// When one of the holder's sessions last crashed, while another lived on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) crashed: Option<Moment>,
    /// When the job ran out of attempts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) spent: Option<Moment>,
    /// How many claims on the job ended with an orderly stop.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    stops: Option<usize>,
    #[serde(default, skip_serializing_if = "Sharing::is_unshared")]
    pub sharing: Sharing,
}

/// How a hold ended, if not by finishing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ending {
    GivenBack,
    /// By the job's sender.
    TakenBack,
    /// With an orderly stop of the holder's last session.
    Stopped,
    /// With any other end of that session.
    Died,
    Lapsed,
}

/// Written before a failed job is touched, so that whoever carries on after a crash sends the same reply.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub reply: FileName,
    /// Set if the job stays in the inbox, since it could not be archived.
    pub is_reported: bool,
    /// Who gave the job up or cancelled it, unless it ran out of attempts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<Agent>,
    /// The holder who lost it by that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub robbed: Option<Agent>,
}

/// Written before the text with which someone ends a job. If its file is there, the job has ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Promise {
    /// In whose mailboxes the file goes.
    pub to: Agent,
    pub name: FileName,
    /// Set if the record was made only for this.
    pub was_unclaimed: bool,
    /// Set if the job was in the archive already.
    pub was_archived: bool,
}

/// What a record means now.
#[derive(Clone, Debug)]
pub(crate) enum State {
    /// With how long it has left, if time can end it.
    Held(Hold, Option<Duration>),
    Free,
    /// Out of attempts, but free while a live worker has not tried it. With how soon to look at it again.
    Spared(Duration),
    /// The last attempt has ended, or someone has begun to end the job, and the rest is yet to be done.
    Failing,
    Failed,
}

impl Record {
    /// A hold from now on, after the one in `earlier`.
    pub fn new(holder: &Agent, session: Option<Presence>, lease: Option<Duration>, earlier: Option<Self>) -> Self {
        let renewed = Moment::now();
        Self {
            holder: holder.clone(),
            session,
            lease_ms: lease.map(|lease| lease.as_millis().try_into().unwrap_or(u64::MAX)),
            since_ms: renewed.unix_ms,
            renewed,
            released: false,
            is_picked_up: false,
            ended: None,
            crashed: None,
            spent: earlier.as_ref().and_then(|earlier| earlier.spent.clone()),
            stops: earlier.as_ref().and_then(|earlier| earlier.stops),
            tried: earlier.map(Self::into_holders).unwrap_or_default(),
            failure: None,
            promise: None,
            name: None,
            repository: None,
            note: None,
            is_excused: false,
            sharing: Sharing::default(),
        }
    }

    /// Whether its holder is `agent` on this machine.
    pub fn is_by(&self, agent: &Agent) -> bool {
        self.holder == *agent && self.sharing.machine.is_none()
    }

    /// Why its holder no longer holds it, as a clause.
    pub fn loss(&self) -> Option<String> {
        let (ending, _) = self.ended.as_ref()?;
        self.why_lost(*ending).or_else(|| (*ending == Ending::GivenBack).then(|| "you gave it back".into()))
    }

    /// That also takes up a grant.
    pub fn renewed(mut self, session: Option<Presence>) -> Self {
        self.sharing.grant = None;
        Self { session, renewed: Moment::now(), ..self }
    }

    pub(super) fn end(mut self, ending: Ending) -> Self {
        if self.sharing.grant.is_some() {
            self.is_excused = true;
        } else if ending == Ending::Stopped {
            let stops = self.stops.unwrap_or(0).saturating_add(1);
            self.stops = Some(stops);
            self.is_excused |= stops <= FREE_STOPS;
        }
        self.is_excused |= ending == Ending::TakenBack;
        if self.is_out_of_attempts() {
            self.spent.get_or_insert_with(Moment::now);
        }
        Self { released: true, ended: Some((ending, Moment::now())), ..self }
    }

    /// What to tell the holder, unless the end was its own doing.
    pub(super) fn why_lost(&self, ending: Ending) -> Option<String> {
        // A worker elsewhere is told by its own machine, and one that never took the job up has lost nothing.
        if self.sharing.machine.is_some() || self.sharing.grant.is_some() {
            return None;
        }
        if let Some(why) = &self.sharing.why {
            return Some(why.clone());
        }
        Some(match (ending, self.lease_ms) {
            (Ending::GivenBack | Ending::Stopped, _) => return None,
            (Ending::TakenBack, _) => "its sender took it back".into(),
            (Ending::Died, _) => "your session ended while you held it".into(),
            (Ending::Lapsed, Some(_)) => "its lease ran out before you renewed it".into(),
            (Ending::Lapsed, None) => format!("you did not renew it for {} minutes", LEASE.as_secs() / 60),
        })
    }

    pub(super) fn time_left(&self) -> Option<Duration> {
        self.millis_left(&Moment::now()).map(Duration::from_millis)
    }

    /// Everyone who has made an attempt at it, oldest first.
    pub fn into_holders(self) -> Vec<Agent> {
        self.tried.into_iter().chain((!self.is_excused).then_some(self.holder)).collect()
    }

    /// The hold that it describes, whether or not that lasts.
    pub fn hold(&self) -> Hold {
        self.hold_at(&Moment::now())
    }

    fn hold_at(&self, now: &Moment) -> Hold {
        Hold {
            holder: self.holder.clone(),
            attempt: self.tried.len() + 1,
            is_picked_up: self.is_picked_up,
            since: self.since_ms,
            lapses: self.millis_left(now).map(|left| now.unix_ms.saturating_add(left)),
            has_session: self.session.is_some(),
            note: self.note.clone(),
            machine: self.sharing.machine.as_ref().map(|(_, label)| label.clone()),
        }
    }

    fn millis_left(&self, now: &Moment) -> Option<u64> {
        let millis = |time: Duration| time.as_millis().try_into().unwrap_or(u64::MAX);
        let lease = match (&self.sharing.machine, &self.sharing.grant) {
            (None, None) => self.lease_ms.or(self.session.is_none().then_some(millis(LEASE)))?,
            (None, Some(grant)) => return Some(millis(grant.left(now))),
            (Some(_), _) if self.sharing.is_away => return None,
            (Some(_), None) if !self.sharing.is_finished => millis(patience(self.lease_ms.map(Duration::from_millis))),
            (Some(_), _) => millis(patience(None)),
        };
        Some(lease.saturating_sub(now.millis_since(&self.renewed)))
    }
}

impl Holds {
    /// How the hold has ended, unless it lasts.
    pub(crate) fn ending(&self, record: &Record) -> Result<Option<Ending>> {
        if record.released {
            return Ok(Some(record.ended.as_ref().map_or(Ending::GivenBack, |(ending, _)| *ending)));
        }
        if record.time_left() == Some(Duration::ZERO) {
            return Ok(Some(Ending::Lapsed));
        }
        let Some(session) = &record.session else { return Ok(None) };
        Ok((!session.lasts_into(self.presence(&record.holder)?.as_ref())).then_some(Ending::Died))
    }

    /// The hold that `record` describes, if it lasts.
    pub(crate) fn hold_in(&self, record: &Record) -> Result<Option<Hold>> {
        Ok((record.failure.is_none() && self.ending(record)?.is_none()).then(|| record.hold()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: u64 = 60_000;
    const NOON: u64 = 1_780_000_000_000;

    fn moment(boot: &str, awake_minutes: u64, unix_ms: u64) -> Moment {
        Moment { boot: Some(boot.into()), awake_ms: awake_minutes * MINUTE, unix_ms }
    }

    fn is_held(has_session: bool, lease_minutes: Option<u64>, now: Moment) -> bool {
        let session = has_session.then(|| serde_json::from_str("\"one\"").unwrap());
        let record = Record::new(&Agent::new("w").unwrap(), session, lease_minutes.map(Duration::from_mins), None);
        let record = Record { renewed: moment("a", 100, NOON), ..record };
        record.millis_left(&now) != Some(0)
    }

    #[test]
    fn neither_a_stepped_clock_nor_sleep_ends_a_hold() {
        for (has_session, lease) in [(true, None), (true, Some(120)), (false, None), (false, Some(120))] {
            for time_of_day in [0, NOON + 100_000 * MINUTE] {
                assert!(is_held(has_session, lease, moment("a", 114, time_of_day)));
            }
        }
    }

    #[test]
    fn time_awake_ends_a_hold_with_no_session_or_with_a_lease() {
        assert!(!is_held(false, None, moment("a", 115, NOON)));
        assert!(is_held(true, None, moment("a", 100_000, NOON)));
        for has_session in [false, true] {
            assert!(is_held(has_session, Some(120), moment("a", 219, NOON)));
            assert!(!is_held(has_session, Some(120), moment("a", 220, NOON)));
        }
    }

    #[test]
    fn across_a_reboot_the_time_of_day_counts_unless_it_went_back() {
        assert!(is_held(false, None, moment("b", 1, NOON + 14 * MINUTE)));
        assert!(!is_held(false, None, moment("b", 1, NOON + 15 * MINUTE)));
        assert!(is_held(false, None, moment("b", 14, 0)));
        assert!(!is_held(false, None, moment("b", 15, 0)));
    }
}
