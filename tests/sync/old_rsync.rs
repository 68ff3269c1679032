//! The programs that macOS calls rsync, at either end. The stand-ins print what those do.

use crate::rig::{INBOX, Machine, machine};
use crate::support::{Run, Sandbox};

const OPENRSYNC: [&str; 2] = [
    "openrsync: protocol version 29\nrsync version 2.6.9 compatible",
    "rsync: unrecognized option `--no-old-args'\nusage: rsync [-0468BCDEFHIKLOPRSTWVabcdghiklnopqrtuvxyz] [-e program]",
];
const RSYNC_2: [&str; 2] = [
    "rsync  version 2.6.9  protocol version 29",
    "rsync: on remote machine: --info=nonreg0: unknown option\nrsync error: syntax or usage error (code 1)",
];

fn script([version, refusal]: [&str; 2]) -> String {
    format!("[ $1 = --version ] && exec cat <<'.'\n{version}\n.\ncat >&2 <<'.'\n{refusal}\n.\nexit 1")
}

/// What a push, a pull, `st peer check` and `st doctor` say, each of which must fail.
fn complaints(here: &Sandbox) -> [String; 4] {
    here.write(INBOX, "hi");
    here.set_peers("mac: box:st\n");
    [&["sync", "push", "mac"][..], &["sync", "pull", "mac"], &["peer", "check"], &["doctor", "--peers"]].map(|words| {
        let ran = here.with_stand_ins(words).run();
        ran.fails(1, "");
        let said = ran.stdout + &ran.stderr;
        assert!(said.contains("brew install rsync") && !said.contains("log in") && !said.contains("usage: "), "{said}");
        said
    })
}

#[test]
fn an_unfit_rsync_here_is_named() {
    for (program, problem) in
        [(OPENRSYNC, "machine's rsync is openrsync"), (RSYNC_2, "machine's rsync 2.6.9 is too old")]
    {
        let here = machine();
        here.stand_in("rsync", &script(program));
        for said in complaints(&here) {
            assert!(said.contains(problem) && !said.contains("zshenv"), "{said}");
        }
    }
}

#[test]
fn an_unfit_rsync_at_the_peer_is_named() {
    for program in [OPENRSYNC, RSYNC_2] {
        let here = machine();
        here.stand_in("ssh", &script(program));
        for said in complaints(&here) {
            assert!(said.contains("peer's rsync is too old") && said.contains("~/.zshenv"), "{said}");
        }
    }
}

#[test]
fn a_check_finds_an_rsync_that_lacks_only_what_a_push_needs() {
    let here = machine();
    let refuse = "[[ $* == *--fsync* ]] && echo 'rsync: on remote machine: --fsync: unknown option' >&2 && exit 1";
    here.set_peers(format!("box: {}\n", here.remote()));
    assert_eq!(here.with_stand_ins(&["peer", "check"]).run().ok(), "box\tok\n");
    here.stand_in("ssh", &format!("{refuse}\n{}", crate::rig::SSH));
    assert!(here.with_stand_ins(&["peer", "check"]).run().stdout.contains("too old"));
}
