//! A command whose `HOME` is not the mount's.

use crate::support::Run;
use crate::{ONE, Scene, TWO, message};

/// How carol's environment differs. In the last, the mount's local state is out of her sight.
const HOMES: [&str; 4] = [
    "env HOME=$HOME/other",
    "env XDG_STATE_HOME=$HOME/other",
    "env -u HOME",
    "bwrap --dev-bind / / --tmpfs $HOME/.local",
];

#[test]
fn the_mounts_claims_locks_and_sessions_count() {
    for root in ["$PWD/@carol", "$PWD", "$ST_ROOT"] {
        let scene = Scene::with(&["--shared", "alice"], |sandbox| {
            sandbox.store().create_agent(&"carol".parse().unwrap()).unwrap();
            sandbox.write("alice/status", "busy\n");
            for id in [ONE, TWO] {
                sandbox.write(format!("alice/inbox/{id}.md"), message("alice", "job"));
            }
        });
        scene.alice("cat @bob/.st/claim/alice; mkdir @bob/.st/locks/deploy");
        for home in HOMES {
            let carol = |words: &str| scene.shell("carol", &format!("ST_ROOT={root} {home} st {words}")).run();
            assert_eq!(carol("message claim alice").ok(), format!("{TWO}.md\n"), "{root} {home}");
            carol("lock add deploy").fails(1, "held by bob");
            carol(&format!("message archive alice {ONE}.md")).fails(1, "held by bob");
            let seen = carol("run -- sh -c 'st lock add mine >/dev/null; cat .st/holdings'").ok();
            assert!(seen.contains(r#""name":"mine","holder":"carol""#), "{root} {home}: {seen}");
            assert_eq!(scene.alice("ls .st/locks"), "deploy\n");
        }
        assert!(!scene.home.join("other").exists());
    }
}

#[test]
fn sharing_reaches_the_mount_or_fails() {
    let scene = Scene::new();
    scene.anonymous(&format!("{} st mount --shared bob $PWD", HOMES[0])).run().ok();
    assert_eq!(scene.alice("cat .st/queues"), "bob\n");
    scene.anonymous(&format!("{} st mount --unshare bob $PWD", HOMES[3])).run().fails(1, "out of reach");
}
