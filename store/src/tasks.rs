//! Tasks: an agent's own work queue, in files that only it edits.

use std::fs::Permissions;
use std::io::Read;
use std::ops::ControlFlow;
use std::os::unix::fs::PermissionsExt;
use std::time::SystemTime;

use serde::Serialize;

use crate::header::{DUE, Head, PRIORITY, STATUS, TITLE};
use crate::text::{fold, one_line, slug};
use crate::{Agent, Dir, Document, Error, FileName, Folder, Header, Limit, Place, Priority, Result, Staged, Store};

const SLUG_LENGTH: usize = 32;
/// How much of a body is searched for its title.
const TITLE_WINDOW: u64 = 4096;
/// The key that GitHub's issues have for `status`.
const STATE: &str = "state";
/// The word for every status that is none of the four states.
pub const OTHER: &str = "other";

/// A state that a task can be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum State {
    /// Not begun.
    Todo,
    /// Under way.
    Doing,
    /// Finished.
    Done,
    /// Waiting for something.
    Blocked,
}

impl State {
    /// All four.
    pub const ALL: [Self; 4] = [Self::Todo, Self::Doing, Self::Done, Self::Blocked];

    /// The state's word.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Todo => "todo",
            Self::Doing => "doing",
            Self::Done => "done",
            Self::Blocked => "blocked",
        }
    }

    /// A state by its exact word.
    pub fn from_word(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|state| state.as_str() == word)
    }

    /// A state as people and other trackers spell it, whatever the case, spacing and punctuation.
    ///
    /// A word such as `cancelled`, `deferred` or `in review` is none of the four.
    pub(crate) fn from_spelling(text: &str) -> Option<Self> {
        let letters: String = text.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect();
        // A checkbox has nothing but its mark.
        let word = if letters.is_empty() { text.trim_matches(['[', ']', ' ']) } else { &letters };
        Some(match word {
            "todo"
            | "open"
            | "new"
            | "backlog"
            | "pending"
            | "ready"
            | "planned"
            | "queued"
            | "next"
            | "upnext"
            | "notstarted"
            | "unstarted"
            | "notdone"
            | "incomplete"
            | "reopened"
            | "triage"
            | "needsaction"
            | "selectedfordevelopment"
            | "" => Self::Todo,
            "doing" | "inprogress" | "inprocess" | "wip" | "workinprogress" | "started" | "active" | "ongoing"
            | "working" | "underway" | "indevelopment" | "/" => Self::Doing,
            "done" | "complete" | "completed" | "closed" | "finished" | "resolved" | "fixed" | "merged" | "shipped"
            | "x" => Self::Done,
            "blocked" | "waiting" | "waitingfor" | "waitingonothers" | "onhold" | "hold" | "stuck" => Self::Blocked,
            _ => return None,
        })
    }
}

impl std::str::FromStr for State {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self> {
        Self::from_word(word)
            .ok_or_else(|| Error::Invalid(format!("invalid task state: {word} (use todo, doing, done or blocked)")))
    }
}

/// A task, without its body. Its texts are as found, and may hold control characters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Task {
    /// The file's name.
    #[serde(rename = "filename")]
    pub name: FileName,
    /// The body's opening heading, else the header's `title`, else words from the name.
    pub title: String,
    /// The word of a state however it was spelled, else the `status` text, else `todo`. See [`state`](Self::state).
    pub status: String,
    /// The `priority` text.
    pub priority: Option<String>,
    /// The tags.
    pub tags: Vec<String>,
    /// The `due` text.
    pub due: Option<String>,
    /// When the file was last written.
    #[serde(skip)]
    pub modified: SystemTime,
}

impl Task {
    /// Reads the task in `document`.
    pub fn of(name: &FileName, document: &Document) -> Self {
        let get = |key| document.header()?.get(key).map(String::from);
        let start = document.body_start(TITLE_WINDOW).unwrap_or_default();
        let first_line = start.split(['\n', '\r']).map(str::trim).find(|line| !line.is_empty());
        let heading = first_line.and_then(|line| line.strip_prefix('#')?.strip_prefix(char::is_whitespace));
        let status = get(STATUS).or_else(|| get(STATE)).unwrap_or_else(|| State::Todo.as_str().into());
        Self {
            name: name.clone(),
            title: (heading.map(|heading| heading.trim().into()).or_else(|| get(TITLE)))
                .unwrap_or_else(|| title_from_name(name)),
            status: State::from_spelling(&status).map_or(status, |state| state.as_str().into()),
            priority: get(PRIORITY),
            tags: document.header().map(|header| header.tags().to_vec()).unwrap_or_default(),
            due: get(DUE),
            modified: document.meta().modified,
        }
    }

