//! Jobs that wait for others are not claimed, counted, announced or archived, with a mount and without.

use std::process::Command;

use crate::support::{Background, Mount, Run, Sandbox, eventually};
use crate::{ONE, Scene, THREE, TWO, message, reply};

/// How `st` reaches the tree.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    Alone,
    BesideMount,
    ThroughMount,
}

pub struct Team {
    mount: Option<Mount>,
    pub sandbox: Sandbox,
    way: Way,
}

pub fn job(name: &str, after: &[&str]) -> String {
    let after = if after.is_empty() { String::new() } else { format!("after: [{}]\n", after.join(", ")) };
    format!("---\nfrom: alice\njob: {name}\n{after}---\ndo {name}\n")
}

/// Carol has the first job, and bob the one that waits for it, which has an attachment.
pub fn plan(sandbox: &Sandbox) {
    sandbox.write(format!("carol/inbox/{ONE}.md"), job("first", &[]));
    sandbox.write(format!("bob/inbox/{TWO}.json"), "{}");
    sandbox.write(format!("bob/inbox/{TWO}.md"), job("second", &[ONE]));
}

pub fn archive_first(sandbox: &Sandbox) {
    let path = |mailbox: &str| sandbox.root.join(format!("carol/{mailbox}/{ONE}.md"));
    std::fs::create_dir_all(sandbox.root.join("carol/archive")).unwrap();
    std::fs::rename(path("inbox"), path("archive")).unwrap();
}

/// Nothing of this happens in bob's folders.
fn finish_first(sandbox: &Sandbox) {
    sandbox.write("alice/inbox/1780000000009-answer.md", reply("carol", ONE, "done"));
    archive_first(sandbox);
}

pub fn fail_first(sandbox: &Sandbox) {
    sandbox.write(format!("carol/archive/{ONE}.st-failed.txt"), "no data\n");
    archive_first(sandbox);
}

impl Team {
    pub fn new(way: Way) -> Self {
        let sandbox = Sandbox::with_agents(&["alice", "bob", "carol"]);
        plan(&sandbox);
        Self { mount: (way != Way::Alone).then(|| sandbox.mount(&[])), sandbox, way }
    }

    pub fn shell(&self, agent: &str, script: &str) -> Command {
        let mut command = match self.way {
            Way::ThroughMount => {
                let hidden = format!("mount -t tmpfs none $ST_ROOT; export ST_ROOT=~/st; {script}");
                let mut command = self.sandbox.command("unshare");
                command.args(["-m", "bash", "-ec", &hidden]);
                command
            }
            _ => self.sandbox.bash(script),
        };
        command.envs([("ST_AGENT", agent), ("ONE", ONE), ("TWO", TWO), ("THREE", THREE)]);
        command
    }

    /// Starts a command, and returns once it has been found asleep.
    pub fn asleep(&self, agent: &str, script: &str) -> Background {
        let waiter = self.shell(agent, &format!("echo started >&2; exec {script}")).start();
        let mut times = 0;
        eventually("it waits", || {
            times = if waiter.stderr().starts_with("started") && waiter.all_threads_are('S') { times + 1 } else { 0 };
            times > 3
        });
        waiter
    }
}

const WAYS: [Way; 3] = [Way::Alone, Way::BesideMount, Way::ThroughMount];
const COUNTS: &str = r#"st message ls --count; st inbox | grep -c $TWO || true
    st agents --enrich --json | python3 -c 'import json, sys; print(json.load(sys.stdin)[1]["inbox"])'
    st overview --json | python3 -c 'import json, sys; print(json.load(sys.stdin)["inbox"]["unread"])'
    st hooks run news | grep -c $TWO || true
    st watch bob --once | wc -l"#;

#[test]
fn commands_count_a_job_only_once_it_is_ready() {
    for way in WAYS {
        let team = Team::new(way);
        assert_eq!(team.shell("bob", COUNTS).run().ok(), "0\n".repeat(6), "{way:?}");
        assert_eq!(team.shell("bob", "st message ls").run().ok(), format!("{TWO}.md\n"));
        team.shell("bob", "st wait --timeout 0s").run().fails(124, "");
        finish_first(&team.sandbox);
        assert_eq!(team.shell("bob", COUNTS).run().ok(), "1\n".repeat(6), "{way:?}");
    }
}

#[test]
fn a_long_inbox_is_counted_alike() {
    for way in WAYS {
        let team = Team::new(way);
        for number in 100..140 {
            team.sandbox.write(format!("bob/inbox/1780000000{number}-aaaaaa.md"), message("alice", "hi"));
        }
        assert_eq!(team.shell("bob", "st message ls --count").run().ok(), "40\n", "{way:?}");
        finish_first(&team.sandbox);
        assert_eq!(team.shell("bob", "st message ls --count").run().ok(), "41\n", "{way:?}");
    }
}

