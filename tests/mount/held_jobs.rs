//! A job that an agent holds is in its `INBOX`, and every verb finds it with no queue named.

use std::io::Write;

use serde_json::{Value, json};

use crate::cli_at_desk::contained;
use crate::support::{Run, eventually};
use crate::{ONE, Scene, THREE, TWO, message};

/// alice holds bob's job `budget`, which is ONE.
fn holding() -> Scene {
    let scene = Scene::with(&[], |sandbox| {
        sandbox.store().create_agent(&"workers".parse().unwrap()).unwrap();
        sandbox.write(format!("workers/inbox/{ONE}.md"), "---\nfrom: bob\njob: budget\n---\nAdd it up.\n");
        sandbox.write(format!("workers/inbox/{ONE}.data.csv"), "1,2\n");
    });
    scene.alice("cat @alice/.st/claim/workers");
    scene
}

#[test]
fn the_inbox_lists_a_held_job_by_its_path_after_the_urgent_mail() {
    let scene = holding();
    scene.write(format!("alice/inbox/{TWO}.md"), message("bob", "later"));
    scene.write(format!("alice/inbox/{THREE}.md"), "---\nfrom: bob\npriority: high\n---\nnow\n");
    let rows = format!(
        "{THREE}.md\tbob\t!\tnow\nworkers/inbox/{ONE}.md\tbob\t+1@alice\tAdd it up.\n{TWO}.md\tbob\t-\tlater\n"
    );
    assert_eq!(scene.alice("cut -f1,3- @alice/INBOX"), rows);
    assert_eq!(scene.alice("st inbox | cut -f1,3-"), rows);
    assert_eq!(contained(&scene, "st inbox | cut -f1,3-").run().ok(), rows);
    let listed: Value = serde_json::from_str(&scene.alice("st inbox --json")).unwrap();
    assert_eq!((&listed[1]["queue"], &listed[1]["filename"]), (&json!("workers"), &json!(format!("{ONE}.md"))));
    assert_eq!(scene.alice("cat @bob/INBOX; st message release aaaaaa; wc -l < @alice/INBOX"), "2\n");
}

#[test]
fn a_held_job_counts_toward_the_fifty_rows() {
    let scene = holding();
    (10..60).for_each(|number| scene.write(format!("alice/inbox/17800000001{number}-zzzzzz.md"), message("bob", "hi")));
    let rows = scene.alice("cut -d: -f1 @alice/INBOX | cut -f1 | sed -n '1p;51,$p'");
    assert_eq!(rows, format!("workers/inbox/{ONE}.md\n1 more\n"));
}

#[test]
fn every_verb_finds_a_held_job_by_any_of_its_names() {
    let script = |name: &str| {
        format!(
            "st message read {name}; st message thread {name} | cut -f2; st message renew {name}
             st message reply {name} done >/dev/null; st message release {name}
             st message claim workers >/dev/null; st message archive {name}"
        )
    };
    for (name, is_contained) in [(ONE, false), ("aaaaaa", true), ("budget", false), (&format!("{ONE}.md"), true)] {
        let scene = holding();
        let mut shell =
            if is_contained { contained(&scene, &script(name)) } else { scene.shell("alice", &script(name)) };
        assert_eq!(shell.run().ok(), "Add it up.\nbob\n", "{name}");
        assert_eq!(scene.names("workers/archive"), [format!("{ONE}.md")]);
        assert_eq!(scene.texts("bob/inbox").len(), 1);
    }
}

#[test]
fn anothers_job_is_not_found_and_ones_own_mail_comes_first() {
    let scene = holding();
    scene.shell("bob", "st message read $ONE").run().fails(1, "not found");
    scene.write(format!("alice/inbox/{ONE}.md"), message("bob", "mine"));
    assert_eq!(scene.alice("st message read $ONE"), "mine\n");
}

#[test]
fn every_tool_finds_a_held_job_by_its_name_alone() {
    let scene = holding();
    let mut server = scene.st_as("alice", &["mcp", "--all-tools"]).start();
    let mut stdin = server.take_stdin();
    let mut call = |tool: &str, arguments: Value| {
        let answered = server.stdout().lines().count();
        let params = json!({"name": tool, "arguments": arguments});
        writeln!(stdin, "{}", json!({"jsonrpc": "2.0", "id": answered, "method": "tools/call", "params": params}))
            .unwrap();
        eventually("it has answered", || server.stdout().matches('\n').count() > answered);
        let answer: Value = serde_json::from_str(server.stdout().lines().last().unwrap()).unwrap();
        assert_ne!(answer["result"]["isError"], true, "{answer}");
        answer["result"]["structuredContent"].clone()
    };
    assert_eq!(call("st_inbox", json!({}))["messages"][0]["queue"], "workers");
    assert_eq!(call("st_msg_read", json!({"filename": "aaaaaa"}))["message"]["body"], "Add it up.\n");
    assert_eq!(call("st_msg_thread", json!({"filename": ONE}))["messages"][0]["identity"], "workers");
    assert_eq!(call("st_msg_reply", json!({"thread": "budget", "body": "done"}))["identity"], "bob");
    assert_eq!(call("st_msg_renew", json!({"filename": "aaaaaa"}))["queue"], "workers");
    assert_eq!(call("st_msg_release", json!({"filename": ONE}))["queue"], "workers");
    call("st_msg_claim", json!({"queue": "workers"}));
    assert_eq!(call("st_msg_archive", json!({"filename": format!("{ONE}.md")}))["identity"], "workers");
}
