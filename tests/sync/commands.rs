//! What `st sync` takes and prints.

use std::fs;

use crate::rig::{ARCHIVE, INBOX, Machine, every_way, machine};
use crate::support::{Run, Sandbox, names_in};

/// A machine whose rsync only records the last three arguments of each walk of the tree.
fn recording() -> Sandbox {
    let machine = machine();
    machine.stand_in("rsync", r#"[[ $* != *--dry-run*--recursive* ]] || printf '%s\n' "${@: -3}" > ~/arguments"#);
    machine
}

#[test]
fn bad_arguments_are_named_and_create_nothing() {
    let here = recording();
    fs::remove_dir(&here.root).unwrap();
    for (arguments, phrase) in [
        (&["push"][..], "<peer> required for push"),
        (&["pull"], "<peer> required for pull"),
        (&[], "no peers configured at"),
        (&["fetch"], "unknown verb: fetch"),
        (&["push", "--all", "box"], "--all takes no <peer> argument"),
        (&["sweep", "box"], "sweep takes no <peer> argument"),
        (&["sweep", "--all"], "--all is not meaningful for sweep"),
        (&["--all", "fetch"], "--all does not pair with verb: fetch"),
        (&["--all"], "no peers configured at"),
        (&["--watch"], "no peers configured at"),
        (&["push", "local:"], "local: peer requires a path"),
        (&["push", "local:out"], "no ST_ROOT to push from"),
        (&["pull", "local:out"], "no such peer directory"),
        (&["push", "-x"], "invalid peer"),
        (&["push", "--nope"], "unknown flag: --nope"),
        (&["sweep", "--nope"], "unknown flag: --nope"),
        (&["--all", "--interval", "1s"], "--interval requires --watch"),
        (&["--print-unit"], "--print-unit requires --watch"),
        (&["--watch", "--interval", "soon"], "invalid duration: soon"),
        (&["--watch", "--interval", "0s"], "--interval must be at least 1s"),
    ] {
        here.sync(arguments).run().fails(1, phrase);
    }
    assert!(!here.root.exists());
    assert_eq!(names_in(&here.home), ["bin"]);
    here.set_peers("# nobody\npeers:\n");
    here.sync(&["--all"]).run().fails(1, "no peers found in: ");
}

#[test]
fn each_form_of_spec_resolves_to_its_location() {
    let here = recording();
    here.set_peers("laptop: sam@box:/srv/st\nalias: laptop\nself: self\nping: pong\npong: ping\nlaptop: other:/x\n");
    let home = format!("{}/copy/", here.home.display());
    for (spec, shown, passed) in [
        ("box", "box:.local/state/smalltalk/", None),
        ("box:", "box:.local/state/smalltalk/", None),
        ("sam@box", "sam@box:.local/state/smalltalk/", None),
        ("sam@box:/srv/st///", "sam@box:/srv/st/", None),
        ("sam@[::1]:st", "sam@[::1]:st/", None),
        ("box:~/st", "box:~/st/", None),
        ("box::module/st", "box::module/st/", None),
        ("rsync://box:8730/module", "rsync://box:8730/module/", None),
        ("alias", "sam@box:/srv/st/", None),
        ("laptop:", "sam@box:/srv/st/", None),
        ("self", "self:.local/state/smalltalk/", None),
        ("ping", "ping:.local/state/smalltalk/", None),
        ("./out", "./out/", None),
        ("local:~/copy", &home, None),
        ("local:a:b", "a:b/", Some("./a:b/")),
        ("local:--delete", "--delete/", Some("./--delete/")),
        ("box:--delete", "box:--delete/", Some("box:./--delete/")),
    ] {
        let ran = here.sync(&["push", spec]).run();
        ran.ok();
        assert_eq!(ran.stderr, format!("# push: {}/ -> {shown}\n", here.root.display()));
        let arguments = fs::read_to_string(here.home.join("arguments")).unwrap();
        assert_eq!(arguments, format!("--\n{}/\n{}\n", here.root.display(), passed.unwrap_or(shown)));
    }
}

#[test]
fn a_spec_that_could_become_an_option_or_a_command_is_refused() {
    let here = recording();
    let options = ["-e", "--rsh=x:y", "sam@-oProxyCommand=x:st", "[-x]:st"];
    let others =
        ["a b", "$(x):st", "x;y@box:st", "box:st\nx", "box:/srv/*", "some/folder", ":st", "box::", "rsync://box"];
    for spec in options.into_iter().chain(others) {
        here.sync(&["push", "--", spec]).run().fails(1, "invalid peer");
    }
    here.set_peers("odd: --rsh=x\n");
    here.sync(&["--all"]).run().fails(1, "invalid peer");
    assert!(!here.home.join("arguments").exists());
}

#[test]
fn a_remote_path_is_never_shell_text() {
    let (here, there) = (machine(), machine());
    here.write(INBOX, "hi");
    let odd = "a b;touch x;$(touch y)`touch z`'\"#";
    let spec = format!("box:~/{odd}");
    here.sync(&["push", &spec]).env("RSYNC_OLD_ARGS", "1").run().ok();
    assert_eq!(names_in(&here.home), [".local", odd, "bin"]);
    there.sync(&["pull", &format!("box:{}/{odd}", here.home.display())]).run().ok();
    assert_eq!(there.read(INBOX), "hi");
}

#[test]
fn a_missing_root_is_made_on_the_receiving_side() {
    let (here, there) = (machine(), machine());
    here.write(INBOX, "hi");
    here.sync(&["push", "box"]).run().ok();
    fs::remove_dir(&there.root).unwrap();
    let spec = format!("local:{}/.local/state/smalltalk", here.home.display());
    let ran = there.sync(&["pull", &spec]).run();
    assert_eq!(ran.ok(), "");
    assert_eq!(ran.stderr, format!("# pull: {}/ -> {}/\n", &spec["local:".len()..], there.root.display()));
    assert_eq!(there.read(INBOX), "hi");
}

#[test]
fn a_peer_inside_the_root_is_refused() {
    let here = machine();
    here.sync(&["push", &format!("{}/backup", here.local())]).run().fails(1, "inside one another");
    assert!(!here.has("backup"));
}

#[test]
fn all_goes_on_past_a_failure_and_then_fails() {
    let (here, there) = (machine(), machine());
    here.stand_in("ssh", r"printf 'no route\033[2J\n' >&2; exit 255");
    here.set_peers(format!("down: box:st\nup: {}\n", there.local()));
    here.write(INBOX, "out");
    there.write("sam/inbox/notes.md", "in");
    let ran = here.sync(&["--all"]).run();
    let root = here.root.display();
    ran.fails(1, &format!("# === peer: box:st ===\n# push: {root}/ -> box:st/\nno route [2J\n"));
    ran.fails(1, &format!("st: rsync push failed: {root}/ -> box:st/"));
    ran.fails(1, &format!("st: rsync pull failed: box:st/ -> {root}/"));
    assert_eq!([there.read(INBOX), here.read("sam/inbox/notes.md")], ["out", "in"]);
    here.sync(&["pull", "--all"]).run().fails(1, &format!("# === pull peer: {} ===", there.local()));
}

#[test]
fn the_closing_sweep_follows_a_failure_and_a_vanished_file_is_none() {
    let here = machine();
    here.write(ARCHIVE, "hi");
    here.write("bob/inbox/other.md", "");
    here.stand_in("rsync", &format!("cd $ST_ROOT; cp {ARCHIVE} {INBOX}; exit $CODE"));
    here.sync(&["pull", "box"]).env("CODE", "12").run().fails(1, "rsync pull failed");
    assert!(!here.has(INBOX));
    let ran = here.sync(&["pull", "box"]).env("CODE", "24").run();
    assert_eq!((ran.ok().len(), ran.stderr.lines().count()), (0, 1));
}

#[test]
fn a_missing_rsync_is_named() {
    let here = machine();
    here.sync(&["push", "local:out"]).env("PATH", here.home.join("bin")).run().fails(1, "rsync not found");
}

#[test]
fn sync_sweep_is_sweep_and_a_suspicious_root_is_pointed_out() {
    let here = machine();
    here.write(INBOX, "hi");
    here.write(ARCHIVE, "hi");
    assert_eq!(here.sync(&["sweep"]).run().stderr, "# sweep: removed 1 redundant inbox file\n");
    let other = machine();
    other.write("inner/bob/inbox/x.md", "hi");
    other.sync(&["push", "local:out"]).run().fails(0, "looks too shallow");
}

#[test]
fn a_terminal_is_shown_progress() {
    let here = machine();
    here.write("bob/inbox/big.md", vec![b'x'; 1 << 20]);
    // The transfer stays under way until the test has seen the bar.
    let hold = r#"[[ $* == *progress2* ]] && until [ -e ~/seen ]; do sleep 0.05; done; true"#;
    here.stand_in("rsync", &format!("PATH=${{PATH#*:}} rsync \"$@\" || exit; {hold}"));
    let script = "PATH=~/bin:$PATH st sync push local:out";
    let terminal = here.command("script").args(["-qefc", script, "/dev/null"]).env("TERM", "xterm").start();
    crate::support::eventually("the bar is full", || terminal.stdout().contains("1.00 MiB/1.00 MiB"));
    fs::write(here.home.join("seen"), "").unwrap();
    assert!(terminal.wait().ok().contains("# pushed 1 file"));
}

#[test]
fn a_new_root_is_private_at_either_end_and_an_old_one_keeps_its_mode() {
    let mode = |machine: &Sandbox| machine.bash("stat -c %a $ST_ROOT").run().ok();
    every_way(|pair| {
        pair.from.write(INBOX, "hello\n");
        fs::remove_dir(&pair.to.root).unwrap();
        pair.transfer();
        assert_eq!((mode(&pair.to), pair.to.read(INBOX)), ("700\n".into(), "hello\n".into()));

        pair.to.bash("chmod 775 $ST_ROOT; rm -r $ST_ROOT/bob").run().ok();
        pair.transfer();
        assert_eq!(mode(&pair.to), "775\n");
    });
}