#[test]
fn commands_pass_over_a_waiting_job_or_refuse_it() {
    for way in WAYS {
        let team = Team::new(way);
        let plain = |id: &str| team.sandbox.write(format!("bob/inbox/{id}.md"), message("alice", "plain"));
        plain(THREE);
        assert_eq!(team.shell("bob", "st message claim bob").run().ok(), format!("{THREE}.md\n"), "{way:?}");
        team.shell("bob", "st message archive $THREE.md").run().ok();
        plain("1780000000004-dddddd");
        assert!(team.shell("bob", "st message next").run().ok().contains("plain"), "{way:?}");
        plain("1780000000005-eeeeee");
        team.shell("bob", "st message archive --all --with-attachments").run().ok();
        for name in ["$TWO.md", "$TWO.md --with-attachments"] {
            let ran = team.shell("bob", &format!("st message archive {name}")).run();
            ran.fails(1, &format!("is waiting for first ({ONE})"));
        }
        assert_eq!(team.sandbox.names("bob/inbox"), [format!("{TWO}.json"), format!("{TWO}.md")], "{way:?}");
        finish_first(&team.sandbox);
        assert!(team.shell("bob", "st message next").run().ok().contains("do second"), "{way:?}");
    }
}

#[test]
fn whoever_waits_is_told_when_a_job_becomes_ready() {
    for way in WAYS {
        let team = Team::new(way);
        let watchers =
            ["st watch bob", "st watch --from carol", "st hooks run bell"].map(|verb| team.asleep("bob", verb));
        let mut waiter = team.asleep("bob", "st wait");
        assert!(waiter.is_running());
        assert!(watchers.iter().all(|watcher| !watcher.stdout().contains(TWO)));
        finish_first(&team.sandbox);
        assert_eq!(waiter.wait().ok(), format!("{TWO}.md\n"), "{way:?}");
        for watcher in &watchers {
            eventually("the job is announced", || watcher.stdout().matches(TWO).count() == 1);
        }

        team.sandbox.write(format!("pool/inbox/{THREE}.md"), job("third", &["second"]));
        let worker = team.asleep("carol", "st message claim pool --wait");
        assert_eq!(worker.stdout(), "");
        team.shell("bob", "st message reply $TWO.md -m done; st message archive $TWO.md").run().ok();
        assert_eq!(worker.wait().ok(), format!("{THREE}.md\n"), "{way:?}");
    }
}

#[test]
fn the_mcp_channel_pushes_a_job_when_it_is_ready_and_no_tool_archives_it_before() {
    let team = Team::new(Way::Alone);
    let archived =
        team.shell("bob", r#"echo '{"filename": "'$TWO.md'"}' | st hooks run tool st_msg_archive 2>&1 || true"#);
    assert!({ archived }.run().ok().contains("is waiting for first"));
    team.sandbox.write(format!("bob/inbox/{THREE}.md"), message("alice", "plain"));
    let script = r#"exec st mcp --channel < <(
        echo '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}'
        echo '{"jsonrpc":"2.0","method":"notifications/initialized"}'
        exec tail --pid $$ -f /dev/null 2>&-)"#;
    let server = team.shell("bob", script).start();
    eventually("the plain message is pushed", || server.stdout().contains(THREE));
    assert!(!server.stdout().contains(TWO));
    finish_first(&team.sandbox);
    eventually("the job is pushed", || server.stdout().contains("do second"));
}

#[test]
fn a_wait_for_a_blocked_job_ends_with_the_failed_one() {
    for way in WAYS {
        let team = Team::new(way);
        team.sandbox.write(format!("bob/inbox/{THREE}.md"), job("third", &[TWO]));
        let waits = ["st wait --reply-to $THREE", "st wait --done $THREE"];
        let waiters = waits.map(|wait| team.asleep("alice", wait));
        fail_first(&team.sandbox);
        let reason = format!("because first ({ONE}) failed; its sender can send a job named first again");
        waiters.into_iter().for_each(|waiter| waiter.wait().fails(1, &reason));
        waits.into_iter().for_each(|wait| team.shell("alice", wait).run().fails(1, &reason));
    }
}

