//! The message that tells an author of a send that was set aside.

use rustix::process::Signal;

use crate::support::{Run, eventually};
use crate::{ONE, Scene, message};

/// Runs the command that ends each of alice's messages, at her desk.
const OBEY: &str = "cd @alice; for name in alice/inbox/*; do eval \"$(tail -n 1 $name)\"; done";

#[test]
fn a_killed_writers_author_is_told_the_file_and_how_to_send_it() {
    for (path, sent) in
        [("bob/inbox/x.md", "x.md"), ("@alice/bob/inbox/x.md", "x.md"), ("@alice/bob/inbox/a b.txt", "a b.txt")]
    {
        let scene = Scene::new();
        let inbox = scene.alice(&format!("! bash -c 'exec > \"{path}\"; echo half; kill -9 $$'; cat @alice/INBOX"));
        assert!(inbox.contains("\tnot sent: ") && inbox.contains(sent) && inbox.lines().count() == 1, "{inbox}");
        let notice = &scene.texts("alice/inbox")[0];
        assert!(notice.contains("killed") && !notice.contains("from:") && !notice.contains("in-reply-to"), "{notice}");
        scene.alice(OBEY);
        assert_eq!(scene.texts("bob/inbox").iter().filter(|text| text.ends_with("half\n")).count(), 1);
        assert_eq!(scene.rules(), ["detected undelivered"]);
        assert!(!scene.st(&["check"]).run().ok().contains("no-sender"));
    }
}

#[test]
fn the_notice_of_a_reply_answers_nothing() {
    let scene = Scene::with(&[], |sandbox| sandbox.write(format!("alice/inbox/{ONE}.md"), message("bob", "well?")));
    let script =
        "! bash -c 'exec > @alice/alice/inbox/re-$ONE.md; echo half; kill -9 $$'; cut -f 4 @bob/SENT; cat @alice/SENT";
    assert_eq!(scene.alice(script), "unread\n");
    assert_eq!(scene.texts("alice/inbox").len(), 2);
}

#[test]
fn nobody_is_told_of_a_refusal_of_scratch_or_of_litter_however_the_mount_ends() {
    for signal in [Signal::TERM, Signal::KILL] {
        let mut scene = Scene::new();
        let script = "cd @alice/bob/inbox
            ! printf '%s\\n' --- 'from: bob' --- hi > refused.md
            ! truncate -s 9 hole.md
            ! bash -c 'exec > .draft.$$; echo half; kill -9 $$'
            echo abandoned > .draft.$$; echo litter > x.md~
            echo old > y.new; sed -i.bak s/old/new/ y.new; rm y.new
            exec 3> refused-and-open.md; ! printf '%s\\n' --- 'from: bob' --- >&3
            exec 4> open.md; echo half >&4; echo ready; exec sleep 60";
        let writer = scene.anonymous(script).start();
        eventually("it has written", || writer.stdout() == "ready\n");
        scene.mount.stop(signal);
        drop(writer);
        // A second recovery must not tell again.
        scene.mount_at(&scene.home.join("second"), &[]).stop(Signal::KILL);
        let sandbox = scene.sandbox;
        let scene = Scene { mount: sandbox.mount_at(&sandbox.home.join("third"), &[]), sandbox };
        let notices = scene.texts("alice/inbox");
        assert!(notices.len() == 1 && notices[0].contains("not sent: bob/inbox/open.md"), "{notices:?}");
        scene.alice(OBEY);
        assert_eq!(scene.texts("bob/inbox"), [message("alice", "half")]);
    }
}

#[test]
fn a_notice_that_cannot_be_delivered_causes_nothing_more() {
    let scene = Scene::new();
    scene.alice("rmdir $ST_ROOT/alice/inbox; touch $ST_ROOT/alice/inbox; ! bash -c 'exec > bob/inbox/x.md; echo half; kill -9 $$'");
    assert_eq!((scene.texts("bob/inbox"), scene.set_aside()), (vec![], vec!["half\n".to_owned()]));
    assert_eq!(scene.rules().iter().filter(|rule| *rule == "detected undelivered").count(), 1);
}

#[test]
fn an_author_with_no_folder_gets_none() {
    let scene = Scene::new();
    scene.shell("ghost", "! bash -c 'exec > bob/inbox/x.md; echo half; kill -9 $$'; sync .").run().ok();
    assert_eq!((scene.names(""), scene.set_aside().len()), (vec!["alice".to_owned(), "bob".into()], 1));
}
