//! Local state as the first release wrote it. Every later one must open it whole, so these bytes
//! never change: a new format gets a test beside this one.

use crate::support::{Run, Sandbox};
use crate::{Scene, message};

const FIRST_RELEASE: &str = r#"
    state=~/.local/state/smalltalk-mount/root-$(printf %s "$ST_ROOT" | sha256sum | cut -c 1-16)
    spool=$state/spool/boot$(cut -c 1-8 /proc/sys/kernel/random/boot_id)-1780000000000-aaaaaa
    mkdir -p $state/undelivered $spool
    echo 'set aside' > $state/undelivered/1780000000000-aaaaaa_alice_bob_note.md
    echo '{"ts":1780000000000,"kind":"refused","rule":"immutable","op":"open","path":"bob/inbox/x.md","agent":"alice","pid":7,"command":"sed","hint":"h"}' > $state/violations.jsonl.1
    echo '{"ts":1780000000001,"kind":"detected","rule":"no-delete","op":"unlink","path":"bob/inbox/y.md","agent":null,"pid":null,"command":null,"hint":"h","count":3}' > $state/violations.jsonl
    echo complete > $spool/0
    printf '%s\0' draft-1 bob inbox note.md alice 1780000000002-bbbbbb.md 9 > $spool/ledger
    echo unfinished > $spool/1
    printf '%s\0' draft-1 bob inbox .draft alice '' '' | dd of=$spool/ledger bs=2048 seek=1"#;

#[test]
fn the_local_state_of_the_first_release_opens_whole() {
    let sandbox = Sandbox::with_agents(&["bob"]);
    sandbox.bash(FIRST_RELEASE).run().ok();
    let scene = Scene { mount: sandbox.mount(&[]), sandbox };
    assert_eq!(scene.read("bob/inbox/1780000000002-bbbbbb.md"), message("alice", "complete"));
    assert_eq!(scene.set_aside(), ["set aside\n", "unfinished\n"]);
    assert_eq!(scene.rules(), ["refused immutable", "detected no-delete", "detected undelivered"]);
    scene.shell("bob", "rm .st/undelivered/*note.md").run().fails(1, "Permission denied");
}
