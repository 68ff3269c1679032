//! Never deaf, the brake, and waking for jobs. A stand-in holds each launch, and the tests play its hooks.

mod brake;
mod deafness;
mod elsewhere;
mod jobs;

use std::fs;
use std::process::Command;
use std::time::SystemTime;

use serde_json::{Value, json};
use smalltalk_store::unix_millis;
use smalltalk_store::wakes::TroubleKind;

use crate::support::{Background, Mount, Run, Sandbox, eventually};
use crate::{json, put_first_on_path};

struct Team {
    running: Vec<Background>,
    _mount: Mount,
    sandbox: Sandbox,
}

impl Team {
    fn new() -> Self {
        let sandbox = Sandbox::with_agents(&["pat", "build"]);
        Self { running: Vec::new(), _mount: sandbox.mount(&[]), sandbox }
    }

    /// Launched agents of a harness that runs a module. Each serves the queue `build`.
    fn of(agents: &[&str]) -> Self {
        let mut team = Self::new();
        agents.iter().for_each(|agent| team.launch("pi", agent, ""));
        team
    }

    fn shell(&self, program: &str) -> Command {
        let mut command = self.sandbox.command(program);
        put_first_on_path(&mut command, &self.sandbox.home.join("bin"));
        command
    }

    fn stand_in(&self, program: &str, script: &str) {
        let queue = r#"if [ "$1" = queue ]; then echo "$*" >>~/queued; exit; fi"#;
        self.sandbox.harness(program, &format!("{queue}\ntty >~/tty; mv ~/tty ~/\"$ST_AGENT.tty\"\n{script}"));
    }

    /// Launches in a terminal of its own.
    fn launch(&mut self, program: &str, agent: &str, env: &str) {
        self.stand_in(program, "exec cat");
        let line = format!("{env} exec st launch {program} --as {agent} --queue build");
        self.running.push(self.shell("script").args(["-qec", &line, "/dev/null"]).start());
        eventually("it runs", || !self.sandbox.get(&format!("{agent}.tty")).is_empty());
    }

    fn send(&self, from: &str, to: &str, flags: &[&str]) -> String {
        self.sandbox.st_as(from, &["message", "send", to, "-m", "text"]).args(flags).run().ok().trim().into()
    }

    fn hook(&self, agent: &str, command: &str) -> Command {
        let mut hook = self.sandbox.st_as(agent, &["hooks", "run"]);
        hook.args(command.split(' '));
        hook
    }

    fn event(&self, agent: &str, command: &str, details: Value) -> String {
        self.hook(agent, command).run_with(details.to_string()).ok()
    }

    /// Asks for news as an idle module does, and plays the turn that it starts.
    fn wake(&self, agent: &str, end: &str) -> String {
        let text = self.hook(agent, "news").run().ok();
        if !text.is_empty() {
            ["turn-starts", end]
                .into_iter()
                .for_each(|event| _ = self.event(agent, &format!("activity pi {event}"), json!({})));
        }
        text
    }

    fn turn(&self, agent: &str) -> String {
        self.wake(agent, "turn-ends")
    }

    fn claim(&self, agent: &str) {
        self.sandbox.st_as(agent, &["message", "claim", "build"]).run().ok();
    }

    /// Each agent's trouble, as it will be in so many seconds.
    fn troubles(&self, seconds: u64) -> Vec<String> {
        let rows = self.sandbox.store().wake_troubles(unix_millis(SystemTime::now()) + seconds * 1000).rows;
        let word = |kind: &TroubleKind| match kind {
            TroubleKind::Deaf { lacks_ding: false } => "is deaf".into(),
            TroubleKind::Deaf { lacks_ding: true } => "lacks a ding".into(),
            TroubleKind::DidNotWake => "did not wake".into(),
            TroubleKind::SitsOnJob { queue, .. } => format!("sits on a job of {queue}"),
            TroubleKind::LeavesJob { queue, .. } => format!("leaves a job of {queue}"),
            TroubleKind::Braked { other } => format!("is braked with {other}"),
        };
        rows.iter().map(|row| format!("{} {}", row.agent, word(&row.kind))).collect()
    }

    /// Moves every time in an agent's records back, and that of its terminal.
    fn pass(&self, agent: &str, seconds: u64) {
        fn shift(value: &mut Value, millis: u64) {
            match value {
                Value::Array(values) => values.iter_mut().for_each(|value| shift(value, millis)),
                Value::Object(values) => values.values_mut().for_each(|value| shift(value, millis)),
                _ if value.as_u64().is_some_and(|number| number > 1 << 40) => {
                    *value = (value.as_u64().unwrap() - millis).into()
                }
                _ => {}
            }
        }
        let state = self.sandbox.store().local_state().unwrap().path().to_owned();
        let lock = fs::File::open(state.join(format!("hooks/{agent}/lock"))).unwrap();
        lock.lock().unwrap();
        self.draw(agent, -seconds.cast_signed());
        for path in [format!("hooks/{agent}/notices"), format!("wakes/{agent}"), format!("activity/{agent}")] {
            let Ok(text) = fs::read_to_string(state.join(&path)) else { continue };
            let mut record = json(&text);
            shift(&mut record, seconds * 1000);
            fs::rename(self.sandbox.put("shifted", record.to_string()), state.join(path)).unwrap();
        }
    }

    /// Dates the last write to an agent's terminal, in seconds from now.
    fn draw(&self, agent: &str, seconds: i64) {
        let terminal = self.sandbox.get(&format!("{agent}.tty"));
        self.sandbox
            .command("touch")
            .args(["-c", "-m", "-d", &format!("{seconds} seconds"), terminal.trim()])
            .run()
            .ok();
    }

    /// Has `agents` each write to the next until one is not woken, and returns how many were.
    fn exchange(&self, agents: &[&str], flags: &[&str], most: usize) -> usize {
        let is_woken = |step: &usize| {
            let [from, to] = [*step, step + 1].map(|at| agents[at % agents.len()]);
            let name = self.send(from, to, flags);
            self.turn(to).contains(&name)
        };
        (0..most).take_while(is_woken).count()
    }
}
