//! Who the mount takes a caller for.

use crate::support::Run;
use crate::{ONE, Scene, message};

#[test]
fn the_nearest_name_wins_unless_the_caller_has_an_agent_of_its_own() {
    let scene = Scene::with(&["--as", "fallback"], |_| {});
    let script = "cat .st/me; ST_IDENTITY=older cat .st/me; ST_IDENTITY=older ST_AGENT=newer cat .st/me
                  echo alice > .st/me; cat .st/me; (echo inner > .st/me; cat .st/me; :); cat .st/me; ST_AGENT=bob cat .st/me";
    assert_eq!(scene.anonymous(script).run().ok(), "fallback\nolder\nnewer\nalice\ninner\nalice\nbob\n");
    assert_eq!(scene.shell("bob", "echo alice > .st/me; cat .st/me; :").run().ok(), "alice\n");
}

#[test]
fn a_redirected_command_is_who_its_own_environment_says() {
    let scene = Scene::new();
    scene.alice("ST_AGENT=bob /bin/echo hi > alice/inbox/x.md; ST_AGENT=bob /bin/echo busy > bob/status");
    assert_eq!(scene.texts("alice/inbox"), [message("bob", "hi")]);
    assert_eq!(scene.read("bob/status"), "busy\n");
    scene.anonymous("export ST_AGENT=alice; /bin/echo away > bob/status; :").run().fails(1, "Permission denied");
}

#[test]
fn nothing_is_guessed_for_an_unknown_caller_and_a_from_is_kept() {
    let scene = Scene::new();
    assert_eq!(scene.anonymous("echo hi > bob/inbox/x.md; cat .st/me").run().ok(), "unknown\n");
    scene.alice("printf '%s\\n' --- 'from: carol' --- hi > bob/inbox/x.md");
    assert_eq!(scene.texts("bob/inbox"), ["hi\n".into(), message("carol", "hi")]);
    assert_eq!(scene.rules(), ["notice no-sender", "notice sender-mismatch"]);
}

#[test]
fn agents_in_one_session_each_have_their_own_last_delivery() {
    let scene = Scene::new();
    scene.alice("echo hi > bob/inbox/x.md");
    scene.shell("bob", "echo hi > alice/inbox/x.md").run().ok();
    assert_eq!(scene.alice("cat .st/last"), format!("bob/inbox/{}\n", scene.names("bob/inbox")[0]));
    assert!(scene.anonymous("cat .st/last").run().ok().starts_with("alice/inbox/"));
    assert_eq!(scene.anonymous("setsid -w cat .st/last").run().ok(), "");
}

#[test]
fn a_strict_mount_refuses_strangers_false_senders_and_other_inboxes() {
    let scene = Scene::with(&["--strict", "--shared", "queue"], |sandbox| {
        sandbox.write(format!("bob/inbox/{ONE}.md"), message("alice", "hi"));
        sandbox.write(format!("queue/inbox/{ONE}.md"), message("alice", "job"));
    });
    for script in
        ["echo hi > alice/inbox/x.md", "mkdir carol", "echo busy > bob/status", "mv queue/inbox/* queue/archive/"]
    {
        scene.anonymous(script).run().fails(1, "Permission denied");
    }
    for script in ["printf '%s\\n' --- 'from: bob' --- hi | cat > alice/inbox/x.md", "mv bob/inbox/* bob/archive/"] {
        scene.shell("alice", script).run().fails(1, "Permission denied");
    }
    scene
        .anonymous("ST_AGENT=bob /bin/echo hi > alice/inbox/x.md; echo alice > .st/me; mv queue/inbox/* queue/archive/")
        .run()
        .ok();
    assert_eq!(scene.texts("alice/inbox"), [message("bob", "hi")]);
    assert_eq!(scene.names("queue/archive").len(), 1);
}
