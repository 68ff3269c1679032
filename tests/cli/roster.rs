//! `st status`, `st agents` and `st overview`.

use std::time::{Duration, SystemTime};

use serde_json::json;
use smalltalk_store::overview::{Cache, Overview};
use smalltalk_store::unix_millis;

use crate::support::Sandbox;
use crate::{A, B, C, pair};

#[test]
fn a_status_is_believed_for_fifteen_minutes() {
    let sandbox = Sandbox::new();
    sandbox.run("", "status bob --set busy").prints("status: busy\n", "");
    assert_eq!(sandbox.names("bob"), ["archive", "inbox", "status"]);
    assert_eq!(sandbox.read("bob/status"), "busy\n");
    for (text, age, expected) in [(" away \r\nx", 800, "away"), ("busy", 901, "unknown"), ("asleep", 0, "offline")] {
        sandbox.write("bob/status", text);
        sandbox.age("bob/status", age);
        assert_eq!(sandbox.line("bob", "status"), expected);
    }
    sandbox.refuses(
        "carol",
        &[
            ("status --set", "--set requires a state value"),
            ("status --set unknown", "state must be one of: offline, available, busy, away, dnd"),
            ("overview --recent x", "--recent must be a non-negative integer"),
        ],
    );
}

#[test]
fn agents_are_the_validly_named_folders_that_hold_something() {
    let sandbox = Sandbox::with_agents(&["alice"]);
    sandbox.write("alice/name", " Alice\tA. \nmore");
    sandbox.write("bob/status", "busy\n");
    sandbox.write("carol/tasks/x.md", "---\nstatus: blocked\n---\n");
    for stray in ["Bad/inbox/x", "empty/other", "file"] {
        sandbox.write(stray, "");
    }
    sandbox.run("nobody", "members").prints("alice\toffline\tAlice A.\nbob\tbusy\t\ncarol\toffline\t\n", "");
    sandbox
        .run("", "agents --status busy --json")
        .prints("[{\"identity\":\"bob\",\"status\":\"busy\",\"name\":null}]\n", "");
    sandbox.run("", "agents --status doing").prints("", "");
    let enriched = sandbox.run("", "agents --json --enrich").json();
    assert_eq!(
        enriched[0].to_string(),
        r#"{"identity":"alice","status":"offline","name":"Alice\tA.","lastActivity":null,"tasks":{"todo":0,"doing":0,"done":0,"blocked":0},"inbox":0}"#
    );
    assert!(enriched[2]["lastActivity"].is_u64() && enriched[2]["tasks"]["blocked"] == 1);
    assert!(!sandbox.root.join("nobody").exists());
}

#[test]
fn the_overview_shows_the_inbox_the_members_and_the_latest_events() {
    let sandbox = Sandbox::with_agents(&["alice", "bob", "carol"]);
    let waiting = format!("{}-aaaaaa.md", unix_millis(SystemTime::now()) - 7_300_000);
    sandbox.put("alice/inbox", &waiting, "from: bob\nsubject: lunch");
    sandbox.put("bob/archive", A, "x: y");
    sandbox.write("bob/tasks/fix-login.md", "---\nstatus: doing\n---\n");
    sandbox.write("bob/status", "busy\n");
    sandbox.age(&format!("alice/inbox/{waiting}"), 3700);
    sandbox.age(&format!("bob/archive/{A}"), 7300);
    sandbox.age("bob/tasks/fix-login.md", 11_000);
    sandbox.age("bob/status", 90_000);
    let expected = format!(
        "You are alice.\n\nInbox:\n  1 new (oldest 2h ago: bob — \"lunch\")\n\nMembers (3):\n  \
         alice        offline    —\n  bob          unknown    Working on 1 task\n  \
         carol        offline    —\n\nRecent activity:\n  1h    bob → alice — lunch\n  \
         2h    archive unknown → bob — {A}\n  3h    task bob: fix login\n  1d    bob status changed\n"
    );
    sandbox.run("alice", "overview").prints(&expected, "");
    let brief = sandbox.run("carol", "overview --recent 0").ok();
    assert!(brief.contains("Inbox:\n  (empty)\n") && brief.ends_with("Recent activity:\n  (none)\n"), "{brief}");

    let report = sandbox.run("alice", "overview --json").json();
    let keys = |value: &serde_json::Value| value.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ");
    assert_eq!(keys(&report), "identity inbox members recent");
    assert_eq!(keys(&report["inbox"]["oldest"]), "filename from ageMs subject");
    assert_eq!(
        report["recent"].as_array().unwrap().iter().map(keys).collect::<Vec<_>>(),
        [
            "kind identity target ageMs filename subject",
            "kind identity target ageMs filename",
            "kind identity ageMs filename subject",
            "kind identity ageMs"
        ]
    );
    assert_eq!(report["members"], sandbox.run("", "agents --json --enrich").json());
    assert_eq!(sandbox.run("bob", "overview --json").json()["inbox"], json!({"unread": 0, "oldest": null}));
}

