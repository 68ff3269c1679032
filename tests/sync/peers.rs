//! `peers.yaml` and `st peer`. The files in `frozen/` are what users already have: never edit one.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::rig::{Machine, frozen};
use crate::support::{Run, Sandbox, names_in};

const LAPTOP: &str = "laptop\tsam@laptop:.local/state/smalltalk\n";
const BACKUP: &str = "backup\tlocal:/mnt/backup/a#1 b\n";

fn listed(here: &Sandbox) -> String {
    here.st(&["peer", "ls"]).run().ok()
}

fn frozen_files() -> Vec<(String, String)> {
    let names = names_in(&frozen("peers"));
    assert_eq!(names.len(), 6);
    names.into_iter().map(|name| (fs::read_to_string(frozen("peers").join(&name)).unwrap(), name)).collect()
}

#[test]
fn every_frozen_form_of_the_file_stays_readable() {
    let here = Sandbox::new();
    for (text, name) in frozen_files() {
        here.set_peers(&text);
        assert_eq!(listed(&here), [LAPTOP, BACKUP].concat(), "{name}");
    }
    let text = "\u{feff}laptop: sam@laptop:.local/state/smalltalk\r\n";
    here.set_peers(text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(listed(&here), LAPTOP);
}

#[test]
fn any_line_end_and_encoding_reads_the_same_and_the_line_end_is_kept() {
    let here = Sandbox::new();
    for (text, name) in frozen_files() {
        here.set_peers(text.replace("\r\n", "\n").replace('\n', "\r"));
        assert_eq!(listed(&here), [LAPTOP, BACKUP].concat(), "{name}");
        here.st(&["peer", "add", "new", "box:"]).run().ok();
        here.st(&["peer", "rm", "laptop"]).run().ok();
        assert_eq!(listed(&here), [BACKUP, "new\tbox:\n"].concat(), "{name}");
        assert!(!fs::read_to_string(here.peers_file()).unwrap().contains('\n'), "{name}");
    }
    here.set_peers(b"# caf\xe9\r\na: local:/caf\xe9\rb: box:\n");
    assert_eq!(listed(&here), "a\tlocal:/caf\u{e9}\nb\tbox:\n");
}

#[test]
fn adding_and_removing_keep_the_rest_as_it_was_typed() {
    let here = Sandbox::new();
    for (text, name) in frozen_files() {
        here.set_peers(&text);
        here.st(&["peer", "add", "new", "box:/a #b: c"]).run().ok();
        assert_eq!(listed(&here), [LAPTOP, BACKUP, "new\tbox:/a #b: c\n"].concat(), "{name}");
        let added = fs::read_to_string(here.peers_file()).unwrap();
        assert_eq!(added.matches("\r\n").count() > 0, added.matches("\r\n").count() == added.lines().count());
        if name != "loose.yaml" {
            serde_yaml::from_str::<serde_yaml::Value>(added.trim_start_matches('\u{feff}')).unwrap();
        }

        here.st(&["peer", "rm", "new"]).run().ok();
        let after = fs::read_to_string(here.peers_file()).unwrap();
        match &*name {
            "braces.yaml" => assert!(after.contains("# at home\n") && after.ends_with("# the end\n")),
            _ => assert_eq!(after.trim_end(), text.trim_end()),
        }
        for (peer, left) in [("laptop", BACKUP), ("backup", "")] {
            here.st(&["peer", "rm", peer]).run().ok();
            assert_eq!(listed(&here), left, "{name}");
        }
        here.st(&["peer", "add", "laptop", "sam@laptop:.local/state/smalltalk"]).run().ok();
        assert_eq!(listed(&here), LAPTOP, "{name}");
    }
}

#[test]
fn the_first_peer_makes_the_file_and_a_relative_path_is_anchored() {
    let here = Sandbox::new();
    assert_eq!(here.st(&["peer", "ls", "--json"]).run().ok(), "[]\n");
    for _ in 0..2 {
        here.st(&["peer", "add", "copy", "./copy"]).run().ok();
    }
    let spec = format!("local:{}/copy", here.home.display());
    assert_eq!(fs::read_to_string(here.peers_file()).unwrap(), format!("copy: {spec}\n"));
    assert_eq!(here.st(&["peer", "ls", "--json"]).run().ok(), format!("[{{\"name\":\"copy\",\"spec\":\"{spec}\"}}]\n"));
    assert_eq!(here.st(&["peer", "ls"]).env("ST_CONFIG", &here.root).run().ok(), "");

    here.set_peers("peers: {}\n");
    here.st(&["peer", "add", "007", "box:"]).run().ok();
    assert_eq!(listed(&here), "007\tbox:\n");
}

#[test]
fn mistakes_are_refused_and_change_nothing() {
    let here = Sandbox::new();
    here.set_peers("laptop: box\n");
    for (arguments, phrase) in [
        (&["add", "laptop", "other"][..], "already exists"),
        (&["add", "a: b", "box"], "invalid peer name"),
        (&["add", "peers", "box"], "invalid peer name"),
        (&["add", "new", "box\nevil: x"], "invalid peer"),
        (&["add", "new", "--", "-e"], "invalid peer"),
        (&["add", "new", ""], "invalid peer"),
        (&["add", "new"], "<spec> is required"),
        (&["rm", "desk"], "no such peer: desk"),
    ] {
        here.st(&["peer"]).args(arguments).run().fails(1, phrase);
    }
    assert_eq!(fs::read_to_string(here.peers_file()).unwrap(), "laptop: box\n");
    for (text, phrase) in
        [("peers:\n  - sam@box:/st\n", "line 2: peers are"), ("peers:\n  a:\n    host: b\n", "line 2")]
    {
        here.set_peers(text);
        here.st(&["peer", "ls"]).run().fails(1, phrase);
    }
}

#[test]
fn concurrent_edits_all_count_and_a_linked_private_file_stays_so() {
    let here = Sandbox::new();
    here.set_peers("");
    let real = here.home.join("dotfiles.yaml");
    fs::rename(here.peers_file(), &real).unwrap();
    fs::set_permissions(&real, Permissions::from_mode(0o600)).unwrap();
    symlink(&real, here.peers_file()).unwrap();
    let adding: Vec<_> = (0..8).map(|n| here.st(&["peer", "add", &format!("p{n}"), "box"]).start()).collect();
    adding.into_iter().for_each(|add| drop(add.wait().ok()));
    assert_eq!(fs::read_to_string(&real).unwrap().lines().count(), 8);
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(here.peers_file().is_symlink());
}

#[test]
fn check_says_which_peers_can_be_read_and_copies_nothing() {
    let (here, there) = (Sandbox::new(), Sandbox::with_agents(&["bob"]));
    here.set_peers(format!("up: {}\ngone: local:nowhere\n", there.local()));
    assert_eq!(here.st(&["peer", "check", "up"]).run().ok(), "up\tok\n");
    let ran = here.st(&["peer", "check"]).run();
    ran.fails(1, "");
    assert!(ran.stdout.starts_with("up\tok\ngone\tfailed: ") && ran.stdout.contains("No such file"), "{ran}");
    assert_eq!([names_in(&here.home), here.names("")].concat(), [".config"]);
}
