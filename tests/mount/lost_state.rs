//! Local state that is deleted under a live mount.

use rustix::process::Signal;

use crate::desks::team;
use crate::support::{Run, eventually};
use crate::{Scene, message};

/// The first send leaves a spool file to be reused.
const DELETE: &str = "cd @alice; echo first > dave/inbox/x.md; sync .; rm -r ~/.local/state";

#[test]
fn every_kind_of_send_arrives() {
    for (send, to, files) in [
        ("echo hi > bob/inbox/x.md", "bob", 1),
        ("echo hi > bob,carol/inbox/x.md", "bob carol", 1),
        ("echo hi > dave/inbox/re-all-$(ls dave/inbox)", "dave", 2),
        ("echo hi > bob,carol/inbox/x.txt", "bob carol", 2),
        ("head -c 3M /dev/urandom > bob/inbox/x.bin", "bob", 2),
    ] {
        let scene = Scene::with(&[], team);
        scene.alice(&format!("{DELETE}; {send}; sync ."));
        for agent in to.split(' ') {
            assert_eq!(scene.names(format!("{agent}/inbox")).len(), files, "{send}");
        }
        assert_eq!(scene.set_aside(), [""; 0]);
    }
}

#[test]
fn a_draft_that_was_open_meanwhile_arrives() {
    let scene = Scene::with(&[], team);
    scene.alice(&format!(
        "exec 3> @alice/bob,carol/inbox/x.md 4> bob/inbox/$ONE.bin; echo hi >&3; head -c 3M /dev/urandom | tee ~/large >&4
         {DELETE}; exec 3>&- 4>&-; sync .; cmp ~/large $ST_ROOT/bob/inbox/$ONE.bin"
    ));
    assert_eq!((scene.names("bob/inbox").len(), scene.names("carol/inbox").len()), (2, 1));
}

#[test]
fn a_draft_whose_writer_is_then_killed_is_set_aside_logged_and_told_of() {
    for size in [5, 3 << 20] {
        let scene = Scene::new();
        scene.alice(&format!(
            "! bash -c 'exec > bob/inbox/x.md; yes | head -c {size}; rm -r ~/.local/state; kill -9 $$'"
        ));
        eventually("its author is told", || scene.names("alice/inbox").len() == 1 && !scene.rules().is_empty());
        assert_eq!(scene.set_aside().iter().map(String::len).collect::<Vec<_>>(), [size]);
        assert_eq!(scene.rules(), ["detected undelivered"]);
    }
}

#[test]
fn a_send_fails_at_its_command_while_local_state_cannot_be_made() {
    let scene = Scene::with(&[], team);
    let script = format!("{DELETE}; touch ~/.local/state; echo hi > bob,carol/inbox/x.md");
    scene.shell("alice", &script).run().fails(1, "Not a directory");
    scene.alice("rm ~/.local/state; echo hi > bob/inbox/x.md");
    assert_eq!(scene.texts("bob/inbox"), [message("alice", "hi")]);
}

#[test]
fn the_socket_claims_and_recovery_work_again() {
    let mut scene = Scene::with(&[], team);
    let script = "echo one > bob/inbox/x.md; echo two > bob/inbox/x.md; echo kept > bob/inbox/.draft
                  for worker in carol dave; do cat bob/inbox/$(cat ../@$worker/.st/claim/bob) | tail -n 1; done";
    assert_eq!(scene.alice(&format!("{DELETE}; {script}")), "one\ntwo\n");
    assert!(scene.store().has_live_mount());
    scene.mount.stop(Signal::KILL);
    let again = scene.mount_at(&scene.home.join("again"), &[]);
    assert_eq!(scene.bash("cat .st/undelivered/*").current_dir(&again.path).run().ok(), "kept\n");
}