#[test]
fn the_overview_shows_when_each_agent_last_did_something_itself() {
    let sandbox = pair();
    let sent = |hours: u64| format!("{}-aaaaaa.md", unix_millis(SystemTime::now()) - hours * 3_600_000 - 1000);
    let wrote = |path: &str, hours: u64| {
        sandbox.write(path, "x\n");
        sandbox.age(path, hours * 3600 + 1);
    };
    for agent in ["bob", "decider", "linker", "noter", "planner", "reader", "writer"] {
        wrote(&format!("{agent}/status"), 20);
    }
    sandbox.put("bob/inbox", &sent(1), "from: alice\ntags: [failed]");
    sandbox.put("bob/inbox", &sent(9), "from: alice");
    wrote(&format!("decider/context/decisions/{A}"), 2);
    wrote(&format!("linker/resources/{A}"), 3);
    wrote("noter/context/now.md", 4);
    wrote("planner/tasks/a.md", 5);
    wrote(&format!("reader/archive/{A}"), 6);
    wrote(&format!("writer/journal/{A}"), 7);
    wrote(&format!("queue/archive/{B}"), 0);
    sandbox.put("alice/inbox", &sent(0), "from: queue\ntags: [failed]\npriority: high");
    let rows = sandbox.run("alice", "overview | grep -E ' (offline|unknown)  ' | cut -c3-15,27- | tr -s ' '").ok();
    assert_eq!(
        rows.replace("last active ", "").replace(" ago", "").replace('\n', ", "),
        "alice 1h, bob 20h, decider 2h, linker 3h, noter 4h, planner 5h, queue —, reader 6h, writer 7h, "
    );
    let arrived = std::fs::metadata(sandbox.root.join("bob/inbox").join(&sandbox.names("bob/inbox")[0])).unwrap();
    let bob = &sandbox.run("alice", "overview --json").json()["members"][1];
    assert_eq!(bob["lastActivity"], unix_millis(arrived.modified().unwrap()));
}

#[test]
fn a_cached_overview_sees_every_change_to_a_mailbox() {
    let (sandbox, mut cache) = (pair(), Cache::default());
    let mut unread = || {
        // Long enough for the folders to count as settled, so that the cache is in play.
        std::thread::sleep(Duration::from_millis(30));
        let overview = Overview::gather(&sandbox.store(), 2, &mut cache).unwrap();
        overview.report(&"bob".parse().unwrap(), SystemTime::now()).inbox.unread
    };
    for (count, name) in [A, B, C].into_iter().enumerate() {
        assert_eq!(unread(), count);
        sandbox.put("bob/inbox", name, "from: alice");
    }
    assert_eq!(unread(), 3);
    sandbox.put("bob/archive", A, "from: alice");
    assert_eq!(unread(), 2);
}
