//! A random plan, run to its end while its workers and the daemon are killed.

#[allow(dead_code)]
#[path = "../model/dice.rs"]
mod dice;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use dice::Dice;
use rustix::process::{Signal, kill_process_group};

use crate::Scene;
use crate::support::{Background, PATIENCE, Process, Run};

const JOBS: usize = 500;
const WORKERS: usize = 8;
/// It kills every worker that takes it.
const POISON: usize = 60;
/// Its worker fails it, and the lead leaves it at that.
const HOPELESS: usize = 120;
/// Its worker fails it, and the lead retries it.
const FLAKY: usize = 250;

/// It asks the plain tree whether each job that it waited for is done. `files/` says which file a name stands for.
const WORKER: &str = r#"
note() { echo "$* $RUN" >> "$HOME/log"; }
trap 'note gone -' EXIT
is_done() {
  file=; while read -r line; do file=$line; done < "$HOME/files/$1"
  [ -f "$ARCHIVE/$file" ] && [ ! -e "$ARCHIVE/${file%.md}.st-failed.txt" ]
}
cd "$ST_DESK" || exit
while work=$(cat .st/work); do
  path=${work%%.md*}.md; job=${path##*/}
  case $path in workers/*) ;; *) echo seen > ".st/finish/$job"; continue ;; esac
  note start "$job"
  order=${work#*order: }; set -- ${order%%.*}; name=$1 kind=$2; shift 2
  echo "$job" >> "$HOME/files/$name"
  for awaited; do
    is_done "$awaited" || note early "$job"
    case $work in *"made $awaited."*) ;; *) note uninformed "$job" ;; esac
  done
  sleep 0.03
  case $kind in
    poison) note gone -; kill -KILL 0 ;;
    hopeless | flaky) echo "it is $kind" > ".st/fail/$name" ;;
    *) echo "made $name." > ".st/finish/$job" ;;
  esac
done
"#;

/// It ends with the mount, and when it is started again it sends what is missing. Its first run kills the keeper in
/// the middle of the plan. A job can also fail by bad luck, so it retries any but the two that are meant to.
const LEAD: &str = r#"
send() {
  printf -- '---\njob: %s\nafter: %s\n---\norder: %s %s %s.\n%s\n' "$1" "$3" "$1" "$2" "$3" "$4" > workers/inbox/job.md
}
in_queue() { grep -rh "$1" workers/inbox; grep -rh "$1" workers/archive; }
cd "$ST_DESK" && keeper=$(ps -o ppid= -p "$(cat .st/pid)") || exit
sent=$(in_queue '^order: ')
while read -r name kind after; do
  case $sent in *"order: $name "*) continue ;; esac
  case $name in
    j150) ! mkdir "$HOME/crashed" || kill -KILL $keeper & ;;
    j200) wait ;;
  esac
  send "$name" "$kind" "$after" || exit
done < "$HOME/plan"
while work=$(cat .st/work); do
  path=${work%%.md*}.md
  case $work in *'tags: failed'*)
    name=${work#*replies to the job }; set -- $(grep "^${name%%[!j0-9]*} " "$HOME/plan"); name=$1 kind=$2; shift 2
    case $kind in sound | flaky)
      [ "$(in_queue "^because of $path")" ] || send "$name" sound "$*" "because of $path" || exit
    esac
  esac
  echo seen > ".st/finish/${path##*/}"
done
"#;

struct Plan {
    /// What each job waits for.
    after: Vec<BTreeSet<usize>>,
    /// The jobs that each job that fails for good will block.
    blocked_by: BTreeMap<usize, BTreeSet<usize>>,
}

impl Plan {
    fn random(dice: &mut Dice) -> Self {
        let mut plan = Self { after: Vec::new(), blocked_by: [POISON, HOPELESS].map(|job| (job, [].into())).into() };
        let is_special = |job: &usize| [POISON, HOPELESS, FLAKY].contains(job);
        for job in 0..JOBS {
            let mut after = BTreeSet::from_iter(job.checked_sub(1).filter(is_special));
            for _ in 0..dice.below(4).min(job as u64) {
                let earlier = job - 1 - dice.below(job.min(40) as u64) as usize;
                // Otherwise a failure would block nearly all that follows it.
                if !plan.is_doomed(earlier) || !is_special(&job) && dice.below(2) == 0 {
                    after.insert(earlier);
                }
            }
            for (cause, blocked) in &mut plan.blocked_by {
                if after.iter().any(|earlier| earlier == cause || blocked.contains(earlier)) {
                    blocked.insert(job);
                }
            }
            plan.after.push(after);
        }
        plan
    }