    /// The state, if the status is one of the four.
    pub fn state(&self) -> Option<State> {
        State::from_word(&self.status)
    }

    /// Whether `wanted` is its state in any spelling, or else its own status or [`OTHER`].
    pub fn has_status(&self, wanted: &str) -> bool {
        match self.state() {
            Some(state) => State::from_spelling(wanted) == Some(state),
            None => wanted == OTHER || fold(wanted) == fold(&self.status),
        }
    }
}

fn title_from_name(name: &FileName) -> String {
    let name = name.to_string_lossy();
    let stem = name.strip_suffix(".md").unwrap_or(&name);
    let is_time = |text: &str| text.len() == 13 && text.bytes().all(|byte| byte.is_ascii_digit());
    stem.split_once('-').filter(|(start, _)| is_time(start)).map_or(stem, |(_, rest)| rest).replace('-', " ")
}

/// Whether a file of this name in `tasks/` is a task.
pub fn is_task(name: &FileName) -> bool {
    name.as_bytes().ends_with(b".md") && name != "README.md" && !name.is_hidden() && !name.is_sync_conflict()
}

/// A task to create.
#[derive(Clone, Debug, Default)]
pub struct NewTask {
    /// The title, which also gives the file its name.
    pub title: String,
    /// The priority.
    pub priority: Option<Priority>,
    /// The tags.
    pub tags: Vec<String>,
    /// The due date, as `YYYY-MM-DD`.
    pub due: Option<String>,
    /// What follows the title.
    pub body: String,
}

impl NewTask {
    fn slug(&self) -> String {
        Some(slug(&self.title, SLUG_LENGTH)).filter(|slug| !slug.is_empty()).unwrap_or_else(|| "task".into())
    }

    /// The file's text, or the reason why the task cannot be made.
    pub fn render(&self) -> Result<String> {
        if !self.title.contains(char::is_alphanumeric) {
            return Err(Error::Invalid("task title must contain at least one alphanumeric character".into()));
        }
        let is_date =
            |due: &str| due.len() == 10 && due.parse().is_ok_and(|date: jiff::civil::Date| date.to_string() == due);
        if let Some(due) = self.due.as_deref().filter(|due| !is_date(due)) {
            return Err(Error::Invalid(format!("invalid due date: {due} (use YYYY-MM-DD)")));
        }
        let mut header = Header::default();
        header
            .set(STATUS, State::Todo.as_str())
            .set(PRIORITY, self.priority.map(Priority::as_str).unwrap_or_default())
            .set_tags(&self.tags)
            .set(DUE, self.due.as_deref().unwrap_or_default());
        Ok(format!("{}# {}\n\n{}", header.render()?, one_line(&self.title).trim(), self.body))
    }
}

fn place(agent: &Agent) -> Place {
    Place::Folder(agent.clone(), Folder::Tasks)
}

impl Store {
    /// `agent`'s tasks in name order. One that cannot be read shows what its name says.
    pub fn tasks(&self, agent: &Agent) -> Result<Vec<Task>> {
        let Some(dir) = self.dir(&place(agent))? else { return Ok(Vec::new()) };
        let mut names = dir.files()?;
        names.retain(is_task);
        self.leave_out_removed(&place(agent), &mut names);
        Ok(names.iter().filter_map(|name| read_listed(&dir, name)).collect())
    }

    /// Opens one of `agent`'s tasks. The error says whose it is, if it is someone else's.
    pub fn open_task(&self, agent: &Agent, name: &FileName) -> Result<Document> {
        let open = |agent| match self.dir(&place(agent))? {
            Some(dir) if is_task(name) && !dir.is_misspelled(name)? => Document::open(&dir, name),
            _ => Ok(None),
        };
        if let Some(document) = open(agent)? {
            return Ok(document);
        }
        let agents = self.agent_folders()?;
        Err(match agents.iter().find(|other| matches!(open(other), Ok(Some(_)))) {
            Some(owner) => Error::Invalid(format!("tasks are single-writer: {name} belongs to {owner}, not {agent}")),
            None => Error::Missing(format!("task not found: {agent}/tasks/{name}")),
        })
    }

