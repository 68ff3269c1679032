//! Deleting and renaming for good, and undoing what other tools put back.

use std::fs;

use crate::rig::{Machine, frozen, machine};
use crate::support::{Run, Sandbox};
use crate::versions::{NOON, TASK, Two, however_synced, kept};
#[cfg(mount)]
use crate::{support::eventually, versions::TOMORROW};

fn as_bob(machine: &Sandbox, script: &str) -> String {
    machine.bash(script).env("ST_AGENT", "bob").run().ok()
}

#[test]
fn a_deleted_resource_stays_gone_and_a_file_that_is_merely_absent_comes_back() {
    however_synced(|two @ Two { a, b, .. }| {
        let name = as_bob(a, "st resource add https://example.com/");
        let path = format!("bob/resources/{}", name.trim());
        a.write(TASK, "text");
        two.sync();
        assert_eq!(two.has(&path), [true; 2]);
        as_bob(a, &format!("st resource rm {name}"));
        fs::remove_file(b.root.join(TASK)).unwrap();
        for _ in 0..2 {
            assert!(two.sync().is_empty());
            assert_eq!([two.has(&path), two.has(TASK)], [[false; 2], [true; 2]]);
        }
    });
}

#[cfg(mount)]
#[test]
fn what_is_deleted_or_renamed_in_a_mount_stays_gone_unless_it_is_edited_or_brought_back() {
    however_synced(|two @ Two { a, b, .. }| {
        for name in ["deleted", "renamed", "edited", "away", "copied"] {
            a.write_at(&format!("bob/tasks/{name}.md"), name, NOON + 1);
        }
        two.sync();
        let _mount = a.mount(&[]);
        as_bob(
            a,
            "cd st/bob/tasks; cp -p copied.md ~; rm deleted.md edited.md copied.md; mv renamed.md new.md; mv away.md x.md",
        );
        b.write_at("bob/tasks/edited.md", "an edit", NOON + 2);
        assert!(two.sync().is_empty());
        assert_eq!(b.names("bob/tasks"), ["edited.md", "new.md", "x.md"]);
        as_bob(a, "cd st/bob/tasks; mv x.md away.md; cp -p ~/copied.md .; mv new.md y.md; mv y.md new.md");
        for _ in 0..2 {
            assert!(two.sync().is_empty());
            assert_eq!(
                [a.names("bob/tasks"), b.names("bob/tasks")],
                [["away.md", "copied.md", "edited.md", "new.md"]; 2]
            );
        }
        assert_eq!(two.read("bob/tasks/edited.md"), ["an edit"; 2]);
    });
}

#[cfg(mount)]
#[test]
fn a_mount_undoes_what_rsync_puts_back_and_a_watch_pushes_a_deletion_at_once() {
    let (here, there) = (machine(), machine());
    here.write_at(TASK, "# fix\n", TOMORROW);
    here.write("bob/tasks/old.md", "# old\n");
    here.set_peers(format!("there: {}\n", there.local()));
    let watch = here.sync(&["push", "--watch", "--interval", "1d"]).start();
    eventually("the first push is done", || watch.stderr().contains("pushed"));
    let _mount = here.mount(&[]);
    as_bob(
        &here,
        "cp -a $ST_ROOT/bob backup; cd st/bob/tasks; exec 3>>fix.md; mv fix.md x.md; echo more >&3; mv x.md fix.md",
    );
    as_bob(&here, "rm st/bob/tasks/old.md; st task done fix.md");
    let is_right = |machine: &Sandbox| {
        let text = fs::read_to_string(machine.root.join(TASK)).unwrap_or_default();
        machine.names("bob/tasks") == ["fix.md"] && text.contains("done") && text.contains("more")
    };
    eventually("the peer follows", || is_right(&there));
    drop(watch);
    as_bob(&here, "rsync -a backup/ $ST_ROOT/bob/");
    eventually("that is undone", || is_right(&here));
}

#[cfg(mount)]
#[test]
fn a_root_with_no_mark_writes_no_records() {
    let here = machine();
    here.write(TASK, "# fix\n");
    let _mount = here.mount(&[]);
    as_bob(&here, "st task done fix.md; st status --set busy; st resource rm $(st resource add https://example.com/)");
    as_bob(&here, "mv st/bob/tasks/{fix,new}.md; rm st/bob/tasks/new.md; st sweep");
    assert_eq!(here.names(""), ["bob"]);
}

#[test]
fn a_deleted_file_goes_from_a_peer_that_was_given_only_its_record() {
    let (here, there) = (machine(), machine());
    here.set_peers(format!("there: {}\n", there.local()));
    let name = as_bob(&here, "st resource add https://example.com/");
    here.sync(&[]).run().ok();
    as_bob(&here, &format!("st resource rm {name} rsync -a $ST_ROOT/ {}", there.root.display()));
    here.sync(&["pull", "there"]).run().ok();
    here.stand_in("rsync", "[[ $* == *--dry-run* ]] && PATH=${PATH#*:} exec rsync \"$@\"");
    here.sync(&["pull", "there"]).run().ok();
    fs::remove_file(here.home.join("bin/rsync")).unwrap();
    here.sync(&["push", "there"]).run().ok();
    assert!(here.names("bob/resources").is_empty() && there.names("bob/resources").is_empty());
}

#[test]
fn what_rsync_puts_back_with_its_old_record_is_not_listed_and_goes_at_the_next_sweep() {
    let here = machine();
    here.write(TASK, "# fix\n");
    as_bob(&here, "st sync mark; st sweep; cp -a $ST_ROOT backup");
    let tasks = smalltalk_store::Place::Folder("bob".parse().unwrap(), smalltalk_store::Folder::Tasks);
    assert!(here.store().remove_for_good(&tasks, &smalltalk_store::FileName::new("fix.md").unwrap()).unwrap());
    assert!(!as_bob(&here, "rsync -a backup/ $ST_ROOT; st tasks").contains("fix"));
    assert!(here.has(TASK));
    as_bob(&here, "st sweep");
    assert!(!here.has(TASK));
}

#[test]
fn records_of_version_1_are_still_obeyed() {
    let here = machine();
    here.store().mark().unwrap();
    here.command("cp").arg("-r").arg(frozen("versions-v1/.")).arg(here.root.join(".st-sync")).run().ok();
    here.write_at(TASK, "# fix\n", NOON);
    here.write_at("bob/tasks/100% é.md", "# gone\n", NOON);
    assert!(!as_bob(&here, "st tasks").contains("gone"));
    let ran = here.st(&["sweep"]).run();
    ran.fails(0, "conflict: bob/context/now.md was changed on two machines");
    ran.fails(0, "bob/tasks/fix.md had gone back to a version that was replaced");
    assert_eq!(here.names("bob/tasks"), ["fix.md"]);
    assert_eq!(here.read(TASK), "---\nstatus: done\n---\n# fix\n");
    assert_eq!(kept(&here), ["# fix\n", "the other notes\n"]);
}
