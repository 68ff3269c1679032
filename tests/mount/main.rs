//! The mount, driven by real shells and tools.

#![cfg(mount)]
#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod activity;
mod attempts;
mod below;
mod beside;
mod check;
mod claims;
mod cli_at_desk;
mod cli_through_mount;
mod crash;
mod desk_sending;
mod desk_slips;
mod desks;
mod doubtful;
mod drafts;
mod felt_locks;
mod finishing;
mod frozen;
mod glance;
mod guests;
mod held_back;
mod held_jobs;
mod identity;
mod killed;
mod lifecycle;
mod lock_names;
mod locks;
mod lost_state;
mod manual;
mod mount_folder;
mod needs;
mod not_sent;
mod notify;
mod one_worker;
mod other_home;
mod overwrites;
mod owned;
mod owners;
mod plan;
mod plan_with_released;
mod queues;
mod refusals;
mod released_scripts;
mod retire;
mod run;
mod scratch;
mod sending_jobs;
mod slow;
mod socket;
mod stalls;
mod tasks;
mod upgrade;
mod views;
mod violations;
mod waits;
mod ways_in;
mod work;
mod workers;
mod writers;

use std::process::Command;

use serde_json::Value;
use support::{Mount, Run, Sandbox};

/// Messages that tests put in place, oldest first.
const ONE: &str = "1780000000001-aaaaaa";
const TWO: &str = "1780000000002-bbbbbb";
const THREE: &str = "1780000000003-cccccc";

/// Runs a command as another user.
const AS_GUEST: &str = "setpriv --reuid 65534 --regid 65534 --clear-groups";

/// A mounted root with alice and bob in it.
struct Scene {
    mount: Mount,
    sandbox: Sandbox,
}

impl std::ops::Deref for Scene {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Scene {
    fn new() -> Self {
        Self::with(&[], |_| {})
    }

    fn with(options: &[&str], prepare: impl FnOnce(&Sandbox)) -> Self {
        let sandbox = Sandbox::with_agents(&["alice", "bob"]);
        prepare(&sandbox);
        Self { mount: sandbox.mount(options), sandbox }
    }

    /// With a daemon that `wrapper` starts, and so confines.
    fn under(wrapper: &str, options: &[&str]) -> Self {
        let sandbox = Sandbox::with_agents(&["alice", "bob"]);
        let mut command = sandbox.command("env");
        command.args(wrapper.split(' ')).args(["st", "mount", "--foreground"]).args(options);
        Self { mount: Mount::start(&mut command, &sandbox.home.join("st")), sandbox }
    }

    /// A bash script in the mount, run by nobody known.
    fn anonymous(&self, script: &str) -> Command {
        let mut command = self.bash(script);
        command.current_dir(&self.mount.path).envs([("ONE", ONE), ("TWO", TWO), ("THREE", THREE)]);
        command
    }

    fn shell(&self, agent: &str, script: &str) -> Command {
        let mut command = self.anonymous(script);
        command.env("ST_AGENT", agent);
        command
    }

    /// What a script of alice's prints. It must succeed.
    #[track_caller]
    fn alice(&self, script: &str) -> String {
        self.shell("alice", script).run().ok()
    }

    /// What a Python program of alice's prints. `attempt(call, ...)` prints `ok` or the error's name.
    #[track_caller]
    fn python(&self, program: &str) -> String {
        let prelude = "import errno, mmap, os
def attempt(call, *arguments):
    try: call(*arguments); print('ok')
    except OSError as error: print(errno.errorcode[error.errno])
";
        self.shell("alice", "python3 -").run_with(format!("{prelude}{program}")).ok()
    }

    /// The texts in one of the plain tree's folders, once all that was sent is there.
    fn texts(&self, folder: &str) -> Vec<String> {
        self.anonymous("sync .").run().ok();
        self.names(folder).iter().map(|name| self.read(format!("{folder}/{name}"))).collect()
    }

    fn set_aside(&self) -> Vec<String> {
        let folder = self.mount.path.join(".st/undelivered");
        support::names_in(&folder).iter().map(|name| std::fs::read_to_string(folder.join(name)).unwrap()).collect()
    }

    /// The texts of an author's closed drafts that wait, sorted.
    fn waiting(&self, author: &str) -> Vec<String> {
        let files = support::names_in(&self.mount.path.join(".st/drafts").join(author));
        let read = |name| match std::fs::read(self.mount.path.join(".st/drafts").join(author).join(name)) {
            // A running editor may delete a file of its own after the listing.
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => None,
            bytes => Some(String::from_utf8_lossy(&bytes.unwrap()).into_owned()),
        };
        let mut texts: Vec<_> = files.iter().filter_map(read).collect();
        texts.sort();
        texts
    }

    fn events(&self) -> Vec<Value> {
        let log = self.st(&["violations", "--json"]).run().ok();
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Each event as `<kind> <rule>`.
    fn rules(&self) -> Vec<String> {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        self.events().iter().map(|event| format!("{} {}", text(&event["kind"]), text(&event["rule"]))).collect()
    }
}

fn message(from: &str, body: &str) -> String {
    format!("---\nfrom: {from}\n---\n{body}\n")
}

fn reply(from: &str, parent: &str, body: &str) -> String {
    format!("---\nfrom: {from}\nin-reply-to: {parent}.md\n---\n{body}\n")
}
