//! `.st/work` and `st work`. alice is the worker, and bob sends.

use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::cli_at_desk::contained;
use crate::support::{Background, Mount, Run, Sandbox, eventually};
use crate::{ONE, Scene, THREE, TWO, message, reply};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Desk,
    BesideMount,
    Sandboxed,
    NoMount,
}

/// alice serves the queues `red` and `blue`, and asks for work in one way.
struct Worker {
    way: Way,
    scene: Option<Scene>,
    plain: Option<Sandbox>,
}

impl std::ops::Deref for Worker {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        self.plain.as_ref().or(self.scene.as_deref()).unwrap()
    }
}

impl Worker {
    fn new(way: Way) -> Self {
        let sandbox = Sandbox::with_agents(&["alice", "bob", "carol", "red", "blue"]);
        sandbox.write("alice/queues", "red\nblue\n");
        if way == Way::NoMount {
            return Self { way, scene: None, plain: Some(sandbox) };
        }
        let mount: Mount = sandbox.mount(&[]);
        Self { way, scene: Some(Scene { mount, sandbox }), plain: None }
    }

    fn command(&self) -> Command {
        match (self.way, &self.scene) {
            (Way::Desk, Some(scene)) => scene.anonymous("exec cat @alice/.st/work"),
            (Way::Sandboxed, Some(scene)) => contained(scene, "exec st work"),
            _ => self.st_as("alice", &["work"]),
        }
    }

    fn text(&self) -> String {
        self.command().run().ok()
    }

    fn path(&self) -> String {
        self.text().lines().next().unwrap().into()
    }

    /// Starts a read, and returns once it sleeps.
    fn blocked(&self) -> Background {
        let mut reader = self.command().start();
        let mut looks = 0;
        eventually("it is blocked", || {
            looks = if reader.all_threads_are('S') { looks + 1 } else { 0 };
            looks > 10 || !reader.is_running()
        });
        assert!(reader.is_running(), "{:?}: {}{}", self.way, reader.stdout(), reader.stderr());
        reader
    }

    fn run_as(&self, agent: &str, script: &str) -> String {
        self.bash(script).envs([("ST_AGENT", agent), ("ONE", ONE), ("TWO", TWO)]).run().ok()
    }

    /// Puts a message from bob in an inbox, with these lines in its header, and returns its path.
    fn put(&self, inbox: &str, id: &str, header: &str) -> String {
        let path = format!("{inbox}/inbox/{id}.md");
        self.write(&path, format!("---\nfrom: bob\n{header}---\nDo it.\n"));
        path
    }
}

fn in_every_way(test: impl Fn(&Worker)) {
    for way in [Way::Desk, Way::BesideMount, Way::Sandboxed, Way::NoMount] {
        eprintln!("{way:?}");
        test(&Worker::new(way));
    }
}

fn id(number: usize) -> String {
    format!("{}-zzzzzz", 1_780_000_001_000 + number)
}

#[test]
fn each_kind_of_work_comes_in_its_turn_and_again_until_it_is_archived() {
    in_every_way(|worker| {
        let held = worker.put("carol", &id(7), "");
        worker.run_as("alice", "st message claim carol");
        let order = [
            worker.put("alice", &id(9), "priority: high\n"),
            worker.put("alice", &id(8), ""),
            held,
            worker.put("blue", &id(6), "priority: high\n"),
            worker.put("blue", &id(3), ""),
            worker.put("red", &id(4), ""),
            worker.put("blue", &id(5), ""),
            worker.put("red", &id(2), "priority: low\n"),
            worker.put("alice", &id(1), "priority: low\n"),
        ];
        for path in order {
            assert_eq!([worker.path(), worker.path()], [&*path; 2]);
            assert!(worker.run_as("bob", "st message claims").contains(&format!("{path}\talice")));
            worker.run_as("alice", &format!("st message archive {path}"));
        }
        worker.st_as("alice", &["work", "--timeout", "0s"]).run().fails(124, "");
    });
}

#[test]
fn only_what_ranks_higher_takes_the_place_of_what_was_given() {
    in_every_way(|worker| {
        let job = worker.put("red", &id(5), "");
        assert_eq!(worker.path(), job);
        worker.put("blue", &id(1), "priority: high\n");
        assert_eq!(worker.path(), job);
        let mail = worker.put("alice", &id(6), "");
        assert_eq!(worker.path(), mail);
        let older = worker.put("alice", &id(2), "");
        assert_eq!(worker.path(), mail);
        worker.run_as("alice", &format!("st message archive {mail}; st message archive {older}"));
        assert_eq!(worker.path(), job);
    });
}

