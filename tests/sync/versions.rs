//! The files that change: what changed wins, and no text is lost.

use std::fs;

use crate::rig::{Machine, machine};
use crate::support::{Run, Sandbox, snapshot};

pub const TASK: &str = "bob/tasks/fix.md";
pub const NOON: u64 = 1_780_000_000_000;
/// In the year 2100.
pub const TOMORROW: u64 = 4_102_444_800_000;
const TEXTS: [&str; 4] = [TASK, "bob/name", "bob/queues", "bob/context/now.md"];
const STATUS: &str = "bob/status";

/// Two machines, and who runs what between them.
pub struct Two {
    pub a: Sandbox,
    pub b: Sandbox,
    /// Whether `a` runs it, and its verb.
    commands: &'static [(bool, &'static str)],
}

impl Two {
    /// Returns what the commands said beyond their banners.
    pub fn sync(&self) -> Vec<String> {
        let mut said = Vec::new();
        for &(is_a, verb) in self.commands {
            let ran = if is_a { &self.a } else { &self.b }.sync(&[verb, "--all"][usize::from(verb.is_empty())..]).run();
            ran.ok();
            said.extend(ran.stderr.lines().filter(|line| line.starts_with("# s")).map(String::from));
        }
        said
    }

    pub fn read(&self, path: &str) -> [String; 2] {
        [self.a.read(path), self.b.read(path)]
    }

    pub fn has(&self, path: &str) -> [bool; 2] {
        [self.a.has(path), self.b.has(path)]
    }
}

/// Runs `test` with either end syncing, with only pushes, and with only pulls.
pub fn however_synced(test: impl Fn(&Two) + Sync) {
    let ways: [&[_]; 4] =
        [&[(true, "")], &[(false, "")], &[(true, "push"), (false, "push")], &[(false, "pull"), (true, "pull")]];
    // Most of a sync is spent waiting for rsync.
    std::thread::scope(|scope| {
        for commands in ways {
            let test = &test;
            let run = move || {
                let two = Two { a: machine(), b: machine(), commands };
                two.a.set_peers(format!("b: {}\n", two.b.remote()));
                two.b.set_peers(format!("a: {}\n", two.a.local()));
                test(&two);
            };
            std::thread::Builder::new().name(format!("{commands:?}")).spawn_scoped(scope, run).unwrap();
        }
    });
}

/// The texts that a machine has kept, in order.
pub fn kept(machine: &Sandbox) -> Vec<String> {
    let folder = machine.root.join(".st-sync/kept");
    let files = if folder.exists() { snapshot(&folder) } else { Default::default() };
    let mut texts: Vec<_> = files.into_values().flatten().map(|bytes| String::from_utf8(bytes).unwrap()).collect();
    texts.sort();
    texts
}

fn records(machine: &Sandbox) -> Vec<std::path::PathBuf> {
    snapshot(&machine.root.join(".st-sync/versions"))
        .into_iter()
        .filter_map(|(path, bytes)| bytes.map(|_| path))
        .collect()
}

#[test]
fn an_older_file_moved_over_a_synced_one_wins_and_the_newer_is_kept() {
    however_synced(|two @ Two { a, .. }| {
        TEXTS.iter().chain([&STATUS]).for_each(|path| a.write_at(path, "busy", NOON));
        assert!(two.sync().is_empty());
        TEXTS.iter().chain([&STATUS]).for_each(|path| a.write_at(path, "away", NOON - 60_000));
        let said = two.sync();
        TEXTS.iter().chain([&STATUS]).for_each(|path| assert_eq!(two.read(path), ["away"; 2]));
        assert_eq!(said.len(), TEXTS.len() * two.commands.len(), "{said:?}");
        for line in said {
            let (story, copy) = line.rsplit_once(" in ").unwrap();
            assert!(story.contains("replaced by an older file") && !story.contains("conflict"), "{line}");
            assert_eq!(fs::read_to_string(copy).unwrap(), "busy");
        }
        assert!(two.sync().is_empty());
    });
}

#[test]
fn a_version_that_was_replaced_does_not_come_back_from_a_backup() {
    however_synced(|two @ Two { a, b, .. }| {
        a.write_at(TASK, "# fix\n", TOMORROW + 123);
        a.write_at(STATUS, "busy\n", NOON);
        two.sync();
        a.write_at(STATUS, "busy\n", NOON + 5);
        two.sync();
        b.bash("cp -a $ST_ROOT backup; tar -C $ST_ROOT -cf backup.tar bob").run().ok();
        a.bash("st task done fix.md; st status --set away").env("ST_AGENT", "bob").run().ok();
        for restore in ["true", "rm -rf $ST_ROOT .local; cp -a backup $ST_ROOT", "tar -C $ST_ROOT -xf backup.tar"] {
            b.bash(restore).run().ok();
            let said = two.sync();
            assert!(two.read(TASK).iter().all(|text| text.contains("status: done")), "{restore}");
            assert_eq!(two.read(STATUS), ["away\n"; 2], "{restore}");
            assert!(!said.concat().contains("conflict"), "{said:?}");
        }
    });
}

