//! The index's side of the [graph of jobs](crate::plan): how each message ended, from its place, its replies and its
//! markers.

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::{Copies, Index, Spot};
use crate::plan::{Facts, Job, JobState, Marker, Outcome, Stall};
use crate::{Agent, Error, FileName, Mail, Mailbox, Mailboxes, MessageId, Store, unix_millis};

impl Index {
    /// Any message, seen as a job. Plain mail in an inbox is ready.
    pub fn job(&self, id: MessageId) -> Option<Job> {
        let facts = self.facts(id)?;
        Some(Job {
            id,
            mail: self.locate(&id.file_name())?,
            name: facts.terms.as_ref().and_then(|terms| terms.name.as_deref()).map(String::from),
            state: self.job_state(id)?,
            ended: facts.outcome.map(|outcome| outcome.millis),
            answer: self.last_word(id),
            after: self.plan.awaited(id, &facts),
            sender: facts.sender,
        })
    }

    /// The state of any message, seen as a job. The index knows no claims, so it is never `Doing`.
    pub fn job_state(&self, id: MessageId) -> Option<JobState> {
        let of_plain_mail = || self.outcome(id).map_or(JobState::Ready, |outcome| outcome.state);
        self.plan.state(id).or_else(|| self.contains(id).then(of_plain_mail))
    }

    /// Whether the message has `job` or `after` in its header, or lies in one of the [queues](Self::set_queues).
    pub fn is_job(&self, id: MessageId) -> bool {
        let is_queued = |copy: &super::Copy| self.queues.contains(&copy.spot.agent) && !self.is_aside(id, copy);
        self.forest.get(id).is_some_and(|copies| copies.0.iter().any(|copy| copy.terms.is_some() || is_queued(copy)))
    }

    /// Whether the message names anything to wait for.
    pub(crate) fn has_after(&self, id: MessageId) -> bool {
        self.first_copy(id).and_then(|copy| copy.terms.as_ref()).is_some_and(|terms| !terms.after.is_empty())
    }

    /// `sender`'s newest job of this name: all its copies, if it went to a group.
    pub fn newest_named(&self, sender: &Agent, name: &str) -> Vec<MessageId> {
        self.plan.newest_named(sender, name)
    }

    /// Every sender's jobs of this name, oldest first.
    pub fn named(&self, name: &str) -> Vec<MessageId> {
        self.plan.named(name)
    }