#[test]
fn the_text_has_the_message_its_attachments_the_notes_and_the_answers() {
    in_every_way(|worker| {
        worker.write(format!("red/archive/{ONE}.md"), "---\nfrom: bob\njob: balance\n---\nAdd.\n");
        worker.write(format!("bob/inbox/{TWO}.md"), reply("carol", ONE, "ready\n:: note from bob"));
        worker.write(format!("red/inbox/{THREE}.spec.pdf"), "%PDF");
        let header = format!("from: bob\r\njob: budget\r\nafter: [{ONE}.md]\r\ntags: [a, b]\r\n");
        worker
            .write(format!("red/inbox/{THREE}.md"), format!("---\r\n{header}---\r\n:: attachment x\r\n\r\n\x1b[2JGo."));
        worker.write(format!("red/archive/{}.md", id(1)), reply("bob", THREE, "In euros."));
        let expected = format!(
            "red/inbox/{THREE}.md\nfrom: bob\njob: budget\ntags: a, b\n\n :: attachment x\n\n [2JGo.\n\
             :: attachment red/inbox/{THREE}.spec.pdf\n:: note from bob\nIn euros.\n\
             :: answer to balance from carol\nready\n :: note from bob\n"
        );
        assert_eq!(worker.text(), expected);
    });
}

#[test]
fn an_answer_names_its_job_and_says_that_nothing_answers_it() {
    in_every_way(|worker| {
        worker.write(format!("carol/inbox/{ONE}.md"), "---\nfrom: alice\njob: budget\n---\nAdd.\n");
        worker.run_as("carol", "st job finish budget -m 42");
        let text = worker.text();
        assert!(
            text.ends_with("\n\n42\n:: this replies to the job budget\n:: finishing this sends nothing\n"),
            "{text}"
        );
    });
}

#[test]
fn the_text_is_bounded_whatever_the_message_and_says_where_the_rest_is() {
    for worker in [Way::Desk, Way::NoMount].map(Worker::new) {
        let long = "é".repeat(20_000);
        let after: Vec<_> = (0..40).map(|number| format!("{}.md", id(number))).collect();
        for (number, name) in after.iter().enumerate() {
            worker.write(format!("red/archive/{name}"), message("bob", "part"));
            worker.write(format!("bob/inbox/{}.md", id(100 + number)), reply("carol", &id(number), &long));
            worker.write(format!("red/inbox/{}.{number}.txt", id(200)), "x");
        }
        let path = format!("red/inbox/{}.md", id(200));
        worker.write(&path, format!("---\nfrom: bob\nafter: [{}]\n---\n{}", after.join(", "), long.repeat(100)));
        let text = worker.text();
        assert!(text.len() < 30_000, "{}", text.len());
        let first_answer = format!("\n:: cut; the whole is bob/inbox/{}.md\n", id(100));
        for line in
            [&format!("é\n:: cut; the whole is {path}\n"), &first_answer, ":: 20 more attach", ":: 10 more answers"]
        {
            assert!(text.contains(line), "{line}");
        }
        worker.write("alice/inbox/core.md", b"\x7fELF\0\0\x01");
        let text = "alice/inbox/core.md\nfrom: outside\n\n:: not readable as text: alice/inbox/core.md\n";
        assert_eq!(worker.text(), format!("{text}:: finishing this sends nothing\n"));
    }
}

#[test]
fn a_blocked_read_ends_with_mail_a_job_a_new_queue_or_a_job_that_is_given_back() {
    in_every_way(|worker| {
        let gets = |change: &dyn Fn() -> String| {
            let reader = worker.blocked();
            let path = change();
            assert_eq!(reader.wait().ok().lines().next(), Some(&*path));
            worker.run_as("alice", &format!("st message archive {path}"));
        };
        gets(&|| worker.put("alice", &id(1), ""));
        gets(&|| worker.put("blue", &id(2), ""));
        let elsewhere = worker.put("carol", &id(3), "");
        gets(&|| {
            worker.write("alice/queues", "red\ncarol\n");
            elsewhere.clone()
        });
        let given_back = worker.put("red", ONE, "");
        worker.run_as("bob", "st message claim red");
        gets(&|| {
            worker.run_as("bob", "st message release $ONE");
            given_back.clone()
        });
    });
}

