//! Who is here and what has been happening: the roster, and the dashboard of `st overview`.
//!
//! [`Overview::gather`] reads the tree. [`Overview::report`] and [`Overview::render`] work out ages
//! and stale statuses for any moment, without reading it again.

mod deeds;
mod newest;
mod report;
mod survey;

use std::collections::BTreeSet;
use std::time::SystemTime;

use foldhash::HashMap;
use serde::Serialize;

pub use newest::NewestArchived;
pub use report::{Event, Inbox, Oldest, Report};
pub use survey::Cache;

use self::deeds::Deeds;
use self::survey::Survey;
use crate::gate::States;
use crate::mail::Envelope;
use crate::queues::Listed;
use crate::status::StatusFile;
use crate::tasks::{State, Task};
use crate::threads::LastSent;
use crate::{Agent, Error, FileName, Mail, Mailbox, MessageId, Result, Status, Store, activity, unix_millis};

/// How many recent events an overview shows unless told otherwise.
pub const DEFAULT_RECENT: usize = 10;

/// An agent in the roster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Member {
    /// Its name.
    pub identity: Agent,
    /// Its effective status.
    pub status: Status,
    /// Its display name.
    pub name: Option<String>,
    /// What it has been doing, if that was asked for.
    #[serde(flatten)]
    pub activity: Option<Activity>,
    /// The public part of what its hooks say it is doing, if that was asked for and is known.
    #[serde(rename = "activity", skip_serializing_if = "Option::is_none")]
    pub doing: Option<activity::Activity>,
}

/// What an agent's folders say about it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Activity {
    /// The newest mtime of its status, mail and tasks, in Unix milliseconds. Mail that it is sent moves this, and
    /// not [`Member::last_deed`].
    pub last_activity: Option<u64>,
    /// How many tasks it has in each state.
    pub tasks: TaskCounts,
    /// How many messages wait in its inbox.
    pub inbox: usize,
    #[serde(skip)]
    deeds: Deeds,
}

/// A number of tasks for each [`State`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[allow(missing_docs)]
pub struct TaskCounts {
    pub todo: usize,
    pub doing: usize,
    pub done: usize,
    pub blocked: usize,
    /// Those whose status is none of the four.
    #[serde(skip_serializing_if = "is_zero")]
    pub other: usize,
}

impl TaskCounts {
    fn of(tasks: &[Task]) -> Self {
        let [todo, doing, done, blocked] =
            State::ALL.map(|state| tasks.iter().filter(|task| task.state() == Some(state)).count());
        Self { todo, doing, done, blocked, other: tasks.len() - (todo + doing + done + blocked) }
    }
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Store {
    /// The agents that have not retired, in order, or those whose effective status is `status`. Changes nothing.
    pub fn members(&self, status: Option<Status>) -> Result<Vec<Member>> {
        let members = self.active_agents()?.into_iter().map(|agent| self.member(agent));
        Ok(members.filter(|member| status.is_none_or(|status| member.status == status)).collect())
    }

    /// Like [`members`](Self::members), with each one's [`Activity`].
    pub fn enriched_members(&self, status: Option<Status>) -> Result<Vec<Member>> {
        let mut cache = Cache::default();
        let mut gathering = Gathering::new(self, 0, &mut cache, self.newest_archived(0));
        let mut members: Vec<_> =
            self.members(status)?.into_iter().map(|member| gathering.add(member).member).collect();
        self.add_activities(members.iter_mut());
        Ok(members)
    }

    fn add_activities<'a>(&self, members: impl Iterator<Item = &'a mut Member>) {
        let mut known = HashMap::from_iter(self.activities());
        members.for_each(|member| member.doing = known.remove(&member.identity).map(activity::Activity::public));
    }

    /// What a mount knows, if that covers so many events.
    fn newest_archived(&self, recent: usize) -> Option<Vec<Mail>> {
        (recent <= DEFAULT_RECENT).then(|| self.hinted_newest_archived())?
    }

