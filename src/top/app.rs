//! The state of the view: what is known, what is selected and what is being typed.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::SystemTime;

use smalltalk_store::activity::Activity;
use smalltalk_store::client::Recipients;
use smalltalk_store::needs::Need;
use smalltalk_store::rows::{BoardRow, Page};
use smalltalk_store::threads::LastSent;
use smalltalk_store::violations::Violation;
use smalltalk_store::{Agent, Client, MessageId};

use super::feed::KEPT_VIOLATIONS;
use super::filter::Filter;
use super::line_editor::LineEditor;
use super::model::{Held, Roster, Thread, Update};
use super::transcript::Transcript;
use crate::output::Tone;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pane {
    Needs,
    Members,
    Board,
    Holds,
    Threads,
    Transcript,
    Violations,
}

pub enum Mode {
    Browsing,
    Help,
    Filtering(LineEditor),
    Writing(Recipients, LineEditor),
    /// Typing the answer to this job.
    Finishing(Box<BoardRow>, LineEditor),
}

/// The selected row of a list, and the first one in view.
#[derive(Clone, Copy, Default)]
pub struct Selection {
    pub row: usize,
    pub top: usize,
}

impl Selection {
    pub fn move_by(&mut self, rows: isize, count: usize) {
        self.row = self.row.saturating_add_signed(rows).min(count.saturating_sub(1));
    }

    /// Scrolls as little as shows the selected row, and gives the rows in view.
    pub fn in_view(&mut self, count: usize, height: usize) -> std::ops::Range<usize> {
        self.move_by(0, count);
        self.top = self.top.max((self.row + 1).saturating_sub(height)).min(self.row).min(count.saturating_sub(height));
        self.top..count.min(self.top + height)
    }
}

pub struct App {
    pub client: Client,
    pub me: Option<Agent>,
    pub focus: Pane,
    pub mode: Mode,
    /// Shown until the next key.
    pub notice: Option<(Tone, String)>,
    /// How many rows the focused pane had when it was last drawn.
    pub page_rows: usize,

    pub needs: Vec<Need>,
    pub need: Selection,

    pub roster: Option<Roster>,
    /// `None` until the threads are read.
    pub last_sent: Option<LastSent>,
    pub activities: BTreeMap<Agent, Activity>,
    pub member: Selection,

    pub jobs: Vec<BoardRow>,
    /// How many more there are.
    pub jobs_left: usize,
    pub job: Selection,

    pub holds: Vec<Held>,
    pub hold: Selection,

    /// `None` until the tree has been read.
    pub threads: Option<Vec<Arc<Thread>>>,
    pub filter: String,
    /// The threads that pass the filter.
    pub shown: Vec<Arc<Thread>>,
    pub thread: Selection,
    pub transcript: Option<Transcript>,

    /// Newest first.
    pub violations: VecDeque<Violation>,
    pub violation: Selection,
}

impl App {
    pub fn new(client: &Client) -> Self {
        Self {
            client: client.clone(),
            me: client.actor().ok().flatten(),
            focus: Pane::Threads,
            mode: Mode::Browsing,
            notice: None,
            page_rows: 1,
            needs: Vec::new(),
            need: Selection::default(),
            roster: None,
            last_sent: None,
            activities: BTreeMap::new(),
            member: Selection::default(),
            jobs: Vec::new(),
            jobs_left: 0,
            job: Selection::default(),
            holds: Vec::new(),
            hold: Selection::default(),
            threads: None,
            filter: String::new(),
            shown: Vec::new(),
            thread: Selection::default(),
            transcript: None,
            violations: VecDeque::new(),
            violation: Selection::default(),
        }
    }

