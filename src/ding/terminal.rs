//! Reading and typing into a session of `pty` or tmux. No shell is involved.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use smalltalk_store::env_path;

use super::foreground::Foreground;
use super::screen::Screen;
use crate::process::background;
use crate::sys::Processes;

const COMMAND_LIMIT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub enum Terminal {
    Pty { session: String },
    Tmux { target: String, server: Vec<String> },
}

#[derive(Clone, Copy)]
pub enum Key {
    Return,
    Backspace,
}

/// One look at a pane.
pub struct Sight {
    pub frame: String,
    pub screen: Screen,
    pub foreground: Foreground,
}

impl Sight {
    /// Whether a line can be typed without answering or running anything.
    pub fn is_safe(&self) -> bool {
        self.foreground != Foreground::Shell && matches!(self.screen, Screen::InputBox(_) | Screen::Other(_))
    }

    pub fn may_reach_a_shell(&self) -> bool {
        self.screen.is_like_a_shell()
            || matches!((&self.screen, self.foreground), (Screen::Other(_), Foreground::NearShell))
    }
}

impl Terminal {
    pub fn pty(session: &str) -> Result<Self> {
        let is_name = !session.is_empty() && !session.starts_with('-') && !session.contains('/');
        ensure!(is_name, "invalid session name: \"{session}\" (`pty list` shows the names)");
        Ok(Self::Pty { session: session.into() })
    }

    /// tmux would take `bob` for `bob-2` once `bob` is gone, so a session's name is made exact.
    /// `socket` is a path, or else a name as for `tmux -L`.
    pub fn tmux(target: &str, socket: Option<&str>) -> Result<Self> {
        ensure!(!target.is_empty(), "invalid session name: \"\" (`tmux ls` shows the names)");
        let target = match target.split_once('.') {
            _ if target.starts_with(['%', '@', '$', '=', ':', '{']) => target.into(),
            _ if target.contains(':') => format!("={target}"),
            Some((session, pane)) => format!("={session}:.{pane}"),
            None => format!("={target}:"),
        };
        let server = socket.map(|socket| [if socket.contains('/') { "-S" } else { "-L" }.into(), socket.into()]);
        Ok(Self::Tmux { target, server: server.map(Vec::from).unwrap_or_default() })
    }

    /// Checks that the program runs.
    pub fn probe(&self) -> Result<()> {
        let (flag, complaint) = match self {
            Self::Pty { .. } => ("--help", "pty is not available on PATH; run `npm i -g @myobie/pty`, or use --tmux"),
            Self::Tmux { .. } => ("-V", "tmux is not available on PATH; install it"),
        };
        self.run(&[flag]).map(drop).context(complaint)
    }

    /// The pane that is meant now. A session's name means whichever has the focus, which can move at any time.
    pub fn pinned(&self) -> Result<Self> {
        let Self::Tmux { target, server } = self else { return Ok(self.clone()) };
        // Alone, `display-message` answers for some other pane if there is no such target.
        let id = self.run(&["has-session", "-t", target, ";", "display-message", "-p", "-t", target, "#{pane_id}"])?;
        ensure!(id.starts_with('%'), "tmux has no pane {target}");
        Ok(Self::Tmux { target: id.trim().into(), server: server.clone() })
    }

    /// The device of a pane of tmux.
    pub fn device(&self) -> Result<Option<PathBuf>> {
        let Self::Tmux { target, .. } = self.pinned()? else { return Ok(None) };
        Ok(Some(self.run(&["display-message", "-p", "-t", &target, "#{pane_tty}"])?.trim().into()))
    }

    pub fn look(&self) -> Result<Sight> {
        let foreground = self.foreground();
        let frame = self.peek()?;
        Ok(Sight { screen: Screen::read(&frame), frame, foreground })
    }

    /// The text on the screen.
    pub fn peek(&self) -> Result<String> {
        match self {
            Self::Pty { session } => self.run(&["peek", "--plain", session]),
            Self::Tmux { target, .. } => self.run(&["capture-pane", "-p", "-t", target]),
        }
    }

    fn foreground(&self) -> Foreground {
        let first = match self {
            Self::Pty { session } => {
                session_pid(session).and_then(|server| Processes::now().children(server.as_raw_pid()).first().copied())
            }
            Self::Tmux { target, .. } => {
                let printed = self.run(&["display-message", "-p", "-t", target, "#{pane_pid}"]);
                printed.ok().and_then(|pid| pid.trim().parse().ok())
            }
        };
        first.and_then(Pid::from_raw).map_or(Foreground::Other, Foreground::of)
    }

    pub fn type_text(&self, text: &str) -> Result<()> {
        match self {
            Self::Pty { session } => self.run(&["send", session, "--seq", text]).map(drop),
            Self::Tmux { target, .. } => self.write_to_pane(target, text),
        }
    }

    pub fn press(&self, key: Key) -> Result<()> {
        // tmux turns a line feed into a Return.
        let (name, text) = match key {
            Key::Return => ("key:return", "\n"),
            Key::Backspace => ("key:backspace", "\x08"),
        };
        match self {
            Self::Pty { session } => self.run(&["send", session, "--with-delay", "0.5", "--seq", name]).map(drop),
            Self::Tmux { target, .. } => self.write_to_pane(target, text),
        }
    }

    /// A buffer goes to this pane alone, whereas `send-keys` also reaches those that are synchronized with it.
    fn write_to_pane(&self, target: &str, text: &str) -> Result<()> {
        let buffer = format!("st-ding-{}", std::process::id());
        let leave_modes = ["copy-mode", "-q", "-t", target, ";"];
        let set = ["set-buffer", "-b", &buffer, "--", text, ";"];
        let paste = ["paste-buffer", "-d", "-b", &buffer, "-t", target];
        self.run(&[&leave_modes[..], &set, &paste].concat()).map(drop)
    }

    pub fn is_alive(&self) -> bool {
        match self {
            Self::Pty { session } => {
                session_pid(session).is_some_and(|pid| matches!(test_kill_process(pid), Ok(()) | Err(Errno::PERM)))
            }
            Self::Tmux { target, .. } => self.run(&["has-session", "-t", target]).is_ok(),
        }
    }

    /// Runs the program to its end, and returns its stdout.
    fn run(&self, arguments: &[&str]) -> Result<String> {
        // Without -u, tmux in a plain locale prints `_` for a prompt such as `❯`.
        let (program, flags) = match self {
            Self::Pty { .. } => ("pty", Vec::new()),
            Self::Tmux { server, .. } => ("tmux", [&["-u".into()], &server[..]].concat()),
        };
        background::run_within(COMMAND_LIMIT, Command::new(program).args(flags).args(arguments), "")
    }
}

fn session_pid(session: &str) -> Option<Pid> {
    let folder = env_path("PTY_SESSION_DIR").or_else(|| Some(env_path("HOME")?.join(".local/state/pty")))?;
    let text = std::fs::read_to_string(folder.join(format!("{session}.pid"))).ok()?;
    Pid::from_raw(text.trim().parse().ok().filter(|pid| *pid > 0)?)
}
