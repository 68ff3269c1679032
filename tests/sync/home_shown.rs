//! What users see of a queue whose home is another machine.

use std::fs;
use std::time::SystemTime;

use serde_json::{Value, json};
use smalltalk_store::needs::{NeedKind, Reader};
use smalltalk_store::threads::Index;
use smalltalk_store::unix_millis;

use crate::shared_queue::{Site, copy, sites};
use crate::support::{Run, Sandbox};

const TAKE: &str = "st home take q";
const HOUR: u64 = 3_600_000;

/// The kinds of need that there will be in so many milliseconds, if nothing happens.
fn needs_in(site: &Sandbox, millis: u64) -> Vec<NeedKind> {
    let store = site.store();
    let snags = store.snags_by(&mut Index::build(&store).unwrap(), None).unwrap();
    let reader = Reader { agent: None, is_public: false };
    let needs = store.needs(&reader, &snags, unix_millis(SystemTime::now()) + millis).unwrap();
    needs.rows.iter().map(|need| need.kind).collect()
}

/// Makes the asks of `site` three minutes older.
fn age_asks(site: &Sandbox) {
    let path = site.store().local_state().unwrap().path().join("holds/exchange");
    let mut memory: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    for time in memory["unanswered"]["q"].as_object_mut().unwrap().values_mut().filter(|value| value.is_u64()) {
        *time = time.as_u64().unwrap().saturating_sub(180_000).into();
    }
    fs::write(path, memory.to_string()).unwrap();
}

fn call(site: &Sandbox, tool: &str, arguments: Value) -> String {
    let hello =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    let lines = [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}),
    ];
    site.st_as("w2", &["mcp", "--all-tools"]).run_with(lines.map(|line| format!("{line}\n")).concat()).ok()
}

#[test]
fn a_worker_that_gets_no_answer_is_told_why_and_the_command_that_it_names_works() {
    let [home, away] = &sites();
    assert_eq!(away.try_as("w2", "st work --timeout 0s").stderr, "");
    let job = away.add_job("");
    assert!(call(away, "st_work", json!({})).contains(TAKE));
    assert!(call(away, "st_msg_claim", json!({"queue": "q"})).contains(TAKE));
    away.try_as("w2", "st message claim q").fails(1, TAKE);
    away.try_as("w2", "st message claim q --timeout 0s").fails(124, TAKE);
    away.try_as("w2", "st work --timeout 0s").fails(124, &home.root.to_string_lossy());
    assert_eq!(away.run_as("lead", "st needs"), "");

    age_asks(away);
    let need = away.run_as("lead", "st needs");
    assert!(need.starts_with("silent\t") && need.ends_with(TAKE) && need.lines().count() == 1, "{need}");
    assert!(away.try_as("lead", "st doctor").stdout.contains(TAKE));

    away.run_as("lead", TAKE);
    assert_eq!(away.run_as("lead", "st needs"), "");
    assert_eq!(away.claim("w2"), Some(job));
}

#[cfg(mount)]
#[test]
fn a_desk_is_told_too() {
    let [_home, away] = &sites();
    away.add_job("");
    let mount = away.mount(&[]);
    for (agent, file) in [("w1", "work"), ("w2", "claim/q")] {
        let desk = mount.path.join(format!("@{agent}"));
        let at_desk = |script: &str| away.bash(script).current_dir(&desk).env("ST_ROOT", &desk).run();
        assert!(at_desk(&format!("! dd if=.st/{file} iflag=nonblock; cat .st/why")).ok().contains(TAKE));
        at_desk("st message claim q").fails(1, TAKE);
        at_desk("st work --timeout 0s").fails(124, TAKE);
    }
}

#[test]
fn a_queue_whose_workers_are_elsewhere_is_not_unserved() {
    let [home, away] = &sites();
    away.add_job("");
    assert_eq!([needs_in(away, 0), needs_in(away, HOUR)], [vec![], vec![NeedKind::Silent]]);
    copy(away, home, "");
    home.claim("w1").unwrap();
    copy(home, away, "");
    away.exchange();
    away.add_job("");
    assert_eq!(needs_in(away, HOUR), []);
}

#[test]
fn every_list_shows_the_machine_of_a_holder_elsewhere() {
    let [home, away] = &sites();
    home.add_job("");
    home.claim("w1").unwrap();
    copy(home, away, "");
    away.exchange();
    let who = format!("\tw1 (on {})\t", home.store().machine().unwrap());
    for command in ["st board", "st message claims"] {
        assert!(away.run_as("lead", command).contains(&who), "{command}");
        assert!(home.run_as("lead", command).contains("\tw1\t"), "{command}");
    }
    #[cfg(mount)]
    assert!(fs::read_to_string(away.mount(&[]).path.join("@lead/BOARD")).unwrap().contains(&who));
}
