//! Each need appears with a command that works as printed, and goes when its cause does.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use rustix::process::Signal;
use serde_json::{Value, json};
use smalltalk_store::activity::{Detail, Dialog, Doing, Progress, Terminal};
use smalltalk_store::needs::{NeedKind, Reader};
use smalltalk_store::wakes::Launched;
use smalltalk_store::{Agent, unix_millis};

use crate::cli_at_desk::contained;
use crate::held_back::{Team, Way, archive_first, fail_first, job};
use crate::support::{Background, Run, Sandbox, eventually};
use crate::{ONE, Scene, THREE, TWO, message};

const WAYS: [Way; 3] = [Way::Alone, Way::BesideMount, Way::ThroughMount];

pub fn now() -> u64 {
    unix_millis(SystemTime::now())
}

fn agent(name: &str) -> Agent {
    name.parse().unwrap()
}

/// The cells of each row, without the age.
fn cells(text: &str) -> Vec<Vec<String>> {
    let row =
        |line: &str| line.split('\t').enumerate().filter(|(at, _)| *at != 1).map(|(_, cell)| cell.into()).collect();
    text.lines().map(row).collect()
}

fn rows(team: &Team, reader: &str) -> Vec<Vec<String>> {
    cells(&team.shell(reader, "st needs").run().ok())
}

/// The rows that are nobody's in particular.
fn common(sandbox: &Sandbox) -> Vec<Vec<String>> {
    cells(&sandbox.st(&["needs"]).run().ok())
}

fn keys(team: &Team, reader: &str) -> Vec<String> {
    let needs: Vec<Value> = serde_json::from_str(&team.shell(reader, "st needs --json").run().ok()).unwrap();
    needs.iter().map(|need| need["key"].as_str().unwrap().into()).collect()
}

/// carol has a job that bob's waits for, and she is there.
fn team(way: Way) -> Team {
    let team = Team::new(way);
    team.sandbox.write("carol/status", "available\n");
    team.sandbox.write("bob/status", "available\n");
    team
}

pub fn note(sandbox: &Sandbox, name: &str, change: impl FnOnce(&mut Progress)) {
    sandbox.store().note_activity(&agent(name), change).unwrap();
}

pub fn ask(sandbox: &Sandbox, name: &str, text: &str) {
    note(sandbox, name, |progress| progress.open(Dialog { detail: Detail::new("Bash", text), ..Dialog::default() }));
}

/// Replaces a record in local state, as its own writers do.
pub fn edit(sandbox: &Sandbox, record: impl AsRef<Path>, change: impl FnOnce(&mut Value)) {
    let path = sandbox.store().local_state().unwrap().path().join(record);
    let mut value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    change(&mut value);
    fs::write(sandbox.home.join("edited"), value.to_string()).unwrap();
    fs::rename(sandbox.home.join("edited"), path).unwrap();
}

fn make_old(path: impl AsRef<Path>) {
    File::open(path).unwrap().set_modified(SystemTime::now() - Duration::from_hours(1)).unwrap();
}

#[test]
fn a_ready_job_is_its_recipients_need_alone() {
    for way in WAYS {
        let team = team(way);
        assert_eq!(team.shell("alice", "st needs; st needs --json").run().ok(), "[]\n");
        let finish = format!("st job finish {ONE} -");
        assert_eq!(rows(&team, "carol"), [["ready", "first is for you, from alice: do first", &finish]], "{way:?}");
        team.shell("carol", &finish).run_with("done").ok();
        assert_eq!((keys(&team, "carol"), keys(&team, "bob")), (vec![], vec![format!("ready:{TWO}")]));
    }
}

#[test]
fn a_failure_and_what_it_blocks_are_one_need_until_the_retry() {
    for way in WAYS {
        let team = team(way);
        team.shell("carol", "st job fail first -m $'no\\tdata\\e[2J'").run().ok();
        let [row] = &rows(&team, "alice")[..] else { panic!("{way:?}") };
        assert_eq!(row[..2], ["failed", "first failed, and blocks 1 job: no data [2J"]);
        assert_eq!(rows(&team, "bob")[0][..2], ["blocked", "first failed, and blocks 1 job, such as second"]);
        team.shell("alice", "st message archive --all").run().ok();
        assert_eq!(keys(&team, "alice"), [format!("failed:{ONE}")]);
        team.shell("alice", &row[2]).run().ok();
        assert_eq!(team.shell("alice", "st needs").run().ok(), "");
        let [retry] = &team.sandbox.names("carol/inbox")[..] else { panic!("{way:?}") };
        assert_eq!(team.sandbox.read(format!("carol/inbox/{retry}")), job("first", &[]));
    }
}

