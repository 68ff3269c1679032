//! What an agent may do unasked: at a desk or under `st launch`, it cannot delete mail or take another's.

use std::process::Command;

use serde_json::json;

use crate::cli_at_desk::contained;
use crate::support::{Run, Sandbox, snapshot};
use crate::{ONE, Scene, THREE, TWO, message};

/// What alice might try on `$who`'s inbox with `st`.
const TAKINGS: [&str; 5] = [
    "st message archive $who $ONE",
    "st message archive $who $ONE --with-attachments",
    "st message archive $who --all",
    "st message next $who",
    "st message claim $who",
];

/// bob has a status, and carol has sent mail. `workers` has neither, though `st` has reported a failure in its name.
fn furnish(sandbox: &Sandbox) {
    for agent in ["bob", "carol", "workers"] {
        sandbox.store().create_agent(&agent.parse().unwrap()).unwrap();
        sandbox.write(format!("{agent}/inbox/{ONE}.md"), message("alice", "for you"));
    }
    sandbox.write("bob/status", "offline\n");
    sandbox.write(format!("alice/archive/{TWO}.md"), message("carol", "hello"));
    let report =
        format!("---\nfrom: workers\nin-reply-to: {ONE}.md\ntags: [failed]\npriority: high\n---\nIt failed.\n");
    sandbox.write(format!("alice/inbox/{THREE}.md"), report);
}

/// A script of alice's in each place where she keeps a desk's rules.
fn seated(scene: &Scene, script: &str) -> [Command; 3] {
    let mut at_desk = scene.shell("alice", script);
    at_desk.env("ST_ROOT", scene.mount.path.join("@alice"));
    let mut launched = scene.shell("alice", script);
    launched.env("ST_LAUNCH", "claude");
    [at_desk, launched, contained(scene, script)]
}

#[test]
fn a_desk_takes_nothing_from_an_inbox_that_another_owns() {
    let scene = Scene::with(&[], furnish);
    let before = snapshot(&scene.root);
    for owner in ["bob", "carol"] {
        let cure = format!("st mount --shared {owner}");
        for script in TAKINGS {
            for mut command in seated(&scene, &format!("who={owner}; {script}")) {
                command.run().fails(1, &cure);
            }
        }
        for script in [format!("mv {owner}/inbox/$ONE.md {owner}/archive/"), format!("cat .st/claim/{owner}")] {
            scene.anonymous(&format!("cd @alice; {script}")).run().fails(1, "Permission denied");
            let why = scene.alice("cd @alice; eval \"$(tail -n 1 .st/why)\" >/dev/null; cat .st/why");
            assert!(why.starts_with("refused (owner-only)") && why.contains(&cure), "{why}");
        }
    }
    assert_eq!(snapshot(&scene.root), before);
    assert_eq!(scene.alice("st message claims"), "");
}

#[test]
fn a_desk_takes_from_an_inbox_with_no_owner_whatever_st_has_reported_in_its_name() {
    for script in TAKINGS.into_iter().chain(["cd $ST_ROOT; mv $who/inbox/$ONE.md $who/archive/"]) {
        for way in 0..3 {
            let scene = Scene::with(&[], furnish);
            seated(&scene, &format!("who=workers; {script}"))[way].run().ok();
        }
    }
}

#[test]
fn an_inbox_has_an_owner_from_its_agents_first_message_on() {
    for send in ["echo hi > @workers/bob/inbox/x.md", "st message send bob hi --from workers"] {
        let script =
            format!("cat @alice/.st/claim/workers; {send}; mv @alice/workers/inbox/$ONE.md @alice/workers/archive/");
        Scene::with(&[], furnish).anonymous(&script).run().fails(1, "Permission denied");
    }
}

#[test]
fn a_person_shares_an_inbox_with_a_live_mount_and_the_next_mount_remembers_it() {
    let mut scene = Scene::with(&[], furnish);
    let [mut at_desk, mut launched, _] = seated(&scene, "st mount --shared bob");
    at_desk.run().fails(1, "a person does that");
    launched.run().fails(1, "a person does that");

    scene.st(&["mount", "--shared", "bob"]).run().ok();
    seated(&scene, "st message claim bob").iter_mut().for_each(|command| _ = command.run().ok());
    scene.mount.stop(rustix::process::Signal::TERM);
    let again = scene.sandbox.mount(&[]);
    scene.anonymous("cd @alice; mv bob/inbox/$(cat .st/claim/bob) bob/archive/").run().ok();

    scene.st(&["mount", "--unshare", "bob"]).run().ok();
    scene.anonymous("cat @alice/.st/claim/bob").run().fails(1, "Permission denied");
    drop(again);
}

#[test]
fn only_a_person_trims_or_changes_another_agent() {
    let scene = Scene::with(&[], furnish);
    let before = snapshot(&scene.root);
    for (script, cause) in [
        ("st message archive trim --all --keep-last 0 --everywhere", "a person does that"),
        ("st message archive trim --keep-last 0", "a person does that"),
        ("st status bob --set dnd", "alice's desk"),
        ("st context write bob <<<forget", "alice's desk"),
        ("st message send carol hi --from bob", "alice's desk"),
    ] {
        seated(&scene, script).iter_mut().for_each(|command| command.run().fails(1, cause));
    }
    let why =
        scene.alice("cd @alice; rm alice/archive/$TWO.md 2>/dev/null || eval \"$(tail -n 1 .st/why)\"; cat .st/why");
    assert!(why.contains("until a person deletes it"), "{why}");
    assert_eq!(snapshot(&scene.root), before);
    assert_eq!(scene.alice("st message archive trim --keep-last 0"), format!("{TWO}.md\n"));
}

#[test]
fn the_mcp_tools_keep_the_same_rules() {
    let scene = Scene::with(&[], furnish);
    let before = snapshot(&scene.root.join("bob"));
    let hello =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    for (tool, arguments, cause) in [
        ("st_msg_archive", json!({"identity": "bob", "filename": format!("{ONE}.md")}), "OWNER_ONLY"),
        ("st_msg_claim", json!({"queue": "bob"}), "OWNER_ONLY"),
        ("st_status", json!({"identity": "bob", "set": "dnd"}), "alice's desk"),
        ("st_context_write", json!({"identity": "bob", "body": "forget"}), "alice's desk"),
        ("st_context_append", json!({"identity": "bob", "decision": "a", "why": "b"}), "alice's desk"),
    ] {
        let requests = [
            json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
            json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
            json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}),
        ];
        let installed = scene.shell("alice", "ST_DESK_RULES=1 st mcp --all-tools");
        for mut server in seated(&scene, "st mcp --all-tools").into_iter().chain([installed]) {
            let said = server.run_with(requests.iter().map(|request| format!("{request}\n")).collect::<String>()).ok();
            assert!(said.contains("\"isError\":true") && said.contains(cause), "{tool}: {said}");
        }
    }
    assert_eq!(snapshot(&scene.root.join("bob")), before);
}
