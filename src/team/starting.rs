//! Watching agents start, until it is clear of each whether it runs.

use std::time::{Duration, Instant};

use anyhow::Result;
use smalltalk_store::activity::Doing;
use smalltalk_store::{Agent, Store};

use super::file::{Member, Program};
use super::tmux::{Pane, Tmux};
use crate::ding::Screen;

const LOOK_EVERY: Duration = Duration::from_millis(200);
/// A program that is going to fail at its start has mostly done so by then. A harness that shows its input box may
/// also still put a dialog in its place.
const STEADY: Duration = Duration::from_millis(1500);
/// A harness whose screen is not known is taken to run after this long.
const SLOWEST_HARNESS: Duration = Duration::from_secs(20);
const SLOWEST_START: Duration = Duration::from_secs(60);
const LAST_LINES: usize = 12;

/// A bad one has the last lines of the agent's window.
pub enum Outcome {
    Runs,
    Waits,
    Died(Vec<String>),
    /// Its process lives, and its session has not begun.
    Stuck(Vec<String>),
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    NoSession,
    /// A harness that shows nothing known yet.
    Loading,
    Ready,
    Asking,
}

/// The outcome of each of `members`. All are watched until the last has settled, so an early one's death is seen.
pub fn watch(store: &Store, tmux: &Tmux, members: &[&Member], is_new: impl Fn(&Agent) -> bool) -> Result<Vec<Outcome>> {
    let start = Instant::now();
    let mut stages = vec![(Stage::NoSession, start); members.len()];
    loop {
        let panes = tmux.panes()?.unwrap_or_default();
        let mut outcomes = Vec::new();
        for (member, (stage, since)) in members.iter().zip(&mut stages) {
            let pane = panes.iter().find(|pane| pane.seat == member.name.as_str());
            let last_lines = || pane.and_then(|pane| tmux.last_lines(pane, LAST_LINES).ok()).unwrap_or_default();
            let Some(pane) = pane.filter(|pane| pane.pid.is_some()) else {
                outcomes.push(Outcome::Died(last_lines()));
                continue;
            };
            let now = stage_of(store, tmux, member, pane)?;
            if std::mem::replace(stage, now) != now {
                *since = Instant::now();
            }
            let is_late = start.elapsed() > SLOWEST_START;
            let has_lasted = |time| since.elapsed() >= time || is_late || !is_new(&member.name);
            outcomes.extend(match now {
                Stage::NoSession => is_late.then(|| Outcome::Stuck(last_lines())),
                Stage::Loading => has_lasted(SLOWEST_HARNESS).then_some(Outcome::Runs),
                Stage::Ready => has_lasted(STEADY).then_some(Outcome::Runs),
                Stage::Asking => has_lasted(STEADY).then_some(Outcome::Waits),
            });
        }
        if outcomes.len() == members.len() {
            return Ok(outcomes);
        }
        std::thread::sleep(LOOK_EVERY);
    }
}

fn stage_of(store: &Store, tmux: &Tmux, member: &Member, pane: &Pane) -> Result<Stage> {
    if !store.has_live_run(&member.name)? {
        return Ok(Stage::NoSession);
    }
    let doing = store.activity(&member.name).map(|activity| activity.doing);
    // A pane that was closed just now is missed at the next look.
    Ok(match Screen::read(&tmux.screen(pane).unwrap_or_default()) {
        _ if doing == Some(Doing::Waiting) => Stage::Asking,
        Screen::Question => Stage::Asking,
        Screen::Other(_) if doing.is_none() && matches!(member.program, Program::Harness { .. }) => Stage::Loading,
        _ => Stage::Ready,
    })
}