#[test]
fn a_failure_goes_with_its_report_and_a_cancelled_job_is_no_need() {
    let team = team(Way::Alone);
    team.shell("alice", "st job fail second -m 'not needed'").run().ok();
    assert!(keys(&team, "alice").is_empty());
    team.sandbox.write(format!("carol/inbox/{ONE}.it's $HOME.txt"), "attached");
    team.shell("carol", "st job fail first -m 'no data'").run().ok();
    assert!(common(&team.sandbox).is_empty());
    let row = rows(&team, "alice").remove(0);
    team.shell("alice", row[3].strip_prefix("or dismiss: ").unwrap()).run().ok();
    assert!(keys(&team, "alice").is_empty());

    team.shell("bob", &row[2]).run().ok();
    let texts =
        team.sandbox.names("carol/inbox").into_iter().map(|name| team.sandbox.read(format!("carol/inbox/{name}")));
    assert_eq!(Vec::from_iter(texts), ["attached".into(), job("first", &[])]);
}

#[test]
fn what_will_not_come_by_itself_has_a_row_whose_command_ends_it() {
    type Cause = fn(&Sandbox);
    let causes: [(Cause, String, &str); 4] = [
        (archive_first, format!("archived:{ONE}"), "2 jobs stuck after first, which carol archived with no answer"),
        (
            |sandbox| fs::remove_file(sandbox.root.join(format!("carol/inbox/{ONE}.md"))).unwrap(),
            format!("missing:{ONE}"),
            "2 jobs stuck after a missing one",
        ),
        (
            |sandbox| sandbox.write(format!("carol/inbox/{ONE}.md"), job("first", &[TWO])),
            format!("cycle:{ONE}"),
            "3 jobs stuck on a cycle",
        ),
        (
            |sandbox| {
                sandbox.write(format!("carol/inbox/{ONE}.md"), message("alice", "it has no name"));
                fail_first(sandbox);
            },
            format!("failed:{ONE}"),
            "aaaaaa failed, and blocks 2 jobs",
        ),
    ];
    for way in [Way::Alone, Way::BesideMount] {
        for (cause, key, text) in &causes {
            let team = team(way);
            team.sandbox.write(format!("bob/inbox/{THREE}.md"), job("third", &[TWO]));
            cause(&team.sandbox);
            let [row] = &common(&team.sandbox)[..] else { panic!("{key} {way:?}") };
            assert!(row[1].starts_with(text), "{row:?}");
            assert_eq!(keys(&team, "alice"), [key.as_str()]);
            team.sandbox.bash(&row[2]).run_with("done").ok();
            assert!(!keys(&team, "alice").contains(key), "{key} {way:?}");
        }
    }
}

#[test]
fn a_message_that_may_yet_be_synced_is_no_need() {
    let sandbox = Sandbox::with_agents(&["alice", "bob"]);
    sandbox.write(format!("bob/inbox/{}-aaaaaa.md", now()), job("late", &[ONE]));
    assert!(common(&sandbox).is_empty());
}

#[test]
fn a_queue_is_served_by_a_session_a_fresh_status_or_a_recent_claim() {
    let sandbox = Sandbox::with_agents(&["alice", "bob", "workers"]);
    sandbox.write("bob/queues", "workers\n");
    [ONE, TWO].iter().for_each(|id| sandbox.write(format!("workers/inbox/{id}.md"), message("alice", "job")));
    let launch = "st launch claude --as workers-worker --queue workers";
    let unserved = [["unserved", "workers has no worker, and has 2 ready jobs: such as aaaaaa", launch]];
    assert_eq!(common(&sandbox), unserved);

    sandbox.write("bob/status", "available\n");
    assert!(common(&sandbox).is_empty());
    make_old(sandbox.root.join("bob/status"));
    assert_eq!(common(&sandbox), unserved);

    let session = sandbox.st_as("bob", &["mcp"]).start();
    eventually("bob serves it", || common(&sandbox).is_empty());
    session.signal(Signal::KILL);
    eventually("bob is dead", || common(&sandbox) == unserved);

    // This worker has no session, and lists no queue.
    let work = "st job finish $(st message claim workers) -m done";
    sandbox.bash(work).env("ST_AGENT", "carol").run().ok();
    assert!(common(&sandbox).is_empty());
    make_old(sandbox.store().local_state().unwrap().path().join("holds/workers/workers/carol"));
    assert_eq!(common(&sandbox)[0][1], "workers has no worker, and has 1 ready job: bbbbbb");
}

