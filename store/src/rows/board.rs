//! `BOARD`: every open job, and then the latest that ended.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Page, age, cut, first_line, headline};
use crate::claims::Claim;
use crate::plan::{Awaited, Job, JobState};
use crate::text::counted;
use crate::threads::Index;
use crate::{Agent, Document, FileName, Hold, Mail, Message, Result, Store};

/// The most jobs that a detail names.
const MOST_NAMED: usize = 4;

/// One job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BoardRow {
    /// How far it has got.
    pub state: JobState,
    /// The `job` of its header.
    pub name: Option<String>,
    /// The subject, or else the first line.
    pub headline: String,
    /// The file's name.
    pub filename: FileName,
    /// Its sender.
    pub from: Option<Agent>,
    /// Whose inbox it was sent to.
    pub to: Agent,
    /// Whether that is a queue.
    pub is_queue: bool,
    /// Who holds it or has answered it, or else `to`.
    pub who: Agent,
    /// The label of its holder's machine, if that is another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine: Option<String>,
    /// When it ended, or else was claimed, or else was sent, in Unix milliseconds.
    pub since: u64,
    /// What it waits for, its holder's last note, or its answer's first line.
    pub detail: String,
    /// The file names of all that it waits for, done or not.
    pub after: Vec<FileName>,
    /// The path of its answer, or of the report of its failure, from the root.
    pub answer: Option<String>,
}

impl BoardRow {
    /// Its name, or else its headline, on one line.
    pub fn label(&self) -> String {
        cut(self.name.as_ref().unwrap_or(&self.headline))
    }

    /// State, label, who, age at `now`, and detail.
    pub fn cells(&self, now: u64) -> [String; 5] {
        let mark = if self.is_queue && self.who == self.to { " (queue)" } else { "" };
        let who = format!("{}{mark}{}", self.who, Hold::remark_on(self.machine.as_deref()));
        [self.state.to_string(), self.label(), who, age(self.since, now), self.detail.clone()]
    }
}

impl Page<Job> {
    /// The first `limit` jobs of the board. No file is read, so that a shared index is held only briefly, and the
    /// time does not grow with the jobs that are left out.
    ///
    /// Those that are ready in `reader`'s own inbox come first. Then come the claimed, the blocked, the ready and the
    /// waiting, each oldest first, and then those that ended, the latest first.
    pub fn of_jobs(index: &Index, claims: &[Claim], reader: Option<&Agent>, limit: usize) -> Self {
        let claimed = claims.iter().filter_map(|claim| claim.filename.message_id());
        let claimed: BTreeSet<_> =
            claimed.filter(|id| index.is_job(*id) && index.job_state(*id) == Some(JobState::Ready)).collect();
        let oldest = |state, is_wanted: &dyn Fn(&Agent) -> bool| {
            let of_inbox = |inbox| index.jobs_in(state, inbox).filter(|id| !claimed.contains(id)).take(limit);
            BTreeSet::from_iter(index.inboxes_with(state).filter(|inbox| is_wanted(inbox)).flat_map(of_inbox))
        };
        let open = [
            oldest(JobState::Ready, &|inbox| Some(inbox) == reader),
            claimed.clone(),
            oldest(JobState::Blocked, &|_| true),
            oldest(JobState::Ready, &|inbox| Some(inbox) != reader),
            oldest(JobState::Waiting, &|_| true),
        ];
        let ids = open.into_iter().flatten().chain(index.latest_ended());
        let rows: Vec<_> = ids.take(limit).filter_map(|id| index.job(id)).collect();
        let count_open = |state| index.inboxes_with(state).map(move |inbox| index.count_jobs(state, inbox));
        let count: usize =
            [JobState::Ready, JobState::Blocked, JobState::Waiting].into_iter().flat_map(count_open).sum();
        Self { left: (count + index.latest_ended().len()).saturating_sub(rows.len()), rows }
    }

    /// Reads each job's headline and answer.
    pub fn describe(self, store: &Store, claims: &[Claim], queues: &BTreeSet<Agent>) -> Result<Page<BoardRow>> {
        let holds: BTreeMap<_, _> = claims.iter().map(|claim| ((&claim.queue, &claim.filename), &claim.hold)).collect();
        let row = |job: Job| {
            let hold = holds.get(&(&job.mail.agent, &job.mail.name)).copied().filter(|_| job.state == JobState::Ready);
            describe(store, job, hold, queues)
        };
        Ok(Page { rows: self.rows.into_iter().map(row).collect::<Result<_>>()?, left: self.left })
    }
}

