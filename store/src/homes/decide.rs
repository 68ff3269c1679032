//! What a machine does about what the others say.
//!
//! A home frees a job only when it is told how the claim ended, or by silence, which the record itself measures.
//! A worker gives a job up only when the home says that its claim has ended. A missing line means nothing, since an
//! old snapshot may come back at any time.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{Entry, How, Key, Known, View, Whereabouts};
use crate::holds::{Ask, Ending, Moment};

/// How long a home waits for the archived copy of a job that is finished elsewhere, so that the answer comes first.
pub(crate) const FOR_THE_ARCHIVE: Duration = Duration::from_mins(1);
/// A machine that has said nothing new for so long is given no job.
const ASK_LIFE: Duration = Duration::from_mins(10);

/// The steps of one look may call for others: a claim moves, ends, is replaced, and then an ask is settled.
pub(crate) const ROUNDS: usize = 8;

/// One change to local records. Each is made only if the record is still as the view had it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// The queue's home has moved to this machine, or away from it.
    Move(Key),
    /// Records another machine's claim on a job that is free here, or brings that record up to date.
    Copy(Entry),
    /// Renews a claim for its holder's machine, which has this stamp.
    Hear(Entry, Option<Moment>),
    /// Notes that the holder's machine has archived the job.
    HearFinished(Key),
    /// Archives that job here too.
    Archive(Key),
    End(Key, How),
    /// Keeps a grant for the worker that asked, if its attachments are here, and removes the ask.
    Accept(Entry),
    Withdraw(Ask),
    /// Removes the record of a job that is archived. Its holder is told if it had lost it so, or if the job failed.
    Forget(Key, Option<How>),
    /// Removes a record whose holder need not be told.
    Drop(Key),
}

/// An ask that a home may give a job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Open {
    pub ask: Ask,
    pub machine: String,
    pub label: String,
    pub stamp: Moment,
}