#[test]
fn a_job_for_someone_who_is_away_shows_unless_their_inbox_is_being_cleared() {
    let team = Team::new(Way::Alone);
    let away = [["unserved", "carol is not here, and has 1 ready job: first", "ST_AGENT=carol st needs"]];
    assert_eq!(rows(&team, "alice"), away);
    assert!(team.shell("alice", away[0][2]).run().ok().contains("first is for you"));
    team.sandbox.write(format!("carol/archive/{THREE}.md"), message("alice", "hi"));
    assert!(common(&team.sandbox).is_empty());
    make_old(team.sandbox.root.join("carol/archive"));
    assert_eq!(common(&team.sandbox), away);
}

#[test]
fn only_a_person_sees_what_a_dialog_asks_and_where() {
    let scene = Scene::new();
    let tmux = Terminal::Tmux { socket: "/tmp/my tmux".into(), pane: "%3".into() };
    note(&scene, "bob", |progress| progress.terminal = Some(tmux));
    ask(&scene, "bob", "echo secret");
    assert_eq!(common(&scene), [["waiting", "bob waits: Bash: echo secret", "tmux -S '/tmp/my tmux' attach -t %3"]]);
    for mut command in [contained(&scene, "st needs"), scene.shell("alice", "ST_LAUNCH=claude st needs")] {
        assert_eq!(cells(&command.run().ok()), [["waiting", "bob waits: Bash", "in its terminal"]]);
    }
    assert!(!scene.alice("cat @alice/BOARD @alice/.st/needs; st board").contains("secret"));

    note(&scene, "bob", |progress| {
        progress.close(|_| true);
        progress.terminal = Some(Terminal::Tty("/dev/pts/7".into()));
        progress.set(Doing::Error, Detail::new("rate_limit", ""));
    });
    assert_eq!(common(&scene), [["error", "bob has an error: rate_limit", "in /dev/pts/7"]]);
    note(&scene, "bob", |progress| progress.set(Doing::Working, Detail::default()));
    assert!(common(&scene).is_empty());
}

#[test]
fn an_agent_that_is_gone_or_not_running_is_launched_again() {
    let scene = Scene::new();
    let harness = scene.home.join("pi");
    fs::write(&harness, "#!/bin/sh\nexit $CODE\n").unwrap();
    fs::set_permissions(harness, fs::Permissions::from_mode(0o755)).unwrap();
    let run = |code: u8, command: &str| scene.bash(&format!("export PATH=~:$PATH CODE={code}; {command}")).run();
    scene.write(format!("bob/inbox/{ONE}.md"), job("first", &[]));
    let launch = "st launch pi --as bob";
    let dismiss = "st status bob --set offline";

    run(3, launch);
    assert_eq!(common(&scene), [["gone", "bob is gone: exit 3", launch, &format!("or dismiss: {dismiss}")]]);
    run(0, launch).ok();
    assert_eq!(common(&scene), [["unserved", "bob is not running, and has 1 ready job: first", launch]]);
    run(3, launch);
    run(0, &format!("{dismiss}; ST_AGENT=alice st job fail first -m no")).ok();
    assert!(common(&scene).is_empty());
}

/// An agent that was launched an hour ago, and has been idle since.
fn launched(sandbox: &Sandbox, name: &str) -> Background {
    let session = sandbox.st_as(name, &["mcp"]).start();
    let wakes = sandbox.store().wakes(&agent(name)).unwrap();
    eventually("it has a session", || wakes.launch(Launched::default()).is_ok() && wakes.launched().is_some());
    edit(sandbox, format!("wakes/{name}"), |wakes| wakes["record"]["launch"]["at"] = (now() - 3_600_000).into());
    session
}

#[test]
fn an_agent_that_does_not_wake_shows_until_its_mail_is_read() {
    let sandbox = Sandbox::with_agents(&["alice", "bob"]);
    let _bob = launched(&sandbox, "bob");
    sandbox.write(format!("bob/inbox/{ONE}.md"), message("alice", "hi"));
    assert!(common(&sandbox).is_empty());
    let reader = Reader { agent: None, is_public: false };
    let in_a_minute = sandbox.store().needs(&reader, &Default::default(), now() + 60_000).unwrap();
    assert_eq!(in_a_minute.rows[0].kind, NeedKind::Deaf);

    let then = now() - 100_000;
    edit(&sandbox, "wakes/bob", |wakes| wakes["record"]["notices"] = json!([{"at": then, "fate": "sent"}]));
    edit(&sandbox, "hooks/bob/notices", |told| told["record"]["mail"][format!("{ONE}.md")] = then.into());
    assert_eq!(
        common(&sandbox)[0][..2],
        ["deaf", "bob cannot be woken: it was told of mail, and began no turn; prompt it"]
    );
    sandbox.st_as("bob", &["message", "archive", ONE]).run().ok();
    assert!(common(&sandbox).is_empty());
}