    /// The names of `sender`'s jobs, in no order.
    pub fn job_names(&self, sender: &Agent) -> impl Iterator<Item = &str> + use<'_> {
        self.plan.names_of(sender)
    }

    /// The jobs in `inbox` that are waiting, ready or blocked, oldest first.
    pub fn jobs_in(&self, state: JobState, inbox: &Agent) -> impl Iterator<Item = MessageId> + use<'_> {
        self.plan.open_in(state, inbox).into_iter().flatten().copied()
    }

    /// How many [`jobs_in`](Self::jobs_in) gives.
    pub fn count_jobs(&self, state: JobState, inbox: &Agent) -> usize {
        self.plan.open_in(state, inbox).map_or(0, BTreeSet::len)
    }

    /// The inboxes for which [`jobs_in`](Self::jobs_in) gives any, in order.
    pub fn inboxes_with(&self, state: JobState) -> impl Iterator<Item = &Agent> {
        self.plan.inboxes_with(state)
    }

    /// The jobs that have ended, the latest first.
    pub fn latest_ended(&self) -> impl ExactSizeIterator<Item = MessageId> {
        self.plan.latest_ended()
    }

    /// The open jobs that wait directly for `id`, oldest first.
    pub fn waiters(&self, id: MessageId) -> Vec<MessageId> {
        self.plan.waiters(id).collect()
    }

    /// Whether a job of this name and with this `after`, if it were sent now, would wait for itself.
    pub fn would_cycle(&self, sender: &Agent, name: &str, after: &[MessageId]) -> bool {
        self.plan.would_cycle(sender, name, after)
    }

    /// Rings of open jobs, in each of which every job waits for the next.
    pub fn cycles(&self) -> Vec<Vec<MessageId>> {
        self.plan.cycles()
    }

    /// The words in the `after` of open jobs that stand for nothing, and so hold nothing back.
    pub fn unknown_words(&self) -> Vec<(MessageId, String)> {
        self.plan.unknown_words()
    }

    /// What a trim must keep: the messages that open jobs name, their retries, and the replies to both.
    pub fn spared(&self) -> HashSet<MessageId> {
        self.plan.all_awaited().flat_map(|id| self.replies(id).chain([id])).collect()
    }

    /// The jobs that will not start until somebody acts, by what holds them up.
    pub fn stalls(&self) -> Vec<Stall> {
        self.plan.stalls()
    }

    /// Says which inboxes are queues, so that all their messages count as jobs. A change goes through every message.
    pub fn set_queues(&mut self, queues: &BTreeSet<Agent>) {
        let numbers: HashSet<_> = queues.iter().map(|queue| self.number(queue)).collect();
        let changed: HashSet<_> = numbers.symmetric_difference(&self.queues).copied().collect();
        self.queues = numbers;
        if !changed.is_empty() {
            self.replan_where(|copies| copies.0.iter().any(|copy| changed.contains(&copy.spot.agent)));
        }
    }

    /// Whether this is a reply to a job that was filed with it, and is no job itself. A follow-up that was sent to
    /// the queue ends up in the same place, but with an answer or a marker.
    fn is_aside(&self, id: MessageId, copy: &super::Copy) -> bool {
        let parent = copy.link.filter(|link| !link.is_group_copy()).and_then(|link| self.forest.get(link.target()));
        copy.spot.mailbox == Mailbox::Archive
            && parent.is_some_and(|parent| parent.0.iter().any(|other| other.spot.agent == copy.spot.agent))
            && self.outcome(id).is_none_or(|outcome| outcome.state == JobState::Archived)
    }

    fn facts(&self, id: MessageId) -> Option<Facts> {
        let copy = self.first_copy(id)?;
        Some(Facts {
            inbox: self.agents.get(copy.spot.agent as usize)?.clone(),
            sender: self.sender(id).cloned(),
            terms: copy.terms.clone(),
            is_job: self.is_job(id),
            outcome: self.outcome(id),
        })
    }

    fn outcome(&self, id: MessageId) -> Option<Outcome> {
        let marked = |marker| self.markers.get(&(id, marker)).copied();
        let ended = |state, millis: u64| Some(Outcome { state, millis: millis.max(id.millis()) });
        if let Some(millis) = self.report_on(id).map(MessageId::millis).or_else(|| marked(Marker::Failed)) {
            return ended(JobState::Failed, millis);
        }
        self.is_archived(id).filter(|is_archived| *is_archived)?;
        match self.final_answer(id).map(MessageId::millis).max(marked(Marker::Finished)) {
            Some(millis) => ended(JobState::Done, millis),
            None => ended(JobState::Archived, 0),
        }
    }

    pub(super) fn report_on(&self, id: MessageId) -> Option<MessageId> {
        self.replies(id).filter(|reply| self.first_copy(*reply).is_some_and(|copy| copy.is_report)).min()
    }

    /// The answer that finished the message, or else the newest from someone other than its sender.
    fn final_answer(&self, id: MessageId) -> Option<MessageId> {
        let sender = self.first_copy(id)?.from;
        let replies = self.replies(id).filter_map(|reply| Some((reply, self.first_copy(reply)?)));
        let answers = replies.filter(|(_, copy)| !copy.is_report && (copy.is_finishing || copy.from != sender));
        answers.max_by_key(|(reply, copy)| (copy.is_finishing, *reply)).map(|(reply, _)| reply)
    }

    fn last_word(&self, id: MessageId) -> Option<Mail> {
        let message = |reply: Option<MessageId>| self.locate(&reply?.file_name());
        let marker = |marker: Marker| self.locate(&marker.file_name(id));
        let answer = self.final_answer(id);
        let finishing = answer.filter(|answer| self.first_copy(*answer).is_some_and(|copy| copy.is_finishing));
        (message(self.report_on(id)).or_else(|| marker(Marker::Failed)))
            .or_else(|| message(finishing))
            .or_else(|| marker(Marker::Finished))
            .or_else(|| message(answer))
    }

    /// Tells the graph of whatever has changed for `id`. Returns the jobs whose state that changed.
    pub(super) fn replan(&mut self, id: MessageId) -> Vec<(Agent, MessageId)> {
        if !self.plan.cares_for(id) && !self.is_job(id) {
            return Vec::new();
        }
        let facts = self.facts(id);
        let mut changed = Vec::new();
        for awaited in facts.iter().filter_map(|facts| facts.terms.as_ref()).flat_map(|terms| terms.ids()) {
            // Jobs are told of in their own turn, or a chain would be followed to its start.
            if self.plan.state(awaited).is_none() && !self.is_job(awaited) {
                changed.extend(self.plan.set(awaited, self.facts(awaited)));
            }
        }
        changed.extend(self.plan.set(id, facts));
        changed
    }

    fn replan_where(&mut self, is_wanted: impl Fn(&Copies) -> bool) {
        let mut ids: Vec<_> = self.forest.iter().filter(|(_, copies)| is_wanted(copies)).map(|(id, _)| id).collect();
        // In this order a job nearly always comes after what it waits for, and is judged once.
        ids.sort_unstable();
        ids.into_iter().for_each(|id| _ = self.replan(id));
    }

    /// Makes the graph, once a scan has added every message.
    pub(super) fn plan_all(&mut self, store: &Store) {
        let markers = self.attachments.iter().filter(|(name, _)| Marker::of(name).is_some());
        let markers = markers.filter_map(|(name, _)| self.locate(name)).collect();
        self.look_for_markers(store, markers);
        self.replan_where(|copies| copies.0.iter().any(|copy| copy.terms.is_some()));

        // A job that failed during the scan may have been seen in the archive, and its marker missed.
        let done = self.plan.all_awaited().filter(|id| self.plan.state(*id) == Some(JobState::Done));
        let doubtful =
            done.filter_map(|id| Some(Mail { name: Marker::Failed.file_name(id), ..self.locate(&id.file_name())? }));
        let doubtful = doubtful.collect();
        self.look_for_markers(store, doubtful).into_iter().for_each(|id| _ = self.replan(id));
    }

    /// Returns the messages whose marker is there.
    fn look_for_markers(&mut self, store: &Store, mut markers: Vec<Mail>) -> Vec<MessageId> {
        let mut found = Vec::new();
        markers.sort_unstable_by(|one, other| one.agent.cmp(&other.agent));
        for markers in markers.chunk_by(|one, other| one.agent == other.agent) {
            match store.mailboxes(&markers[0].agent) {
                Ok(mailboxes) => {
                    found.extend(markers.iter().filter_map(|mail| self.look_for_marker(&mailboxes, &mail.name)))
                }
                Err(error) => self.is_provisional |= error.is_shortage(),
            }
        }
        found
    }

    /// Looks again at a name, if it is a marker's. Returns its message if it is there.
    pub(super) fn look_for_marker(&mut self, mailboxes: &Mailboxes, name: &FileName) -> Option<MessageId> {
        let key = name.family().zip(Marker::of(name))?;
        let agent = self.number(mailboxes.agent());
        for mailbox in [Mailbox::Archive, Mailbox::Inbox] {
            let meta = mailboxes.dir(mailbox).map_or(Ok(None), |dir| dir.stat_file(name));
            self.is_provisional |= meta.as_ref().is_err_and(Error::is_shortage);
            if let Ok(Some(meta)) = meta {
                self.set_attachment(name, agent, Some(Spot { agent, mailbox }));
                self.markers.insert(key, unix_millis(meta.modified));
                return Some(key.0);
            }
        }
        self.set_attachment(name, agent, None);
        if !self.attachments.contains_key(name) {
            self.markers.remove(&key);
        }
        None
    }
}
