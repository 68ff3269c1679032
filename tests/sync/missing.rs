//! A peer that was synced before, and whose disk is away.

use std::fs;

use crate::rig::{INBOX, Machine, frozen, machine};
use crate::support::{Run, Sandbox, eventually, names_in};

const MISSING: &str = "was synced before, and is missing now";

/// A machine that has synced with its peer `disk`, a folder in its home.
fn synced(prefix: &str) -> Sandbox {
    let here = machine();
    here.write(INBOX, "hi");
    here.set_peers(format!("disk: {prefix}:{}/disk/st\n", here.home.display()));
    here.sync(&[]).run().ok();
    here
}

#[test]
fn a_missing_peer_is_an_error_until_it_is_back_or_forgotten() {
    for prefix in ["local", "box"] {
        let here = synced(prefix);
        let disk = here.home.join("disk");
        fs::rename(&disk, here.home.join("away")).unwrap();
        for verb in ["push", "pull"] {
            here.sync(&[verb, "disk"]).run().fails(1, MISSING);
        }
        let doctor: &[_] = if prefix == "local" { &["doctor"] } else { &["doctor", "--peers"] };
        for words in [&["peer", "check"], doctor] {
            let ran = here.with_stand_ins(words).run();
            assert!(
                !ran.status.success() && ran.stdout.contains(MISSING) && ran.stdout.contains("peer forget"),
                "{ran}"
            );
        }
        assert!(!disk.exists());

        let cure = here.sync(&["push", "disk"]).run().stderr;
        here.bash(cure.rsplit('`').nth(1).unwrap()).run().ok();
        here.sync(&[]).run().ok();
        assert!(disk.join("st").join(INBOX).exists());
    }
}

#[test]
fn a_peer_that_was_emptied_is_filled_again() {
    for prefix in ["local", "box"] {
        let here = synced(prefix);
        here.bash("rm -r ~/disk/st; mkdir ~/disk/st").run().ok();
        here.sync(&[]).run().ok();
        assert!(here.home.join("disk/st").join(INBOX).exists());
    }
}

#[test]
fn a_watch_makes_nothing_while_the_peer_is_missing_and_then_goes_on() {
    for prefix in ["local", "box"] {
        let here = synced(prefix);
        here.write("bob/inbox/first.md", "x");
        let watch = here.sync(&["push", "--watch", "--interval", "1d"]).start();
        eventually("the first push is done", || watch.stderr().contains("pushed"));
        here.bash("mv ~/disk ~/away; echo x > $ST_ROOT/bob/inbox/second.md").run().ok();
        eventually("it is reported", || watch.stderr().contains(MISSING));
        assert!(!here.home.join("disk").exists());
        here.bash("mv ~/away ~/disk").run().ok();
        eventually("it goes on", || here.home.join("disk/st/bob/inbox/second.md").exists());
    }
}

#[cfg(mount)]
#[test]
fn the_mount_point_of_an_unplugged_disk_is_missing_and_an_emptied_disk_is_not() {
    let script = r#"
        export RSYNC_RSH=~/bin/ssh; mkdir ~/disk; ln -s disk ~/link
        for peer in local:$HOME/disk box:$HOME/disk box:link; do
          mount -t tmpfs disk ~/disk
          st sync push $peer
          find ~/disk -mindepth 1 -delete
          st sync push $peer
          ls ~/disk
          umount ~/disk
          for verb in push pull; do st sync $verb $peer 2>&1 | grep -c 'is missing now' || :; done
          ls -A ~/disk
        done"#;
    let here = machine();
    here.write(INBOX, "hi");
    let ran = here.command("unshare").args(["-Urm", "bash", "-ec", script]).current_dir(&here.home).run();
    assert_eq!(ran.ok(), "bob\n1\n1\n".repeat(3));
}

#[test]
fn the_frozen_records_still_tell_a_folder_from_a_disk() {
    for (kind, is_missing) in [("disk", true), ("folder", false)] {
        let here = machine();
        here.write(INBOX, "hi");
        fs::create_dir(here.home.join("st")).unwrap();
        let records = here.store().local_state().unwrap().path().join("peers-1");
        fs::create_dir_all(&records).unwrap();
        fs::copy(frozen("peer-v1").join(kind), records.join("29615b4d18a822e50cda9019ff640f70")).unwrap();
        let ran = here.sync(&["push", "box:st"]).current_dir(&here.home).run();
        assert_eq!(
            [ran.stderr.contains(MISSING), names_in(&here.home.join("st")).is_empty()],
            [is_missing; 2],
            "{ran}"
        );
    }
}
