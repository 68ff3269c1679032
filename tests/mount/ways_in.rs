//! Each operation through every way in. All must leave the same tree and the same holds, or refuse alike.
//!
//! alice acts, and keeps her desk's rules in every way.

use std::collections::BTreeMap;
use std::io::Write;

use regex_lite::{Captures, Regex};
use serde_json::{Value, json};

use crate::cli_at_desk::contained;
use crate::support::{Background, Ran, Run, eventually, snapshot};
use crate::{ONE, Scene};

/// A request, as each way in puts it. A way that is left empty has no such request.
#[derive(Default)]
struct Request {
    /// What a person does first, on the plain tree.
    before: &'static str,
    /// A script at alice's desk.
    files: &'static str,
    /// A script for the plain tree, and for a sandbox that has only the desk.
    cli: &'static str,
    /// A tool and its arguments.
    mcp: Option<(&'static str, Value)>,
    /// Keys for `st top`, whose one thread is the message ONE.
    top: &'static [&'static str],
}

/// Each file and each hold by its name, with `NEW` for a fresh id.
type State = BTreeMap<String, String>;

/// What one way in made of a request.
struct Outcome {
    way: &'static str,
    before: State,
    after: State,
    refusal: Option<String>,
}

fn state(scene: &Scene) -> State {
    scene.anonymous("sync .").run().ok();
    let ids = Regex::new(r"\d{13}-[0-9a-z]{6}").unwrap();
    let constant =
        |text: &str| ids.replace_all(text, |id: &Captures| if id[0] == *ONE { "ONE" } else { "NEW" }).into_owned();
    let mut state = State::new();
    for (path, bytes) in snapshot(&scene.root) {
        let text = constant(&String::from_utf8(bytes.unwrap_or_default()).unwrap());
        // Two fresh files in one folder must not pass for one.
        state.entry(constant(path.to_str().unwrap())).or_default().push_str(&text);
    }
    let holdings = scene.store().holds().unwrap().holdings().unwrap();
    for job in holdings.claims {
        let name = constant(&format!("claim {}/{}", job.queue, job.filename));
        let note = job.hold.note.map(|note| format!(", {note}")).unwrap_or_default();
        state.insert(name, format!("{}, attempt {}{note}", job.hold.holder, job.hold.attempt));
    }
    state.extend(holdings.locks.iter().map(|lock| (format!("lock {}", lock.name), lock.hold.holder.to_string())));
    state
}

/// Runs `act` in a scene of its own. It gives its refusal, and any process that must live while the scene is read.
fn play(way: &'static str, request: &Request, act: impl Fn(&Scene) -> (Option<String>, Option<Background>)) -> Outcome {
    let scene = Scene::with(&[], |sandbox| {
        sandbox.store().create_agent(&"workers".parse().unwrap()).unwrap();
        sandbox.write(format!("alice/inbox/{ONE}.md"), "---\nfrom: bob\nsubject: plan\n---\nShall we?\n");
        sandbox.write("alice/tasks/mend.md", "---\nstatus: todo\n---\n# Mend it\n");
        sandbox.write("bob/status", "busy\n");
        sandbox.bash(request.before).env("ONE", ONE).current_dir(&sandbox.root).run().ok();
    });
    let before = state(&scene);
    let (refusal, _process) = act(&scene);
    Outcome { way, before, after: state(&scene), refusal }
}

fn by_files(scene: &Scene, script: &str) -> Option<String> {
    let ran = scene.shell("alice", &format!("cd @alice; {script}")).run();
    (!ran.status.success()).then(|| scene.alice("cat @alice/.st/why"))
}

fn complaint(ran: &Ran) -> Option<String> {
    (!ran.status.success()).then(|| ran.stderr.trim().trim_start_matches("st: ").into())
}

/// The server is returned, since its end would end alice's holds and make her offline.
fn by_mcp(scene: &Scene, tool: &str, arguments: &Value) -> (Option<String>, Option<Background>) {
    let mut server = scene.st_as("alice", &["mcp", "--all-tools"]).env("ST_LAUNCH", "claude").start();
    let call = json!({"name": tool, "arguments": arguments});
    let mut stdin = server.take_stdin();
    writeln!(stdin, "{}", json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})).unwrap();
    eventually("the tool has answered", || server.stdout().ends_with('\n'));
    let answer: Value = serde_json::from_str(&server.stdout()).unwrap();
    assert!(answer["result"].is_object(), "{answer}");
    // It is killed with the pipe still open, so it never ends its session.
    std::mem::forget(stdin);
    let refusal = answer["result"]["_meta"]["st/error"]["message"].as_str();
    assert_eq!(refusal.is_some(), answer["result"]["isError"] == true, "{answer}");
    (refusal.map(String::from), Some(server))
}

