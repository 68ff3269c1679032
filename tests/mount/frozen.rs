//! Local state as each format wrote it. Every later release must open it whole, so these bytes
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

const SECOND_SPOOL_FORMAT: &str = r#"
    state=~/.local/state/smalltalk-mount/root-$(printf %s "$ST_ROOT" | sha256sum | cut -c 1-16)
    spool=$state/spool/boot$(cut -c 1-8 /proc/sys/kernel/random/boot_id)-1780000000000-aaaaaa
    mkdir -p $spool
    echo diff > $spool/0
    printf '%s\0' draft-2 bob inbox fix.diff alice 1780000000002-bbbbbb.md 5 routed alice bob,carol > $spool/ledger
    printf '%s\n' '' 'bob 1780000000002-bbbbbb' 'carol 1780000000003-cccccc' > $spool/0.route
    echo 'its route is lost' > $spool/1
    printf '%s\0' draft-2 bob inbox x.md alice 1780000000004-dddddd.md 18 routed '' bob,carol | dd of=$spool/ledger bs=2048 seek=1"#;

#[test]
fn a_spool_of_the_second_format_opens_whole() {
    let sandbox = Sandbox::with_agents(&["bob", "carol"]);
    sandbox.bash(SECOND_SPOOL_FORMAT).run().ok();
    let scene = Scene { mount: sandbox.mount(&[]), sandbox };
    assert_eq!(scene.names("bob/inbox"), ["1780000000002-bbbbbb.fix.diff", "1780000000002-bbbbbb.md"]);
    let header = "---\nfrom: alice\nsubject: fix.diff\ncc: [bob, carol]\ncopy-of: 1780000000002-bbbbbb.md\n---\n";
    assert_eq!(scene.texts("carol/inbox"), ["diff\n", &format!("{header}Attached: 1780000000003-cccccc.fix.diff\n")]);
    assert_eq!(scene.set_aside(), ["its route is lost\n"]);
}

const THIRD_SPOOL_FORMAT: &str = r#"
    state=~/.local/state/smalltalk-mount/root-$(printf %s "$ST_ROOT" | sha256sum | cut -c 1-16)
    spool=$state/spool/boot$(cut -c 1-8 /proc/sys/kernel/random/boot_id)-1780000000000-aaaaaa
    mkdir -p $spool
    printf '%s\n' --- 'after: build' --- test > $spool/0
    printf '%s\0' draft-3 bob inbox x.md alice 1780000000002-bbbbbb.md 26 routed alice '' > $spool/ledger
    printf '%s\n' '' 'bob 1780000000002-bbbbbb' '+after 1780000000001-aaaaaa' > $spool/0.route
    echo note > $spool/1
    printf '%s\0' draft-3 bob inbox re-aaaaaa.md alice 1780000000003-cccccc.md 5 routed alice '' | dd of=$spool/ledger bs=2048 seek=1
    printf '%s\n' 1780000000001-aaaaaa 'bob 1780000000003-cccccc' '+filed bob' > $spool/1.route
    cp $spool/0 $spool/2
    printf '%s\0' draft-3 bob inbox x.md alice 1780000000004-dddddd.md 26 routed alice '' | dd of=$spool/ledger bs=2048 seek=2"#;

#[test]
fn a_spool_of_the_third_format_opens_whole() {
    let sandbox = Sandbox::with_agents(&["bob"]);
    sandbox.bash(THIRD_SPOOL_FORMAT).run().ok();
    let scene = Scene { mount: sandbox.mount(&[]), sandbox };
    assert_eq!(scene.texts("bob/inbox"), ["---\nfrom: alice\nafter: [1780000000001-aaaaaa.md]\n---\ntest\n"]);
    assert_eq!(scene.texts("bob/archive"), ["---\nfrom: alice\nin-reply-to: 1780000000001-aaaaaa.md\n---\nnote\n"]);
    assert_eq!(scene.set_aside(), ["---\nafter: build\n---\ntest\n"]);
}

const ENDINGS: &str = r#"
    state=~/.local/state/smalltalk-mount/root-$(printf %s "$ST_ROOT" | sha256sum | cut -c 1-16)
    spool=$state/spool/boot$(cut -c 1-8 /proc/sys/kernel/random/boot_id)-1780000000000-aaaaaa
    mkdir -p $spool $state/holds/claims/alice
    for id in 1780000000001-aaaaaa 1780000000002-bbbbbb; do
        printf '%s\n' --- 'from: bob' --- work > $ST_ROOT/alice/inbox/$id.md
    done
    echo sum > $spool/0
    printf '%s\0' ending-1 alice inbox budget alice 1780000000003-cccccc.md 4 '' alice finish 1780000000001-aaaaaa.md > $spool/ledger
    echo sent > $ST_ROOT/bob/archive/1780000000004-dddddd.md
    echo '{"version":1,"holder":"alice","session":null,"lease_ms":null,"since_ms":1,"renewed":{"boot":null,"awake_ms":1,"unix_ms":1},
           "promise":{"to":"bob","name":"1780000000004-dddddd.md","was_unclaimed":true,"was_archived":false}}' |
        tr -d '\n' > $state/holds/claims/alice/1780000000002-bbbbbb.md"#;

#[test]
fn finishes_that_were_cut_short_are_completed() {
    let sandbox = Sandbox::with_agents(&["alice", "bob"]);
    sandbox.bash(ENDINGS).run().ok();
    let scene = Scene { mount: sandbox.mount(&[]), sandbox };
    crate::support::eventually("both jobs are archived", || scene.names("alice/archive").len() == 2);
    assert_eq!(scene.names("bob/inbox"), ["1780000000003-cccccc.md"]);
    assert!(scene.texts("bob/inbox")[0].ends_with("outcome: done\n---\nsum\n"));
}
