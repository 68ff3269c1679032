//! Everything at once, over and over. `scripts/soak` runs it long enough to show a leak.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use smalltalk_store::MessageId;

use crate::letters::{self, HEADER};
use crate::support::{Run, Sandbox, eventually, names_in};

const ROUND: Duration = Duration::from_millis(200);
/// After this many rounds, programs run too.
const CYCLE: u64 = 25;

#[test]
fn mixed_use_loses_nothing_and_leaks_nothing() {
    let length = crate::setting("ST_SOAK_SECONDS").map(Duration::from_secs);
    let sandbox = Sandbox::with_agents(&["alice", "bob"]);
    let mut mount = sandbox.mount(&["--as", "alice"]);
    fs::create_dir(mount.path.join("alice/tasks")).unwrap();
    let (daemon, start) = (mount.daemon().pid(), Instant::now());
    let mut samples = Vec::new();
    for round in 1.. {
        converse(&sandbox, &mount.path, round);
        keep_house(&sandbox, &mount.path, round);
        if length.is_some() {
            sleep(ROUND);
        }
        if round % CYCLE == 0 {
            run_programs(&sandbox, &mount.path, round);
            let sample = Sample::of(daemon);
            if samples.len() % 12 == 0 {
                println!("{:>5} s, round {round}: {sample:?}", start.elapsed().as_secs());
            }
            samples.push(sample);
            if length.is_none_or(|length| start.elapsed() >= length) {
                break;
            }
        }
    }
    assert_eq!(names_in(&mount.path.join(".st/undelivered")), [""; 0]);
    let log = fs::read_to_string(mount.path.join(".st/violations.jsonl")).unwrap();
    let is_damage = |line: &&str| line.contains(r#""kind":"detected""#) && !line.contains("cut.md");
    assert_eq!(log.lines().find(is_damage), None);
    // A busy machine can make any request slow, and speed is for the benchmarks.
    let warnings = mount.stop(Signal::TERM).stderr;
    assert_eq!(warnings.lines().find(|line| !line.contains("kept every other request waiting")), None);
    if length.is_some() {
        assert_flat(&samples);
    }
}

/// A question that is waited for, answered, seen in every view and archived; and one from below.
fn converse(sandbox: &Sandbox, mount: &Path, round: u64) {
    let read = |path: String| fs::read_to_string(mount.join(&path)).unwrap_or_else(|error| panic!("{path}: {error}"));
    let question = scope(|scope| {
        let waiter = scope.spawn(|| read(".st/wait/bob".into()));
        letters::write(&mount.join(format!("bob/inbox/question-{round}.md")), &letters::body(round)).unwrap();
        waiter.join().unwrap().trim().to_owned()
    });
    assert_eq!(names_in(&mount.join("unread/bob")), [question.as_str()]);
    assert_eq!(letters::whole(read(format!("bob/inbox/{question}")).as_bytes()), Some(round));

    let answer = format!("answer {round}\n");
    scope(|scope| {
        let waiter = scope.spawn(|| read(format!(".st/reply/{question}")));
        fs::write(mount.join("@bob/alice/inbox/.draft"), &answer).unwrap();
        fs::rename(mount.join("@bob/alice/inbox/.draft"), mount.join(format!("@bob/alice/inbox/re-{question}")))
            .unwrap();
        assert!(waiter.join().unwrap().ends_with(&answer));
    });
    assert!(read(format!("by-thread/{question}/transcript")).ends_with(&answer));
    assert!(read("members/alice".into()).contains("\t1\t"));
    assert!(names_in(&mount.join(".st/sent/alice")).contains(&question));

    let refusal = fs::remove_file(mount.join("bob/inbox").join(&question)).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::PermissionDenied);
    assert!(read(".st/why".into()).contains("no-delete"));

    let id = MessageId::fresh().unwrap();
    for (name, text) in [(format!("{id}.log"), "attached"), (format!("{id}.md"), &format!("{HEADER}from below\n"))] {
        sandbox.write("bob/inbox/.arriving", text);
        fs::rename(sandbox.root.join("bob/inbox/.arriving"), sandbox.root.join("bob/inbox").join(name)).unwrap();
    }
    for (agent, count) in [("alice", 1), ("bob", 3)] {
        let (folder, names) = (mount.join(agent), names_in(&mount.join(agent).join("inbox")));
        assert_eq!(names.len(), count, "{names:?}");
        for name in names {
            fs::rename(folder.join("inbox").join(&name), folder.join("archive").join(&name)).unwrap();
        }
    }
    // A sync brings the archived question back.
    fs::hard_link(sandbox.root.join("bob/archive").join(&question), sandbox.root.join("bob/inbox").join(&question))
        .unwrap();
    assert_eq!(names_in(&mount.join("bob/inbox")), [""; 0]);
}