#[test]
fn an_agent_that_leaves_a_job_or_idles_on_it_shows() {
    let sandbox = Sandbox::with_agents(&["alice", "bob", "workers"]);
    sandbox.write("bob/queues", "workers\n");
    sandbox.write(format!("workers/inbox/{ONE}.md"), message("alice", "job"));
    let _bob = launched(&sandbox, "bob");
    let then = now() - 100_000;
    let offer = json!({"at": then, "queue": "workers", "jobs": [format!("workers/{ONE}.md/0")]});
    edit(&sandbox, "wakes/bob", |wakes| wakes["record"]["offer"] = offer);
    assert_eq!(
        common(&sandbox)[0][..2],
        ["unserved", "nobody takes jobs of workers: bob was told of aaaaaa, and is idle"]
    );

    sandbox.st_as("bob", &["message", "claim", "workers"]).run().ok();
    assert!(common(&sandbox).is_empty());
    let since = sandbox.store().holds().unwrap().claims().unwrap()[0].hold.since;
    let reminders = json!([{"at": then, "claim": format!("workers/{ONE}.md/{since}")}]);
    edit(&sandbox, "wakes/bob", |wakes| wakes["record"]["reminders"] = reminders);
    assert_eq!(common(&sandbox)[0][..2], ["idle", "bob idles on a job: aaaaaa of workers, though it was reminded"]);
    sandbox.st_as("bob", &["job", "finish", ONE, "done"]).run().ok();
    assert!(common(&sandbox).is_empty());
}

#[test]
fn a_brake_is_one_row_until_it_eases() {
    let sandbox = Sandbox::with_agents(&["alice", "bob"]);
    let _sessions = ["alice", "bob"].map(|name| launched(&sandbox, name));
    let owe = |until: u64| {
        for (name, other) in [("alice", "bob"), ("bob", "alice")] {
            let debt = json!({"pair": until, "own": until, "braked_since": now()});
            edit(&sandbox, format!("wakes/{name}"), |wakes| wakes["record"]["debts"][other] = debt);
        }
    };
    owe(now() + 560_000);
    let [row] = &common(&sandbox)[..] else { panic!() };
    assert!(row[0] == "braked" && row[1].starts_with("alice and bob are braked"), "{row:?}");
    owe(now());
    assert!(common(&sandbox).is_empty());
}

#[test]
fn every_board_has_the_same_short_foot() {
    let scene = Scene::new();
    scene.write(format!("alice/inbox/{ONE}.md"), job("own", &[]));
    assert!(!scene.alice("cat @alice/BOARD").contains("needs"));
    for number in 10..20 {
        scene.write(format!("w{number}/inbox/17800000000{number}-aaaaaa.md"), job("far", &[]));
    }
    let named = Vec::from_iter((10..18).map(|number| format!("w{number} is not here")));
    let foot = format!("st needs: {}; and 2 more", named.join("; "));
    let call = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"st_board","arguments":{}}}"#;
    let answer = scene.st_as("alice", &["mcp", "--all-tools"]).run_with(format!("{call}\n")).ok();
    let answer: Value = serde_json::from_str(&answer).unwrap();
    let by_mcp = answer["result"]["structuredContent"]["board"].as_str().unwrap().to_owned();
    for board in
        [scene.alice("cat @alice/BOARD"), scene.alice("st board"), contained(&scene, "st board").run().ok(), by_mcp]
    {
        assert_eq!(Vec::from_iter(board.lines().skip_while(|line| line.contains('\t'))), [&foot]);
    }
}

#[test]
fn the_rows_are_bounded_and_say_so() {
    let sandbox = Sandbox::with_agents(&["bob"]);
    (100..203).for_each(|number| sandbox.write(format!("bob/inbox/1780000000{number}-aaaaaa.md"), job("many", &[])));
    let rows = cells(&sandbox.st_as("bob", &["needs"]).run().ok());
    assert_eq!(rows[100..], [["more", "3 more such jobs", "st board --json"]]);
}