fn by_top(scene: &Scene, keys: &[&str]) -> Option<String> {
    let tmux = |arguments: &[&str]| {
        let mut command = scene.command("tmux");
        command.args(["-u", "-f", "/dev/null", "-S", "tmux.socket"]).args(arguments);
        command
    };
    let screen = || tmux(&["capture-pane", "-p"]).run().stdout;
    // The server stays in the foreground, so that it ends with this function however that ends.
    let _server = tmux(&["-D"]).start();
    eventually("tmux listens", || scene.home.join("tmux.socket").exists());
    tmux(&["new-session", "-d", "-x", "250", "-y", "30", "exec env ST_LAUNCH=claude ST_AGENT=alice st top"]).run().ok();
    eventually("st top shows the tree", || ["Members 3", "Shall we?"].iter().all(|text| screen().contains(text)));
    tmux(&[&["send-keys"], keys].concat()).run().ok();
    let notice = || screen().lines().last().unwrap_or_default().trim().to_owned();
    // A text that was refused stays in the editor, with the cause beside it.
    let refusal = || screen().lines().find(|line| line.contains("has retired")).map(|line| line.trim().to_owned());
    let is_done = || ["sent ", "archived "].iter().any(|start| notice().starts_with(start));
    eventually("st top has answered", || is_done() || refusal().is_some());
    refusal().or_else(|| notice().split_once("; ").map(|(_, refusal)| refusal.into()))
}

/// The outcome of each way that has the request. The first is that of the mount's files.
fn outcomes(request: &Request) -> Vec<Outcome> {
    let launched = |scene: &Scene| scene.shell("alice", request.cli).env("ST_LAUNCH", "claude").run();
    let mut all = vec![
        play("the mount's files", request, |scene| (by_files(scene, request.files), None)),
        play("st on the plain tree", request, |scene| (complaint(&launched(scene)), None)),
        play("st in a sandbox", request, |scene| (complaint(&contained(scene, request.cli).run()), None)),
    ];
    if let Some((tool, arguments)) = &request.mcp {
        all.push(play("MCP", request, |scene| by_mcp(scene, tool, arguments)));
    }
    if !request.top.is_empty() {
        all.push(play("st top", request, |scene| (by_top(scene, request.top), None)));
    }
    all
}

/// Every way must make exactly these `changes`. `None` stands for a name that goes.
fn does(request: &Request, changes: &[(&str, Option<&str>)]) {
    for Outcome { way, before: mut expected, after, refusal } in outcomes(request) {
        for (name, text) in changes {
            let old = match text {
                Some(text) => expected.insert(name.to_string(), text.to_string()),
                None => expected.remove(*name),
            };
            assert_ne!(old.as_deref(), *text, "{name} was so already");
        }
        assert_eq!((refusal, after), (None, expected), "{way}");
    }
}

/// Every way must change nothing. The mount must name `rule`, and all others give one text, which has `cause`.
fn refuses(request: &Request, rule: &str, cause: &str) {
    let times = Regex::new(r"\d+[smh]\b|\d\d:\d\d(:\d\d)?").unwrap();
    let mut texts = Vec::new();
    for Outcome { way, before, after, refusal } in outcomes(request) {
        assert_eq!(after, before, "{way}");
        let refusal = refusal.unwrap_or_else(|| panic!("{way} did not refuse"));
        texts.push((way, times.replace_all(&refusal, "TIME").into_owned()));
    }
    assert!(texts[0].1.contains(rule) && texts[1].1.contains(cause), "{texts:#?}");
    assert!(texts[2..].iter().all(|(_, text)| *text == texts[1].1), "{texts:#?}");
}

/// A test for each row: its name, the fields of its [`Request`], and what every way in [`does`] or [`refuses`].
macro_rules! table {
    ($($name:ident { $($field:ident: $value:expr),+ $(,)? } => $check:ident($($expected:expr),+);)+) => {$(
        #[test]
        #[allow(clippy::needless_update)]
        fn $name() {
            $check(&Request { $($field: $value,)+ ..Request::default() }, $($expected),+);
        }
    )+};
}

const PLAN: &str = "---\nfrom: bob\nsubject: plan\n---\nShall we?\n";
const JOB: &str = "mv alice/inbox/$ONE.md workers/inbox";
const OWN_JOB: &str = "mv alice/inbox/$ONE.md workers/inbox; ST_AGENT=alice st message claim workers";
const BOBS_JOB: &str = "mv alice/inbox/$ONE.md workers/inbox; ST_AGENT=bob st message claim workers";
const BOBS_MAIL: &str = "mv alice/inbox/$ONE.md bob/inbox";

