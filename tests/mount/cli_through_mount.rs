//! What `st` must ask of the mount itself.

use crate::Scene;
use crate::support::Run;

const SCRATCH_LIKE: &str = "nginx.conf.orig a.bak b.tmp c.part d.new e.swp f~ g.tmp.txt";

#[test]
fn attachments_with_the_names_of_scratch_files_arrive_with_the_plain_tree_out_of_reach() {
    let scene = Scene::new();
    let script = "cd; mount -t tmpfs none $ST_ROOT
        for name in plain.txt $NAMES; do echo $name > $name; ST_ROOT=~/st st message send bob -m hi --attach $name; done";
    let mut command = scene.shell("alice", "unshare -m bash -ec \"$SCRIPT\"");
    let sent = command.envs([("SCRIPT", script), ("NAMES", SCRATCH_LIKE)]).run().ok();
    assert_eq!(scene.texts("bob/inbox").len(), 18);
    for (message, name) in sent.lines().zip(["plain.txt"].into_iter().chain(SCRATCH_LIKE.split(' '))) {
        assert_eq!(scene.read(format!("bob/inbox/{}{name}", message.trim_end_matches("md"))), format!("{name}\n"));
    }
}

#[test]
fn an_attachment_that_a_mount_would_keep_back_refuses_the_send() {
    let scene = Scene::new();
    for (name, text) in [("empty.tmp", ""), ("md.orig", "text")] {
        let script = format!(
            "cd; mount -t tmpfs none $ST_ROOT; printf '{text}' > {name}
            ST_ROOT=~/st st message send bob -m hi --attach {name}"
        );
        let ran = scene.shell("alice", "unshare -m bash -ec \"$SCRIPT\"").env("SCRIPT", script).run();
        ran.fails(1, "rename it, or pack it with tar");
    }
    assert!(scene.texts("bob/inbox").is_empty());
}

#[test]
fn a_text_with_a_header_is_the_same_message_whether_it_is_written_or_piped() {
    let scene = Scene::new();
    scene.alice(
        r"printf -- '---\nSubject: re: x\npriority: high\ntags: a, b\nticket: 42\n---\nhi\n' > ~/text
        cp ~/text @alice/bob/inbox/text.md; st message send bob - < ~/text
        unshare -m bash -ec 'mount -t tmpfs none $ST_ROOT; ST_ROOT=~/st/@alice st message send bob - < ~/text'",
    );
    let texts = scene.texts("bob/inbox");
    assert!(texts[0].starts_with("---\nfrom: alice\nsubject: \"re: x\"\npriority: high\n"), "{texts:?}");
    assert_eq!(texts, [texts[0].as_str(); 3]);
}

#[test]
fn the_doctor_names_an_agent_that_has_piled_up_drafts_and_its_cure_works() {
    let scene = Scene::new();
    let warnings = || {
        let findings: Vec<serde_json::Value> =
            serde_json::from_str(&scene.st(&["doctor", "--json"]).run().stdout).unwrap();
        findings.into_iter().filter(|found| found["check"] == "drafts" && found["level"] != "ok").collect::<Vec<_>>()
    };
    scene.alice("for n in {1..99}; do echo $n > bob/inbox/.draft.$n; done");
    scene.shell("bob", "echo mine > alice/inbox/.draft.0").run().ok();
    assert_eq!(warnings().len(), 0);

    scene.alice("echo 100 > bob/inbox/.draft.100");
    let [warning] = &warnings()[..] else { panic!("expected one warning: {:?}", warnings()) };
    assert!(warning["detail"].as_str().unwrap().starts_with("alice has left 100 drafts"), "{warning}");
    scene.alice(warning["cure"].as_str().unwrap());
    assert_eq!(warnings().len(), 0);
    assert_eq!(scene.alice("ls .st/drafts"), "bob\n");
}

#[test]
fn a_plain_tree_that_is_read_only_is_written_through_its_mount_whichever_is_named() {
    let scene = Scene::new();
    let script = "cd; mount --bind -o ro $ST_ROOT $ST_ROOT
        for root in ~/st $ST_ROOT; do
            export ST_ROOT=$root; st message send alice,bob --group -m hi; st message archive --all; st check
        done";
    scene.shell("alice", "unshare -m bash -ec \"$SCRIPT\"").env("SCRIPT", script).run().ok();
    assert_eq!(["alice/inbox", "alice/archive", "bob/inbox"].map(|folder| scene.texts(folder).len()), [0, 2, 2]);
}
