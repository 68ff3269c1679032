//! An editor's lock holds only what that editor wrote.

use rustix::process::Signal;

use crate::support::{Run, eventually};
use crate::{Scene, message};

/// Starts vim on `bob/inbox/msg.md`, has it carry out `commands`, and kills it.
fn kill_vim_after(scene: &Scene, commands: &str) {
    let script = format!(
        "vim -u NONE -N --not-a-term {commands} -c 'call system(\"kill -9 \" . getpid())' bob/inbox/msg.md > /dev/null || :
         test -s bob/inbox/.msg.md.swp"
    );
    scene.alice(&script);
}

#[test]
fn a_killed_editors_lock_holds_back_nobody_elses_message() {
    let scene = Scene::new();
    kill_vim_after(&scene, "");
    assert_eq!(scene.alice("cd bob/inbox; echo one > msg.md; echo two > msg.md; ls | wc -l"), "2\n");
    assert_eq!(scene.texts("bob/inbox"), [message("alice", "one"), message("alice", "two")]);
}

#[test]
fn what_a_killed_editor_saved_outlives_every_other_write_of_its_name() {
    for script in ["echo one > msg.md", "echo one >> msg.md", "echo one > .draft; mv .draft msg.md"] {
        let mut scene = Scene::new();
        kill_vim_after(&scene, "-c 'normal isaved' -c w");
        scene.alice(&format!("cd bob/inbox; {script}; echo two > msg.md"));
        assert_eq!(scene.texts("bob/inbox"), [message("alice", "one"), message("alice", "two")], "{script}");
        assert!(scene.waiting("alice").contains(&"saved\n".into()), "{script}");

        scene.mount.stop(Signal::TERM).ok();
        assert_eq!(scene.bash("cat .local/state/*/*/undelivered/*").run().ok(), "saved\n", "{script}");
    }
}

#[test]
fn removing_a_lock_releases_only_the_draft_that_it_held() {
    let scene = Scene::new();
    let script = "cd bob/inbox; echo lock > .x.md.swp; echo hers > x.md
                  ST_AGENT=bob bash -ec 'echo lock > .x.md.swp; echo his > x.md; ls; rm .x.md.swp'
                  ls | wc -l; echo hers again > x.md; rm .x.md.swp; ls | wc -l";
    assert_eq!(scene.alice(script), "1\n2\n");
    assert_eq!(scene.texts("bob/inbox"), [message("bob", "his"), message("alice", "hers again")]);
}

#[test]
fn whoever_starts_a_lock_over_or_opens_an_empty_draft_is_its_only_writer() {
    let scene = Scene::new();
    let script = "cd bob/inbox; echo lock > .x.md.swp; : > x.md; bash -c 'echo one >> x.md'; ls | wc -l
                  echo lock > .y.md.swp; bash -c 'echo lock > .y.md.swp'; echo two > y.md; ls | wc -l";
    assert_eq!(scene.alice(script), "1\n2\n");
}

#[test]
fn for_callers_that_cannot_be_seen_a_lock_holds_while_it_is_open_or_is_nanos() {
    let scene = Scene::under("unshare --pid --fork --kill-child", &["--as", "alice"]);
    let script = "cd bob/inbox; count() { sync .; ls | wc -l; }
                  echo b0VIM > .a.md.swp; echo one > a.md; echo two > a.md; count
                  exec 3> .b.md.swp; echo b0VIM >&3; echo early > b.md; echo three > b.md; count; exec 3>&-; rm .b.md.swp; count
                  echo b0nano > .c.md.swp; echo early > c.md; echo four > c.md; count; rm .c.md.swp";
    assert_eq!(scene.alice(script), "2\n2\n3\n3\n");
    eventually("nano has not made its lock anew", || scene.names("bob/inbox").len() == 4);
    assert_eq!(scene.texts("bob/inbox"), ["one", "two", "three", "four"].map(|text| message("alice", text)));
}