impl View<'_> {
    /// At most one step for each record. They may call for more, so look again once they are taken.
    pub fn steps(&self) -> Vec<Step> {
        let mut steps = Vec::new();
        let mut touched = BTreeSet::new();
        for (job, known) in &self.records {
            let step = self.step_on(known);
            touched.extend(step.is_some().then_some((&job.0, &job.1)));
            steps.extend(step);
        }
        let adopted = self.reported().into_iter().filter(|entry| self.is_adopted(entry));
        for entry in adopted.chain(self.listed().filter(|entry| self.is_copied(entry))) {
            let key = &entry.key;
            if self.place(key) == Whereabouts::Inbox && touched.insert((&key.ask.queue, &key.job)) {
                steps.push(Step::Copy(entry.clone()));
            }
        }
        // What is free, and so whether an ask stands, is known only once the records are up to date.
        if steps.is_empty() {
            steps.extend(self.asks.iter().filter_map(|ask| self.step_for(ask)));
        }
        steps
    }

    /// The asks of other machines that no claim has answered, the longest waiting of each machine first.
    pub fn open_asks(&self) -> Vec<Open> {
        let mut open = Vec::new();
        for (id, other) in self.others {
            let Some((stamp, read)) = self.memory.read.get(id) else { continue };
            let own = self.records.values().map(|known| &known.entry.key);
            let answered: BTreeSet<_> =
                own.chain(self.memory.said.keys()).filter(|key| key.machine == *id).map(|key| &key.ask).collect();
            let is_fresh = self.now.at_most_since(read) < ASK_LIFE;
            let mut asks = other.asks.clone();
            asks.retain(|ask| is_fresh && self.is_home(&ask.queue) && !answered.contains(ask));
            asks.sort_by_key(|ask| ask.ticket);
            let asked = |ask| Open { ask, machine: id.clone(), label: other.label.clone(), stamp: stamp.clone() };
            open.extend(asks.into_iter().map(asked).enumerate());
        }
        // The machines take turns.
        open.sort_by_key(|(rank, _)| *rank);
        open.into_iter().map(|(_, open)| open).collect()
    }

    pub(super) fn step_on(&self, known: &Known) -> Option<Step> {
        let key = &known.entry.key;
        let lasts = known.end.is_none();
        let is_away = self.is_away(&key.ask.queue);
        let is_copy = lasts && known.is_away && key.machine != self.me;
        let is_gone = !(lasts && key.machine == self.me) && self.place(key) != Whereabouts::Inbox;
        if known.is_closing {
            None
        } else if is_gone || is_copy && !is_away && !self.comes_first(key) {
            // A new home's copies may be behind what is said now.
            Some(Step::Drop(key.clone()))
        } else if is_away != known.is_away {
            Some(Step::Move(key.clone()))
        } else if is_away {
            self.step_away(known)
        } else {
            self.step_at_home(known)
        }
    }

    /// Whether this is the claim that a new home would adopt for its job.
    fn comes_first(&self, key: &Key) -> bool {
        let mut keys = self.reported().into_iter().map(|entry| &entry.key);
        keys.find(|other| other.ask.queue == key.ask.queue && other.job == key.job) == Some(key)
    }

    fn step_at_home(&self, known: &Known) -> Option<Step> {
        let key = &known.entry.key;
        let holder = self.others.get(&key.machine);
        let said = holder.and_then(|holder| holder.end(key));
        match self.place(key) {
            Whereabouts::Inbox => {}
            Whereabouts::Archive => return (key.machine == self.me).then(|| Step::Forget(key.clone(), None)),
            Whereabouts::Absent => return None,
        }
        if said == Some(How::Finished) || known.finished.is_some() {
            let is_overdue = |since: &Moment| self.now.at_most_since(since) >= FOR_THE_ARCHIVE;
            return match &known.finished {
                None if known.end.is_none() => Some(Step::HearFinished(key.clone())),
                since => since.as_ref().is_none_or(is_overdue).then(|| Step::Archive(key.clone())),
            };
        }
        if known.end.is_some() {
            return None;
        }
        let taken_back = How::Ended(Ending::TakenBack);
        if let Some(how) =
            said.or(self.others.values().find_map(|other| other.end(key).filter(|how| *how == taken_back)))
        {
            return Some(Step::End(key.clone(), how));
        }
        let holder = holder?;
        let entry = holder.entry(key)?;
        let is_news = holder.stamp != known.heard
            || entry.note != known.entry.note
            || entry.grant.is_none() && known.entry.grant.is_some();
        is_news.then(|| Step::Hear(entry.clone(), holder.stamp.clone()))
    }

    fn step_away(&self, known: &Known) -> Option<Step> {
        let key = known.end.is_none().then_some(&known.entry.key)?;
        let home = self.word_on(&key.ask.queue);
        let listed = home.and_then(|home| home.entry(key));
        if key.machine != self.me {
            return match listed {
                Some(entry) if entry.note == known.entry.note => None,
                Some(entry) => Some(Step::Copy(entry.clone())),
                None => Some(Step::End(key.clone(), How::Declined)),
            };
        }
        let loss = home.and_then(|home| home.end(key)).filter(|how| *how != How::Finished);
        match loss {
            // Only the home knows whether it was archived by its holder, or by another after it was lost.
            _ if self.place(key) == Whereabouts::Archive => listed.is_none().then(|| Step::Forget(key.clone(), loss)),
            Some(how) => Some(Step::End(key.clone(), how)),
            None => (known.entry.grant.is_some() && !self.tree.is_wanted(&key.ask))
                .then(|| Step::End(key.clone(), How::Declined)),
        }
    }

    /// A claim that began under another home, or that this one has forgotten, stands if the job is free.
    fn is_adopted(&self, entry: &Entry) -> bool {
        let key = &entry.key;
        self.on_job(key).is_none_or(|known| !known.is_taken() && known.entry.key != *key)
            // The job was only missing for a while, as after a backup was restored.
            && self.memory.said.end(key).is_none_or(|how| how == How::Finished)
    }

    fn is_copied(&self, entry: &Entry) -> bool {
        let key = &entry.key;
        key.machine != self.me
            && self.on_job(key).is_none_or(|known| !known.is_taken())
            && self.memory.said.end(key).is_none()
    }

    fn step_for(&self, ask: &Ask) -> Option<Step> {
        let withdraw = Some(Step::Withdraw(ask.clone()));
        let answers = |key: &Key| key.machine == self.me && key.ask == *ask;
        let home = self.word_on(&ask.queue);
        if !self.is_away(&ask.queue)
            || self.records.values().any(|known| answers(&known.entry.key))
            || home.is_some_and(|home| home.ends.iter().any(|end| answers(&end.key)))
            || !self.tree.is_wanted(ask)
        {
            return withdraw;
        }
        let Some(entry) = home.and_then(|home| home.claims.iter().find(|entry| answers(&entry.key))) else {
            let is_free =
                |job: &_| self.records.get(&(ask.queue.clone(), Clone::clone(job))).is_none_or(|it| !it.is_taken());
            return withdraw.filter(|_| !self.tree.ready(&ask.queue).iter().any(is_free));
        };
        let key = &entry.key;
        if entry.grant.as_ref().is_none_or(|grant| grant.left(&self.now).is_zero())
            || self.place(key) == Whereabouts::Archive
        {
            return withdraw;
        }
        let is_here =
            self.on_job(key).is_none_or(|known| !known.is_taken()) && self.tree.ready(&ask.queue).contains(&key.job);
        is_here.then(|| Step::Accept(entry.clone()))
    }
}