impl Page<BoardRow> {
    /// One line for each job.
    pub fn render(&self, now: u64, how_to_see_more: &str) -> String {
        self.render_with(|row| row.cells(now), how_to_see_more)
    }
}

fn describe(store: &Store, job: Job, hold: Option<&Hold>, queues: &BTreeSet<Agent>) -> Result<BoardRow> {
    let headline = open(store, &job.mail)?.as_ref().map(headline).unwrap_or_default();
    let last_word = job.answer.as_ref().filter(|_| !job.state.is_open());
    let (answerer, answer) = last_word.map(|mail| read_answer(store, mail)).transpose()?.unwrap_or_default();
    // With nothing else to say, the row gives what its second cell lacks.
    let identity = if job.name.is_some() { headline.clone() } else { job.mail.name.to_string() };
    let detail = match job.state {
        JobState::Waiting | JobState::Blocked => waits_for(&job.after),
        JobState::Ready | JobState::Doing => hold.and_then(|hold| hold.note.as_deref()).map_or(identity, cut),
        JobState::Archived => "no answer".into(),
        JobState::Done | JobState::Failed => answer,
    };
    Ok(BoardRow {
        state: if hold.is_some() { JobState::Doing } else { job.state },
        name: job.name,
        headline,
        from: job.sender,
        is_queue: queues.contains(&job.mail.agent),
        who: hold.map(|hold| hold.holder.clone()).or(answerer).unwrap_or_else(|| job.mail.agent.clone()),
        machine: hold.and_then(|hold| hold.machine.clone()),
        since: job.ended.or(hold.map(|hold| hold.since)).unwrap_or(job.id.millis()),
        detail,
        after: job.after.iter().map(|awaited| awaited.id.file_name()).collect(),
        answer: job.answer.map(|mail| mail.path().to_string_lossy().into()),
        to: job.mail.agent,
        filename: job.mail.name,
    })
}

/// A message that cannot be read keeps its row.
fn open(store: &Store, mail: &Mail) -> Result<Option<Message>> {
    store.open(mail).or_else(|error| if error.is_shortage() { Err(error) } else { Ok(None) })
}

/// Who wrote an answer or a marker, and its first line.
fn read_answer(store: &Store, mail: &Mail) -> Result<(Option<Agent>, String)> {
    let read = |document: &Document| (document.header().and_then(|header| header.sender()), first_line(document));
    if mail.name.is_message() {
        return Ok(open(store, mail)?.map(|message| read(&message.document)).unwrap_or_default());
    }
    let marker = store.dir(&mail.place()).and_then(|dir| dir.map_or(Ok(None), |dir| Document::open(&dir, &mail.name)));
    Ok(marker.ok().flatten().as_ref().map(read).unwrap_or_default())
}

/// What is not done yet. Whatever will not come by itself is first, with the reason.
fn waits_for(after: &[Awaited]) -> String {
    let trouble = |awaited: &Awaited| match awaited.state {
        None => " (not here yet)",
        Some(JobState::Failed) => " (failed)",
        Some(JobState::Blocked) => " (blocked)",
        Some(JobState::Archived) => " (archived with no answer)",
        Some(_) => "",
    };
    let label = |awaited: &Awaited| {
        let unnamed = || if awaited.state.is_some() { awaited.id.rand6() } else { awaited.id.to_string() };
        awaited.name.as_deref().map_or_else(unnamed, cut) + trouble(awaited)
    };
    let mut undone: Vec<_> = after.iter().filter(|awaited| awaited.state != Some(JobState::Done)).collect();
    undone.sort_by_key(|awaited| trouble(awaited).is_empty());
    let names: Vec<_> = undone.iter().copied().take(MOST_NAMED).map(label).collect();
    match undone.len() - names.len() {
        0 => format!("after {}", names.join(", ")),
        more => format!("after {} and {}", names.join(", "), counted(more, "other")),
    }
}
