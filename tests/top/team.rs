//! The manual's walk-through, typed into a terminal as printed.

use std::process::Command;

use crate::support::{Run, Sandbox, blocks, eventually, names_in};
use crate::tmux::Tmux;

#[test]
fn the_walk_through_runs_a_team_from_nothing() {
    let tmux = Tmux::with_shell(Sandbox::new(), "bash --norc");
    let _mount = Unmount(tmux.0.home.join("st"));
    let [setting_up @ .., stopping] = &blocks("docs/team.md", "sh")[..] else { panic!("the page has no commands") };
    tmux.keys(&["-l", &setting_up.concat()]);
    tmux.shows("no mail yet");
    tmux.shows("manager");
    tmux.keys(&["c", "c", "hello team", "Enter"]);
    eventually("both answers have come", || tmux.0.names("sam/inbox").len() == 2);
    tmux.shows("HELLO");
    tmux.shows("TEAM");
    let answer = &tmux.0.names("sam/inbox")[0];
    assert_eq!(tmux.0.st_as("sam", &["message", "thread", answer]).run().ok().lines().count(), 7);

    tmux.keys(&["q"]);
    eventually("the shell's screen is back", || tmux.format("#{alternate_on}") == "0");
    tmux.keys(&["-l", &format!("{stopping}echo stopped-$?\n")]);
    tmux.shows("stopped-0");
    assert_eq!(names_in(&tmux.0.home.join("st")), [""; 0]);
    assert_eq!(tmux.0.st(&["violations"]).run().ok(), "");
}

/// The walk-through's mount is in the background, where a failed test would leave it.
struct Unmount(std::path::PathBuf);

impl Drop for Unmount {
    fn drop(&mut self) {
        Command::new("fusermount3").args(["-u", "-z", "-q"]).arg(&self.0).run();
    }
}
