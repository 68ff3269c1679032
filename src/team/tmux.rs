//! A team's tmux server.
//!
//! It reads no tmux.conf, which could end, renumber or restore its windows. tmux reads `;` and `#` in its arguments, so
//! it is given no text of the user's there: only names, and this program's path.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use smalltalk_store::Agent;
use smalltalk_store::teams::Team;

use super::environment::Variables;
use crate::process::background::run_within;
use crate::request::locate::is_on_path;

pub const HOW_TO_INSTALL: &str = "install it, as with `sudo apt install tmux` or `brew install tmux`";
const PATIENCE: Duration = Duration::from_secs(30);
/// A tmux that is too old for one of these does without it.
const OPTIONS: [(&str, &str); 11] = [
    ("remain-on-exit", "on"),
    ("remain-on-exit-format", ""),
    ("history-limit", "10000"),
    ("mouse", "on"),
    // Harnesses stop a turn at Esc, and start a new line at Shift-Enter.
    ("escape-time", "10"),
    ("extended-keys", "on"),
    ("focus-events", "on"),
    ("display-time", "4000"),
    ("status-left", ""),
    ("status-right", "Ctrl-b w: windows  Ctrl-b d: leave"),
    ("update-environment", ""),
];

pub struct Tmux {
    socket_name: String,
}

/// A pane that `st team up` made.
pub struct Pane {
    /// Such as `%3`.
    pub id: String,
    /// Its seat's process, unless that has ended.
    pub pid: Option<i32>,
    /// An agent's name, or for `st top` an `@` and the person's.
    pub seat: String,
}

impl Pane {
    pub fn agent(&self) -> Option<Agent> {
        Agent::new(&self.seat).ok()
    }
}

impl Tmux {
    pub fn of(team: &Team) -> Result<Self> {
        ensure!(is_on_path("tmux"), "a team runs in tmux, which is not on PATH; {HOW_TO_INSTALL}");
        Ok(Self { socket_name: team.id.clone() })
    }

    /// tmux keeps the socket in `/tmp/tmux-UID`, which is short, and which it checks to be private. With no
    /// `TMUX_TMPDIR`, every caller finds it there.
    pub fn command(&self) -> Command {
        self.command_from(Command::new("tmux"))
    }

    fn command_from(&self, mut tmux: Command) -> Command {
        tmux.env_remove("TMUX_TMPDIR").env_remove("TMUX").env_remove("TMUX_PANE");
        tmux.args(["-L", &self.socket_name, "-f", "/dev/null"]);
        tmux
    }

    pub fn run(&self, arguments: &[&str]) -> Result<String> {
        run_within(PATIENCE, self.command().arg("-u").args(arguments), "")
    }

    /// `None` if the server is not running. A pane is known by its command, so it may be renamed or moved.
    pub fn panes(&self) -> Result<Option<Vec<Pane>>> {
        let is_down = |error: &anyhow::Error| {
            ["no server running", "(No such file", "server exited"].iter().any(|it| error.to_string().contains(it))
        };
        let format = "#{pane_id} #{pane_dead} #{pane_pid} #{pane_start_command}";
        let listed = match self.run(&["list-panes", "-a", "-F", format]) {
            Err(error) if is_down(&error) => return Ok(None),
            listed => listed?,
        };
        let pane = |line: &str| {
            let (start, seat) = line.rsplit_once(" team seat ")?;
            let mut words = start.split(' ');
            let id = words.next()?.into();
            let is_alive = words.next()? == "0";
            Some(Pane { id, pid: words.next()?.parse().ok().filter(|_| is_alive), seat: seat.into() })
        };
        Ok(Some(listed.lines().filter_map(pane).collect()))
    }

    /// Starts the seat of this name, in the pane that it had or in a new window, and the server if need be. `order`
    /// waits for the seat in a buffer, and so is on no command line and in no file.
    pub fn start(&self, seat: &str, order: &str, folder: &Path, variables: &Variables) -> Result<()> {
        let panes = self.panes()?;
        let is_top = |seat: &str| seat.starts_with('@');
        let old = panes.iter().flatten().find(|pane| pane.seat == seat || is_top(&pane.seat) && is_top(seat));
        let title = if is_top(seat) { "st top" } else { seat };
        let mut tmux = Command::new("tmux");
        tmux.env_clear().envs(variables).current_dir(folder);
        let mut tmux = self.command_from(tmux);
        if panes.is_none() {
            tmux.args(["start-server", ";"]);
            tmux.args(OPTIONS.iter().flat_map(|(name, value)| ["set-option", "-gq", name, value, ";"]));
        }
        tmux.args(["load-buffer", "-b", seat, "-", ";"]);
        match old {
            Some(pane) => tmux.args(["clear-history", "-t", &pane.id, ";", "respawn-pane", "-k", "-t", &pane.id]),
            None if panes.is_some() => tmux.args(["new-window", "-d", "-n", title]),
            None => tmux.args(["new-session", "-d", "-s", "team", "-x", "120", "-y", "40", "-n", title]),
        };
        tmux.arg(std::env::current_exe().context("cannot find st's own path")?).args(["team", "seat", seat]);
        run_within(PATIENCE, &mut tmux, order).map(drop)
    }

    pub fn screen(&self, pane: &Pane) -> Result<String> {
        self.run(&["capture-pane", "-p", "-t", &pane.id])
    }

    /// The last lines that are not blank.
    pub fn last_lines(&self, pane: &Pane, count: usize) -> Result<Vec<String>> {
        let text = self.run(&["capture-pane", "-p", "-J", "-S", "-100", "-t", &pane.id])?;
        let lines =
            text.lines().map(str::trim_end).filter(|line| !line.is_empty() && !line.starts_with("Pane is dead"));
        let lines: Vec<_> = lines.map(String::from).collect();
        Ok(lines[lines.len().saturating_sub(count)..].into())
    }

    /// Ends the server. Its socket goes at once, so that the next call cannot reach a server that is ending.
    pub fn end(&self) -> Result<()> {
        let socket = self.run(&["display-message", "-p", "#{socket_path}"])?;
        self.run(&["kill-server"])?;
        _ = std::fs::remove_file(socket.trim_end());
        Ok(())
    }
}

/// Runs a command on the server of the pane that this process is in.
pub fn run_here(arguments: &[&str]) -> Result<String> {
    run_within(PATIENCE, Command::new("tmux").arg("-u").args(arguments), "")
}
