//! `st tasks`: everyone's tasks.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use serde::Serialize;
use smalltalk_store::tasks::{OTHER, State, Task};
use smalltalk_store::text::{fold, has_tag};
use smalltalk_store::watch::{Change, Event, Scope, Watcher};
use smalltalk_store::{Agent, FileName, Folder, Place, Priority, Store};

use super::watch::Interval;
use crate::output::{Out, Tone, note};
use crate::process::signal;
use crate::request::args::{given, parsed, suggest, tags};
use crate::request::locate;

/// How often a watch looks for a change that raised no event.
const SAFETY_NET: Duration = Duration::from_secs(15);
/// Lets a save that truncates and then writes, or renames and then creates, count as one change.
const SAVE_TIME: Duration = Duration::from_millis(30);

#[derive(clap::Args)]
pub struct Args {
    /// Whose tasks [default: everyone's]
    #[arg(value_name = "agent")]
    agent: Option<String>,
    #[command(flatten)]
    filter: Filter,
    /// Print a JSON array; with --watch, an object a line
    #[arg(long)]
    json: bool,
    /// With --json, add each task's body
    #[arg(long)]
    include_body: bool,
    /// Print each task that is added or changed from now on
    #[arg(long)]
    watch: bool,
    #[command(flatten)]
    interval: Interval,
}

#[derive(clap::Args)]
pub struct Filter {
    /// Only tasks in this state; `other` is any but the four
    #[arg(long, value_name = "STATE", value_parser = suggest(State::ALL.map(State::as_str).into_iter().chain([OTHER])))]
    status: Option<String>,
    /// Only tasks with this tag; may be repeated
    #[arg(long, value_name = "T")]
    tag: Vec<String>,
    /// Only tasks of this priority
    #[arg(long, value_parser = suggest(Priority::ALL.map(Priority::as_str)))]
    priority: Option<String>,
}

impl Filter {
    pub fn apply(&self, tasks: Vec<Task>) -> impl Iterator<Item = Task> + use<'_> {
        let tags = tags(&self.tag);
        tasks.into_iter().filter(move |task| {
            given(&self.status).is_none_or(|status| task.has_status(status))
                && given(&self.priority)
                    .is_none_or(|priority| task.priority.as_deref().map(fold) == Some(fold(priority)))
                && tags.iter().all(|tag| has_tag(&task.tags, tag))
        })
    }
}

/// A task as a row or a JSON item.
#[derive(Serialize)]
pub struct Item {
    #[serde(skip_serializing_if = "Option::is_none")]
    event: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    identity: Option<Agent>,
    #[serde(flatten)]
    task: Task,
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<String>,
}

impl Item {
    pub fn new(identity: Option<Agent>, task: Task) -> Self {
        Self { event: None, identity, task, body: None }
    }

    /// A body that cannot be read is empty, so that it stops no listing.
    pub fn with_body(self, store: &Store, owner: &Agent) -> Self {
        let body = store.open_task(owner, &self.task.name).and_then(|document| document.body_text());
        Self { body: Some(body.unwrap_or_default()), ..self }
    }

    pub fn print(&self, out: &mut Out) -> io::Result<()> {
        let Task { name, status, priority, title, .. } = &self.task;
        let tone = match self.task.state() {
            Some(State::Doing) => Tone::Warning,
            Some(State::Done) => Tone::Good,
            Some(State::Blocked) => Tone::Bad,
            _ => Tone::Plain,
        };
        let name = name.to_string_lossy();
        let mut fields: Vec<_> = self.event.map(|event| (Tone::Faint, event)).into_iter().collect();
        fields.extend(self.identity.iter().map(|agent| (Tone::Agent, agent.as_str())));
        fields.extend([(Tone::Plain, &*name), (tone, status), (Tone::Plain, priority.as_deref().unwrap_or("-"))]);
        fields.push((Tone::Strong, title));
        out.row(&fields)
    }
}

type Seen = HashMap<FileName, SystemTime>;

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        ensure!(self.json || !self.include_body, "--include-body requires --json");
        let (only, interval) = (parsed::<Agent>(&self.agent)?, self.interval.get()?);
        let store = locate::store()?;
        let agents = || only.clone().map_or_else(|| store.agent_folders(), |agent| Ok(vec![agent]));
        if self.watch {
            return self.follow(out, &store, interval, agents);
        }
        let agents = agents()?;
        let tasks = |agent| store.tasks(agent).inspect_err(|error| note!("# skipped: {error}")).unwrap_or_default();
        let mut items = agents.iter().flat_map(|agent| self.items(&store, agent, tasks(agent)));
        Ok(if self.json { out.json_array(items) } else { items.try_for_each(|item| item.print(out)) }?)
    }

    fn items(&self, store: &Store, agent: &Agent, tasks: Vec<Task>) -> impl Iterator<Item = Item> {
        let items = self.filter.apply(tasks).map(|task| Item::new(Some(agent.clone()), task));
        items.map(|item| if self.include_body { item.with_body(store, agent) } else { item })
    }

    fn follow(
        &self,
        out: &mut Out,
        store: &Store,
        interval: Duration,
        agents: impl Fn() -> smalltalk_store::Result<Vec<Agent>>,
    ) -> Result<()> {
        signal::exit_on_stop()?;
        signal::exit_when_reader_leaves();
        let mut watcher = Watcher::with_poll_interval(store, Scope::Everything, interval)?;
        let times = |tasks: &[Task]| tasks.iter().map(|task| (task.name.clone(), task.modified)).collect::<Seen>();
        let mut seen: HashMap<_, _> = agents()?
            .into_iter()
            .map(|agent| (agent.clone(), times(&store.tasks(&agent).unwrap_or_default())))
            .collect();
        loop {
            let changed = changed_places(&mut watcher, interval);
            if changed.is_empty() {
                continue;
            }
            for agent in agents()? {
                let place = Place::Folder(agent.clone(), Folder::Tasks);
                if !changed.iter().any(|other| other.contains(&place)) {
                    continue;
                }
                let Ok(mut tasks) = store.tasks(&agent) else { continue };
                tasks.retain(|task| !watcher.is_unfinished(&place, &task.name));
                let before = seen.insert(agent.clone(), times(&tasks)).unwrap_or_default();
                tasks.retain(|task| before.get(&task.name).is_none_or(|then| task.modified > *then));
                for item in self.items(store, &agent, tasks) {
                    let event = Some(if before.contains_key(&item.task.name) { "changed" } else { "added" });
                    let item = Item { event, ..item };
                    if self.json { out.json(&item) } else { item.print(out) }?;
                }
            }
            out.flush()?;
        }
    }
}

/// Waits, and returns the places in or under which tasks may have changed.
fn changed_places(watcher: &mut Watcher, interval: Duration) -> BTreeSet<Place> {
    let place_of = |change| match change {
        Change::Entry { event: Event::Begun, .. } | Change::Record { .. } => None,
        Change::Entry { place, .. } => Some(place).filter(|place| place.folder() == Some(Folder::Tasks)),
        Change::Rescan(place) => Some(place),
    };
    let changes = watcher.wait(Some(if watcher.is_polling() { interval.max(SAVE_TIME) } else { SAFETY_NET }));
    if changes.is_empty() {
        return [Place::Root].into();
    }
    let mut places: BTreeSet<_> = changes.into_iter().filter_map(place_of).collect();
    if !places.is_empty() {
        std::thread::sleep(SAVE_TIME.min(interval));
        places.extend(watcher.drain().into_iter().filter_map(place_of));
    }
    places
}
