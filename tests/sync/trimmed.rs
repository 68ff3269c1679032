//! Trim that stays trimmed.

use crate::rig::{ARCHIVE, ID, INBOX, Machine, frozen, machine};
use crate::support::{Run, Sandbox, snapshot};

const FROZEN_RECORD: &str = "bob/archive/.trimmed-1780000009000-k3m9qa";

fn frozen_tree() -> Sandbox {
    let here = machine();
    here.command("cp").arg("-r").arg(frozen("trim-v1/bob")).arg(&here.root).run().ok();
    here
}

fn trim(here: &Sandbox, flags: &[&str]) -> String {
    here.st_as("bob", &["message", "archive", "trim", "--keep-last", "0"]).args(flags).run().ok()
}

#[test]
fn a_frozen_record_still_removes_the_bytes_that_it_lists_and_no_others() {
    let here = frozen_tree();
    assert_eq!(here.st(&["message", "ls", "bob"]).run().ok(), "1780000000001-abcdef.md\n");
    here.sync(&["sweep"]).run().ok();
    assert_eq!(here.names("bob/inbox"), ["1780000000001-abcdef.md"]);
    assert_eq!(here.names("bob/archive"), [".trimmed-1780000009000-k3m9qa", "1780000000002-abcdef.md"]);
}

#[test]
fn a_damaged_record_or_one_of_a_later_version_deletes_nothing() {
    let here = frozen_tree();
    let record = here.read(FROZEN_RECORD);
    let relisted = |edit: &str| {
        let script = format!("sed -e '$d' -e '{edit}' > body; cat body; echo end $(sha256sum < body | cut -c-64)");
        here.bash(&script).run_with(&record).ok()
    };
    assert_eq!(relisted(""), record);
    let mut damaged = vec![relisted("1s/1/2/"), relisted("4s/^./g/"), relisted("4s, ,/../,"), relisted("4s,abc,../,")];
    damaged.extend([record.replace("0001-", "0003-"), format!("{record}more\n"), record.replace('\n', "\r\n")]);
    damaged.extend((0..record.len()).map(|length| record[..length].to_owned()));
    for text in damaged {
        here.write(FROZEN_RECORD, &text);
        assert_eq!(here.store().sweep().unwrap().removed, [], "{text}");
    }
}

#[test]
fn the_record_is_written_as_documented() {
    let here = Sandbox::with_agents(&["bob"]);
    here.write(ARCHIVE, "hi");
    here.write(format!("bob/archive/{ID}.100% é"), "hi");
    let before = snapshot(&here.root);
    trim(&here, &["--everywhere", "--dry-run"]);
    assert_eq!(snapshot(&here.root), before);

    trim(&here, &["--everywhere", "--with-attachments"]);
    assert_eq!(trim(&here, &["--everywhere"]), "");
    let [name] = &here.names("bob/archive")[..] else { panic!("expected one record alone") };
    let hash = |text: &str| here.command("sha256sum").run_with(text).ok()[..64].to_owned();
    let body = format!("smalltalk-trim 1\n{0} {ID}.md\n{0} {ID}.100%25%20%c3%a9\n", hash("hi"));
    assert_eq!(here.read(format!("bob/archive/{name}")), format!("{body}end {}\n", hash(&body)));
}

#[test]
fn trimmed_mail_goes_on_every_machine_and_never_comes_back() {
    let [trimmer, archived, unread, different] = [(); 4].map(|()| machine());
    trimmer.write(ARCHIVE, "hi");
    archived.write(ARCHIVE, "hi");
    unread.write(INBOX, "hi");
    different.write(INBOX, "other bytes");
    trim(&trimmer, &["--everywhere"]);

    for stale in [&archived, &unread] {
        trimmer.sync(&["pull", &stale.remote()]).run().ok();
        assert!(!trimmer.has(INBOX) && !trimmer.has(ARCHIVE));
    }
    // Plain rsync knows no better, and listings do.
    unread.command("rsync").arg("-a").args([unread.root.join(""), trimmer.root.clone()]).run().ok();
    assert!(trimmer.has(INBOX) && trimmer.unread("bob").is_empty());

    for other in [&archived, &unread, &different] {
        other.sync(&["pull", &trimmer.remote()]).run().ok();
    }
    assert!(!archived.has(ARCHIVE) && !unread.has(INBOX));
    assert_eq!(different.read(INBOX), "other bytes");
}

#[cfg(mount)]
#[test]
fn a_mount_stops_showing_mail_when_its_record_arrives() {
    use crate::support::{eventually, names_in};

    let (trimmer, here) = (machine(), machine());
    trimmer.write(ARCHIVE, "hi");
    trim(&trimmer, &["--everywhere"]);
    here.write(INBOX, "hi");
    here.write(ARCHIVE.replace("abcdef", "kept00"), "kept");
    let mount = here.mount(&[]);
    assert_eq!(names_in(&mount.path.join("unread/bob")).len(), 1);

    trimmer.sync(&["push", &here.remote()]).run().ok();
    eventually("it is gone", || ["unread/bob", "bob/inbox"].iter().all(|at| names_in(&mount.path.join(at)).is_empty()));
    here.sync(&["sweep"]).run().ok();
    assert!(!here.has(INBOX) && names_in(&mount.path.join("bob/archive")).contains(&"1780000000000-kept00.md".into()));
    assert_eq!(crate::rig::violations(&here), [""; 0]);
}