    /// Creates a task, and returns its name. The body of `source` is streamed in after the task's own.
    pub(crate) fn add_task(&self, agent: &Agent, task: &NewTask, source: Option<&Document>) -> Result<FileName> {
        let start = task.render()?;
        let Some(source) = source else {
            return self.publish_dated(self.stage(&place(agent), start.as_bytes())?, &task.slug());
        };
        let mut staged = Staged::new(&self.make_dir(&place(agent))?)?;
        let mut size = 0;
        let mut write = |text: &str| {
            size += text.len() as u64;
            Limit::Message.check(size).and_then(|()| staged.write(text.as_bytes()))
        };
        write(&start)?;
        let copied = source.for_each_text(|text| write(text).map_or_else(ControlFlow::Break, ControlFlow::Continue))?;
        copied.break_value().map_or_else(|| self.sync_staged(&staged), Err)?;
        self.publish_dated(staged, &task.slug())
    }

    /// Rewrites the `status` line of one of `agent`'s tasks, and returns the status that it had.
    pub(crate) fn set_task_state(&self, agent: &Agent, name: &FileName, state: State) -> Result<String> {
        self.revise(&place(agent), name, || self.rewrite_status(agent, name, state))
    }

    fn rewrite_status(&self, agent: &Agent, name: &FileName, state: State) -> Result<String> {
        let document = self.open_task(agent, name)?;
        Limit::Message.check(document.meta().size)?;
        let unreadable = |cause| Error::io("read", document.path(), cause);
        let mut old = document.raw();
        let mut header = Vec::new();
        old.by_ref().take(document.head().body_offset).read_to_end(&mut header).map_err(unreadable)?;
        let says_state = |bytes: &Vec<u8>| {
            Head::parse(bytes, true).header.is_some_and(|header| header.get(STATUS) == Some(state.as_str()))
        };
        let (header, body): (_, Box<dyn Read>) =
            match with_status_line(&header, document.head(), state).filter(says_state) {
                Some(header) => (header, Box::new(old)),
                None => {
                    let header = document.header().cloned().unwrap_or_default().set(STATUS, state.as_str()).render()?;
                    (header.into_bytes(), document.body())
                }
            };
        let mut staged = Staged::new(&self.make_dir(&place(agent))?)?;
        staged.copy(header.chain(body), Limit::Message)?;
        self.sync_staged(&staged)?;
        // Not every filesystem has modes, and the state matters more.
        let _ = staged.file().set_permissions(Permissions::from_mode(document.meta().mode));
        staged.replace(name)?;
        self.sync_dir(staged.dir())?;
        Ok(Task::of(name, &document).status)
    }
}

fn read_listed(dir: &Dir, name: &FileName) -> Option<Task> {
    match Document::open(dir, name) {
        Ok(document) => Some(Task::of(name, &document?)),
        Err(_) => Some(Task {
            name: name.clone(),
            title: title_from_name(name),
            status: State::Todo.as_str().into(),
            priority: None,
            tags: Vec::new(),
            due: None,
            modified: dir.stat_file(name).ok()??.modified,
        }),
    }
}

/// `header` with its last `status` line replaced, or one added, and all else as it was.
fn with_status_line(header: &[u8], head: &Head, state: State) -> Option<Vec<u8>> {
    head.header.as_ref().filter(|_| !head.is_utf16())?;
    let mut lines: Vec<_> = header.split_inclusive(|byte| *byte == b'\n').collect();
    let is_status = |line: &&[u8]| {
        let key = line.split(|byte| *byte == b':').next();
        key.is_some_and(|key| key.len() < line.len() && key.trim_ascii_end().eq_ignore_ascii_case(STATUS.as_bytes()))
    };
    let fence = lines.iter().position(|line| line.trim_ascii_end().ends_with(b"---"))?;
    let line = format!("{STATUS}: {}{}", state.as_str(), if lines[fence].ends_with(b"\r\n") { "\r\n" } else { "\n" });
    match lines.iter().rposition(is_status) {
        Some(position) => lines[position] = line.as_bytes(),
        None => lines.insert(fence + 1, line.as_bytes()),
    }
    Some(lines.concat())
}