    pub fn learn(&mut self, update: Update) {
        match update {
            Update::Activities(activities) => self.activities = activities,
            Update::LastSent(sent) => self.last_sent = Some(sent),
            Update::Roster(roster) => {
                // The selection stays with its member, so that a newcomer never changes who is written to.
                let (selected, members) = (self.selected_member(), roster.overview.members(SystemTime::now()));
                let row = members.iter().position(|member| Some(&member.identity) == selected.as_ref());
                self.member.row = row.unwrap_or(self.member.row);
                self.roster = Some(roster);
            }
            Update::Board(Page { rows, left }) => {
                // While the user is here, the selection stays with its job, so that `f` never finishes another.
                let selected = self.jobs.get(self.job.row).filter(|_| self.focus == Pane::Board);
                let is_selected = |job: &BoardRow| selected.is_some_and(|old| old.filename == job.filename);
                self.job.row = rows.iter().position(is_selected).unwrap_or(0);
                if rows.is_empty() && self.focus == Pane::Board {
                    self.focus = Pane::Threads;
                }
                self.jobs = rows;
                self.jobs_left = left;
            }
            Update::Needs(needs) => {
                // The selection stays with its need, so that a command does not change while it is copied.
                let selected = self.needs.get(self.need.row).filter(|_| self.focus == Pane::Needs);
                self.need.row = selected.and_then(|old| needs.iter().position(|need| need.key == old.key)).unwrap_or(0);
                if needs.is_empty() && self.focus == Pane::Needs {
                    self.focus = Pane::Threads;
                }
                self.needs = needs;
            }
            Update::Holds(holds) => {
                if holds.is_empty() && self.focus == Pane::Holds {
                    self.focus = Pane::Threads;
                }
                self.holds = holds;
            }
            Update::Threads(threads) => {
                self.threads = Some(threads);
                self.choose_threads();
            }
            Update::Violations(events) => {
                // An older event that is being read stays selected. The newest gives way.
                let shift = if self.violation.row > 0 { events.len() } else { 0 };
                events.into_iter().for_each(|event| self.violations.push_front(event));
                self.violations.truncate(KEPT_VIOLATIONS);
                self.violation.move_by(shift as isize, self.violations.len());
            }
            Update::Trouble(problem) => self.notice = Some((Tone::Bad, problem)),
        }
    }

    pub fn selected_member(&self) -> Option<Agent> {
        let members = self.roster.as_ref()?.overview.members(SystemTime::now());
        members.into_iter().nth(self.member.row).map(|member| member.identity)
    }

    pub fn set_filter(&mut self, filter: String) {
        self.filter = filter;
        self.thread = Selection::default();
        self.choose_threads();
    }

    /// The selection stays with its thread, so that new mail never changes what a key acts on.
    fn choose_threads(&mut self) {
        let filter = Filter::parse(&self.filter);
        self.shown = self.threads.iter().flatten().filter(|thread| filter.matches(thread)).cloned().collect();
        let old = self.transcript.as_ref().map(|transcript| transcript.thread());
        // Its root changes when that is trimmed, or when a missing parent arrives.
        let holder = |id| self.shown.iter().position(|thread| thread.position(id).is_some());
        let kept = old.and_then(|old| holder(old.root).or_else(|| holder(old.latest())));
        match (kept, &mut self.transcript) {
            (Some(row), Some(transcript)) => {
                self.thread.row = row;
                transcript.update(self.shown[row].clone());
            }
            _ => {
                self.transcript = None;
                self.move_thread(0);
            }
        }
    }

    /// Selects the thread of the message `id`, whatever the filter was.
    pub fn show_thread_of(&mut self, id: MessageId) {
        self.set_filter(String::new());
        if let Some(row) = self.shown.iter().position(|thread| thread.position(id).is_some()) {
            self.move_thread(row as isize - self.thread.row as isize);
        }
    }

    pub fn move_thread(&mut self, rows: isize) {
        let before = self.thread.row;
        self.thread.move_by(rows, self.shown.len());
        if self.thread.row != before || self.transcript.is_none() {
            let thread = self.shown.get(self.thread.row);
            self.transcript = thread.map(|thread| Transcript::new(self.client.store(), thread.clone()));
        }
    }
}
