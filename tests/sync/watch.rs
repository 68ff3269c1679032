//! `st sync --watch`.

use std::fs::{self, File};
use std::io::Write;

use rustix::process::Signal;

use crate::rig::{ARCHIVE, INBOX, Machine, SSH, machine};
use crate::support::{Background, Run, Sandbox, eventually};

/// Starts a watch that only a change can set going again, and waits for its first push.
fn watching(here: &Sandbox, there: &Sandbox) -> Background {
    here.write("bob/inbox/first.md", "x");
    let watch = here.sync(&["--watch", "--interval", "1d"]).start();
    eventually("the first push is done", || watch.stderr().contains(&format!("{}/: pushed", there.root.display())));
    watch
}

#[test]
fn a_change_is_pushed_at_once_while_another_peer_hangs() {
    let (here, there) = (machine(), machine());
    here.stand_in("ssh", "exec sleep 600");
    here.set_peers(format!("slow: box:st\nfast: {}\n", there.local()));
    let watch = watching(&here, &there);

    let name = here.st_as("alice", &["message", "send", "sam", "-m", "hi"]).run().ok();
    eventually("the message arrives", || there.has(&format!("sam/inbox/{}", name.trim())));
    for state in ["busy", "away"] {
        here.st_as("alice", &["status", "--set", state]).run().ok();
        eventually("the status arrives", || there.has("alice/status") && there.read("alice/status").trim() == state);
    }
    watch.signal(Signal::TERM);
    let ran = watch.wait();
    assert!(ran.ok().is_empty() && ran.stderr.ends_with("# sync: stopped\n"), "{ran}");
}

#[test]
fn a_file_that_is_still_being_written_is_not_pushed() {
    let (here, there) = (machine(), machine());
    here.set_peers(format!("there: {}\n", there.local()));
    let _watch = watching(&here, &there);

    let mut file = File::create(here.root.join(INBOX)).unwrap();
    for other in ["bob/inbox/second.md", "bob/inbox/third.md"] {
        here.write(other, "x");
        eventually("a push has passed", || file.write_all(b"x").is_ok() && there.has(other));
    }
    file.write_all(b"the end").unwrap();
    drop(file);
    eventually("it arrives", || there.has(INBOX));
    assert_eq!(there.read(INBOX), here.read(INBOX));
}

#[test]
fn a_pull_comes_each_interval_and_fetches_archived_mail_only_once() {
    let (here, there) = (machine(), machine());
    here.stand_in(
        "rsync",
        r#"[[ $* == *--dry-run* || $* == *--list-only* ]] || echo >> ~/copies; PATH=${PATH#*:} exec rsync "$@""#,
    );
    here.write(ARCHIVE, "hi");
    there.store().mark().unwrap();
    there.write(INBOX, "hi");
    there.write("sam/inbox/first.md", "x");
    let watch = here.sync(&["pull", &there.remote(), "--watch", "--interval", "1s"]).start();
    eventually("the first pull is done", || watch.stderr().contains("pulled 1 file"));

    let arguments = r#"echo "$*" >> ~/later"#;
    here.stand_in("ssh.new", &format!("{arguments}\n{SSH}"));
    fs::rename(here.home.join("bin/ssh.new"), here.home.join("bin/ssh")).unwrap();
    eventually("two more pulls begin", || {
        fs::read_to_string(here.home.join("later")).is_ok_and(|log| log.lines().count() > 1)
    });
    assert_eq!(fs::read_to_string(here.home.join("copies")).unwrap(), "\n");

    there.write("sam/inbox/second.md", "x");
    eventually("later mail arrives", || here.has("sam/inbox/second.md"));
    assert!(!here.has(INBOX) && !there.has(ARCHIVE), "a pull-only watch pushes nothing");
}

#[test]
fn a_peer_that_is_down_is_tried_less_and_less_and_then_caught_up() {
    let (here, there) = (machine(), machine());
    here.stand_in("ssh", &format!("[ -e ~/up ] || {{ echo no route >&2; exit 255; }}\n{SSH}"));
    here.write(INBOX, "hi");
    let watch = here.sync(&["push", &there.remote(), "--watch", "--interval", "1s"]).start();
    eventually("it backs off", || watch.stderr().contains("retrying in 4s"));
    fs::write(here.home.join("up"), "").unwrap();
    eventually("it recovers", || watch.stderr().contains("working again"));
    assert!(there.has(INBOX));
    for once in ["no route", "retrying in 2s"] {
        assert_eq!(watch.stderr().matches(once).count(), 1, "{}", watch.stderr());
    }
}

#[test]
fn a_peer_added_later_is_taken_up_and_mail_is_relayed() {
    let [here, first, second] = [(); 3].map(|()| machine());
    here.set_peers(format!("bad: -x\nfirst: {}\n", first.local()));
    first.write(INBOX, "hi");
    let watch = here.sync(&["--watch", "--interval", "1s"]).start();
    eventually("it pulls", || here.has(INBOX));
    here.st(&["peer", "add", "second", &second.local()]).run().ok();
    eventually("it relays", || second.has(INBOX));
    assert_eq!(watch.stderr().matches("invalid peer").count(), 1);
}

#[cfg(not(portable))]
#[test]
fn the_units_command_runs_on_with_no_peers_and_takes_up_the_first() {
    let (here, there) = (machine(), machine());
    here.write(INBOX, "hi");
    let unit = here.sync(&["--watch", "--interval", "1s", "--print-unit"]).run().ok();
    let command = unit.lines().find_map(|line| line.strip_prefix("ExecStart=")?.split_once(" sync ")).unwrap().1;
    let watch = here.sync(&command.split(' ').collect::<Vec<_>>()).start();
    eventually("it says what it lacks", || watch.stderr().contains("no peers configured"));
    here.st(&["peer", "add", "first", &there.local()]).run().ok();
    eventually("it pushes", || there.has(INBOX));
    assert_eq!(watch.stderr().matches("no peers").count(), 1);
}

#[cfg(not(portable))]
#[test]
fn systemd_accepts_the_unit_whatever_the_paths() {
    let here = machine();
    let odd = here.home.join("a b 100%h $HOME \"it's\" \\ é");
    fs::create_dir(&odd).unwrap();
    here.command("cp").arg(crate::support::binary()).arg(&odd).run().ok();
    let arguments = ["sync", "pull", "./a b", "--watch", "--interval", "5m", "--print-unit"];
    for program in ["st".into(), odd.join("st")] {
        let unit = here.command(program).args(arguments).env("ST_ROOT", odd.join("new\nline")).run().ok();
        let command = format!(" sync pull \"local:{}/a b\" --watch --interval 5m\n", here.home.display());
        assert!(unit.contains(&command) && unit.contains("WantedBy=default.target"), "{unit}");
        fs::write(here.home.join("st-sync.service"), &unit).unwrap();
        let mut verify = here.command("systemd-analyze");
        verify.args(["--user", "verify", "./st-sync.service"]).env("XDG_RUNTIME_DIR", &here.home);
        let ran = verify.run();
        assert!(ran.status.success() && !ran.stderr.contains("st-sync.service"), "{ran}\n{unit}");
    }
    assert!(!odd.join("new\nline").exists());
}
