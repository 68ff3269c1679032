//! The manual's walk-through, typed into a terminal as printed.

use std::process::Command;

use crate::support::{Run, Sandbox, blocks, eventually, names_in};
use crate::tmux::Tmux;

#[test]
fn the_walk_through_runs_a_team_from_nothing() {
    let tmux = Tmux::with_shell(Sandbox::new(), "bash --norc");
    let _tidy = Tidy(&tmux.0);
    let [setting_up @ .., stopping] = &blocks("docs/team.md", "sh")[..] else { panic!("the page has no commands") };
    tmux.keys(&["-l", &setting_up.concat()]);
    tmux.shows("after whom");
    tmux.shows("done     greeting");
    let cells = |board: &str| -> Vec<String> {
        let rows = board.lines().filter_map(|row| <[&str; 5]>::try_from(Vec::from_iter(row.split('\t'))).ok());
        rows.map(|[state, name, _, _, detail]| format!("{state} {name} {detail}")).collect()
    };
    let board = tmux.0.bash("cat ~/st/@sam/BOARD").run().ok();
    assert_eq!(cells(&board), cells(&blocks("docs/team.md", "console")[0]));

    tmux.keys(&["f", "f", "team", "Enter"]);
    tmux.shows("THE CARD SAYS HELLO TEAM");
    assert_eq!(tmux.0.names("lead/inbox").len(), 3);

    tmux.keys(&["q"]);
    eventually("the shell's screen is back", || tmux.format("#{alternate_on}") == "0");
    tmux.keys(&["-l", &format!("{stopping}echo stopped-$?\n")]);
    tmux.shows("stopped-0");
    assert_eq!(names_in(&tmux.0.home.join("st")), [""; 0]);
    assert_eq!(tmux.0.st(&["violations"]).run().ok(), "");
}

/// The walk-through's team and mount are in the background, where a failed test would leave them.
struct Tidy<'a>(&'a Sandbox);

impl Drop for Tidy<'_> {
    fn drop(&mut self) {
        self.0.st(&["team", "down", "--grace", "1s"]).run();
        Command::new("fusermount3").args(["-u", "-z", "-q"]).arg(self.0.home.join("st")).run();
    }
}
