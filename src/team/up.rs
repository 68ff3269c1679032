//! `st team up`.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use smalltalk_store::teams::Team;
use smalltalk_store::text::{one_line, shell_path};
use smalltalk_store::{Agent, Client, Status, Store};

use super::file::{self, Member, Program, TeamFile};
use super::seat::Order;
use super::starting::{self, Outcome};
use super::tmux::{Pane, Tmux};
use super::worktree::Worktree;
use super::{environment, lock};
use crate::harness::notices::Listener;
use crate::harness::resuming;
use crate::output::{Out, Tone, note};
use crate::process::exit::Exit;

/// A session can outlast its window for a moment, while its last process ends.
const LINGERING: Duration = Duration::from_secs(2);

/// Starts those of `team` that are not running. `mount` is called once the file is known to be good.
pub fn up(
    store: &Store,
    mut team: Team,
    is_fresh: bool,
    mount: impl FnOnce(&Agent) -> Result<()>,
    out: &mut Out,
) -> Result<()> {
    let file = TeamFile::read(&team.file)?;
    let tmux = Tmux::of(&team)?;
    let _turn = lock::take_turn(store, &team)?;
    let panes = tmux.panes()?.unwrap_or_default();
    let is_seated = |seat: &str| panes.iter().any(|pane| pane.seat == seat && pane.pid.is_some());

    check_members(store, &file)?;
    let mut outside = Vec::new();
    let mut absent = Vec::new();
    let patience = Instant::now() + LINGERING;
    for member in file.members.iter().filter(|member| !is_seated(member.name.as_str())) {
        if runs_outside(store, &team, &file, member, patience)? {
            outside.push(&member.name);
            continue;
        }
        file.check_machine(member)?;
        let worktree = member.has_worktree.then(|| Worktree::plan(&member.dir, &member.name)).transpose();
        absent.push((member, worktree.map_err(|error| file.fault(member, "worktree", error))?));
    }

    file.members.first().map(|member| mount(&member.name)).transpose()?;
    let mut starts = Vec::new();
    for (member, worktree) in absent {
        let folder = worktree.map_or(Ok(member.dir.clone()), |worktree| worktree.make());
        starts.push((member, folder.map_err(|error| file.fault(member, "worktree", error))?));
    }
    make_folders(store, &file, starts.iter().map(|(member, _)| *member))?;
    team.agents = file.members.iter().map(|member| member.name.clone()).collect();
    store.record_team(&team)?;

    let inherited = environment::inherited(store);
    let stopping = lock::stopping(store, &team)?;
    let start = |seat: &str, arguments, folder: &Path, own: &[(OsString, OsString)]| {
        let variables = inherited.clone().into_iter().chain(own.iter().cloned()).collect();
        let order = Order { arguments, folder: folder.into(), variables, stopping: stopping.clone().into() };
        tmux.start(seat, &serde_json::to_string(&order)?, &file.folder, &inherited)
    };
    let person = file.person.as_ref().map_or("", Agent::as_str);
    let top = format!("@{person}");
    if !is_seated(&top) {
        start(&top, vec!["top".into(), format!("--as={person}").into()], &file.folder, &[])?;
    }
    for (member, folder) in &starts {
        start(member.name.as_str(), arguments(&file, member, is_fresh), folder, &member.env)?;
    }

    let is_new = |agent: &Agent| starts.iter().any(|(member, _)| member.name == *agent);
    let seated: Vec<_> = file.members.iter().filter(|member| !outside.contains(&&member.name)).collect();
    let outcomes = starting::watch(store, &tmux, &seated, is_new)?;
    for (member, outcome) in seated.iter().zip(&outcomes) {
        let is_launched = is_new(&member.name) && matches!(member.program, Program::Harness { .. });
        let listener = Listener { store: store.clone(), agent: member.name.clone() };
        let opened = resuming::outcome(&listener).filter(|_| is_launched).unwrap_or_default();
        report(&member.name, outcome, is_new(&member.name), &opened, out)?;
    }
    for agent in outside {
        let place = store.terminal(agent).map_or(String::new(), |terminal| format!(": {terminal}"));
        row(out, agent, Tone::Warning, "running", &format!("outside the team, so `st team down` leaves it{place}"))?;
    }
    part_with_removed(store, &tmux, &file, &panes, out)?;
    out.flush()?;
    if outcomes.iter().any(|outcome| matches!(outcome, Outcome::Died(_) | Outcome::Stuck(_))) {
        return Err(Exit(1).into());
    }
    note!("# `st team attach` shows the team, and `st team down` stops it");
    Ok(())
}

