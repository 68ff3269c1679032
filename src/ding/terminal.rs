//! Reading and typing into a session of `pty` or tmux. No shell is involved.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process};
use smalltalk_store::env_path;
use smalltalk_store::header::decode_text;

/// Runtimes take a Return that follows text at once for part of a paste.
const PAUSE_BEFORE_RETURN: Duration = Duration::from_millis(500);
const COMMAND_LIMIT: Duration = Duration::from_secs(30);

pub enum Terminal {
    Pty { session: String },
    Tmux { target: String },
}

impl Terminal {
    pub fn pty(session: &str) -> Result<Self> {
        let is_name = !session.is_empty() && !session.starts_with('-') && !session.contains('/');
        ensure!(is_name, "invalid session name: \"{session}\" (`pty list` shows the names)");
        Ok(Self::Pty { session: session.into() })
    }

    /// tmux would take `bob` for `bob-2` once `bob` is gone, so a session's name is made exact.
    pub fn tmux(target: &str) -> Result<Self> {
        ensure!(!target.is_empty(), "invalid session name: \"\" (`tmux ls` shows the names)");
        let target = match target.split_once('.') {
            _ if target.starts_with(['%', '@', '$', '=', ':', '{']) => target.into(),
            _ if target.contains(':') => format!("={target}"),
            Some((session, pane)) => format!("={session}:.{pane}"),
            None => format!("={target}:"),
        };
        Ok(Self::Tmux { target })
    }

    /// Checks that the program runs.
    pub fn probe(&self) -> Result<()> {
        let (flag, complaint) = match self {
            Self::Pty { .. } => ("--help", "pty is not available on PATH; run `npm i -g @myobie/pty`, or use --tmux"),
            Self::Tmux { .. } => ("-V", "tmux is not available on PATH; install it"),
        };
        self.run(&[flag]).map(drop).context(complaint)
    }

    /// The text on the screen.
    pub fn peek(&self) -> Result<String> {
        match self {
            Self::Pty { session } => self.run(&["peek", "--plain", session]),
            Self::Tmux { target } => self.run(&["capture-pane", "-p", "-t", target]),
        }
    }

    /// Types `line` and submits it.
    pub fn type_line(&self, line: &str) -> Result<()> {
        match self {
            Self::Pty { session } => {
                self.run(&["send", session, "--with-delay", "0.5", "--seq", line, "--seq", "key:return"]).map(drop)
            }
            Self::Tmux { target } => {
                self.run_outside_modes(target, &["send-keys", "-t", target, "-l", "--", line])?;
                self.press_return()
            }
        }
    }

    /// Pastes `line` below the input that is there, and submits both.
    pub fn paste_line(&self, line: &str) -> Result<()> {
        let text = format!("\n{line}");
        match self {
            Self::Pty { session } => self.run(&["send", session, "--paste", &text]).map(drop)?,
            Self::Tmux { target } => {
                let buffer = format!("st-ding-{}", std::process::id());
                let set = ["set-buffer", "-b", &buffer, "--", &text, ";"];
                let paste = ["paste-buffer", "-d", "-p", "-r", "-b", &buffer, "-t", target];
                self.run_outside_modes(target, &[&set[..], &paste].concat())?;
            }
        }
        self.press_return()
    }

    fn press_return(&self) -> Result<()> {
        match self {
            Self::Pty { session } => {
                self.run(&["send", session, "--with-delay", "0.5", "--seq", "key:return"]).map(drop)
            }
            Self::Tmux { target } => {
                std::thread::sleep(PAUSE_BEFORE_RETURN);
                self.run_outside_modes(target, &["send-keys", "-t", target, "Enter"])
            }
        }
    }

    /// In copy mode and its like, tmux would take each letter of a notice for a command.
    fn run_outside_modes(&self, target: &str, arguments: &[&str]) -> Result<()> {
        self.run(&[&["copy-mode", "-q", "-t", target, ";"], arguments].concat()).map(drop)
    }

    pub fn is_alive(&self) -> bool {
        match self {
            Self::Pty { session } => {
                session_pid(session).is_some_and(|pid| matches!(test_kill_process(pid), Ok(()) | Err(Errno::PERM)))
            }
            Self::Tmux { target } => self.run(&["has-session", "-t", target]).is_ok(),
        }
    }

    /// Runs the program to its end, and returns its stdout.
    fn run(&self, arguments: &[&str]) -> Result<String> {
        // Without -u, tmux in a plain locale prints `_` for a prompt such as `❯`.
        let (program, flags): (_, &[&str]) = match self {
            Self::Pty { .. } => ("pty", &[]),
            Self::Tmux { .. } => ("tmux", &["-u"]),
        };
        let mut command = Command::new(program);
        // Its own group: Ctrl-C must not cut a notice in half, and a hang must be ended whole.
        command.args(flags).args(arguments).process_group(0);
        let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let child = child.with_context(|| format!("cannot run {program}"))?;
        let (group, (sender, ended)) = (Pid::from_child(&child), mpsc::channel());
        std::thread::Builder::new().spawn(move || sender.send(child.wait_with_output()))?;
        let Ok(output) = ended.recv_timeout(COMMAND_LIMIT) else {
            let _ = kill_process_group(group, Signal::KILL);
            bail!("{program} gave no answer within {} s", COMMAND_LIMIT.as_secs());
        };
        let output = output.with_context(|| format!("cannot read from {program}"))?;
        let complaint = decode_text(&output.stderr);
        ensure!(output.status.success(), "{program} ended with {}: {}", output.status, complaint.trim());
        Ok(decode_text(&output.stdout).into())
    }
}

fn session_pid(session: &str) -> Option<Pid> {
    let folder = env_path("PTY_SESSION_DIR").or_else(|| Some(env_path("HOME")?.join(".local/state/pty")))?;
    let text = std::fs::read_to_string(folder.join(format!("{session}.pid"))).ok()?;
    Pid::from_raw(text.trim().parse().ok().filter(|pid| *pid > 0)?)
}
