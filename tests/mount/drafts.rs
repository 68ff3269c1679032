//! What becomes of a file between its creation and its delivery.

use rustix::process::Signal;

use crate::support::{Run, eventually};
use crate::{ONE, Scene, message};

#[test]
fn a_draft_is_unlisted_until_its_last_descriptor_closes() {
    let scene = Scene::new();
    let script = "exec 3> bob/inbox/x.md 4>&3; echo one >&3; exec 3>&-; ls -A bob/inbox unread/bob | grep -c md || :
                  echo two >&4; exec 4>&-; ls bob/inbox | wc -l";
    assert_eq!(scene.alice(script), "0\n1\n");
    assert_eq!(scene.texts("bob/inbox"), [message("alice", "one\ntwo")]);
}

#[test]
fn scratch_names_stay_drafts_and_out_of_the_plain_tree() {
    let scene = Scene::new();
    let names =
        ".x.md '#x.md' '~x.md' x.md~ x.tmp x.part x.swp x.bak x.orig x.new x.md.tmp.1 x.tmp-1 4913 sedAbC123 tmpfile";
    let script = format!(
        "cd bob/inbox; for name in {names}; do echo a > $name; echo b >> $name; test $(cat $name | wc -l) = 2; done; ls -A"
    );
    assert_eq!(scene.alice(&script), "");
    assert_eq!(scene.texts("bob/inbox"), [""; 0]);
    scene.alice("cd bob/inbox; rm x.tmp; test ! -e x.tmp; mv x.part x.bak; mv x.bak tmp-notes.md");
    assert_eq!(scene.texts("bob/inbox"), [message("alice", "a\nb")]);
}

#[test]
fn another_agent_gets_a_scratch_draft_of_its_own() {
    let scene = Scene::new();
    scene.alice("echo hers > bob/inbox/.draft");
    scene
        .shell("bob", "test ! -e bob/inbox/.draft; echo his > bob/inbox/.draft; mv bob/inbox/.draft bob/inbox/x.md")
        .run()
        .ok();
    assert_eq!(scene.anonymous("cat bob/inbox/.draft").run().ok(), "hers\n");
    scene.alice("mv bob/inbox/.draft bob/inbox/x.md");
    assert_eq!(scene.texts("bob/inbox"), [message("bob", "his"), message("alice", "hers")]);
}

#[test]
fn a_file_named_by_its_id_is_delivered_untouched() {
    let scene = Scene::new();
    let loose = "\u{feff}---\r\nFrom: Alice\r\n---\r\nhi";
    let script = "head -c 3000000 /dev/urandom > ~/big; cp ~/big bob/inbox/$ONE.bin; printf %s \"$TEXT\" > ~/text
                  install ~/text bob/inbox/$ONE.md; cmp ~/big bob/inbox/$ONE.bin; cmp ~/big $ST_ROOT/bob/inbox/$ONE.bin; cat .st/last";
    assert_eq!(scene.shell("alice", script).env("TEXT", loose).run().ok(), format!("bob/inbox/{ONE}.md\n"));
    assert_eq!(scene.texts("bob/inbox")[1], loose);
}

#[test]
fn an_id_that_the_agent_has_already_is_dropped_or_set_aside() {
    let scene = Scene::with(&[], |sandbox| sandbox.write(format!("bob/archive/{ONE}.md"), message("alice", "first")));
    scene.alice("cp bob/archive/$ONE.md bob/inbox/; sed s/first/second/ bob/archive/$ONE.md > bob/inbox/$ONE.md");
    assert_eq!(scene.texts("bob/inbox"), [""; 0]);
    assert_eq!(scene.set_aside(), [message("alice", "second")]);
    assert_eq!(scene.rules(), ["detected divergent-twin"]);
    scene.alice("eval \"$(tail -n 1 .st/why)\"");
    assert_eq!(scene.texts("bob/inbox"), [message("alice", "second")]);
}

#[test]
fn a_copy_of_archived_mail_is_not_reported_as_delivered() {
    // The second raises a notice of its own.
    for text in [message("alice", "first"), "no sender\n".into()] {
        let scene = Scene::with(&[], |sandbox| sandbox.write(format!("bob/archive/{ONE}.md"), &text));
        assert_eq!(scene.alice("echo hi > alice/inbox/x.md; cp bob/archive/$ONE.md bob/inbox/; cat .st/last"), "");
        let why = scene.alice("cat .st/why");
        assert!(why.contains("archive") && why.contains("already") && why.contains(ONE), "{why}");
    }
}

#[test]
fn a_reply_gains_its_parent_and_subject_where_it_has_none() {
    let scene = Scene::with(&[], |sandbox| {
        sandbox.write(format!("alice/inbox/{ONE}.md"), "---\nfrom: bob\nsubject: fix #1\n---\nwell?\n")
    });
    scene.alice(
        "echo done > bob/inbox/re-$ONE.md; printf '%s\\n' --- 'subject: mine' --- done > bob/inbox/re-$ONE.md.md",
    );
    let expected = ["\"re: fix #1\"", "mine"]
        .map(|subject| format!("---\nfrom: alice\nsubject: {subject}\nin-reply-to: {ONE}.md\n---\ndone\n"));
    assert_eq!(scene.texts("bob/inbox"), expected);
}