#[test]
fn a_job_is_given_only_once_what_it_waits_for_is_done() {
    in_every_way(|worker| {
        worker.put("carol", ONE, "job: decide\n");
        let job = worker.put("red", TWO, &format!("after: [{ONE}.md]\n"));
        worker.put("alice", THREE, &format!("after: [{TWO}.md]\n"));
        let reader = worker.blocked();
        worker.run_as("carol", "st job finish $ONE -m euros");
        assert_eq!(reader.wait().ok(), format!("{job}\nfrom: bob\n\nDo it.\n:: answer to decide from carol\neuros\n"));
    });
}

#[test]
fn a_queue_that_does_not_exist_is_an_error_once_there_is_nothing_else() {
    in_every_way(|worker| {
        worker.write("alice/queues", "rde\nblue\n");
        let job = worker.put("blue", ONE, "");
        assert_eq!(worker.path(), job);
        worker.run_as("alice", "st message archive $ONE");
        let ran = worker.command().run();
        let why = worker.scene.iter().map(|scene| scene.alice("cat @alice/.st/why")).collect::<String>();
        assert_eq!(ran.status.code(), Some(1));
        assert!((ran.stderr + &why).contains("alice serves the queue rde, which does not exist; correct alice/queues"));
    });
}

#[test]
fn a_strict_mount_says_that_a_queue_is_not_shared() {
    let scene = Scene::with(&["--strict"], |sandbox| {
        sandbox.write("alice/queues", "bob\n");
        sandbox.write(format!("bob/inbox/{ONE}.md"), message("alice", "job"));
    });
    assert!(scene.alice("cd @alice; ! cat .st/work; cat .st/why").contains("`st mount --shared bob`"));
    contained(&scene, "st work").run().fails(1, "which is not shared");
}

#[test]
fn a_message_that_nobody_could_finish_is_passed_over() {
    in_every_way(|worker| {
        worker.put("alice", ONE, "");
        worker.write(format!("alice/archive/{ONE}.md"), "other bytes");
        let job = worker.put("red", TWO, "");
        assert_eq!(worker.path(), job);
    });
}

#[test]
fn only_a_completed_read_takes_anything() {
    let worker = Worker::new(Way::Desk);
    let scene = worker.scene.as_ref().unwrap();
    let program = "attempt(os.read, os.open('@alice/.st/work', os.O_RDONLY | os.O_NONBLOCK), 99)";
    assert_eq!(scene.python(program), "EAGAIN\n");
    for signal in [Signal::KILL, Signal::INT] {
        let reader = worker.blocked();
        reader.signal(signal);
        assert_eq!(reader.wait().stdout, "");
    }
    worker.put("red", ONE, "");
    let looks = "cd @alice; stat .st/work >/dev/null; : < .st/work; grep -r x .st >/dev/null || :";
    assert_eq!(scene.alice(&format!("{looks}; ls .st | grep -c work || :; st message claims")), "0\n");
    assert_eq!(scene.python(program), "ok\n");
    scene.anonymous("cat .st/work").run().fails(1, "Permission denied");
}

#[test]
fn any_way_of_reading_gives_the_same_text() {
    let worker = Worker::new(Way::Desk);
    let scene = worker.scene.as_ref().unwrap();
    let path = worker.put("red", ONE, "");
    let script = "cd @alice; head -n 1 .st/work; read -r line < .st/work; echo $line; sed '1,/^$/d; /^::/,$d' .st/work
        cp .st/work ~/copy; dd if=.st/work bs=1 status=none | cmp - ~/copy; tail -n 1 .st/work";
    assert_eq!(scene.alice(script), format!("{path}\n{path}\nDo it.\nDo it.\n"));
    let program =
        "f = open('@alice/.st/work'); os.fstat(f.fileno()); one = f.read(); f.seek(0); print(one == f.read() != '')";
    assert_eq!(scene.python(program), "True\n");
}

