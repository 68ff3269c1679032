//! The command line, through the built binary.
#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod archive;
mod claims;
mod completions;
mod damage;
mod finding;
mod glance;
mod global;
mod groups;
mod jobs_upkeep;
mod loose_text;
mod manual;
mod notes;
mod odd_files;
mod own_header;
mod reading;
mod retire;
mod roster;
mod saved_files;
mod sending;
mod slips;
mod stdin;
mod sweep;
mod tasks;
mod terminal;
mod thread_cache;
mod walkthrough;
mod watch;

use std::fs::File;
use std::time::{Duration, SystemTime};

use support::{Ran, Run, Sandbox};

const A: &str = "1780000000000-aaaaaa.md";
const B: &str = "1780000001000-bbbbbb.md";
const C: &str = "1780000002000-cccccc.md";
const D: &str = "1780000003000-dddddd.md";

/// A sandbox with alice and bob in it.
fn pair() -> Sandbox {
    Sandbox::with_agents(&["alice", "bob"])
}

/// The name of an attachment of `message`.
fn attached(message: &str, suffix: &str) -> String {
    format!("{}.{suffix}", message.trim_end_matches(".md"))
}

impl Sandbox {
    /// Runs `st` as `agent`, with arguments as a shell would split them.
    fn run(&self, agent: &str, arguments: &str) -> Ran {
        self.bash(&format!("st {arguments}")).env("ST_AGENT", agent).run()
    }

    /// Runs a command that prints one line, and returns that.
    #[track_caller]
    fn line(&self, agent: &str, arguments: &str) -> String {
        self.run(agent, arguments).ok().strip_suffix('\n').unwrap().to_owned()
    }

    /// Writes a message with these header lines, and the body `text`.
    fn put(&self, folder: &str, name: &str, header: &str) {
        self.write(format!("{folder}/{name}"), format!("---\n{header}\n---\ntext\n"));
    }

    fn age(&self, path: &str, seconds: u64) {
        let file = File::open(self.root.join(path)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(seconds)).unwrap();
    }

    /// Asserts that each command fails with exit code 1 and one line, and changes nothing.
    #[track_caller]
    fn refuses(&self, agent: &str, cases: &[(&str, &str)]) {
        let before = support::snapshot(&self.root);
        for (arguments, phrase) in cases {
            let ran = self.run(agent, arguments);
            ran.fails(1, phrase);
            assert!(
                ran.stdout.is_empty() && ran.stderr.starts_with("st: ") && ran.stderr.lines().count() == 1,
                "{ran}"
            );
            assert_eq!(support::snapshot(&self.root), before, "{ran}");
        }
    }
}

impl Ran {
    /// Asserts success, and exactly what each stream holds.
    #[track_caller]
    fn prints(&self, stdout: &str, stderr: &str) {
        assert_eq!((self.ok().as_str(), self.stderr.as_str()), (stdout, stderr));
    }

    #[track_caller]
    fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.ok()).unwrap()
    }
}
