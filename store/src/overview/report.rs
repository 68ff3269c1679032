//! An overview as one agent sees it at one moment, for JSON and as text.

use std::fmt;
use std::time::SystemTime;

use serde::Serialize;

use super::{Member, Overview};
use crate::text::{counted, one_line};
use crate::threads::LastSent;
use crate::{Agent, FileName, Status, format_age, unix_millis};

pub(super) const UNKNOWN: &str = "unknown";

/// Serialises as `st overview --json`.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// Who is looking.
    pub identity: Agent,
    /// That agent's inbox.
    pub inbox: Inbox,
    /// Every agent, with its activity.
    pub members: Vec<Member>,
    /// The latest events, newest first.
    pub recent: Vec<Event>,
}

/// An inbox at a glance.
#[derive(Clone, Debug, Serialize)]
pub struct Inbox {
    /// How many messages wait.
    pub unread: usize,
    /// The one that has waited longest.
    pub oldest: Option<Oldest>,
}

/// The oldest message of an inbox.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Oldest {
    /// Its name.
    pub filename: FileName,
    /// Its sender, or `unknown`.
    pub from: String,
    /// The milliseconds since it was sent.
    pub age_ms: u64,
    /// Its subject.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
}

/// A file that was written lately. Prints as its row, without the age.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    /// `message`, `archive`, `task` or `status`.
    pub kind: &'static str,
    /// Who wrote it, or `unknown`.
    pub identity: String,
    /// A message's recipient.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<Agent>,
    /// The milliseconds since its mtime.
    pub age_ms: u64,
    /// The name of a message or a task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filename: Option<FileName>,
    /// A message's subject, or a task's title.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
}

impl Event {
    pub(super) fn new(kind: &'static str, identity: &str) -> Self {
        Self { kind, identity: identity.into(), target: None, age_ms: 0, filename: None, subject: None }
    }
}

impl Overview {
    /// Every agent with its activity, and its status at `now`.
    pub fn members(&self, now: SystemTime) -> Vec<Member> {
        let members = self.members.iter().map(|gathered| Member {
            status: gathered.status.map_or(Status::Offline, |file| file.effective(now)),
            ..gathered.member.clone()
        });
        members.collect()
    }

    /// What `agent` sees at `now`.
    pub fn report(&self, agent: &Agent, now: SystemTime) -> Report {
        let age = |then: u64| unix_millis(now).saturating_sub(then);
        let own = self.members.iter().find(|gathered| gathered.member.identity == *agent);
        let oldest = own.and_then(|own| own.oldest.clone()).map(|envelope| Oldest {
            filename: envelope.filename,
            from: envelope.from.unwrap_or_else(|| UNKNOWN.into()),
            age_ms: age(envelope.ts),
            subject: envelope.subject,
        });
        let unread = own.and_then(|own| own.member.activity.as_ref()).map_or(0, |activity| activity.inbox);
        Report {
            identity: agent.clone(),
            inbox: Inbox { unread, oldest },
            members: self.members(now),
            recent: self.recent.iter().map(|(then, event)| Event { age_ms: age(*then), ..event.clone() }).collect(),
        }
    }

    /// The text of `st overview` for `agent` at `now`.
    pub fn render(&self, agent: &Agent, now: SystemTime, sent: &LastSent) -> String {
        let report = self.report(agent, now);
        fmt::from_fn(|f| report.write(f, self, unix_millis(now), sent)).to_string()
    }
}

impl Member {
    /// The word for it in a column of statuses. Nobody is behind a queue, so its status would say nothing.
    pub fn standing(&self, is_queue: bool) -> &'static str {
        if is_queue { "queue" } else { self.status.as_str() }
    }
}

impl Report {
    fn write(&self, f: &mut fmt::Formatter<'_>, overview: &Overview, now: u64, sent: &LastSent) -> fmt::Result {
        writeln!(f, "You are {}.\n\nInbox:", self.identity)?;
        match &self.inbox.oldest {
            None => writeln!(f, "  (empty)")?,
            Some(Oldest { from, age_ms, subject, .. }) => {
                let (from, subject) = (one_line(from), one_line(subject.as_deref().unwrap_or("(no subject)")));
                writeln!(
                    f,
                    "  {} new (oldest {} ago: {from} — \"{subject}\")",
                    self.inbox.unread,
                    format_age(*age_ms)
                )?;
            }
        }
        writeln!(f, "\nMembers ({}):", self.members.len())?;
        write_rows(f, &self.members, |member| {
            let activity = member.activity.clone().unwrap_or_default();
            let doing = match (activity.tasks.doing, member.last_deed(sent)) {
                (0, None) => "—".into(),
                (0, Some(then)) => format!("last active {} ago", format_age(now.saturating_sub(then))),
                (count, _) => format!("Working on {}", counted(count, "task")),
            };
            let standing = member.standing(overview.is_queue(&member.identity, Some(sent)));
            let heard = member.doing.as_ref().map(|heard| format!("; {}", heard.describe(now))).unwrap_or_default();
            format!("{:12} {standing:10} {doing}{heard}", member.identity)
        })?;
        writeln!(f, "\nRecent activity:")?;
        write_rows(f, &self.recent, |event| format!("{:5} {event}", format_age(event.age_ms)))
    }
}

fn write_rows<T>(f: &mut fmt::Formatter<'_>, items: &[T], row: impl Fn(&T) -> String) -> fmt::Result {
    if items.is_empty() {
        return writeln!(f, "  (none)");
    }
    items.iter().try_for_each(|item| writeln!(f, "  {}", row(item)))
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let who = one_line(&self.identity);
        let Some(name) = &self.filename else { return write!(f, "{who} status changed") };
        let what = self.subject.as_deref().map_or_else(|| name.to_string(), |subject| one_line(subject).into());
        match &self.target {
            None => write!(f, "task {who}: {what}"),
            Some(target) if self.kind == "archive" => write!(f, "archive {who} → {target} — {what}"),
            Some(target) => write!(f, "{who} → {target} — {what}"),
        }
    }
}