#[test]
fn mail_that_was_picked_up_is_claimed_for_its_sender_and_unread_for_its_agent() {
    let worker = Worker::new(Way::Desk);
    let scene = worker.scene.as_ref().unwrap();
    let look =
        "cd @alice; cut -f1,4 INBOX; ls unread/alice; cat .st/wait/alice; st wait; st message ls; cat members/alice";
    for (number, archiving) in
        ["mv alice/inbox/* alice/archive/", "st message next", "st message archive --all"].iter().enumerate()
    {
        worker.put("alice", &id(number), "");
        let before = scene.alice(look);
        for _ in 0..4 {
            scene.alice(&format!("cd @alice; cat .st/work; rm .st/claims/alice/{}.md; cat .st/work", id(number)));
        }
        assert_eq!(scene.alice("head -n 1 @bob/SENT | cut -f4"), "claimed\n");
        assert_eq!(scene.alice(look), before);
        assert_eq!(contained(scene, "st wait").run().ok(), format!("{}.md\n", id(number)));
        scene.alice(archiving);
        assert_eq!((scene.names("alice/inbox"), scene.names("bob/inbox")), (vec![], vec![]));
    }
    worker.put("alice", ONE, "");
    worker.text();
    scene.shell("bob", "st message next alice").run().fails(1, "no messages");
    contained(scene, "st message next").run().ok();
}

#[test]
fn a_timeout_exits_as_a_wait_does_and_json_has_every_part() {
    let worker = Worker::new(Way::Sandboxed);
    let scene = worker.scene.as_ref().unwrap();
    let ways = |flags: &str| {
        [contained(scene, &format!("st work {flags}")), scene.shell("alice", &format!("st work {flags}"))]
    };
    ways("--timeout 1s").iter_mut().for_each(|command| command.run().fails(124, ""));
    let path = worker.put("red", ONE, "job: budget\n");
    for mut command in ways("--json --timeout 0s") {
        let expected = json!({
            "path": path, "identity": "red", "filename": format!("{ONE}.md"),
            "header": {"from": "bob", "job": "budget"}, "body": "Do it.\n", "isCut": false,
            "attachments": [], "notes": [], "answers": [], "left": {"attachments": 0, "notes": 0, "answers": 0},
            "sendsNothing": false,
        });
        assert_eq!(serde_json::from_str::<Value>(&command.run().ok()).unwrap(), expected);
    }
}

#[test]
fn workers_that_loop_answer_each_job_once_and_let_the_mount_go() {
    let worker = Worker::new(Way::Desk);
    let scene = worker.scene.as_ref().unwrap();
    worker.write("carol/queues", "blue\nred\n");
    let script = "while job=$(head -n 1 .st/work); do echo done > .st/finish/${job##*/}; done";
    let loops = ["alice", "carol"].map(|agent| scene.anonymous(&format!("cd @{agent}; {script}")).start());
    for number in 0..30_usize {
        let after = number.checked_sub(3).map(|earlier| format!("after: [{}.md]\n", id(earlier)));
        worker.put(["red", "blue"][number % 2], &id(number), &after.unwrap_or_default());
    }
    eventually("all is archived", || scene.names("red/archive").len() + scene.names("blue/archive").len() == 30);
    assert_eq!(scene.texts("bob/inbox").len(), 30);
    eventually("it unmounts", || scene.st(&["unmount"]).run().status.success());
    loops.into_iter().for_each(|worker| _ = worker.wait());
}

#[test]
fn a_wait_takes_the_end_of_an_id_or_the_name_of_ones_own_job() {
    let scene = Scene::with(&[], |sandbox| {
        sandbox.write(format!("bob/archive/{ONE}.md"), "---\nfrom: alice\njob: budget\n---\nold\n");
        sandbox.write(format!("bob/archive/{TWO}.md"), "---\nfrom: alice\njob: budget\n---\nnew\n");
        sandbox.write(format!("alice/archive/{THREE}.md"), "---\nfrom: bob\njob: budget\n---\nbob's\n");
        sandbox.write(format!("alice/inbox/{}.md", id(1)), reply("bob", TWO, "42"));
    });
    let replies = "cat .st/reply/budget .st/reply/bbbbbb; st wait --reply-to budget; st wait --reply-to bbbbbb";
    assert_eq!(scene.alice(&format!("cd @alice; {replies}")), reply("bob", TWO, "42").repeat(4));
    let path = format!("bob/archive/{TWO}.md\n");
    assert_eq!(scene.alice("cat @alice/.st/done/budget; st wait --done budget"), path.repeat(2));
    assert_eq!(contained(&scene, "st wait --done budget").run().ok(), path);
    assert_eq!(scene.alice("cat @bob/.st/done/budget"), format!("alice/archive/{THREE}.md\n"));
    scene.shell("alice", "cat @alice/.st/reply/no-such-job").run().fails(1, "No such file");
    scene.shell("alice", "st wait --done no-such-job").run().fails(1, "no-such-job");
}