    fn is_blocked(&self, job: usize) -> bool {
        self.blocked_by.values().any(|blocked| blocked.contains(&job))
    }

    fn is_doomed(&self, job: usize) -> bool {
        self.blocked_by.contains_key(&job) || self.is_blocked(job)
    }

    fn text(&self) -> String {
        let line = |(job, after): (usize, &BTreeSet<usize>)| {
            let kind = match job {
                POISON => "poison",
                HOPELESS => "hopeless",
                FLAKY => "flaky",
                _ => "sound",
            };
            format!("j{job} {kind}{}\n", String::from_iter(after.iter().map(|earlier| format!(" j{earlier}"))))
        };
        self.after.iter().enumerate().map(line).collect()
    }
}

/// The workers and, after them, the lead. Each start of one has a number.
struct Team<'a> {
    scene: &'a Scene,
    members: BTreeMap<usize, (usize, Background)>,
    runs: usize,
}

impl Team<'_> {
    fn start_the_missing(&mut self) {
        self.members.retain(|_, (_, member)| member.is_running());
        for slot in 0..=WORKERS {
            self.members.entry(slot).or_insert_with(|| {
                let (mut command, script) = match slot {
                    WORKERS => (self.scene.st(&["run", "--as", "lead"]), LEAD),
                    _ => (self.scene.st(&["run", "--as", &format!("w{slot}"), "--queue", "workers"]), WORKER),
                };
                self.runs += 1;
                command.args(["--", "env", "PATH=/usr/bin:/bin", "dash", "-c", script]).env("ST_FSYNC", "0");
                command.env("RUN", self.runs.to_string()).env("ARCHIVE", self.scene.root.join("workers/archive"));
                (self.runs, command.start())
            });
        }
    }

    /// What a person would look at if the work stopped.
    fn report(&self) -> String {
        let errors: String = self.members.values().map(|(_, member)| member.stderr()).collect();
        let shown = [&["board"][..], &["message", "claims"]].map(|words| self.scene.st(words).run().stdout);
        format!("{}{errors}", shown.concat())
    }
}

/// A message of the plain tree.
struct Letter {
    folder: &'static str,
    file: String,
    text: String,
}

impl Letter {
    fn all_in(scene: &Scene, folders: &[&'static str]) -> Vec<Self> {
        let mut letters = Vec::new();
        for folder in folders {
            for file in scene.names(folder).into_iter().filter(|file| file.ends_with(".md")) {
                let text = fs::read_to_string(scene.root.join(folder).join(&file));
                letters.extend(text.map(|text| Self { folder, file, text }));
            }
        }
        letters
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(": ")).map(|text| text.trim_matches('"'))
    }
}

/// How many blocked jobs the lead has been told of, by the file of the failed job.
fn told(mail: &[Letter]) -> BTreeMap<&str, usize> {
    let mut told = BTreeMap::new();
    for letter in mail {
        let Some(cause) = letter.get("cause") else { continue };
        let count = letter.get("subject").unwrap().split(' ').next().unwrap();
        let failed = cause.strip_suffix(" failed").unwrap_or_else(|| panic!("a job has no answer: {}", letter.text));
        *told.entry(failed).or_default() += count.parse::<usize>().unwrap();
    }
    told
}

/// What is still to happen, if anything.
fn check_the_end(scene: &Scene, plan: &Plan) -> Result<(), String> {
    let jobs = Letter::all_in(scene, &["workers/inbox", "workers/archive"]);
    let mail = Letter::all_in(scene, &["lead/archive"]);
    let told = told(&mail);
    let mut fates: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for job in &jobs {
        let name = job.get("job").ok_or_else(|| format!("{} is in the queue", job.text))?;
        let replies = mail.iter().filter(|reply| reply.get("in-reply-to") == Some(&job.file));
        let kind = |reply: &Letter| match (reply.get("tags"), reply.get("outcome")) {
            (Some("[failed]"), None) => " failed",
            (None, Some("done")) if reply.text.ends_with(&format!("\nmade {name}.\n")) => " answered",
            _ => panic!("{name} got {}", reply.text),
        };
        fates.entry(name).or_default().push(format!("{}{}", job.folder, String::from_iter(replies.map(kind))));
        let blocked = plan.blocked_by.get(&name[1..].parse().unwrap()).map(BTreeSet::len);
        if blocked.is_some() && told.get(&*job.file) != blocked.as_ref() {
            return Err(format!("{name} blocks {blocked:?} jobs, and the lead was told of {told:?}"));
        }
    }
    let failed = "workers/archive failed";
    for job in 0..JOBS {
        let fate = fates.remove(&*format!("j{job}")).unwrap_or_default();
        let is_right = match fate.split_last() {
            _ if plan.is_blocked(job) => fate == ["workers/inbox"],
            _ if plan.is_doomed(job) => fate == [failed],
            Some((last, tries)) => {
                last == "workers/archive answered"
                    && tries.iter().all(|fate| fate == failed)
                    && (job != FLAKY || !tries.is_empty())
            }
            None => false,
        };
        if !is_right {
            return Err(format!("j{job} is {fate:?}"));
        }
    }
    match scene.names("lead/inbox").first() {
        Some(file) => Err(format!("the lead has not dealt with {file}")),
        None => Ok(()),
    }
}

