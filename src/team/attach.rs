//! `st team attach`.

use std::io::IsTerminal;
use std::os::unix::process::CommandExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use smalltalk_store::teams::Team;
use smalltalk_store::{Agent, Store};

use super::find;
use super::tmux::{Pane, Tmux};
use crate::harness::tmux_pane;

/// Goes to `agent`'s window, or else to that of `st top`.
pub fn attach(store: &Store, named: Option<&Path>, agent: Option<&Agent>) -> Result<()> {
    let team = choose(store, named, agent)?;
    let tmux = Tmux::of(&team)?;
    let panes = tmux.panes()?.with_context(|| format!("the team is not up; `{}` starts it", team.command("up")))?;
    let pane = match agent {
        Some(agent) => pane_of(&panes, agent).with_context(|| lacks_window(store, &team, &panes, agent))?,
        None => (panes.iter().find(|pane| pane.agent().is_none()).or(panes.first()))
            .with_context(|| format!("the team has no window left; `{}` starts it", team.command("up")))?,
    };
    let select = ["select-window", "-t", &pane.id, ";", "select-pane", "-t", &pane.id];
    if find::is_inside(&team) {
        return tmux.run(&select).map(drop);
    }
    ensure!(std::io::stdin().is_terminal(), "attach needs a terminal; in a script, use `st needs` or `st overview`");
    let mut command = tmux.command();
    command.args(select).args([";", "attach-session", "-t", &pane.id]);
    if tmux_pane().is_some() {
        command.args([";", "display-message", "If your own tmux takes Ctrl-b, press it twice: Ctrl-b Ctrl-b d leaves"]);
    }
    Err(command.exec()).context("cannot run tmux")
}

/// An agent's name says which team is meant, in any folder.
fn choose(store: &Store, named: Option<&Path>, agent: Option<&Agent>) -> Result<Team> {
    let of_agent = agent.filter(|_| named.is_none()).and_then(|agent| store.team_of(agent));
    if let Some(team) = of_agent.or_else(|| find::meant(store, named)) {
        return Ok(team);
    }
    match <[Team; 1]>::try_from(find::running(store)) {
        Ok([only]) => Ok(only),
        Err(_) => match agent.and_then(|agent| store.terminal(agent).map(|terminal| (agent, terminal))) {
            Some((agent, terminal)) => bail!("{agent} is in no team; it was last run in: {terminal}"),
            None => find::none(store, "attach"),
        },
    }
}

fn pane_of<'a>(panes: &'a [Pane], agent: &Agent) -> Option<&'a Pane> {
    panes.iter().find(|pane| pane.seat.trim_start_matches('@') == agent.as_str())
}

fn lacks_window(store: &Store, team: &Team, panes: &[Pane], agent: &Agent) -> String {
    let names: Vec<_> = panes.iter().filter_map(|pane| Some(pane.agent()?.to_string())).collect();
    match store.terminal(agent).filter(|_| matches!(store.has_live_run(agent), Ok(true))) {
        Some(terminal) => format!("{agent} runs outside the team, in: {terminal}"),
        None if team.agents.contains(agent) => format!("{agent} has no window; `{}` starts it", team.command("up")),
        None => format!("the team has no agent {agent}; choose from {}", names.join(", ")),
    }
}
