//! Whether a shell would get what is typed at a terminal, as far as `/proc` tells.

use std::fs;

use rustix::process::Pid;

const SHELLS: &str = "sh ash bash dash zsh ksh mksh yash fish csh tcsh nu elvish xonsh pwsh";
/// Programs that pass keys on to a terminal that is out of sight.
const RELAYS: &str = "ssh mosh-client telnet docker podman kubectl lxc sudo su doas script tmux screen zellij pty";
const OPTIONS_WITH_VALUES: &str = "-o +o -O +O -C --rcfile --init-file --init-command";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Foreground {
    /// An interactive shell, at its prompt.
    Shell,
    /// A program that leaves unread keys to a shell, or may pass them on to one.
    NearShell,
    Other,
}

impl Foreground {
    /// Of the terminal on which `first` was the first process.
    pub fn of(first: Pid) -> Self {
        let Some(leader) = stat_field(first.as_raw_pid(), 5) else { return Self::Other };
        // A script has no job control, so what it starts stays in its group.
        let group = descendants(leader).into_iter().filter(|pid| stat_field(*pid, 2) == Some(leader));
        let group: Vec<_> = group.map(arguments).collect();
        let mut ancestors = std::iter::successors(Some(leader), |pid| {
            stat_field(*pid, 1).filter(|parent| *pid != first.as_raw_pid() && *parent > 0)
        });
        if group.last().is_some_and(|words| is_interactive_shell(words)) {
            Self::Shell
        } else if group.iter().any(|words| is_one_of(RELAYS, program(words)))
            || ancestors.any(|pid| is_interactive_shell(&arguments(pid)))
        {
            Self::NearShell
        } else {
            Self::Other
        }
    }
}

pub fn children(pid: i32) -> Vec<i32> {
    let list = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
    list.split_whitespace().filter_map(|pid| pid.parse().ok()).collect()
}

/// `pid` first, and each parent before its children.
fn descendants(pid: i32) -> Vec<i32> {
    [pid].into_iter().chain(children(pid).into_iter().flat_map(descendants)).collect()
}

/// Counted from the state, which is 0: the parent is 1, the group 2 and the terminal's foreground group 5.
fn stat_field(pid: i32, index: usize) -> Option<i32> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(index)?.parse().ok()
}

fn arguments(pid: i32) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).split_terminator('\0').map(String::from).collect()
}

/// A login shell's name starts with a dash.
fn program(words: &[String]) -> &str {
    words.first().and_then(|path| path.rsplit('/').next()).unwrap_or_default().trim_start_matches('-')
}

fn is_one_of(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// A shell that was given a script or `-c` is just a program.
fn is_interactive_shell(words: &[String]) -> bool {
    let is_operand = |pair: &[String]| !pair[1].starts_with(['-', '+']) && !is_one_of(OPTIONS_WITH_VALUES, &pair[0]);
    is_one_of(SHELLS, program(words)) && !words.windows(2).any(is_operand)
}
