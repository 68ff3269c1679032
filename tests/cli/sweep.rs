//! `st sweep` and `st gc`.

use rustix::process::Signal;

use crate::support::{Run, Sandbox, eventually};
use crate::{A, B, C, attached, pair};

fn twin(sandbox: &Sandbox, name: &str) {
    sandbox.put("bob/archive", name, "from: alice");
    sandbox.put("bob/inbox", name, "from: alice");
}

fn conflict(sandbox: &Sandbox) -> String {
    sandbox.write(format!("bob/inbox/{B}"), "one");
    sandbox.write(format!("bob/archive/{B}"), "two");
    format!("# sweep: conflict: bob/inbox/{B} differs from its archive copy\n")
}

#[test]
fn a_sweep_deletes_twins_and_reports_conflicts() {
    let sandbox = pair();
    sandbox.run("", "sweep").prints("", "");
    for name in [A, "notes.md", &attached(A, "txt"), &attached(C, "txt")] {
        twin(&sandbox, name);
    }
    let conflict = conflict(&sandbox);
    sandbox.run("", "sweep").prints("", &format!("# sweep: removed 3 redundant inbox files\n{conflict}"));
    assert_eq!(sandbox.names("bob/inbox"), [B.into(), attached(C, "txt")]);
}

#[test]
fn gc_sweeps_until_a_signal_and_reports_a_conflict_once() {
    let sandbox = pair();
    twin(&sandbox, A);
    let once = sandbox.st(&["gc", "serve", "--once", "--root"]).arg(&sandbox.root).env("ST_ROOT", "").run();
    once.prints("", "# gc: swept 1 redundant inbox file(s)\n");

    let conflict = conflict(&sandbox);
    let gc = sandbox.st(&["gc", "serve", "--interval", "0.01"]).start();
    eventually("the first pass is over", || gc.stderr().contains("conflict"));
    sandbox.bash(&format!("ln $ST_ROOT/bob/archive/{A} $ST_ROOT/bob/inbox/")).run().ok();
    eventually("the twin goes", || gc.stderr().contains("removed"));
    gc.signal(Signal::INT);
    let banner = format!("# gc serve: root={} interval=100ms (SIGINT/SIGTERM to stop)\n", sandbox.root.display());
    gc.wait()
        .prints("", &format!("{banner}{conflict}# gc: removed 1 resurrected inbox file(s)\n# gc serve: stopped\n"));
    let complaint = "--interval must be a positive number of seconds";
    sandbox.refuses("", &[("gc serve --interval 0", complaint), ("gc serve --interval inf", complaint)]);
}

#[test]
fn a_suspicious_root_gets_a_warning() {
    for inner in ["st", ".local/st"] {
        let sandbox = Sandbox::new();
        sandbox.put(&format!("{inner}/bob/inbox"), A, "from: alice");
        let (ran, root) = (sandbox.run("", "sweep"), sandbox.root.display());
        ran.fails(0, &format!("WARN: st root {root} looks too shallow"));
        assert!(ran.stderr.ends_with(&format!("Did you mean ST_ROOT={root}/{inner}?\n")), "{ran}");
    }
    let sandbox = Sandbox::new();
    sandbox.run("", "sweep").prints("", "");
    sandbox.write("photos/cat.jpg", "");
    sandbox.run("", "gc serve --once").fails(0, "has no agent-shaped children");
    for file in ["bob/inbox/x", "bob/tasks/archive/x", ".stversions/bob/inbox/x"] {
        sandbox.write(file, "");
    }
    sandbox.run("", "sweep").prints("", "");
}