    fn member(&self, agent: Agent) -> Member {
        Member {
            status: self.status(&agent),
            name: self.display_name(&agent),
            identity: agent,
            activity: None,
            doing: None,
        }
    }
}

/// The state of a whole tree, for any agent to look at.
#[derive(Clone, Debug)]
pub struct Overview {
    members: Vec<Gathered>,
    /// Newest first. Ages are not filled in.
    recent: Vec<(u64, Event)>,
    queues: BTreeSet<Agent>,
    /// The inboxes that are queues unless their agent has sent mail, which takes the whole tree to tell.
    claimed: BTreeSet<Agent>,
}

#[derive(Clone, Debug)]
struct Gathered {
    member: Member,
    status: Option<StatusFile>,
    oldest: Option<Envelope>,
}

impl Overview {
    /// Reads the tree, keeping the `recent` newest events. Memory does not grow with the
    /// archives, of which only the headers that will be shown are read. Keep `cache` for the next call.
    pub fn gather(store: &Store, recent: usize, cache: &mut Cache) -> Result<Self> {
        let mut overview = Self::gather_with(store, recent, cache, store.newest_archived(recent), None)?;
        match store.queues_from_mount() {
            Some(queues) => overview.set_queues(queues),
            None => {
                let listed = Listed::load(store);
                overview.queues = listed.queues(store, |_| Ok::<_, Error>(true))?;
                overview.claimed = listed.queues(store, |_| Ok::<_, Error>(false))?;
            }
        }
        overview.read_activities(store);
        Ok(overview)
    }

    /// Reads what each agent is doing, which changes while the tree does not.
    pub fn read_activities(&mut self, store: &Store) {
        store.add_activities(self.members.iter_mut().map(|gathered| &mut gathered.member));
    }

    /// Says which inboxes are queues, which [`gather_with`](Self::gather_with) does not find out.
    pub fn set_queues(&mut self, queues: BTreeSet<Agent>) {
        self.queues = queues;
    }

    /// Whether `agent`'s inbox is a [queue](crate::queues).
    pub fn is_queue(&self, agent: &Agent, sent: Option<&LastSent>) -> bool {
        self.queues.contains(agent)
            || self.claimed.contains(agent) && sent.is_some_and(|sent| !sent.contains_key(agent))
    }

    /// Reads the tree as [`gather`](Self::gather) does. Given what [`NewestArchived`] found, it looks at nothing else in any archive.
    /// Given `is_ready`, it asks nobody else whether a job that has `after` counts.
    pub fn gather_with(
        store: &Store,
        recent: usize,
        cache: &mut Cache,
        archived: Option<Vec<Mail>>,
        is_ready: Option<&dyn Fn(MessageId) -> bool>,
    ) -> Result<Self> {
        let members = store.members(None)?;
        cache.keep_only(|agent| members.binary_search_by(|member| member.identity.cmp(agent)).is_ok());
        let mut gathering = Gathering { is_ready, ..Gathering::new(store, recent, cache, archived) };
        let members = members.into_iter().map(|member| gathering.add(member)).collect();
        let recent = gathering.recent.into_iter().map(|candidate| candidate.into_event(store)).collect();
        Ok(Self { members, recent, queues: BTreeSet::new(), claimed: BTreeSet::new() })
    }
}

struct Gathering<'a> {
    store: &'a Store,
    limit: usize,
    cache: &'a mut Cache,
    states: States,
    is_ready: Option<&'a dyn Fn(MessageId) -> bool>,
    archived: Option<HashMap<Agent, Vec<FileName>>>,
    recent: Vec<Candidate>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    modified: SystemTime,
    source: Source,
    agent: Agent,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Status,
    Task { name: FileName, title: String },
    Mail(FileName, Mailbox),
}

