//! Jobs by the documented rules alone. Every state is worked out anew from the list of messages.

use super::commands::{Command, Job, Word};

pub const QUEUE: &str = "workers";
pub const WORKERS: [&str; 2] = ["bob", "carol"];

/// The rule that refuses a command.
pub type Refusal = &'static str;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    High,
    #[default]
    Normal,
    Low,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Written,
    /// The answer that a finish sent.
    Finishing,
    /// The report of a failure.
    Report,
}

/// Messages name each other by their places in the list, which is in the order of sending.
#[derive(Clone, Debug, Default)]
pub struct Message {
    /// The mount chooses it.
    pub id: String,
    pub kind: Kind,
    pub from: &'static str,
    pub to: &'static str,
    pub name: Option<&'static str>,
    pub after: Vec<usize>,
    pub parent: Option<usize>,
    pub priority: Priority,
    pub is_archived: bool,
    /// It went straight to the archive, beside its parent.
    pub is_filed: bool,
    pub is_finished: bool,
    pub holder: Option<&'static str>,
}

impl Message {
    pub fn path(&self) -> String {
        format!("{}/{}/{}.md", self.to, if self.is_archived { "archive" } else { "inbox" }, self.id)
    }
}

#[derive(Default)]
pub struct Model {
    pub messages: Vec<Message>,
}

fn unless(is_broken: bool, rule: Refusal) -> Result<(), Refusal> {
    if is_broken { Err(rule) } else { Ok(()) }
}

impl Model {
    pub fn all(&self) -> impl DoubleEndedIterator<Item = (usize, &Message)> {
        self.messages.iter().enumerate()
    }

    fn replies(&self, job: usize) -> impl Iterator<Item = (usize, &Message)> {
        self.all().filter(move |(_, reply)| reply.parent == Some(job))
    }

    fn report(&self, job: usize) -> Option<usize> {
        self.replies(job).find(|(_, reply)| reply.kind == Kind::Report).map(|(report, _)| report)
    }

    /// The job itself, unless it has failed and its sender has since sent one of the same name.
    fn standing_for(&self, job: usize) -> usize {
        let Message { from, name, .. } = self.messages[job];
        let is_retry = |(later, other): &(usize, &Message)| {
            name.is_some() && (other.from, other.name) == (from, name) && self.report(job).is_some_and(|at| *later > at)
        };
        self.all().find(is_retry).map_or(job, |(retry, _)| self.standing_for(retry))
    }

    pub fn awaited(&self, job: usize) -> Vec<usize> {
        let mut awaited: Vec<_> = self.messages[job].after.iter().map(|named| self.standing_for(*named)).collect();
        awaited.sort_unstable();
        awaited.dedup();
        awaited
    }

