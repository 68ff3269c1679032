//! What a watch compares of a large archive, counted in rsync's lines and in system calls.

use std::fs;

use smalltalk_store::MessageId;

use crate::rig::{Machine, SSH, machine};
use crate::support::{Background, Run, Sandbox, eventually};

/// Ten passes go by before so many are compared whole.
const MANY: usize = 25_000;
/// An id that is older than any pass, and in no archive.
const OLD: &str = "1700000000000-abcdef";

fn old(number: usize) -> String {
    format!("{}-aaaaaa.md", 1_600_000_000_000 + number)
}

fn fresh() -> String {
    MessageId::fresh().unwrap().file_name().to_string()
}

/// Two trees with the same `count` archived. The first logs in `~/runs` how many lines each rsync printed, and
/// waits before any rsync while there is a `~/hold`.
fn archived(count: usize, spec: fn(&Sandbox) -> String) -> (Sandbox, Sandbox) {
    let (here, there) = (machine(), machine());
    for machine in [&here, &there] {
        machine.write_at("bob/inbox/first.md", "x", 1);
        machine.write_at(&format!("bob/archive/{}", old(0)), "old", 1);
        let path = |number| machine.root.join("bob/archive").join(old(number));
        (1..count).for_each(|number| fs::hard_link(path(0), path(number)).unwrap());
    }
    let script = r#"PATH=${PATH#*:}; [[ $1 == --server ]] && exec rsync "$@"
        [[ $* == *--dry-run*--exclude-from* ]] && kind=walk || kind=other
        while [ -e ~/hold ]; do touch ~/held; sleep 0.05; done
        set -o pipefail; rsync "$@" | tee ~/run.$$; code=$?; echo $kind $(wc -l < ~/run.$$) >> ~/runs; exit $code"#;
    here.stand_in("rsync", script);
    here.set_peers(format!("there: {}\n", spec(&there)));
    (here, there)
}

/// Whether each run of rsync was a walk of the tree, and how many lines it printed.
fn runs(here: &Sandbox) -> Vec<(bool, usize)> {
    let log = fs::read_to_string(here.home.join("runs")).unwrap_or_default();
    log.lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(kind, lines)| (kind == "walk", lines.parse().unwrap()))
        .collect()
}

fn wait_for_walks(here: &Sandbox, count: usize) {
    let walks = || runs(here).iter().filter(|(is_walk, _)| *is_walk).count();
    let before = walks();
    eventually("passes go by", || walks() >= before + count);
}

/// Starts a watch, and forgets the runs of its first passes.
fn watch(here: &Sandbox) -> Background {
    let watch = here.sync(&["--watch", "--interval", "1s"]).start();
    settle(here);
    watch
}

fn settle(here: &Sandbox) {
    wait_for_walks(here, 2);
    wait_for_walks(here, 2);
    assert!(longest(here) > 1000);
    fs::remove_file(here.home.join("runs")).unwrap();
}

fn longest(here: &Sandbox) -> usize {
    runs(here).iter().map(|(_, lines)| *lines).max().unwrap()
}

/// Makes changes that no transfer sees half done.
fn between_runs(here: &Sandbox, change: impl FnOnce()) {
    fs::write(here.home.join("hold"), "").unwrap();
    eventually("a pass waits", || here.home.join("held").exists());
    change();
    fs::remove_file(here.home.join("hold")).unwrap();
}

#[test]
fn mail_that_is_archived_at_either_end_travels_with_no_walk_of_the_archive() {
    for spec in [Sandbox::remote, Sandbox::local] {
        let (here, there) = archived(MANY, spec);
        let job = format!("{OLD}.md");
        for machine in [&here, &there] {
            machine.write_at(&format!("bob/inbox/{job}"), "x", 1);
            machine.write_at("bob/inbox/note.md", "x", 1);
        }
        let _watch = watch(&here);

        let unseen = [fresh(), "note.md".into(), job, format!("{OLD}.failed")];
        between_runs(&here, || {
            here.st_as("bob", &["message", "archive", "first.md"]).run().ok();
            // The twins stay in the inbox, as at a peer that never sweeps.
            unseen.iter().for_each(|name| there.write(format!("bob/archive/{name}"), "x"));
        });
        eventually("each archive has it all", || {
            there.has("bob/archive/first.md") && unseen.iter().all(|name| here.has(&format!("bob/archive/{name}")))
        });
        eventually("the twins are swept", || here.names("bob/inbox").is_empty());
        wait_for_walks(&here, 2);
        assert!(longest(&here) < 30, "{:?}", runs(&here));
    }
}

