//! The members, with what each is working on.

use std::sync::mpsc::Receiver;
use std::time::SystemTime;

use smalltalk_store::overview::{Cache, Member, Overview};
use smalltalk_store::tasks::State;
use smalltalk_store::text::{clip, one_line};
use smalltalk_store::{Result, Store};

use super::{Changes, on_changes};
use crate::top::model::{Roster, Update};

pub(super) fn follow(store: &Store, changes: &Receiver<Changes>, tell: &dyn Fn(Update)) {
    let mut cache = Cache::default();
    let mut refresh =
        || tell(gather(store, &mut cache).map_or_else(|error| Update::Trouble(error.to_string()), Update::Roster));
    refresh();
    on_changes(changes, |_| refresh());
}

pub fn gather(store: &Store, cache: &mut Cache) -> Result<Roster> {
    let overview = Overview::gather(store, 0, cache)?;
    let members = overview.members(SystemTime::now());
    Ok(Roster {
        tasks: members.iter().map(|member| current_task(store, member).unwrap_or_default()).collect(),
        overview,
    })
}

/// The task under way that was written last, or else the blocked one.
fn current_task(store: &Store, member: &Member) -> Option<String> {
    let counts = member.activity.as_ref()?.tasks;
    let choices = [(State::Doing, counts.doing, ""), (State::Blocked, counts.blocked, "blocked: ")];
    let (state, count, label) = choices.into_iter().find(|(_, count, _)| *count > 0)?;
    let tasks = store.tasks(&member.identity).ok()?;
    let task = tasks.iter().filter(|task| task.state() == Some(state)).max_by_key(|task| task.modified)?;
    let others = if count > 1 { format!(" (+{})", count - 1) } else { String::new() };
    Some(format!("{label}{}{others}", one_line(clip(&task.title, 255))))
}