fn keep_house(sandbox: &Sandbox, mount: &Path, round: u64) {
    let status = ["busy\n", "available\n"][round as usize % 2];
    fs::write(mount.join("alice/status"), status).unwrap();
    assert_eq!(sandbox.read("alice/status"), status);

    let task = mount.join(format!("alice/tasks/task-{round}.md"));
    fs::write(&task, "---\nstatus: todo\n---\n# Soak\n").unwrap();
    assert_eq!(names_in(&mount.join("tasks/todo")).len(), 1);
    assert!(!fs::read(mount.join("overview")).unwrap().is_empty());
    fs::remove_file(task).unwrap();

    assert!(fs::write(mount.join(format!("bob/inbox/note-{round}.txt")), "unseen").is_err());
    assert!(!mount.join(format!("bob/archive/missing-{round}.md")).exists());
}

/// New processes: a named shell, an interrupted wait, a killed writer, and trims.
fn run_programs(sandbox: &Sandbox, mount: &Path, round: u64) {
    let script = r#"
        cd st
        bash -c 'exec > alice/inbox/cut.md; echo "cut short"; kill -KILL $$' || [ $? = 137 ]
        sync alice/inbox
        st message next alice | grep "killed by a signal"
        echo bob > .st/me
        echo "from a shell" > alice/inbox/note.md
        sync alice/inbox
        st message next alice | grep "from a shell"
        timeout 0.05 cat .st/wait/bob || [ $? = 124 ]
        grep -rq "from below" by-thread
        for agent in alice bob; do st message archive trim $agent --keep-last 20 --with-attachments; done"#;
    sandbox.bash(script).run().ok();
    assert_eq!(sandbox.names("alice/archive").len(), 20, "in round {round}");
    let undelivered = mount.join(".st/undelivered");
    eventually("the killed writer's draft is set aside", || names_in(&undelivered).len() == 1);
    fs::remove_file(undelivered.join(&names_in(&undelivered)[0])).unwrap();
}

#[derive(Debug)]
struct Sample {
    resident_kib: u64,
    descriptors: u64,
}

impl Sample {
    fn of(daemon: Pid) -> Self {
        let process = Path::new("/proc").join(daemon.as_raw_pid().to_string());
        let status = fs::read_to_string(process.join("status")).unwrap();
        let resident = status.split_once("VmRSS:").and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok());
        Self { resident_kib: resident.unwrap(), descriptors: names_in(&process.join("fd")).len() as u64 }
    }
}

/// Compares the last quarter with the second. The first is for the bounded caches to fill.
fn assert_flat(samples: &[Sample]) {
    assert!(samples.len() >= 4, "too short to judge; give it more seconds");
    let medians = |figure: fn(&Sample) -> u64| {
        [1, 3].map(|quarter| {
            let quarter = &samples[samples.len() * quarter / 4..samples.len() * (quarter + 1) / 4];
            let mut figures: Vec<_> = quarter.iter().map(figure).collect();
            figures.sort_unstable();
            figures[figures.len() / 2]
        })
    };
    let (memory, descriptors) = (medians(|sample| sample.resident_kib), medians(|sample| sample.descriptors));
    println!("medians of the second and last quarters: {memory:?} KiB resident, {descriptors:?} descriptors");
    assert!(memory[1] <= memory[0] + 512, "memory grows");
    assert!(descriptors[1] <= descriptors[0] + 4, "descriptors grow");
}
