//! Ending all the processes of some panes: first by asking, and then by force.
//!
//! A pane holds a seat, whose child is the agent's *run*, `st run` or `st launch`. The run is asked first, and passes
//! that on to its command, so a script stops before it can take the death of its child for a result.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::process::signal::Stop;
use crate::sys::Processes;

const LOOK_EVERY: Duration = Duration::from_millis(50);
/// How long a command has to itself, before its children are asked too.
const HEAD_START: Duration = Duration::from_millis(500);
/// How long a run may take to end after its command was killed, and anything to go after it was killed itself.
const LAST_WORDS: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Stopped {
    /// The seats of which something had to be killed.
    pub killed: BTreeSet<i32>,
    /// The processes that outlived even that, and the seat of each.
    pub survivors: BTreeMap<i32, i32>,
}

#[derive(Clone, Copy)]
struct Process {
    seat: i32,
    parent: i32,
    /// Whether it was there from the start, and so is no part of another's tidying up.
    is_old: bool,
}

/// Stops all that runs below `seats`, but for this process. `hurry` ends the grace period early.
pub fn stop(seats: &[i32], mut grace: Duration, hurry: &Stop) -> Stopped {
    let start = Instant::now();
    let mut stopped = Stopped::default();
    let mut asked = BTreeSet::new();
    let mut left = survey(seats, None);
    while !left.is_empty() {
        let waited = start.elapsed();
        grace = if hurry.is_requested() { grace.min(waited) } else { grace };
        if waited > grace.saturating_add(2 * LAST_WORDS) {
            stopped.survivors = left.iter().map(|(pid, process)| (*pid, process.seat)).collect();
            break;
        }
        let is_run = |pid: i32| left.get(&pid).is_some_and(|process| process.parent == process.seat);
        for (&pid, process) in &left {
            let is_due = !left.contains_key(&process.parent)
                || process.is_old && waited >= HEAD_START && !is_run(process.parent);
            if waited >= grace.saturating_add(if is_run(pid) { LAST_WORDS } else { Duration::ZERO }) {
                signal(pid, Signal::KILL);
                stopped.killed.insert(process.seat);
            } else if is_due && asked.insert(pid) {
                signal(pid, Signal::TERM);
                // One that was suspended could not act on it.
                signal(pid, Signal::CONT);
            }
        }
        std::thread::sleep(LOOK_EVERY);
        left = survey(seats, Some(&left));
    }
    stopped
}

fn signal(pid: i32, signal: Signal) {
    Pid::from_raw(pid).map(|pid| kill_process(pid, signal));
}

/// What is in the seats' sessions or was seen `before`, and all that descends from that.
fn survey(seats: &[i32], before: Option<&BTreeMap<i32, Process>>) -> BTreeMap<i32, Process> {
    let all = Processes::now();
    let own = std::process::id().cast_signed();
    let others = all.living().into_iter().filter(|pid| *pid != own && !seats.contains(pid));
    let mut others: Vec<_> = others.filter_map(|pid| Some((pid, all.standing(pid)?.parent, session_of(pid)))).collect();
    let mut found = BTreeMap::<i32, Process>::new();
    loop {
        let count = others.len();
        others.retain(|&(pid, parent, session)| {
            let earlier = before.and_then(|before| before.get(&pid));
            // A run may have started the mount, and that stays.
            let is_mount =
                |above: &Process| above.parent == above.seat && all.arguments(pid).contains(&"--detach".into());
            let inherited = found.get(&parent).filter(|above| !is_mount(above)).map(|above| above.seat);
            let seat = session.filter(|it| seats.contains(it)).or(earlier.map(|it| it.seat)).or(inherited);
            let is_old = earlier.map_or(before.is_none(), |earlier| earlier.is_old);
            found.extend(seat.map(|seat| (pid, Process { seat, parent, is_old })));
            seat.is_none()
        });
        if others.len() == count {
            return found;
        }
    }
}

/// rustix's `getsid` takes for granted that the answer is not 0, which it is for a thread of the kernel.
#[allow(unsafe_code)]
fn session_of(pid: i32) -> Option<i32> {
    // SAFETY: it takes a number, and touches no memory.
    Some(unsafe { libc::getsid(pid) }).filter(|session| *session > 0)
}
