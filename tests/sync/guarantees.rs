//! What a transfer may and may not do to the tree that receives it.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::rig::{ARCHIVE, ID, INBOX, Machine, Pair, contents, every_way};
use crate::support::{Run, snapshot};

const NOON: u64 = 1_780_000_000_000;
const NEVER_CHANGE: [&str; 9] = [
    INBOX,
    "bob/inbox/1780000000000-abcdef.json",
    "bob/inbox/notes.md",
    "bob/archive/1780000000001-abcdef.md",
    "bob/archive/.trimmed-1780000000000-abcdef",
    "bob/journal/1780000000000-day.md",
    "bob/context/decisions/1780000000000-abcdef.md",
    "bob/resources/1780000000000-abcdef.md",
    "bob/unknown/status",
];
const CHANGE: [&str; 4] = ["bob/status", "bob/name", "bob/tasks/1780000000000-fix.md", "bob/context/now.md"];

#[test]
fn everything_new_arrives_with_its_name_time_and_mode() {
    every_way(|pair @ Pair { from, to, .. }| {
        NEVER_CHANGE.iter().chain(&CHANGE).for_each(|path| from.write_at(path, path, NOON + 123));
        for name in
            [&b"a b\n\r\\#012 \xff\t*[x].md"[..], b"#x.md", b"-x.md", b"x exists (type change)", "é.md".as_bytes()]
        {
            from.write(OsStr::from_bytes(&[b"bob/inbox/", name].concat()), name);
            from.write(OsStr::from_bytes(name), name);
        }
        from.write(format!("bob/inbox/{ID}.empty"), "");
        fs::create_dir_all(from.root.join("sam/archive")).unwrap();
        fs::set_permissions(from.root.join(INBOX), Permissions::from_mode(0o600)).unwrap();
        fs::set_permissions(from.root.join("sam"), Permissions::from_mode(0o700)).unwrap();

        for _ in 0..2 {
            assert_eq!(pair.transfer().stderr.lines().count(), 1);
            assert_eq!(snapshot(&to.root), snapshot(&from.root));
        }
        let meta = |path| [from, to].map(|machine| machine.root.join(path).metadata().unwrap());
        for path in [INBOX, "bob/status"] {
            let [sent, received] = meta(path).map(|meta| meta.modified().unwrap());
            assert_eq!(sent, received);
        }
        for path in [INBOX, "sam"] {
            let [sent, received] = meta(path).map(|meta| meta.permissions());
            assert_eq!(sent, received);
        }
    });
}

#[test]
fn what_never_changes_is_never_overwritten_and_a_difference_is_reported() {
    every_way(|pair @ Pair { from, to, .. }| {
        for (text, millis) in [("evil", NOON + 60_000), ("evil", NOON - 60_000), ("longer", NOON)] {
            for path in NEVER_CHANGE {
                to.write_at(path, "ours", NOON);
                from.write_at(path, text, millis);
            }
            to.write_at("bob/inbox/same.md", "same", NOON);
            from.write_at("bob/inbox/same.md", "same", millis);
            let ran = pair.transfer();
            for path in NEVER_CHANGE {
                assert_eq!([to.read(path), from.read(path)], ["ours", text]);
                ran.fails(0, &format!("# sync: conflict: {path} differs"));
            }
            assert!(!ran.stderr.contains("same.md"));
        }
    });
}

#[test]
fn of_two_copies_with_no_common_past_the_newer_wins_even_within_a_second() {
    for (millis, winner) in [(501, "away"), (499, "busy")] {
        every_way(|pair @ Pair { from, to, .. }| {
            for path in CHANGE {
                to.write_at(path, "busy", NOON + 500);
                from.write_at(path, "away", NOON + millis);
            }
            pair.transfer();
            assert_eq!(CHANGE.map(|path| to.read(path)), [winner; 4]);
            assert_eq!(CHANGE.map(|path| from.read(path)), ["away"; 4]);
        });
    }
}

#[test]
fn nothing_of_another_kind_is_replaced_or_written_through() {
    every_way(|pair @ Pair { from, to, .. }| {
        let clashes =
            ["linked", "file", "bob/tasks", "bob/status", "bob/name", "bob/inbox/folder.md", "bob/inbox/link.md"];
        for path in
            ["linked/inbox/x.md", "linked/status", "file/inbox/x.md", "bob/tasks/x.md"].iter().chain(&clashes[3..])
        {
            from.write(path, "theirs");
        }
        from.write(INBOX, "still arrives");
        symlink("bob", from.root.join("sam")).unwrap();
        to.write_at("target/status", "ours", 0);
        to.write("file", "ours");
        for folder in ["target/inbox", "sam/inbox", "bob/status", "bob/inbox/folder.md"] {
            fs::create_dir_all(to.root.join(folder)).unwrap();
        }
        for (link, target) in [("linked", "target"), ("bob/tasks", "target"), ("bob/name", "target/status")] {
            symlink(to.root.join(target), to.root.join(link)).unwrap();
        }
        symlink("../../target/new", to.root.join("bob/inbox/link.md")).unwrap();

        to.store().mark().unwrap();
        let mut expected = contents(to);
        expected.insert(INBOX.into(), Some("still arrives".into()));
        let ran = pair.transfer();
        assert_eq!(contents(to), expected);
        clashes.iter().for_each(|path| ran.fails(0, &format!("conflict: {path} is another kind of file")));
    });
}

