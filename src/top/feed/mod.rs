//! The threads that read the tree: one watcher, and a reader for each pane, so that none waits for
//! another's work. All but those of the holds and the activities sleep until something changes.

mod activities;
mod holds;
mod needs;
pub mod roster;
pub mod threads;
mod violations;

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::Result;
use smalltalk_store::needs::StateWatch;
use smalltalk_store::watch::{Change, Scope, Watcher};
use smalltalk_store::{Client, Store};

pub use violations::KEPT as KEPT_VIOLATIONS;

use super::model::Update;
use crate::process::background::spawn;

type Changes = Arc<[Change]>;

pub fn start(client: &Client, tell: impl Fn(Update) + Clone + Send + 'static) -> Result<()> {
    let store = client.store();
    // Watching starts before any reading, so that no change falls between the two.
    let mut watcher = Watcher::new(store, Scope::Everything)?;
    let mut readers = Vec::new();
    let mut add = |name, follow: fn(&Store, &Receiver<Changes>, &dyn Fn(Update))| {
        let (sender, changes) = mpsc::channel();
        let store = store.clone();
        let tell = tell.clone();
        readers.push(sender);
        spawn(name, move || follow(&store, &changes, &tell))
    };
    add("roster", roster::follow)?;
    add("audit", violations::audit)?;
    let state = StateWatch::new(store)?;
    let waker = state.waker();
    let (to_needs, snags) = mpsc::channel();
    let pass_on = move |snags| {
        _ = to_needs.send(snags);
        waker.wake();
    };
    let reader = client.clone();
    let tell_of_needs = tell.clone();
    spawn("needs", move || needs::follow(&reader, state, &snags, &tell_of_needs))?;
    let (to_threads, changes) = mpsc::channel();
    readers.push(to_threads.clone());
    let reader = client.clone();
    let tell_of_threads = tell.clone();
    spawn("threads", move || threads::follow(&reader, &changes, &tell_of_threads, &pass_on))?;
    let client = client.clone();
    let viewer = client.clone();
    let tell_of_activities = tell.clone();
    spawn("activities", move || activities::follow(&viewer, &tell_of_activities))?;
    let tell_of_holds = tell.clone();
    let tell_of_holds = move |update| {
        // A claim changes the board, though not the tree.
        _ = to_threads.send(Changes::default());
        tell_of_holds(update)
    };
    spawn("holds", move || holds::follow(&client, &tell_of_holds))?;
    let store = store.clone();
    spawn("log", move || violations::follow_log(&store, &tell))?;
    spawn("watch", move || {
        loop {
            let changes: Changes = watcher.wait(None).into();
            readers.iter().for_each(|reader| _ = reader.send(changes.clone()));
        }
    })
}

/// Calls `refresh` with the changes since its last call, whenever there are any. It rests in
/// between, so that a flood of mail costs a small share of a core.
fn on_changes(changes: &Receiver<Changes>, mut refresh: impl FnMut(Vec<Changes>)) {
    while let Ok(first) = changes.recv() {
        let start = Instant::now();
        refresh([first].into_iter().chain(changes.try_iter()).collect());
        rest_after(start);
    }
}

fn rest_after(start: Instant) {
    const REST: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(2));
    std::thread::sleep((start.elapsed() * 4).clamp(REST.0, REST.1));
}
