//! The workers and managers of earlier manuals know nothing of `after`, and still keep to a plan.

use std::collections::HashMap;
use std::fs;
use std::io::Write;
use std::process::Command;

use crate::released_scripts as released;
use crate::support::{Background, Run, eventually, names_in};
use crate::{ONE, Scene, message};

/// Notes when the work on a job begins and ends. Until `go` is there each worker keeps its job, so all of them get one.
const WITNESS: &str = r#"
tr() {
  echo "begin $job" >> "$HOME/log"
  : > "$HOME/busy/$job"
  until [ -e "$HOME/go" ]; do sleep 0.05; done
  command tr "$@"
  echo "end $job" >> "$HOME/log"
}
"#;

const NEW_WORKER: &str = r#"
cd "$ST_DESK" || exit
while work=$(cat .st/work); do
  job=${work%%.md*}.md; job=${job##*/}
  printf '%s\n' "$work" | sed '1,/^$/d; /^::/,$d' | tr a-z A-Z > ".st/finish/$job"
done
"#;

/// Six pieces wait for a person's decision, and each later one for two of the six before it.
const PLAN: &str = r#"
cd @lead
printf -- '---\njob: decision\n---\nGo on?\n' > sam/inbox/x.md
for n in $(seq 0 29); do
  if [ $n -lt 6 ]; then after=decision; else after="p$((n - 6)), p$((n - 1 - n % 5))"; fi
  printf -- '---\njob: p%s\nafter: [%s]\n---\npiece %s\n' $n "$after" $n > workers/inbox/x.md
done
"#;

fn run(scene: &Scene, options: &[&str], text: &str) -> Command {
    let mut command = scene.st(&["run"]);
    command.args(options).args(["--", "env", "PATH=/usr/bin:/bin", "dash", "-c", text]);
    command
}

fn start_workers(scene: &Scene) -> [Background; 6] {
    let watched = |text| format!("{WITNESS}{text}");
    [
        released::script(scene, &watched(released::FIRST_WORKER)),
        released::script(scene, &watched(released::WORKER)),
        run(scene, &["--as", "w1"], &watched(released::CLAIMING_WORKER)),
        run(scene, &["--as", "w2"], &watched(released::TEAM_WORKER)),
        run(scene, &["--as", "w3", "--queue", "workers"], &watched(NEW_WORKER)),
        run(scene, &["--as", "w4", "--queue", "workers"], &watched(NEW_WORKER)),
    ]
    .map(|mut command| command.start())
}

fn bodies(texts: &[String]) -> Vec<&str> {
    let mut bodies: Vec<_> = texts.iter().map(|text| text.split_once("\n---\n").unwrap().1.trim()).collect();
    bodies.sort_unstable();
    bodies
}

#[test]
fn released_workers_and_managers_share_a_queue_with_new_ones_and_a_plan() {
    // The oldest workers answer in the queue's own name, which gives its inbox an owner.
    let scene = Scene::with(&["--shared", "workers"], |_| {});
    scene.anonymous(&format!("mkdir -p lead sam workers ~/busy\n{PLAN}")).run().ok();
    let _workers = start_workers(&scene);
    scene.anonymous("echo yes > @sam/.st/finish/decision").run().ok();
    eventually("each worker has a piece", || names_in(&scene.home.join("busy")).len() == 6);

    let input: String = (1..=10).map(|n| format!("job {n}\n")).collect();
    let managers =
        [released::script(&scene, released::MANAGER), run(&scene, &["--as", "boss"], released::RESENDING_MANAGER)];
    let managers = managers.map(|mut command| {
        let mut manager = command.start();
        manager.take_stdin().write_all(input.as_bytes()).unwrap();
        manager
    });
    fs::write(scene.home.join("go"), "").unwrap();
    assert_eq!(managers.map(|manager| manager.wait().ok()), [input.to_uppercase(), input.to_uppercase()]);

    // It has the first manager's name, and so comes after it.
    let _manager = run(&scene, &["--as", "manager"], released::TEAM_MANAGER).start();
    scene.write(format!("manager/inbox/{ONE}.md"), message("sam", "hello team"));
    eventually("all is answered and archived", || {
        scene.names("sam/inbox").len() >= 2
            && scene.names("lead/inbox").len() >= 31
            && scene.names("workers/inbox").is_empty()
    });
    assert_eq!(bodies(&scene.texts("sam/inbox")), ["HELLO", "TEAM"]);
    let mut answers: Vec<_> = (0..30).map(|n| format!("PIECE {n}")).chain(["yes".into()]).collect();
    answers.sort_unstable();
    assert_eq!(bodies(&scene.texts("lead/inbox")), answers);

    let log = fs::read_to_string(scene.home.join("log")).unwrap();
    let place: HashMap<_, _> = log.lines().zip(0..).collect();
    assert_eq!((log.lines().count(), place.len()), (2 * 52, 2 * 52), "{log}");
    let mut links = 0;
    for job in scene.names("workers/archive") {
        let text = scene.read(format!("workers/archive/{job}"));
        let after = text.lines().find_map(|line| line.strip_prefix("after: [")?.strip_suffix(']'));
        let ends =
            after.into_iter().flat_map(|after| after.split(", ")).filter_map(|file| place.get(&*format!("end {file}")));
        for end in ends {
            assert!(*end < place[&*format!("begin {job}")], "{text} began too soon:\n{log}");
            links += 1;
        }
    }
    assert_eq!(links, 2 * 24);
    let board = scene.anonymous("cat @lead/BOARD").run().ok();
    assert!(board.lines().filter(|row| row.contains('\t')).all(|row| row.starts_with("done\t")), "{board}");
}