impl<'a> Gathering<'a> {
    fn new(store: &'a Store, limit: usize, cache: &'a mut Cache, archived: Option<Vec<Mail>>) -> Self {
        let archived = archived.map(|mail| {
            let mut names = HashMap::<_, Vec<_>>::default();
            mail.into_iter().for_each(|mail| names.entry(mail.agent).or_default().push(mail.name));
            names
        });
        Self { store, limit, cache, states: States::new(store), is_ready: None, archived, recent: Vec::new() }
    }

    /// What cannot be read counts as empty: one agent's folder never stops the roster.
    fn add(&mut self, member: Member) -> Gathered {
        let agent = &member.identity;
        let status = self.store.status_file(agent).ok().flatten();
        let tasks = self.store.tasks(agent).unwrap_or_default();
        let mut activity = Activity { tasks: TaskCounts::of(&tasks), ..Activity::default() };
        let mut events: Vec<_> = (tasks.into_iter())
            .map(|task| (task.modified, Source::Task { name: task.name, title: task.title }))
            .chain(status.map(|file| (file.modified, Source::Status)))
            .collect();
        let mut latest = events.iter().map(|(modified, _)| *modified).max();
        activity.deeds.wrote = latest.max(self.store.last_note(agent));
        let mut oldest = None;
        if let Ok(mailboxes) = self.store.mailboxes(agent) {
            for mailbox in Mailbox::BOTH {
                let survey = match self.archived.as_mut().filter(|_| mailbox == Mailbox::Archive) {
                    Some(names) => {
                        &Survey::of_archived(&mailboxes, names.remove(agent).unwrap_or_default(), self.limit)
                    }
                    None => self.cache.survey(&mailboxes, mailbox, self.limit),
                };
                latest = latest.max(survey.latest.as_ref().map(|(time, _)| *time));
                events.extend(survey.newest.iter().map(|(time, name)| (*time, Source::Mail(name.clone(), mailbox))));
                if mailbox == Mailbox::Inbox {
                    let must_ask = self.is_ready.is_none() && !survey.dependents.is_empty();
                    let ready = must_ask.then(|| self.states.ready_in(agent).ok()).flatten().unwrap_or_default();
                    let jobs = survey
                        .dependents
                        .iter()
                        .filter(|id| self.is_ready.map_or_else(|| ready.contains(id), |is_ready| is_ready(**id)));
                    activity.inbox = survey.count + jobs.clone().count();
                    let first = jobs.take(1).map(|id| (id.millis(), id.file_name())).chain(survey.oldest.clone()).min();
                    oldest = first.map(|(_, name)| mailboxes.envelope(mailbox, &name));
                } else {
                    activity.deeds.archived = survey.latest.as_ref().map(|(time, _)| *time);
                }
            }
        }
        activity.last_activity = latest.map(unix_millis);
        self.recent.extend(events.into_iter().map(|(modified, source)| Candidate {
            modified,
            source,
            agent: agent.clone(),
        }));
        self.recent.sort_by(|a, b| b.cmp(a));
        self.recent.truncate(self.limit);
        Gathered { member: Member { activity: Some(activity), ..member }, status, oldest }
    }
}

impl Candidate {
    fn into_event(self, store: &Store) -> (u64, Event) {
        let event = Event::new("status", self.agent.as_str());
        let event = match self.source {
            Source::Status => event,
            Source::Task { name, title } => Event { kind: "task", filename: Some(name), subject: Some(title), ..event },
            Source::Mail(name, mailbox) => {
                let Envelope { from, subject, .. } =
                    store.envelope(&Mail { agent: self.agent.clone(), mailbox, name: name.clone() });
                let kind = if mailbox == Mailbox::Inbox { "message" } else { "archive" };
                let event = Event::new(kind, from.as_deref().unwrap_or(report::UNKNOWN));
                Event { target: Some(self.agent), filename: Some(name), subject, ..event }
            }
        };
        (unix_millis(self.modified), event)
    }
}