#[test]
fn a_desk_shows_a_job_only_once_it_is_ready() {
    let scene = Scene::with(&[], plan);
    let look = "cd @bob; ls unread/bob | wc -l; grep -c $TWO INBOX || true; cut -f3 members/bob
        ls unread | grep -c bob || true; test -e unread/bob/$TWO.md && echo 1 || echo 0
        grep -c '1 new' overview || true";
    assert_eq!(scene.alice(look), "0\n".repeat(6));
    assert_eq!(scene.alice("ls bob/inbox/*.md"), format!("bob/inbox/{TWO}.md\n"));
    for file in ["wait/bob", "claim/bob"] {
        scene.anonymous(&format!("timeout 0.2 cat @bob/.st/{file}")).run().fails(124, "");
    }
    scene.anonymous("cd @bob; mv bob/inbox/$TWO.* bob/archive/").run().fails(1, "Permission denied");
    assert_eq!(scene.names("bob/inbox").len(), 2);
    assert!(scene.alice("cat @bob/.st/why").contains(&format!("is waiting for first ({ONE})")));

    // The reply comes last, and may still be on its way when the reads begin.
    let finish =
        "mkdir -p carol/archive; (cd @carol; mv carol/inbox/$ONE.md carol/archive/; echo ok > alice/inbox/re-$ONE.md)";
    assert_eq!(scene.alice(&format!("{finish}; {look}")), "1\n".repeat(6));
    scene.alice("cd @bob; mv bob/inbox/$TWO.* bob/archive/");
    assert!(scene.rules().is_empty());
}

#[test]
fn a_blocked_read_ends_when_its_job_becomes_ready_or_blocked() {
    for file in ["wait/bob", "claim/bob"] {
        let team = Team::new(Way::BesideMount);
        let reader = team.asleep("bob", &format!("cat st/@bob/.st/{file}"));
        finish_first(&team.sandbox);
        assert_eq!(reader.wait().ok(), format!("{TWO}.md\n"));
    }
    let team = Team::new(Way::BesideMount);
    let readers = ["reply", "done"].map(|file| team.asleep("alice", &format!("cat st/@alice/.st/{file}/$TWO")));
    fail_first(&team.sandbox);
    readers.into_iter().for_each(|reader| reader.wait().fails(1, "Operation canceled"));
    let why = std::fs::read_to_string(team.mount.as_ref().unwrap().path.join("@alice/.st/why")).unwrap();
    assert!(why.contains(&format!("first ({ONE}) failed")) && why.contains(&format!(".st/fail/{TWO}")), "{why}");
}

#[test]
fn a_mount_that_has_just_started_gives_the_ready_job() {
    let scene = Scene::with(&[], |sandbox| {
        plan(sandbox);
        finish_first(sandbox);
    });
    assert_eq!(scene.alice("dd if=@bob/.st/claim/bob iflag=nonblock status=none"), format!("{TWO}.md\n"));
}

#[test]
fn the_cache_of_headers_changes_no_answer() {
    let sandbox = Sandbox::with_agents(&["alice", "bob"]);
    let name = |number: u32| format!("1780000000{number}-aaaaaa.md");
    let path = |number| format!("bob/inbox/{}", name(number));
    (100..160).for_each(|number| sandbox.write(path(number), message("alice", "hi")));
    sandbox.write(path(150), "---\nfrom: alice\n");
    let first = || sandbox.st_as("bob", &["inbox"]).run().ok()[..23].to_owned();
    let count = || sandbox.st_as("bob", &["message", "ls", "--count"]).run().ok();
    let cache = sandbox.store().local_state().unwrap().cache().join("inboxes/bob");
    eventually("the cache is saved", || {
        // One that lacks the last few files would not be worth saving again.
        _ = std::fs::remove_file(&cache);
        first() == name(100) && std::fs::metadata(&cache).is_ok_and(|it| it.len() > 60 * 45)
    });
    let opened = sandbox.bash("strace -f -e trace=openat st message claim bob 2>&1 | grep -c 'aaaaaa.md\", O_RDONLY'");
    assert!({ opened }.env("ST_AGENT", "alice").run().ok().trim().parse::<u32>().unwrap() < 10);

    let urgent = "---\nfrom: alice\npriority: high\n---\nhi\n";
    sandbox.write(path(150), urgent);
    assert_eq!(first(), name(150));
    // The cache believes an inode number, so this one must not be given out again.
    let _first_version = std::fs::File::open(sandbox.root.join(path(140))).unwrap();
    sandbox.write("new", urgent);
    std::fs::rename(sandbox.root.join("new"), sandbox.root.join(path(140))).unwrap();
    assert_eq!(first(), name(140));
    sandbox.write("new", job("late", &[ONE]));
    std::fs::rename(sandbox.root.join("new"), sandbox.root.join(path(140))).unwrap();
    assert_eq!((first(), count()), (name(150), "59\n".into()));
    std::fs::write(&cache, "damaged").unwrap();
    assert_eq!((first(), count()), (name(150), "59\n".into()));
}