#[test]
fn when_both_sides_change_a_file_they_end_the_same_and_the_other_text_is_kept() {
    however_synced(|two @ Two { a, b, .. }| {
        [TASK, STATUS].iter().for_each(|path| a.write_at(path, "first", NOON));
        two.sync();
        [TASK, STATUS].iter().for_each(|path| a.write_at(path, "away", NOON + 1));
        [TASK, STATUS].iter().for_each(|path| b.write_at(path, "busy", NOON + 2));
        let said = two.sync();
        assert_eq!([two.read(TASK), two.read(STATUS)], [["busy"; 2]; 2]);
        assert_eq!(said.len(), two.commands.len(), "{said:?}");
        assert!(said[0].starts_with("# sync: conflict: bob/tasks/fix.md was changed on two machines"), "{said:?}");
        assert!(two.sync().is_empty());
        assert_eq!([kept(a), kept(b)], [["away"]; 2]);
        let log = if two.commands[0].0 { a } else { b }.st(&["violations"]).run().ok();
        assert!(log.lines().count() == 1 && log.contains("notice kept-text sync bob/tasks/fix.md"), "{log}");

        a.bash("cp -p $ST_ROOT/.st-sync/kept/bob/tasks/fix.md/* $ST_ROOT/bob/tasks/fix.md").run().ok();
        assert!(two.sync().is_empty());
        assert_eq!(two.read(TASK), ["away"; 2]);
        assert_eq!([records(a).len(), records(b).len()], [3; 2], "one for the task, and two for the status");
    });
}

#[test]
fn trees_that_have_no_records_yet_lose_nothing() {
    however_synced(|two @ Two { a, b, .. }| {
        for (machine, text, time) in [(a, "older", NOON), (b, "newer", NOON + 1)] {
            machine.write_at(TASK, text, time);
            machine.write_at("bob/tasks/same.md", "same", NOON);
        }
        assert_eq!(two.sync().len(), two.commands.len());
        two.sync();
        assert_eq!(two.read(TASK), ["newer"; 2]);
        assert_eq!([kept(a), kept(b)], [["older"]; 2]);
    });
}

#[test]
fn a_new_time_alone_travels_and_writes_no_record() {
    however_synced(|two @ Two { a, b, .. }| {
        a.write_at(STATUS, "busy\n", NOON);
        two.sync();
        let before = records(b);
        for time in [NOON - 1000, NOON + 300_000, NOON + 600_000] {
            a.write_at(STATUS, "busy\n", time);
            two.sync();
            let [ours, theirs] =
                [a, b].map(|machine| machine.root.join(STATUS).metadata().unwrap().modified().unwrap());
            assert_eq!([ours, theirs], [std::time::UNIX_EPOCH + std::time::Duration::from_millis(time); 2]);
        }
        assert_eq!([records(a), records(b)], [before.clone(), before]);
    });
}

#[test]
fn an_edit_that_keeps_the_size_and_the_time_is_not_missed() {
    let (here, there) = (machine(), machine());
    for text in ["one", "two"] {
        here.write_at(TASK, text, NOON);
        here.sync(&["push", &there.local()]).run().ok();
        assert_eq!(there.read(TASK), text);
    }
}

