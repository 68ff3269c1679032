//! `st watch`.

use rustix::process::Signal;

use crate::support::{Run, eventually};
use crate::{A, B, C, D, pair};

#[test]
fn one_pass_prints_what_is_there_by_agent_and_name() {
    let sandbox = pair();
    sandbox.put("alice/inbox", D, "from: bob");
    sandbox.put("bob/inbox", B, "subject: \"two\\nlines\"");
    sandbox.put("carol/inbox", A, "from: bob");
    sandbox.put("carol/inbox", C, "from: bob");
    sandbox.put("carol/archive", C, "from: bob");
    let hint = "# watching all inboxes except alice's (for your own: st watch alice)\n";
    sandbox.run("alice", "watch --once").prints(&format!("{B}\n{A}\n"), hint);
    sandbox.run("", "watch --all --from alice --once --with-subject").prints(&format!("{B}\ttwo lines\n{A}\t\n"), "");
    sandbox.run("alice", "watch --all --once --since 1780000001000").prints(&format!("{B}\n"), "");
    let line = sandbox.run("", "watch alice --once --json").json();
    assert_eq!([&line["filename"], &line["from"], &line["identity"]], [D, "bob", "alice"]);
}

#[test]
fn arrivals_come_once_by_event_however_old_their_names() {
    for signal in [Signal::INT, Signal::TERM] {
        let sandbox = pair();
        let future = "9000000000000-aaaaaa.md";
        sandbox.put("bob/inbox", A, "from: alice");
        sandbox.put("bob/inbox", future, "from: alice");
        let watch = sandbox.st_as("alice", &["watch", "--all", "--since-now", "--interval", "999999999"]).start();
        let mut expected = String::new();
        let mut expect = |name: &str| {
            expected += &format!("{name}\n");
            eventually(name, || watch.stdout() == expected);
        };
        expect(future);
        sandbox.put("alice/inbox", C, "from: bob");
        sandbox.put("bob/inbox", B, "from: alice");
        expect(B);
        sandbox.put("newcomer/inbox", "notes.md", "from: alice");
        expect("notes.md");
        watch.signal(signal);
        watch.wait().prints(&expected, "");
    }
}

#[test]
fn contradictory_watches_are_refused() {
    pair().refuses(
        "carol",
        &[
            ("watch bob --all", "--all and <identity> are mutually exclusive"),
            ("watch --since 1 --since-now", "--since and --since-now are mutually exclusive"),
            ("watch --since x", "--since must be a unix-ms integer"),
            ("watch --interval 0.5", "--interval must be a non-negative integer (ms)"),
        ],
    );
}
