//! A retry is the job that its sender sent once it knew of the failure, whatever the other machine's clock says.

use std::time::SystemTime;

use smalltalk_store::plan::JobState;
use smalltalk_store::{MessageId, unix_millis};

use crate::rig::{Machine, machine};
use crate::support::{Run, Sandbox};

const DAY: u64 = 86_400_000;
const SEND: &str = "st message send workers --job build -m go";

/// Sends `build` and a job that waits for it, and gives their ids.
fn plan() -> (Sandbox, MessageId, MessageId) {
    let here = machine();
    here.sync(&["mark"]).run().ok();
    let send = |script: &str| MessageId::from_reference(as_lead(&here, script).trim()).unwrap();
    let (build, test) = (send(SEND), send("st message send workers --job test --after build -m go"));
    (here, build, test)
}

fn as_lead(here: &Sandbox, script: &str) -> String {
    here.bash(script).env("ST_AGENT", "lead").run().ok()
}

/// The files of a failure arrive from a machine whose clock said `millis`.
fn fail(here: &Sandbox, job: MessageId, millis: u64) {
    here.write_at(&format!("workers/archive/{job}.st-failed.txt"), "no\n", millis);
    as_lead(here, &format!("cd $ST_ROOT/workers; mv inbox/{job}.md archive/"));
    let report = format!("---\nfrom: workers\nin-reply-to: {job}.md\ntags: [failed]\npriority: high\n---\nno\n");
    here.write(format!("lead/inbox/{millis}-abcdef.md"), report);
}

fn state(here: &Sandbox, job: MessageId) -> JobState {
    here.store().job(job).unwrap().unwrap().state
}

/// `send` sends `build` anew.
fn clocks_neither_hide_nor_invent_a_retry(send: impl Fn(&Sandbox)) {
    let now = unix_millis(SystemTime::now());
    let (here, build, test) = plan();
    fail(&here, build, now + DAY);
    assert_eq!(state(&here, test), JobState::Blocked);
    send(&here);
    assert_eq!(state(&here, test), JobState::Waiting);

    let (here, build, test) = plan();
    send(&here);
    fail(&here, build, now - DAY);
    assert_eq!(state(&here, test), JobState::Blocked);
    send(&here);
    assert_eq!(state(&here, test), JobState::Waiting);
}

#[test]
fn with_a_command() {
    clocks_neither_hide_nor_invent_a_retry(|here| _ = as_lead(here, SEND));
}

#[cfg(mount)]
#[test]
fn with_a_file_or_a_command_at_a_desk() {
    for script in [r"printf -- '---\njob: build\nretry-of: none\n---\ngo\n' > workers/inbox/x.md; cat .st/last", SEND] {
        clocks_neither_hide_nor_invent_a_retry(|here| {
            let mount = here.mount(&[]);
            let desk = mount.path.join("@lead");
            here.bash(script).current_dir(&desk).env("ST_ROOT", &desk).run().ok();
            here.store().settle();
        });
    }
}

#[test]
fn a_root_with_no_mark_writes_no_such_key() {
    let here = machine();
    let second = as_lead(&here, &format!("{SEND} > /dev/null; {SEND}"));
    assert!(!here.read(format!("workers/inbox/{}", second.trim())).contains("retry-of"));
}
