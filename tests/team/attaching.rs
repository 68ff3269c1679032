//! `st team attach`.

use crate::crew::{Crew, IDLE};
use crate::support::eventually;

#[test]
fn the_cure_of_a_need_goes_to_the_window_from_another_tmux_and_from_the_teams_own() {
    let crew = Crew::new(&format!("person: sam\nagents:\n  a.1: {{harness: claude}}\n  0: {{run: {IDLE}}}\n"));
    let dialog = r#"{"hook_event_name": "PermissionRequest", "tool_name": "Bash", "tool_input": {"command": "make"}}"#;
    crew.install("claude", &format!("echo '{dialog}' | st hooks run claude-dialog; echo I am a.1; exec sleep 600"));
    crew.sh("st team attach").fails(1, "the team is not up; `st team up");
    assert!(crew.sh("st team up").ok().starts_with("a.1\twaiting"));
    assert!(crew.sh("cd /; st needs").ok().ends_with("\tst team attach a.1\n"));
    crew.sh("st team attach").fails(1, "needs a terminal");
    crew.sh("st team attach bob").fails(1, "choose from a.1, 0");

    let own = "tmux -u -S ~/own.socket -f /dev/null";
    let shows = |text: &str| eventually(text, || crew.sh(&format!("{own} capture-pane -p")).ok().contains(text));
    crew.sh(&format!("cd /; {own} new-session -d 'st team attach a.1; echo left with $?; sleep 600'")).ok();
    shows("I am a.1");

    let team = crew.tmux();
    let current = || crew.sh(&format!("{team} display-message -p '#W'")).ok();
    crew.sh(&format!("{team} new-window -d 'st team attach 0'")).ok();
    eventually("the window of 0 is shown", || current() == "0\n");
    crew.sh(&format!("{team} new-window -d 'st team attach'")).ok();
    shows("Members");
    crew.sh(&format!("{team} send-keys q")).ok();
    shows("left with 0");
    eventually("top is back", || crew.sh(&format!("{team} capture-pane -p")).ok().contains("Members"));
}