fn check_the_log(log: &Path) {
    let log = fs::read_to_string(log).unwrap();
    let mut holders = HashMap::new();
    let mut gone = BTreeSet::new();
    for line in log.lines() {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["gone", _, run] => _ = gone.insert(run),
            // A run that was being killed may still have said that it began.
            ["start", _, run] if gone.contains(run) => {}
            ["start", job, run] => {
                let earlier = holders.insert(job, run);
                // A worker whose finish was cut short by a crash still holds the job, and is given it again.
                assert!(
                    earlier.is_none_or(|earlier| earlier == run || gone.contains(earlier)),
                    "{job} went to {earlier:?} and {run}"
                );
            }
            _ => panic!("a job began before what it waits for was done, or without the answer: {line}"),
        }
    }
}

#[test]
fn a_plan_runs_in_order_to_its_end_while_workers_and_the_daemon_are_killed() {
    let scene = Scene::with(&[], |sandbox| fs::create_dir_all(sandbox.root.join("workers/inbox")).unwrap());
    let mut dice = Dice(std::env::var("ST_PLAN_SEED").map_or(2026, |seed| seed.parse().unwrap()));
    let plan = Plan::random(&mut dice);
    fs::write(scene.home.join("plan"), plan.text()).unwrap();
    fs::create_dir(scene.home.join("files")).unwrap();
    let mut log = fs::File::options().append(true).create(true).open(scene.home.join("log")).unwrap();
    let to_end = (0..JOBS).filter(|job| !plan.is_blocked(*job)).count();
    let mut team = Team { scene: &scene, members: BTreeMap::new(), runs: 0 };

    let mut progress = ((0, 0), Instant::now());
    let mut kills = 0;
    let mut has_crashed_again = false;
    loop {
        team.start_the_missing();
        std::thread::sleep(Duration::from_millis(20));
        let ended = scene.names("workers/archive").len();
        let counts = (ended, scene.names("lead/archive").len() + scene.names("workers/inbox").len());
        if counts != progress.0 {
            progress = (counts, Instant::now());
        }
        let is_stuck = progress.1.elapsed() > PATIENCE;
        if ended >= to_end && scene.names("lead/inbox").is_empty() || is_stuck {
            match check_the_end(&scene, &plan) {
                Ok(()) => break,
                Err(missing) => assert!(!is_stuck, "{missing}\n{}", team.report()),
            }
        }
        if ended >= to_end * 2 / 3 && !has_crashed_again {
            // This time the keeper stays, and so does the team.
            let Some(daemon) = Process::named_in(&scene.mount.path.join(".st/pid")) else { continue };
            daemon.signal(Signal::KILL);
            has_crashed_again = true;
        } else if kills < ended / 10 {
            let (run, victim) = &team.members[&(dice.below(WORKERS as u64) as usize)];
            log.write_all(format!("gone - {run}\n").as_bytes()).unwrap();
            _ = kill_process_group(victim.pid(), Signal::KILL);
            kills += 1;
        }
    }
    assert!(has_crashed_again && scene.home.join("crashed").exists() && kills > 10, "{kills} kills");
    check_the_log(&scene.home.join("log"));
    let board = scene.st(&["board"]).run().ok();
    let open: Vec<_> = board.lines().filter(|row| row.contains('\t') && !row.starts_with(['d', 'f'])).collect();
    assert!(open.len() == (JOBS - to_end).min(50) && open.iter().all(|row| row.starts_with("blocked\t")), "{board}");
    assert_eq!(scene.st(&["message", "claims", "workers"]).run().ok(), "");
}