#[test]
fn a_loose_header_is_rewritten_and_the_body_is_untouched() {
    let scene = Scene::new();
    let clean = "---\nfrom: alice\nsubject: ship it\nx-retries: 3\n---\nbody";
    let cases = [
        (
            "\n--- \r\nSubject: re: fix #2\r\ntags: a, b\r\n---\r\nbody\r\n",
            "---\nfrom: alice\nsubject: \"re: fix #2\"\ntags: [a, b]\n---\nbody\r\n",
        ),
        ("---\nprose between rules\n---\n", "---\nfrom: alice\n---\n---\nprose between rules\n---\n"),
        (clean, clean),
    ];
    for (typed, _) in cases {
        scene.shell("alice", "printf %s \"$TEXT\" > bob/inbox/x.md").env("TEXT", typed).run().ok();
    }
    scene.alice("printf '%s\\n' --- 'subject: é' --- né | iconv -t UTF-16 > bob/inbox/x.md");
    let wide = "---\nfrom: alice\nsubject: é\n---\nné\n";
    assert_eq!(scene.texts("bob/inbox"), [cases[0].1, cases[1].1, clean, wide]);
}

#[test]
fn a_draft_closed_inside_its_header_waits_for_the_rest() {
    let scene = Scene::new();
    let script = "echo --- > bob/inbox/x.md; echo 'subject: hi' >> bob/inbox/x.md; ls bob/inbox; printf '%s\\n' --- body >> bob/inbox/x.md";
    assert_eq!(scene.alice(script), "");
    assert_eq!(scene.texts("bob/inbox"), ["---\nfrom: alice\nsubject: hi\n---\nbody\n"]);
}

#[test]
fn a_typed_name_answers_its_writer_and_tells_others_where_it_went() {
    let scene = Scene::new();
    let said = scene.alice("echo hi > bob/inbox/x.md; read -r line < bob/inbox/x.md; echo $line; cat bob/inbox/x.md 2>/dev/null || cat .st/why");
    let sent = scene.alice("cat .st/last");
    assert!(said.starts_with(&format!("hi\nbob/inbox/x.md was already sent as {sent}")), "{said}");
    scene.shell("alice", "echo more >> bob/inbox/x.md").run().fails(1, "Operation not permitted");
    assert_eq!(scene.texts("bob/inbox"), [message("alice", "hi")]);
    assert_eq!(scene.rules(), ["refused immutable"]);
}

#[test]
fn a_killed_writer_delivers_nothing() {
    for signal in [Signal::KILL, Signal::TERM] {
        let scene = Scene::new();
        let writer = scene.shell("alice", "exec > bob/inbox/x.md; echo half; echo ready >&2; exec sleep 60").start();
        eventually("it has written", || writer.stderr() == "ready\n");
        writer.signal(signal);
        writer.wait();
        assert_eq!(scene.texts("bob/inbox"), [""; 0]);
        assert_eq!(scene.set_aside(), ["half\n"]);
        assert_eq!(scene.rules(), ["detected undelivered"]);

        scene.shell("bob", "rm .st/undelivered/*").run().fails(1, "Permission denied");
        scene.alice("eval \"$(tail -n 1 .st/why)\"; rm .st/undelivered/*");
        assert_eq!((scene.texts("bob/inbox"), scene.set_aside()), (vec![message("alice", "half")], vec![]));
    }
}

#[test]
fn a_killed_bystander_does_not_stop_a_message() {
    let scene = Scene::new();
    scene.alice("{ echo one; timeout -s KILL 0.05 sleep 60 || :; echo two; } > bob/inbox/x.md");
    assert_eq!(scene.texts("bob/inbox"), [message("alice", "one\ntwo")]);
}

#[test]
fn callers_from_another_pid_namespace_all_get_through() {
    let sandbox = crate::support::Sandbox::with_agents(&["bob"]);
    let path = sandbox.home.join("st");
    let mut command = sandbox.command("unshare");
    command.args(["--pid", "--fork", "--kill-child", "st", "mount", "--foreground", "--as", "outsider"]).arg(&path);
    let scene = Scene { mount: crate::support::Mount::start(&mut command, &path), sandbox };
    let script = "for writer in {1..4}; do (for n in {1..50}; do echo $writer.$n > bob/inbox/x.md; done) & done; wait; cat .st/me";
    assert_eq!(scene.alice(script), "outsider\n");
    let texts: std::collections::BTreeSet<_> = scene.texts("bob/inbox").into_iter().collect();
    assert_eq!(texts.len(), 200);
    assert!(texts.contains(&message("outsider", "4.50")));
}
