//! `st run`.

use rustix::process::Signal;

use crate::lifecycle::Detached;
use crate::support::{Run, Sandbox, eventually};
use crate::{Scene, message};

#[test]
fn a_command_runs_as_its_agent_on_a_mount_that_is_started_for_it() {
    let sandbox = Sandbox::with_agents(&["bob"]);
    let _mount = Detached(sandbox.home.join("st"));
    let script = "cd $ST_ROOT; pwd; cat .st/me carol/status; cat > bob/inbox/x.md; st message ls bob --count; exit 7";
    let ran = sandbox.st(&["run", "--as", "carol", "--", "sh", "-c", script]).run_with("hi\n");
    ran.fails(7, "");
    assert_eq!(ran.stdout, format!("{}/st\ncarol\navailable\n1\n", sandbox.home.display()));
    assert_eq!(sandbox.read("carol/status"), "offline\n");
    assert_eq!(sandbox.read(format!("bob/inbox/{}", sandbox.names("bob/inbox")[0])), message("carol", "hi"));
}

#[test]
fn a_live_mount_is_reused_and_the_callers_own_name_is_outranked() {
    let sandbox = Sandbox::new();
    let mount = sandbox.mount_at(&sandbox.home.join("elsewhere"), &[]);
    let scene = Scene { mount, sandbox };
    let said = scene
        .shell("bob", "echo alice > .st/me; st run --as bob -- sh -c 'echo $ST_ROOT; cat .st/me'; cat .st/me; :")
        .run()
        .ok();
    assert_eq!(said, format!("{}\nbob\nalice\n", scene.mount.path.display()));
}

#[test]
fn signals_and_failures_pass_through() {
    let scene = Scene::new();
    for (script, code) in
        [("trap 'exit 3' TERM; echo ready; while :; do sleep 0.02; done", 3), ("echo ready; exec sleep 60", 143)]
    {
        let running = scene.st(&["run", "--as", "alice", "--", "sh", "-c", script]).start();
        eventually("it runs", || running.stdout() == "ready\n");
        running.signal(Signal::TERM);
        running.wait().fails(code, "");
        assert_eq!(scene.read("alice/status"), "offline\n");
    }
    scene.st(&["run", "--as", "alice", "--", "no-such-program"]).run().fails(127, "cannot run no-such-program");
    scene.st(&["run", "--as", "alice"]).run().fails(1, "a command is required");
    scene.st(&["run", "--", "true"]).run().fails(1, "agent required");
}
