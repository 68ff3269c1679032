//! The walkthrough's play: three machines, each with a mount, over a real sshd on loopback.

use std::fs;

use crate::rig::{Machine, free_port, violations};
use crate::support::{Background, Mount, Run, Sandbox, eventually, names_in, snapshot};

pub struct Sshd {
    /// What `RSYNC_RSH` must be to reach it.
    pub ssh: String,
    _daemon: Background,
    _home: Sandbox,
}

impl Sshd {
    pub fn start() -> Self {
        let home = Sandbox::new();
        home.bash("for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done").run().ok();
        if rustix::process::geteuid().is_root() {
            // As root, sshd insists on the empty folder that its service would have made.
            fs::create_dir_all("/run/sshd").unwrap();
        }
        let (port, daemon) = (0..5).find_map(|_| Self::listen(&home)).expect("sshd does not start");
        let at = home.home.display();
        let known = format!("[127.0.0.1]:{port} {}", fs::read_to_string(home.home.join("host.pub")).unwrap());
        fs::write(home.home.join("known"), known).unwrap();
        let client = format!(
            "Port {port}\nIdentityFile {at}/user\nIdentitiesOnly yes\nUserKnownHostsFile {at}/known\nBatchMode yes\n\
             KexAlgorithms curve25519-sha256\n"
        );
        fs::write(home.home.join("client"), client).unwrap();
        Self { ssh: format!("ssh -F {at}/client"), _daemon: daemon, _home: home }
    }

    /// `None` if another process took the port first.
    fn listen(home: &Sandbox) -> Option<(u16, Background)> {
        let (port, at) = (free_port(), home.home.display());
        let server = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {at}/host\nAuthorizedKeysFile {at}/user.pub\nPidFile none\n\
             AuthenticationMethods publickey\nDisableForwarding yes\nStrictModes no\nPermitUserRC no\nUseDNS no\n\
             SetEnv HOME={at}\n"
        );
        fs::write(home.home.join("server"), server).unwrap();
        let mut daemon = home.command("/usr/sbin/sshd").args(["-D", "-e", "-f", &format!("{at}/server")]).start();
        eventually("sshd listens", || daemon.stderr().contains("Server listening") || !daemon.is_running());
        print!("{}", daemon.stderr());
        daemon.is_running().then_some((port, daemon))
    }
}

struct Player {
    name: &'static str,
    mount: Mount,
    machine: Sandbox,
}

impl Player {
    fn new(name: &'static str) -> Self {
        let machine = Sandbox::with_agents(&[name]);
        Self { name, mount: machine.mount(&[]), machine }
    }

    /// Runs a script in the mount.
    #[track_caller]
    fn does(&self, script: &str) -> String {
        let mut shell = self.machine.bash(script);
        shell.current_dir(&self.mount.path).env("ST_AGENT", self.name).run().ok().trim_end().to_owned()
    }

    #[track_caller]
    fn sees(&self, folder: &str, names: &[&str]) {
        eventually(&format!("{} sees {names:?} in {folder}", self.name), || {
            names_in(&self.mount.path.join(folder)) == names
        });
    }

    #[track_caller]
    fn syncs(&self, sshd: &Sshd, arguments: &[&str]) {
        // With the mount as ST_ROOT, which sync must follow to the plain tree.
        let ran = self.machine.sync(arguments).env("RSYNC_RSH", &sshd.ssh).env("ST_ROOT", &self.mount.path).run();
        assert!(ran.status.success() && !ran.stderr.contains("conflict"), "{ran}");
    }
}

#[test]
fn the_three_machine_play_runs_over_sshd_with_a_mount_on_each_root() {
    let sshd = Sshd::start();
    let players @ [alice, bob, sam] = &["alice", "bob", "sam"].map(Player::new);
    for (player, other) in players.iter().flat_map(|one| players.iter().map(move |other| (one, other))) {
        if player.name != other.name {
            player.does(&format!("st peer add {} 127.0.0.1:{}", other.name, other.machine.root.display()));
        }
    }
    sam.does("echo 'Sam Example' > sam/name");

    let question = &alice.does("echo 'remove it?' | st message send sam --subject 'drop the legacy cookie?'");
    sam.sees("sam/inbox", &[]);
    let watch = sam.machine.st(&["watch", "sam", "--with-subject"]).start();
    sam.syncs(&sshd, &["pull", "--all"]);
    eventually("sam is told", || watch.stdout() == format!("{question}\tdrop the legacy cookie?\n"));
    sam.sees("unread/sam", &[question]);
    assert!(sam.does(&format!("cat sam/inbox/{question}")).ends_with("remove it?"));

    // No pause before the push: sync itself waits for the mount to deliver.
    sam.does(&format!("mv sam/inbox/{question} sam/archive/; echo 'drop it.' > alice/inbox/re-{question}"));
    sam.syncs(&sshd, &["push", "alice"]);
    let answer = &alice.does("st message ls");
    alice.sees("unread/alice", &[answer]);
    alice.sees("sam/inbox", &[]);
    let note = &alice.does(&format!("st message send bob -m 'drop the verifier' --in-reply-to {answer}"));
    alice.does(&format!("st message archive {answer}"));

    bob.does("echo busy > bob/status");
    bob.syncs(&sshd, &["--all"]);
    assert_eq!(sam.does("st status bob"), "busy");
    bob.sees("bob/inbox", &[note]);
    bob.does("echo available > bob/status");
    let done = &bob.does(&format!("st message reply {note} -m done"));
    let landed = &bob.does("st message send sam -m 'cleanup landed'");
    bob.does(&format!("mv bob/inbox/{note} bob/archive/"));

    players.iter().for_each(|player| player.syncs(&sshd, &["pull", "--all"]));
    for player in players {
        assert_eq!(snapshot(&player.machine.root), snapshot(&alice.machine.root));
        player.sees("alice/inbox", &[done]);
        player.sees("bob/inbox", &[]);
        player.sees("sam/inbox", &[landed]);
        assert_eq!(player.does("st agents"), "alice\toffline\t\nbob\tavailable\t\nsam\toffline\tSam Example");
        let thread = player.does(&format!("st message thread {note} | cut -f1"));
        assert_eq!(thread.lines().collect::<Vec<_>>(), [question, answer, note, done]);
        player.does("st check");
        assert_eq!(violations(&player.machine), [""; 0]);
    }
}
