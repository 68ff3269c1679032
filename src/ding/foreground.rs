//! Whether a shell would get what is typed at a terminal.

use rustix::process::Pid;

use crate::sys::Processes;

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
        let (all, first) = (Processes::now(), first.as_raw_pid());
        let Some(leader) = all.standing(first).map(|first| first.foreground) else { return Self::Other };
        // A script has no job control, so what it starts stays in its group.
        let is_in_group = |pid: &i32| all.standing(*pid).is_some_and(|standing| standing.group == leader);
        let group: Vec<_> =
            descendants(&all, leader).into_iter().filter(is_in_group).map(|pid| all.arguments(pid)).collect();
        let mut ancestors = std::iter::successors(Some(leader), |pid| {
            Some(all.standing(*pid)?.parent).filter(|parent| *pid != first && *parent > 0)
        });
        if group.last().is_some_and(|words| is_interactive_shell(words)) {
            Self::Shell
        } else if group.iter().any(|words| is_one_of(RELAYS, program(words)))
            || ancestors.any(|pid| is_interactive_shell(&all.arguments(pid)))
        {
            Self::NearShell
        } else {
            Self::Other
        }
    }
}

/// `pid` first, and each parent before its children.
fn descendants(all: &Processes, pid: i32) -> Vec<i32> {
    [pid].into_iter().chain(all.children(pid).into_iter().flat_map(|child| descendants(all, child))).collect()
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
