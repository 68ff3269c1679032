//! What a machine keeps of a queue whose home is elsewhere, and what it does as time passes.

use std::fs;

use serde_json::{Value, json};
use smalltalk_store::client::{Client, Session};
use smalltalk_store::holds::Manner;

use crate::rig::ID;
use crate::shared_queue::{Site, copy, sites};
use crate::support::Run;

#[test]
fn an_ask_a_copied_claim_and_the_memory_of_version_1_open() {
    let [_home, away] = &sites();
    away.write(format!("q/inbox/{ID}.md"), "a job\n");
    let state = away.store().local_state().unwrap().path().join("holds");
    let frozen = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sync/frozen/claims-v1");
    away.bash(&format!("mkdir -p {0}; cp -r {frozen}/. {0}", state.display())).run().ok();

    let holds = away.store().holds().unwrap();
    let holdings = holds.holdings().unwrap();
    let hold = &holdings.claims[0].hold;
    assert_eq!((hold.machine.as_deref(), hold.note.as_deref(), hold.lapses), (Some("server"), Some("half way"), None));
    assert_eq!(holdings.asks[0].1.as_str(), "w2");

    // The worker is still there for its ask, so the next exchange keeps the time from which that has gone unread.
    fs::remove_file(state.join(format!("claims/q/{ID}.md"))).unwrap();
    holds.enlist(&holds.claimant(&"w2".parse().unwrap(), Manner::default()).unwrap(), &"q".parse().unwrap());
    holds.exchange().unwrap();
    let memory: Value = serde_json::from_slice(&fs::read(state.join("exchange")).unwrap()).unwrap();
    assert_eq!(memory["unanswered"]["q"]["unix_ms"], 1_780_000_009_000_u64);
}

#[test]
fn a_session_keeps_its_job_heard_of_and_writes_nothing_in_between() {
    let [home, away] = &sites();
    let job = home.add_job("");
    copy(home, away, "");
    let session = Session::new(Client::new(away.store()), "w2".parse().unwrap());
    session.begin(None).unwrap();
    assert_eq!(away.claim("w2"), None);
    copy(away, home, "");
    home.exchange();
    copy(home, away, "");
    assert_eq!(away.claim("w2").as_ref(), Some(&job));

    let posted = away.names(".st-sync/claims");
    session.refresh().unwrap();
    assert_eq!(away.names(".st-sync/claims"), posted);
    let path = away.store().local_state().unwrap().path().join("holds/exchange");
    let mut memory: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    let stamp = &mut memory["said"]["stamp"]["unix_ms"];
    *stamp = json!(stamp.as_u64().unwrap() - 5 * 60_000);
    fs::write(&path, memory.to_string()).unwrap();
    let lapses = || {
        copy(away, home, "");
        home.exchange();
        home.store().holds().unwrap().claims().unwrap()[0].hold.lapses.unwrap()
    };
    let before = lapses();
    session.refresh().unwrap();
    assert_ne!(away.names(".st-sync/claims"), posted);
    assert!(lapses() > before + 1);
}