#[test]
fn a_peer_that_cannot_be_written_to_is_followed_without_a_conflict() {
    let (here, there) = (machine(), machine());
    here.stand_in("ssh", r#"shift; [[ $* == *--sender* ]] && exec sh -c "$*""#);
    for (text, time) in [("one", NOON), ("two", NOON + 1), ("three", NOON - 1)] {
        there.write_at(TASK, text, time);
        let ran = here.sync(&["pull", &there.remote()]).run();
        assert!(ran.ok().is_empty() && !ran.stderr.contains("conflict"), "{ran}");
        assert_eq!(here.read(TASK), text);
    }
    here.write_at(TASK, "ours", NOON + 2);
    here.sync(&["pull", &there.remote()]).run().ok();
    assert_eq!(kept(&here), ["two"]);
    there.write_at(TASK, "theirs", NOON + 3);
    here.sync(&["pull", &there.remote()]).run().fails(0, "conflict");
    assert_eq!(here.read(TASK), "theirs");
    assert_eq!(kept(&here), ["ours", "two"]);
    assert!(!there.has(".st-sync"));
}

#[test]
fn what_the_peer_writes_just_before_a_push_replaces_it_is_kept() {
    for then in ["", "; PATH=${PATH#*:} rsync \"$@\"; kill -KILL $PPID; exit"] {
        let (here, there) = (machine(), machine());
        here.write(TASK, "first");
        here.sync(&["push", &there.local()]).run().ok();
        here.write(TASK, "ours");
        let write = format!("printf theirs > {}/{TASK}{then}", there.root.display());
        here.stand_in(
            "rsync",
            &format!("[[ $* == *--backup* ]] && {{ {write}; }}; PATH=${{PATH#*:}} exec rsync \"$@\""),
        );
        let pushed = here.sync(&["push", &there.local()]).run();
        let pulled = here.sync(&["pull", &there.local()]).run();
        assert_eq!((pushed.stderr + &pulled.stderr).matches("the other text is kept").count(), 1);
        assert_eq!([there.read(TASK), kept(&here).concat()], ["ours", "theirs"]);
        assert!(!there.has(&format!(".st-sync/displaced/{TASK}")));
    }
}

#[test]
fn a_record_does_not_go_ahead_of_a_file_that_could_not_be_sent() {
    let (here, there) = (machine(), machine());
    here.write_at(TASK, "first", NOON);
    here.sync(&["push", &there.local()]).run().ok();
    here.write_at(TASK, "ours", NOON + 1);
    here.stand_in("rsync", "[[ $* == *--backup* ]] && exit 23; PATH=${PATH#*:} exec rsync \"$@\"");
    here.sync(&["push", &there.local()]).run().fails(1, "rsync push failed");
    there.write_at(TASK, "theirs", NOON + 2);
    here.sync(&["pull", &there.local()]).run().fails(0, "conflict");
    assert_eq!([here.read(TASK), kept(&here).concat()], ["theirs", "ours"]);
}

#[test]
fn edits_that_the_peer_makes_and_records_during_a_pull_are_no_conflict() {
    let (here, there) = (machine(), machine());
    there.write(TASK, "first");
    here.sync(&["pull", &there.local()]).run().ok();
    there.write(TASK, "second");
    let edit = format!(
        "export ST_ROOT={}; touch ~/once; printf third > $ST_ROOT/{TASK}; {} sweep",
        there.root.display(),
        crate::support::binary().display()
    );
    let rsync = format!("PATH=${{PATH#*:}} rsync \"$@\" || exit; [[ $* == *--dry-run* || -e ~/once ]] || ({edit})");
    here.stand_in("rsync", &rsync);
    (0..2).for_each(|_| _ = here.with_stand_ins(&["sync", "pull", &there.local()]).run().ok());
    assert_eq!([here.read(TASK), kept(&here).concat()], ["third", ""]);
}

#[test]
fn a_record_is_no_easier_to_read_than_its_file() {
    let (here, there) = (machine(), machine());
    here.write(TASK, "secret");
    here.sync(&["push", &there.local()]).run().ok();
    let modes = here.bash("cd $ST_ROOT; chmod 600 bob/tasks/fix.md; st sweep; stat -c %a .st-sync/versions/*/*").run();
    assert_eq!(modes.ok(), "600\n");
    let modes = here
        .bash("cd $ST_ROOT; chmod 700 bob; chmod 644 bob/tasks/fix.md; st sweep; stat -c %a .st-sync/versions/*/*")
        .run();
    assert_eq!(modes.ok(), "600\n");
}

#[test]
fn an_idle_sync_only_compares_and_opens_no_task() {
    let (here, there) = (machine(), machine());
    here.set_peers(format!("there: {}\n", there.local()));
    here.write(TASK, "first");
    there.write("bob/tasks/other.md", "other");
    (0..3).for_each(|_| _ = here.sync(&[]).run().ok());
    here.stand_in("rsync", "echo \"$*\" >> ~/runs; PATH=${PATH#*:} exec rsync \"$@\"");
    let traced = here.bash("PATH=~/bin:$PATH strace -o trace -e trace=openat st sync; cat trace").run().ok();
    assert!(traced.contains("\"tasks\"") && !traced.contains(".md\""), "{traced}");
    let runs = fs::read_to_string(here.home.join("runs")).unwrap();
    assert_eq!(runs.lines().map(|run| run.contains("--dry-run")).collect::<Vec<_>>(), [true; 2], "{runs}");
}