/// Fails if the tree holds something against one of the file's names.
fn check_members(store: &Store, file: &TeamFile) -> Result<()> {
    for member in &file.members {
        store.check_active(&member.name).map_err(|error| file.fault(member, "", error))?;
        let checked = member.queues.iter().try_for_each(|queue| store.check_active(queue));
        checked.map_err(|error| file.fault(member, "queues", error))?;
    }
    let Some(person) = &file.person else { return Ok(()) };
    store.check_active(person).map_err(|error| file.fault_of_person(error))?;
    let agents = store.agents().unwrap_or_default();
    let cure = match agents.iter().find(|agent| !file.has(agent) && store.served_by(agent).contains(person)) {
        Some(server) => format!("take it out of {}", shell_path(store.root().join(server.as_str()).join("queues"))),
        None if store.is_shared(person) => format!("run `st mount --unshare {person}`"),
        None => return Ok(()),
    };
    Err(file
        .fault_of_person(format!("{person}'s inbox is a queue, which others empty; choose another name, or {cure}")))
}

/// Whether somebody started `member` by hand. Another team's agent is not this one's, though it has the name.
///
/// A run that ends before `patience` does not count.
fn runs_outside(store: &Store, team: &Team, file: &TeamFile, member: &Member, patience: Instant) -> Result<bool> {
    let name = &member.name;
    while store.has_live_run(name)? && Instant::now() < patience {
        std::thread::sleep(Duration::from_millis(50));
    }
    if !store.has_live_run(name)? {
        return Ok(false);
    }
    match store.terminal(name).and_then(|_| store.team_of(name)).filter(|other| other.id != team.id) {
        Some(other) => {
            let problem = format!("{name} runs in another team; rename it here, or run `{}`", other.command("down"));
            Err(file.fault(member, "", problem))
        }
        None => Ok(true),
    }
}

/// All are there before any starts, so that the first can write to the last.
fn make_folders<'a>(store: &Store, file: &TeamFile, starting: impl Iterator<Item = &'a Member>) -> Result<()> {
    if let Some(person) = &file.person {
        store.create_agent(person)?;
        // An inbox whose agent has no status becomes a queue as soon as another claims from it.
        if store.status_file(person)?.is_none() {
            store.set_status(person, Status::Away)?;
        }
    }
    for member in starting {
        store.create_agent(&member.name)?;
        if store.served_by(&member.name) != member.queues {
            Client::new(store.clone()).serve(&member.name, &member.queues, false)?;
        }
    }
    Ok(())
}

/// What `st` is given to run `member`.
fn arguments(file: &TeamFile, member: &Member, is_fresh: bool) -> Vec<OsString> {
    let seating = format!("--as={}", member.name);
    match &member.program {
        Program::Harness { harness, persona, prompt } => {
            let mut words: Vec<OsString> = vec!["launch".into(), harness.program.into(), seating.into()];
            words.extend((!is_fresh).then(|| "--resume".into()));
            words.extend(prompt.iter().map(|text| format!("--prompt={text}").into()));
            if let Some(role) = persona {
                words.extend([format!("--persona={role}").into(), "--overlays".into()]);
                words.push(file::overlays(&file.folder).into());
            }
            [words, vec!["--".into()], member.args.clone()].concat()
        }
        Program::Run(line) => {
            let mut line = OsString::from(line.trim_end());
            // The words follow as the shell's own arguments, so that it reads nothing in them.
            line.push(if member.args.is_empty() { "" } else { " \"$@\"" });
            let words = ["run".as_bytes(), seating.as_bytes(), b"--", b"/bin/sh", b"-c", line.as_bytes(), b"sh"];
            words.iter().map(|word| std::ffi::OsStr::from_bytes(word).into()).chain(member.args.clone()).collect()
        }
    }
}

fn report(agent: &Agent, outcome: &Outcome, is_new: bool, opened: &str, out: &mut Out) -> Result<()> {
    let attach = format!("st team attach {agent}");
    let lines = match outcome {
        Outcome::Runs => return row(out, agent, Tone::Good, if is_new { "started" } else { "running" }, opened),
        Outcome::Waits => return row(out, agent, Tone::Warning, "waiting", &format!("at a dialog: {attach}")),
        Outcome::Died(lines) => row(out, agent, Tone::Bad, "died", "").map(|()| lines)?,
        Outcome::Stuck(lines) => {
            row(out, agent, Tone::Bad, "stuck", &format!("in its start: {attach}")).map(|()| lines)?
        }
    };
    Ok(lines.iter().try_for_each(|line| writeln!(out, "  {}", one_line(line)))?)
}

fn row(out: &mut Out, agent: &Agent, tone: Tone, state: &str, more: &str) -> Result<()> {
    let fields = [(Tone::Agent, agent.as_str()), (tone, state), (Tone::Plain, more)];
    Ok(out.row(&fields[..if more.is_empty() { 2 } else { 3 }])?)
}

/// An agent that the file no longer names may be in the middle of its work, so only a dead one's window goes.
fn part_with_removed(store: &Store, tmux: &Tmux, file: &TeamFile, panes: &[Pane], out: &mut Out) -> Result<()> {
    for pane in panes {
        let Some(agent) = pane.agent().filter(|agent| !file.has(agent)) else { continue };
        if pane.pid.is_some() {
            row(out, &agent, Tone::Warning, "running", "but no longer in the file; `st team down` stops it too")?;
        } else {
            tmux.run(&["kill-pane", "-t", &pane.id])?;
            store.dismiss_gone(&agent)?;
        }
    }
    Ok(())
}
