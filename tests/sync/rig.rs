//! Two machines, and the ways between them.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use crate::support::{Ran, Run, Sandbox, snapshot};

pub const ID: &str = "1780000000000-abcdef";
pub const INBOX: &str = "bob/inbox/1780000000000-abcdef.md";
pub const ARCHIVE: &str = "bob/archive/1780000000000-abcdef.md";

/// A stand-in for ssh that runs the remote command here, through a shell as sshd would.
pub const SSH: &str = r#"[ "$1" = -l ] && shift 2; shift; exec sh -c "$*""#;

/// Like [`SSH`], but after `$CUT` reads of `$BLOCK` bytes of files it kills the command that the test
/// started, with both rsyncs.
pub const CUTTING_SSH: &str = r#"
shift
relay() {
  dd bs="$BLOCK" count="$CUT" status=none
  [ "$(dd bs=1 count=1 status=none | wc -c)" = 1 ] && sleep 0.1 && kill -KILL 0
}
if [[ -z $CUT || " $*" =~ \ -[a-zA-Z]*n[a-zA-Z]*e\. ]]; then exec sh -c "$*"
elif [[ $* == *--sender* ]]; then exec sh -c "$*" > >(relay)
else exec sh -c "$*" < <(relay)
fi"#;

pub trait Machine {
    /// Puts a bash script first on the `PATH` of [`sync`](Self::sync).
    fn stand_in(&self, program: &str, script: &str);
    fn sync(&self, arguments: &[&str]) -> Command;
    /// Any other command of `st`, with the same stand-ins.
    fn with_stand_ins(&self, words: &[&str]) -> Command;
    fn local(&self) -> String;
    /// The root by way of a stand-in for ssh.
    fn remote(&self) -> String;
    fn peers_file(&self) -> PathBuf;
    fn set_peers(&self, text: impl AsRef<[u8]>);
    /// Writes a file, dated `millis` after the epoch.
    fn write_at(&self, path: &str, text: &str, millis: u64);
    fn has(&self, path: &str) -> bool;
    fn unread(&self, agent: &str) -> Vec<String>;
}

impl Machine for Sandbox {
    fn stand_in(&self, program: &str, script: &str) {
        let folder = self.home.join("bin");
        fs::create_dir_all(&folder).unwrap();
        // By another process: a descriptor open here would leak into other tests' forks, and running
        // the script would then fail as "text file busy".
        self.command("tee").arg(folder.join(program)).run_with(format!("#!/bin/bash\n{script}\n")).ok();
        fs::set_permissions(folder.join(program), Permissions::from_mode(0o755)).unwrap();
    }

    fn sync(&self, arguments: &[&str]) -> Command {
        self.with_stand_ins(&[&["sync"], arguments].concat())
    }

    fn with_stand_ins(&self, words: &[&str]) -> Command {
        let path = format!("{}/bin:{}", self.home.display(), std::env::var("PATH").unwrap());
        let mut command = self.st(words);
        // By its full path, so that the real ssh never runs in a stand-in's place.
        command.env("PATH", path).env("RSYNC_RSH", self.home.join("bin/ssh"));
        command
    }

    fn local(&self) -> String {
        format!("local:{}", self.root.display())
    }

    fn remote(&self) -> String {
        format!("box:{}", self.root.display())
    }

    fn peers_file(&self) -> PathBuf {
        self.home.join(".config/smalltalk/peers.yaml")
    }

    fn set_peers(&self, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.peers_file().parent().unwrap()).unwrap();
        fs::write(self.peers_file(), text).unwrap();
    }

    fn write_at(&self, path: &str, text: &str, millis: u64) {
        self.write(path, text);
        File::open(self.root.join(path)).unwrap().set_modified(UNIX_EPOCH + Duration::from_millis(millis)).unwrap();
    }

    fn has(&self, path: &str) -> bool {
        self.root.join(path).symlink_metadata().is_ok()
    }

    fn unread(&self, agent: &str) -> Vec<String> {
        let store = self.store();
        let listing = store.mailboxes(&agent.parse().unwrap()).unwrap().list(smalltalk_store::Mailbox::Inbox).unwrap();
        listing.messages.iter().map(ToString::to_string).collect()
    }
}

/// A machine whose `ssh` is the stand-in.
pub fn machine() -> Sandbox {
    let machine = Sandbox::new();
    machine.stand_in("ssh", SSH);
    machine
}

/// A sender and a receiver, and which of them runs the command.
pub struct Pair {
    pub from: Sandbox,
    pub to: Sandbox,
    pub is_push: bool,
    is_remote: bool,
}

impl Pair {
    pub fn remote(is_push: bool) -> Self {
        Self { from: machine(), to: machine(), is_push, is_remote: true }
    }

    pub fn caller(&self) -> &Sandbox {
        if self.is_push { &self.from } else { &self.to }
    }

    pub fn command(&self) -> Command {
        let (verb, peer) = if self.is_push { ("push", &self.to) } else { ("pull", &self.from) };
        self.caller().sync(&[verb, &if self.is_remote { peer.remote() } else { peer.local() }])
    }

    #[track_caller]
    pub fn transfer(&self) -> Ran {
        let ran = self.command().run();
        ran.ok();
        ran
    }
}

/// Runs `test` as a push and as a pull, with a local peer and with a remote one.
pub fn every_way(test: impl Fn(&Pair)) {
    for (is_push, is_remote) in [(true, true), (false, true), (true, false), (false, false)] {
        println!("push: {is_push}, remote: {is_remote}");
        test(&Pair { is_remote, ..Pair::remote(is_push) });
    }
}

pub fn frozen(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sync/frozen").join(path)
}

/// A loopback port that was free a moment ago.
#[cfg(mount)]
pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// What `st violations` has on record, notices included.
#[cfg(mount)]
pub fn violations(machine: &Sandbox) -> Vec<String> {
    let log = machine.st(&["violations", "--json"]).run().ok();
    log.lines().map(String::from).collect()
}

/// A [`snapshot`] of a root, less the records that only sync reads. A kept text is no such record.
pub fn contents(machine: &Sandbox) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let mut all = snapshot(&machine.root);
    all.retain(|path, _| !path.starts_with(".st-sync/versions") && !path.starts_with(".st-sync/displaced"));
    all
}
