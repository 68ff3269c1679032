//! A daemon that is killed in the middle of a send to a group.

use rustix::process::Signal;

use crate::strace::Tracer;
use crate::support::{Run, Sandbox, eventually, names_in};

const GROUP: [&str; 3] = ["bob", "carol", "dave"];
const PARENT: &str = "1780000000001-aaaaaa";

/// Kills it at each call with which it stages, syncs or names a copy.
#[test]
fn each_recipient_gets_one_copy_wherever_the_daemon_is_killed() {
    for (typed, files) in [("bob,carol,dave/inbox/x.md", 1), ("alice/inbox/re-all-aaaaaa.fix.diff", 2)] {
        let mut partly_served = 0;
        for call in ["fdatasync", "linkat", "fsync"] {
            for nth in 1..=if call == "linkat" { 3 * files } else { 2 } {
                let sandbox = Sandbox::with_agents(&["alice", "bob", "carol", "dave"]);
                sandbox
                    .write(format!("alice/inbox/{PARENT}.md"), "---\nfrom: bob\ncc: [alice, carol, dave]\n---\nhi\n");
                let (tracer, inboxes) = (Tracer(&sandbox), GROUP.map(|agent| format!("{agent}/inbox")));
                let mut mount = tracer.mount();
                let options = [format!("--trace={call}"), format!("--inject={call}:signal=KILL:when={nth}")];
                let daemon = mount.daemon();
                mount.keeper().signal(Signal::STOP);
                tracer.during(&mount, "courier", &options, || {
                    sandbox.bash(&format!("echo text > ~/st/@alice/{typed}")).run().ok();
                    eventually("the daemon has died", || daemon.has_ended());
                });
                let counts = || inboxes.each_ref().map(|inbox| sandbox.names(inbox).len());
                partly_served += usize::from(counts() != [0; 3] && counts() != [files; 3]);
                // A copy that was dealt with meanwhile must not come again.
                sandbox.bash("cd $ST_ROOT/bob; find inbox -name '*.md' -exec mv {} archive/ ';'").run().ok();

                mount.keeper().signal(Signal::CONT);
                assert_eq!(names_in(&mount.path.join(".st/undelivered")), [""; 0]);
                sandbox.bash("cd $ST_ROOT/bob; find archive -name '*.md' -exec mv -n {} inbox/ ';'").run().ok();
                assert_eq!((counts(), sandbox.names("bob/archive")), ([files; 3], vec![]), "{typed} {call} {nth}");
                let threads = sandbox.bash("cd ~/st; grep -lx text */inbox/* | wc -l; ls by-thread | wc -l").run().ok();
                assert_eq!(threads, format!("3\n{}\n", 3 - files));
            }
        }
        assert_eq!(partly_served, 3 * files - 1);
    }
}