#[test]
fn old_mail_that_a_third_machine_left_in_both_mailboxes_arrives_archived() {
    let (here, there) = archived(MANY, Sandbox::remote);
    let _watch = watch(&here);
    between_runs(&here, || {
        ["archive", "inbox"].iter().for_each(|mailbox| there.write(format!("bob/{mailbox}/{OLD}.md"), "x"));
    });
    eventually("it arrives", || here.has(&format!("bob/archive/{OLD}.md")));
    assert!(longest(&here) < 30, "{:?}", runs(&here));
    eventually("it is not unread", || here.names("bob/inbox") == ["first.md"]);
}

#[test]
fn a_trim_record_is_found_before_the_archive_is_compared_whole() {
    let (here, there) = archived(MANY, Sandbox::remote);
    let _watch = watch(&here);
    let trim = ["message", "archive", "trim", "--keep-last", &(MANY - 1).to_string(), "--everywhere"];
    between_runs(&here, || drop(there.st_as("bob", &trim).run().ok()));
    eventually("the trim is carried out", || !here.has(&format!("bob/archive/{}", old(0))));
    let walks_before =
        runs(&here).iter().take_while(|(_, lines)| *lines < 1000).filter(|(is_walk, _)| *is_walk).count();
    assert!(walks_before < 10, "{:?}", runs(&here));
}

#[test]
fn what_no_pattern_finds_is_left_to_a_whole_comparison_a_few_passes_later() {
    let (here, there) = archived(7500, Sandbox::remote);
    let _watch = watch(&here);
    between_runs(&here, || {
        there.write(format!("bob/archive/{OLD}.md"), "x");
        fs::remove_file(there.root.join("bob/archive").join(old(1))).unwrap();
    });
    eventually("both are made up for", || {
        here.has(&format!("bob/archive/{OLD}.md")) && there.has(&format!("bob/archive/{}", old(1)))
    });
    assert!(runs(&here).iter().filter(|(is_walk, _)| *is_walk).count() < 16, "{:?}", runs(&here));
}

#[test]
fn a_peer_that_refuses_wildcards_is_compared_whole_at_once() {
    let (here, there) = archived(MANY, Sandbox::remote);
    here.stand_in("ssh", &format!("[[ $* == *' -s'* ]] && {{ echo option -s is disabled >&2; exit 1; }}\n{SSH}"));
    let watch = watch(&here);
    let path = format!("bob/archive/{}", fresh());
    there.write(&path, "x");
    eventually("it arrives", || here.has(&path));
    assert!(runs(&here).iter().any(|(is_walk, lines)| !is_walk && *lines >= MANY), "{:?}", runs(&here));
    assert!(!watch.stderr().contains("failed"), "{}", watch.stderr());
}

#[cfg(not(portable))]
#[test]
fn the_watch_itself_does_not_list_the_archive_to_sweep_or_to_take_mail_in() {
    let (here, there) = archived(MANY, Sandbox::remote);
    // `-D` leaves the watch as our child, and `-b execve` leaves rsync untraced.
    let mut command = here.command("strace");
    command.args(["-D", "-f", "-b", "execve", "-y", "-e", "trace=getdents64", "-o", "calls"]);
    command.arg(crate::support::binary()).args(["sync", "--watch", "--interval", "1s"]);
    command.envs(here.sync(&[]).get_envs().filter_map(|(name, value)| Some((name, value?))));
    let _watch = command.start();
    settle(&here);
    let archive = format!("<{}/bob/archive>", here.root.canonicalize().unwrap().display());
    let listings = || fs::read_to_string(here.home.join("calls")).unwrap().matches(&archive).count();
    let before = listings();

    let path = format!("bob/archive/{}", fresh());
    between_runs(&here, || {
        fs::rename(here.root.join("bob/inbox/first.md"), here.root.join("bob/archive/first.md")).unwrap();
        there.write(&path, "x");
    });
    eventually("both travel", || here.has(&path) && there.has("bob/archive/first.md"));
    wait_for_walks(&here, 3);
    assert!(before > 0 && listings() == before, "{before}, and then {}", listings());
}