#[test]
fn temporary_files_links_devices_and_other_engines_files_stay_home() {
    every_way(|pair @ Pair { from, to, .. }| {
        from.write(INBOX, "hi");
        for path in [
            ".git/HEAD",
            ".stfolder/marker",
            ".stignore",
            ".stversions/bob/inbox/old.md",
            "bob/.status.tmp-12ab",
            "bob/inbox/.1780000000001-abcdef.md.a1B2c3",
            "bob/inbox/.syncthing.x.md.tmp",
            "bob/inbox/~syncthing~x.md.tmp",
            "bob/inbox/x.sync-conflict-20260101-101010-ABCDEFG.md",
        ] {
            from.write(path, "theirs");
        }
        symlink("/etc/hostname", from.root.join("bob/inbox/link.md")).unwrap();
        symlink("bob", from.root.join("sam")).unwrap();
        from.command("mkfifo").arg(from.root.join("bob/inbox/pipe.md")).run().ok();
        to.write_at(".git/HEAD", "ours", 0);
        fs::create_dir_all(to.root.join("bob/inbox")).unwrap();

        assert_eq!(pair.transfer().stderr.lines().count(), 1);
        let paths: Vec<_> = snapshot(&to.root).into_keys().map(|path| path.display().to_string()).collect();
        assert_eq!(paths, [".git", ".git/HEAD", ".st-sync", ".st-sync/mark", "bob", "bob/inbox", INBOX]);
        assert_eq!(to.read(".git/HEAD"), "ours");
    });
}

#[test]
fn a_message_that_is_still_empty_waits_for_its_text() {
    every_way(|pair @ Pair { from, to, .. }| {
        from.write(INBOX, "");
        from.write_at("bob/inbox/left-empty.md", "", NOON - 86_400_000_000);
        pair.transfer();
        assert_eq!(to.names("bob/inbox"), ["left-empty.md"]);
        from.write(INBOX, "the text");
        pair.transfer();
        assert_eq!(to.read(INBOX), "the text");
    });
}

#[test]
fn archived_mail_does_not_come_back_unread_and_a_differing_twin_is_kept() {
    let pair @ Pair { from, to, .. } = &Pair::remote(false);
    for (name, text) in [(&*format!("{ID}.md"), "same"), (&format!("{ID}.json"), "same"), ("x.md", "diff")] {
        to.write_at(&format!("bob/archive/{name}"), "same", NOON);
        from.write_at(&format!("bob/inbox/{name}"), text, NOON);
    }
    pair.transfer().fails(0, "# sweep: conflict: bob/inbox/x.md differs from its archive copy\n");
    assert_eq!(to.names("bob/inbox"), ["x.md"]);
    assert_eq!([to.read("bob/inbox/x.md"), to.read("bob/archive/x.md"), to.read(ARCHIVE)], ["diff", "same", "same"]);
    assert_eq!(from.names("bob/inbox").len(), 3, "the peer is not swept");
}

#[test]
fn what_is_written_here_during_a_pull_is_not_overwritten() {
    let pair @ Pair { from, to, .. } = &Pair::remote(false);
    from.write_at("bob/status", "away", NOON - 86_400_000_000);
    from.write("bob/inbox/notes.md", "theirs");
    to.write_at("bob/status", "busy", 0);
    to.write("bob/inbox/other.md", "x");
    let meanwhile = "cd $ST_ROOT/bob; printf dnd > status; printf ours > inbox/notes.md";
    to.stand_in("rsync", &format!("PATH=${{PATH#*:}} rsync \"$@\" || exit; [[ $* == *--dry-run* ]] || ({meanwhile})"));
    pair.transfer().fails(0, "conflict: bob/inbox/notes.md differs");
    assert_eq!([to.read("bob/status"), to.read("bob/inbox/notes.md")], ["dnd", "ours"]);
}

#[test]
fn mail_that_is_archived_during_a_transfer_fails_nothing() {
    every_way(|pair @ Pair { from, to, .. }| {
        from.write(INBOX, "hi");
        from.write("bob/archive/old.md", "old");
        let archive = format!("cd {}; [ ! -e {INBOX} ] || mv {INBOX} {ARCHIVE}", from.root.display());
        pair.caller().stand_in("rsync", &format!("PATH=${{PATH#*:}} rsync \"$@\" || exit; {archive}"));
        pair.transfer();
        pair.transfer();
        assert_eq!(snapshot(&to.root), snapshot(&from.root));
    });
}