    pub fn state(&self, job: usize) -> &'static str {
        let message = &self.messages[job];
        if self.report(job).is_some() {
            return "failed";
        }
        if message.is_archived {
            let is_answered = self.replies(job).any(|(_, reply)| reply.from != message.from);
            return if is_answered || message.is_finished { "done" } else { "archived" };
        }
        let states: Vec<_> = self.awaited(job).into_iter().map(|awaited| self.state(awaited)).collect();
        match message.holder {
            _ if states.contains(&"failed") || states.contains(&"blocked") => "blocked",
            _ if states.iter().any(|state| *state != "done") => "waiting",
            Some(_) => "doing",
            None => "ready",
        }
    }

    fn is_held_back(&self, job: usize) -> bool {
        matches!(self.state(job), "waiting" | "blocked")
    }

    fn leads_to(&self, job: usize, target: usize) -> bool {
        !self.messages[job].is_archived
            && self.awaited(job).into_iter().any(|awaited| awaited == target || self.leads_to(awaited, target))
    }

    /// Changes nothing if it refuses. A message that it adds has no id yet.
    pub fn take(&mut self, by: &'static str, command: &Command) -> Result<(), Refusal> {
        match *command {
            Command::Send(ref job) => self.send(by, job),
            Command::Work => {
                let next = self.next_for(by).ok_or("no work")?;
                self.messages[next].holder = Some(by);
                Ok(())
            }
            Command::Finish(job, _) => self.finish(by, job),
            Command::Fail(job, _) => self.fail(by, job),
            Command::Archive(job) => {
                self.may_take(by, job)?;
                self.archive(job);
                Ok(())
            }
            Command::Reply(job) => {
                self.reply(by, job);
                Ok(())
            }
        }
    }

    fn send(&mut self, from: &'static str, job: &Job) -> Result<(), Refusal> {
        let named = |word: &Word| match *word {
            Word::Id(message) | Word::Ending(message) => Ok(message),
            Word::Name(name) if Some(name) == job.name => Err("waits for itself"),
            Word::Name(name) => {
                let newest = self.all().rfind(|(_, other)| (other.from, other.name) == (from, Some(name)));
                newest.map(|(newest, _)| newest).ok_or("unknown name")
            }
        };
        let after = job.after.iter().map(named).collect::<Result<_, _>>()?;
        let Job { to, name, priority, .. } = *job;
        self.messages.push(Message { from, to, name, after, priority, ..Message::default() });
        let new = self.messages.len() - 1;
        unless(self.leads_to(new, new), "cycle").inspect_err(|_| _ = self.messages.pop())
    }

    fn may_take(&self, by: &str, job: usize) -> Result<(), Refusal> {
        let Message { to, holder, .. } = self.messages[job];
        unless(self.is_held_back(job), "held back")?;
        unless(holder.is_some_and(|holder| holder != by), "another holds it")?;
        unless(to != by && to != QUEUE, "another's inbox")
    }

    fn archive(&mut self, job: usize) {
        self.messages[job].is_archived = true;
        self.messages[job].holder = None;
    }

    fn finish(&mut self, by: &'static str, job: usize) -> Result<(), Refusal> {
        let Message { from, kind, is_archived, .. } = self.messages[job];
        unless(matches!(self.state(job), "done" | "failed"), "it has ended")?;
        if !(is_archived && from == by) {
            self.may_take(by, job)?;
        }
        self.archive(job);
        self.messages[job].is_finished = true;
        if kind == Kind::Written && from != by {
            let answer = Message { kind: Kind::Finishing, from: by, to: from, parent: Some(job), ..Message::default() };
            self.messages.push(answer);
        }
        Ok(())
    }

    fn fail(&mut self, by: &'static str, job: usize) -> Result<(), Refusal> {
        let Message { from, to, kind, holder, .. } = self.messages[job];
        unless(matches!(self.state(job), "done" | "failed"), "it has ended")?;
        unless(by != from && by != holder.unwrap_or(to), "not its to fail")?;
        self.archive(job);
        let is_filed = by == from || kind == Kind::Report;
        self.messages.push(Message {
            kind: Kind::Report,
            from: to,
            to: if is_filed { to } else { from },
            parent: Some(job),
            priority: Priority::High,
            is_archived: is_filed,
            is_filed,
            ..Message::default()
        });
        Ok(())
    }

    /// It is written beside a queue's job, and otherwise in the writer's own inbox.
    fn reply(&mut self, by: &'static str, job: usize) {
        let Message { from, to, holder, is_archived, .. } = self.messages[job];
        let recipient = if by != from { from } else { holder.filter(|_| to == QUEUE).unwrap_or(to) };
        let is_filed = recipient == QUEUE && !is_archived;
        let reply = Message { from: by, to: recipient, parent: Some(job), ..Message::default() };
        self.messages.push(Message { is_archived: is_filed, is_filed, ..reply });
    }

    /// What `.st/work` gives.
    pub fn next_for(&self, agent: &str) -> Option<usize> {
        let rank = |(job, message): (usize, &Message)| {
            let is_held = message.holder == Some(agent);
            let rank = match message.priority {
                _ if message.is_archived || self.is_held_back(job) => return None,
                Priority::Low if message.to == agent => 3,
                _ if message.to == agent => 0,
                _ if is_held => 1,
                _ if message.to == QUEUE && message.holder.is_none() && WORKERS.contains(&agent) => 2,
                _ => return None,
            };
            Some((rank, message.priority, !is_held, job))
        };
        self.all().filter_map(rank).min().map(|(.., job)| job)
    }

    /// The first cells of `INBOX`.
    pub fn inbox(&self, agent: &str) -> Vec<String> {
        let row = |(job, message): (usize, &Message)| match message.priority {
            _ if message.is_archived || self.is_held_back(job) => None,
            Priority::High if message.to == agent => Some((0, format!("{}.md", message.id))),
            _ if message.to == agent => Some((2, format!("{}.md", message.id))),
            _ => (message.holder == Some(agent)).then(|| (1, message.path())),
        };
        let mut rows: Vec<_> = self.all().filter_map(row).collect();
        rows.sort_unstable();
        rows.into_iter().map(|(_, cell)| cell).collect()
    }

    /// The rows of `BOARD`, as far as they say what a job is and who holds it: the open in order, and the ended.
    pub fn board(&self, reader: &str) -> [Vec<String>; 2] {
        let mut rows = Vec::new();
        for (job, message) in self.all() {
            let state = self.state(job);
            // Once a follow-up lies in the archive, only an answer tells it from a note on its parent.
            let is_aside = message.is_filed || message.parent.is_some() && state == "archived";
            if message.name.is_none() && message.after.is_empty() && (message.to != QUEUE || is_aside) {
                continue;
            }
            let order = ["own", "doing", "blocked", "ready", "waiting"];
            let kind = if state == "ready" && message.to == reader { "own" } else { state };
            let label = message.name.map_or_else(|| format!("text {job}"), String::from);
            let holder = message.holder.map(|holder| format!("\t{holder}")).unwrap_or_default();
            rows.push((order.iter().position(|other| *other == kind), format!("{state}\t{label}{holder}")));
        }
        rows.sort_by_key(|(rank, _)| *rank);
        [true, false].map(|is_open| {
            rows.iter().filter(|(rank, _)| rank.is_some() == is_open).map(|(_, row)| row.clone()).collect()
        })
    }
}