fn one() -> String {
    format!("{ONE}.md")
}

table! {
    send {
        files: "echo hi > bob/inbox/x.md",
        cli: "st message send bob hi",
        mcp: Some(("st_msg_send", json!({"to": "bob", "body": "hi"}))),
        top: &["c", "j", "c", "hi", "Enter"],
    } => does(&[("bob/inbox/NEW.md", Some("---\nfrom: alice\n---\nhi\n"))]);

    send_a_text_with_its_own_header {
        files: "printf -- '---\\nsubject: deploy\\npriority: high\\n---\\nFriday\\n' > bob/inbox/x.md",
        cli: "printf -- '---\\nsubject: deploy\\npriority: high\\n---\\nFriday\\n' | st message send bob -",
    } => does(&[("bob/inbox/NEW.md", Some("---\nfrom: alice\nsubject: deploy\npriority: high\n---\nFriday\n"))]);

    send_a_job {
        files: "printf -- '---\\njob: build\\nafter: aaaaaa\\n---\\nhi\\n' > workers/inbox/x.md",
        cli: "st message send workers hi --job build --after aaaaaa",
        mcp: Some(("st_msg_send", json!({"to": "workers", "body": "---\njob: build\nafter: aaaaaa\n---\nhi"}))),
    } => does(&[("workers/inbox/NEW.md", Some("---\nfrom: alice\njob: build\nafter: [ONE.md]\n---\nhi\n"))]);

    send_a_job_of_an_open_ones_name_in_a_synced_root {
        // The sweep records the versions, which the mount would otherwise do while the scene is being read.
        before: "st sync mark; st sweep; printf -- '---\\nfrom: alice\\njob: build\\n---\\nhi\\n' > alice/inbox/$ONE.md",
        files: "printf -- '---\\njob: build\\n---\\nhi\\n' > workers/inbox/x.md",
        cli: "st message send workers hi --job build",
        mcp: Some(("st_msg_send", json!({"to": "workers", "body": "---\njob: build\n---\nhi"}))),
    } => does(&[("workers/inbox/NEW.md", Some("---\nfrom: alice\njob: build\nretry-of: none\n---\nhi\n"))]);

    send_a_job_that_waits_for_nothing_known {
        files: "printf -- '---\\nafter: lunch\\n---\\nhi\\n' > workers/inbox/x.md",
        cli: "st message send workers hi --after lunch",
        mcp: Some(("st_msg_send", json!({"to": "workers", "body": "---\nafter: lunch\n---\nhi"}))),
    } => refuses("job-header", "no job of yours");

    send_to_nobody {
        files: "echo hi > bbo/inbox/x.md",
        cli: "st message send bbo hi",
        mcp: Some(("st_msg_send", json!({"to": "bbo", "body": "hi"}))),
    } => refuses("bob", "did you mean bob?");

    send_to_one_who_has_retired {
        before: "st status bob --set offline; st retire bob",
        files: "echo hi > bob/inbox/x.md",
        cli: "st message send bob hi",
        mcp: Some(("st_msg_send", json!({"to": "bob", "body": "hi"}))),
    } => refuses("st retire bob --undo", "bob has retired");

    send_to_a_group_with_one_who_has_retired {
        before: "st retire workers",
        files: "echo hi > bob,workers/inbox/x.md",
        cli: "st message send bob,workers hi --group",
        mcp: Some(("st_msg_send", json!({"to": "bob,workers", "body": "hi"}))),
    } => refuses("st retire workers --undo", "workers has retired");

    reply_to_one_who_has_retired {
        before: "st status bob --set offline; st retire bob; mkdir -p carol/inbox",
        files: "echo yes > alice/inbox/re-$ONE.md",
        cli: "st message reply $ONE yes",
        mcp: Some(("st_msg_reply", json!({"thread": one(), "body": "yes"}))),
        top: &["r", "yes", "Enter"],
    } => refuses("st retire bob --undo", "bob has retired");

    finish_for_one_who_has_retired {
        before: "st status bob --set offline; st retire bob",
        files: "echo yes > .st/finish/$ONE",
        cli: "echo yes | st job finish $ONE",
    } => does(&[
        ("alice/inbox/ONE.md", None),
        ("alice/archive/ONE.md", Some(PLAN)),
        ("alice/archive/ONE.st-finished.txt", Some("yes\n")),
    ]);

    retire_another {
        files: "echo > workers/.retired-$ONE",
        cli: "st retire workers",
    } => refuses("Only a person", "a person does that");

    send_as_another {
        files: "printf -- '---\\nfrom: bob\\n---\\nhi\\n' | tee workers/inbox/x.md",
        cli: "st message send workers hi --from bob",
        mcp: Some(("st_msg_send", json!({"to": "workers", "body": "hi", "from": "bob"}))),
    } => refuses("sender-mismatch", "alice's desk");

    reply {
        files: "echo yes > bob/inbox/re-$ONE.md",
        cli: "st message reply $ONE yes",
        mcp: Some(("st_msg_reply", json!({"thread": one(), "body": "yes"}))),
        top: &["r", "yes", "Enter"],
    } => does(&[(
        "bob/inbox/NEW.md",
        Some("---\nfrom: alice\nsubject: \"re: plan\"\nin-reply-to: ONE.md\n---\nyes\n"),
    )]);

    archive {
        files: "mv alice/inbox/$ONE.md alice/archive/",
        cli: "st message archive $ONE",
        mcp: Some(("st_msg_archive", json!({"filename": one()}))),
        top: &["a"],
    } => does(&[("alice/inbox/ONE.md", None), ("alice/archive/ONE.md", Some(PLAN))]);

    archive_ones_own_job {
        before: OWN_JOB,
        files: "mv workers/inbox/$ONE.md workers/archive/",
        cli: "st message archive workers $ONE",
        mcp: Some(("st_msg_archive", json!({"identity": "workers", "filename": one()}))),
    } => does(&[("workers/inbox/ONE.md", None), ("workers/archive/ONE.md", Some(PLAN)), ("claim workers/ONE.md", None)]);

    archive_anothers_job {
        before: "ST_AGENT=bob st message claim alice",
        files: "mv alice/inbox/$ONE.md alice/archive/",
        cli: "st message archive $ONE",
        mcp: Some(("st_msg_archive", json!({"filename": one()}))),
        top: &["a"],
    } => refuses("owner-only", "is held by bob");

    archive_anothers_mail {
        before: BOBS_MAIL,
        files: "mv bob/inbox/$ONE.md bob/archive/",
        cli: "st message archive bob $ONE",
        mcp: Some(("st_msg_archive", json!({"identity": "bob", "filename": one()}))),
    } => refuses("owner-only", "bob owns that inbox");

    next_passes_over_ones_own_job {
        before: "mv alice/inbox/$ONE.md workers/inbox; ST_AGENT=alice st message claim workers; echo x > workers/inbox/y.md",
        files: "mv workers/inbox/y.md workers/archive/",
        cli: "st message next workers",
    } => does(&[("workers/inbox/y.md", None), ("workers/archive/y.md", Some("x\n"))]);

    claim {
        before: JOB,
        files: "cat .st/claim/workers",
        cli: "st message claim workers",
        mcp: Some(("st_msg_claim", json!({"queue": "workers"}))),
    } => does(&[("claim workers/ONE.md", Some("alice, attempt 1"))]);

    work {
        before: "mv alice/inbox/$ONE.md workers/inbox; echo workers > alice/queues",
        files: "cat .st/work",
        cli: "st work",
    } => does(&[("claim workers/ONE.md", Some("alice, attempt 1"))]);

    claim_anothers_mail {
        before: BOBS_MAIL,
        files: "cat .st/claim/bob",
        cli: "st message claim bob",
        mcp: Some(("st_msg_claim", json!({"queue": "bob"}))),
    } => refuses("owner-only", "bob owns that inbox");

    release {
        before: OWN_JOB,
        files: "rm .st/claims/workers/$ONE.md",
        cli: "st message release $ONE",
        mcp: Some(("st_msg_release", json!({"queue": "workers", "filename": one()}))),
    } => does(&[("claim workers/ONE.md", None)]);

    finish {
        before: OWN_JOB,
        files: "echo yes > .st/finish/$ONE",
        cli: "st job finish $ONE -m yes",
    } => does(&[
        ("workers/inbox/ONE.md", None),
        ("workers/archive/ONE.md", Some(PLAN)),
        ("claim workers/ONE.md", None),
        ("bob/inbox/NEW.md", Some("---\nfrom: alice\nsubject: \"re: plan\"\nin-reply-to: ONE.md\noutcome: done\n---\nyes\n")),
    ]);

    finish_with_no_text {
        before: OWN_JOB,
        files: "true > .st/finish/$ONE",
        cli: "true | st job finish $ONE",
    } => does(&[("claim workers/ONE.md", None)]);

    finish_anothers_job {
        before: BOBS_JOB,
        files: "echo yes > .st/finish/$ONE",
        cli: "st job finish $ONE -m yes",
    } => refuses("owner-only", "is held by bob");

    finish_anothers_mail {
        before: BOBS_MAIL,
        files: "echo yes > .st/finish/$ONE",
        cli: "st job finish $ONE -m yes",
    } => refuses("owner-only", "bob owns that inbox");

    finish_what_is_done {
        before: "ST_AGENT=alice st job finish $ONE -m yes",
        files: "echo again > .st/finish/$ONE",
        cli: "st job finish $ONE -m again",
    } => refuses("it is done already", "it is done already");

    fail {
        files: "echo no > .st/fail/$ONE",
        cli: "echo no | st job fail $ONE",
    } => does(&[
        ("alice/inbox/ONE.md", None),
        ("alice/archive/ONE.md", Some(PLAN)),
        ("alice/archive/ONE.st-failed.txt", Some("no\n")),
        (
            "bob/inbox/NEW.md",
            Some(
                "---\nfrom: alice\nsubject: \"re: plan\"\nin-reply-to: ONE.md\ntags: [failed]\npriority: high\n---\nno\n\
                 This job failed: alice gave it up. It is now alice/archive/ONE.md. To try again, send it anew.\n",
            ),
        ),
    ]);

    note_on_a_job {
        before: OWN_JOB,
        files: "echo 'half done' > .st/claims/workers/$ONE.md",
        cli: "st job note $ONE -m 'half done'",
    } => does(&[("claim workers/ONE.md", Some("alice, attempt 1, half done"))]);

    note_on_anothers_job {
        before: BOBS_JOB,
        files: "echo 'half done' > .st/claims/workers/$ONE.md",
        cli: "st job note $ONE -m 'half done'",
    } => refuses("owner-only", "is held by bob");

    take_back {
        before: "echo job | st message send workers --from alice; ST_AGENT=workers st message claim workers",
        files: "rm .st/claims/workers/*",
        cli: "st message release $(st message claims | cut -f1)",
    } => does(&[("claim workers/NEW.md", None)]);

    renew_anothers_job {
        before: BOBS_JOB,
        files: "touch .st/claims/workers/$ONE.md",
        cli: "st message renew $ONE",
        mcp: Some(("st_msg_renew", json!({"queue": "workers", "filename": one()}))),
    } => refuses("owner-only", "is held by bob");

    lock {
        files: "mkdir .st/locks/src%2Fa.rs",
        cli: "st lock add src/a.rs",
        mcp: Some(("st_lock_add", json!({"names": ["src/a.rs"]}))),
    } => does(&[("lock src/a.rs", Some("alice"))]);

    lock_what_another_holds {
        before: "ST_AGENT=bob st lock add b",
        files: "mkdir .st/locks/b",
        cli: "st lock add a b",
        mcp: Some(("st_lock_add", json!({"names": ["a", "b"]}))),
    } => refuses("is held by bob", "is held by bob");

    unlock {
        before: "ST_AGENT=alice st lock add a",
        files: "rmdir .st/locks/a",
        cli: "st lock rm a",
        mcp: Some(("st_lock_rm", json!({"name": "a"}))),
    } => does(&[("lock a", None)]);

    list_a_queue {
        files: "echo workers > alice/queues; echo offline > alice/status",
        cli: "st run --queue workers -- true",
    } => does(&[("alice/queues", Some("workers\n")), ("alice/status", Some("offline\n"))]);

    status {
        files: "echo away > alice/status",
        cli: "st status --set away",
        mcp: Some(("st_status", json!({"set": "away"}))),
    } => does(&[("alice/status", Some("away\n"))]);

    status_of_another {
        files: "echo away > bob/status",
        cli: "st status bob --set away",
        mcp: Some(("st_status", json!({"identity": "bob", "set": "away"}))),
    } => refuses("owner-only", "alice's desk");

    status_that_cannot_be_set {
        files: "echo unknown | tee alice/status",
        cli: "st status --set unknown",
        mcp: Some(("st_status", json!({"set": "unknown"}))),
    } => refuses("status-value", "state must be one of");

    task {
        files: "sed -i s/todo/done/ alice/tasks/mend.md",
        cli: "st task done mend.md",
    } => does(&[("alice/tasks/mend.md", Some("---\nstatus: done\n---\n# Mend it\n"))]);

    task_of_another {
        before: "mv alice/tasks bob",
        files: "sed -i s/todo/done/ bob/tasks/mend.md",
        cli: "st task done mend.md",
    } => refuses("owner-only", "belongs to bob");
}
