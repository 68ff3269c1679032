//! `st team down`. It goes by the panes and the team's record, so the file may have changed, broken or gone.

use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGTERM};
use smalltalk_store::client::Session;
use smalltalk_store::holds::Parting;
use smalltalk_store::teams::Team;
use smalltalk_store::text::shell_path;
use smalltalk_store::{Client, Store};

use super::tmux::Tmux;
use super::{find, lock, stopping};
use crate::output::{Out, Tone, note};
use crate::process::exit;
use crate::process::signal::{self, Stop};

pub fn down(store: &Store, team: &Team, grace: Duration, out: &mut Out) -> Result<()> {
    let tmux = Tmux::of(team)?;
    let _turn = lock::take_turn(store, team)?;
    // Inside the team, this process loses its terminal and perhaps its parent, and must finish all the same.
    signal::on(&[SIGHUP, SIGTERM], drop)?;
    let hurry = if find::is_inside(team) { Stop::default() } else { Stop::on_signal()? };
    let _stopping = lock::hold(&lock::stopping(store, team)?)?;
    let panes = tmux.panes()?;
    let seated: Vec<_> = panes.iter().flatten().filter_map(|pane| Some((pane.agent()?, pane.pid))).collect();
    let live: Vec<_> = seated.iter().filter_map(|(agent, pid)| Some((agent, (*pid)?))).collect();

    // Each agent's last session is this one. So its jobs go back only when the last of its processes has gone, and go
    // back in order however that went.
    let client = Client::new(store.clone());
    let sessions: Vec<_> = live.iter().map(|(agent, _)| Session::new(client.clone(), (*agent).clone())).collect();
    let mut errors: Vec<_> = sessions.iter().filter_map(|it| it.begin(None).err()).map(anyhow::Error::from).collect();
    let stopped = stopping::stop(&live.iter().map(|(_, seat)| *seat).collect::<Vec<_>>(), grace, &hurry);
    store.settle();
    errors.extend(sessions.iter().filter_map(|session| session.end(Parting::Stopped).err()).map(Into::into));
    client.tidy_holds().iter().for_each(exit::complain);

    let recorded = store.team(&team.file).agents;
    let unseated = recorded.iter().filter(|agent| !seated.iter().any(|(other, _)| other == *agent));
    let is_ours = |agent| store.team_of(agent).is_some_and(|its| its.id == team.id);
    for agent in seated.iter().map(|(agent, _)| agent).chain(unseated.filter(|agent| is_ours(*agent))) {
        errors.extend(store.dismiss_gone(agent).err().map(Into::into));
    }
    for (agent, seat) in &live {
        let survivors = stopped.survivors.iter().filter(|(_, its)| *its == seat);
        errors.extend(
            survivors.map(|(pid, _)| anyhow::anyhow!("{agent}'s process {pid} cannot be killed; end it yourself")),
        );
    }

    let told = live.iter().try_for_each(|(agent, seat)| {
        let state = if stopped.killed.contains(seat) { (Tone::Warning, "killed") } else { (Tone::Plain, "stopped") };
        out.row(&[(Tone::Agent, agent.as_str()), state])
    });
    let told = told.and_then(|()| out.flush());
    match panes {
        Some(_) => tmux.end()?,
        None => note!("# the team of {} is not up", shell_path(&team.file)),
    }
    exit::complain_of_all(&errors)?;
    Ok(told?)
}
