//! Syncthing as the engine between two mounted roots. It talks only to its peer, on loopback.

use std::fs;

use rustix::process::Signal;

use crate::rig::{Machine, free_port, violations};
use crate::support::{Background, Run, Sandbox, eventually, names_in};

const OFFLINE: &str = "
    <globalAnnounceEnabled>false</globalAnnounceEnabled>
    <localAnnounceEnabled>false</localAnnounceEnabled>
    <announceLANAddresses>false</announceLANAddresses>
    <relaysEnabled>false</relaysEnabled>
    <natEnabled>false</natEnabled>
    <stunKeepaliveStartS>0</stunKeepaliveStartS>
    <autoUpgradeIntervalH>0</autoUpgradeIntervalH>
    <crashReportingEnabled>false</crashReportingEnabled>
    <urAccepted>-1</urAccepted>
    <startBrowser>false</startBrowser>";

struct Device {
    machine: Sandbox,
    id: String,
    version: String,
    port: u16,
}

impl Device {
    /// Only makes keys: nothing runs until [`start`](Self::start) has replaced the configuration.
    fn new() -> Self {
        let machine = Sandbox::with_agents(&["alice", "bob"]);
        let generate = ["generate", "--home=syncthing", "--no-default-folder", "--skip-port-probing"];
        machine.command("syncthing").args(generate).run().ok();
        let generated = fs::read_to_string(machine.home.join("syncthing/config.xml")).unwrap();
        let quoted = |start: &str| generated.split(start).nth(1).unwrap().split('"').nth(1).unwrap().to_owned();
        Self { id: quoted("<device id="), version: quoted("<configuration version="), port: free_port(), machine }
    }

    fn start(&self, peer: &Self) -> Background {
        let Self { machine, id, version, port } = self;
        let (root, peer_id, peer_port) = (machine.root.display(), &peer.id, peer.port);
        let configuration = format!(
            r#"<configuration version="{version}">
              <folder id="st" path="{root}" rescanIntervalS="2" fsWatcherEnabled="true" fsWatcherDelayS="1">
                <device id="{id}"/><device id="{peer_id}"/>
                <maxConflicts>10</maxConflicts><minDiskFree unit="%">0</minDiskFree><pullerPauseS>1</pullerPauseS>
              </folder>
              <device id="{id}"><address>tcp://127.0.0.1:{port}</address></device>
              <device id="{peer_id}"><address>tcp://127.0.0.1:{peer_port}</address></device>
              <gui enabled="false"/>
              <options>{OFFLINE}
                <listenAddress>tcp://127.0.0.1:{port}</listenAddress>
                <reconnectionIntervalS>5</reconnectionIntervalS>
                <minHomeDiskFree unit="%">0</minHomeDiskFree>
                <setLowPriority>false</setLowPriority>
              </options>
            </configuration>"#
        );
        fs::write(machine.home.join("syncthing/config.xml"), configuration).unwrap();
        let serve =
            ["serve", "--home=syncthing", "--no-browser", "--no-restart", "--no-upgrade", "--no-default-folder"];
        let mut daemon = machine.command("syncthing").args(serve).start();
        eventually("Syncthing listens", || {
            assert!(daemon.is_running(), "{}{}", daemon.stdout(), daemon.stderr());
            daemon.stdout().contains("TCP listener")
        });
        daemon
    }
}

#[test]
fn mail_and_archiving_converge_quietly_and_a_conflict_copy_is_reported() {
    let devices @ [one, two] = &[Device::new(), Device::new()];
    let (here, there) = (&one.machine, &two.machine);
    let mounts = [here.mount(&[]), there.mount(&[])];
    let everywhere =
        |folder: &str, names: &[&str]| mounts.iter().all(|mount| names_in(&mount.path.join(folder)) == names);
    here.command("git").args(["init", "-q"]).arg(&here.root).run().ok();
    let (_first, second) = (one.start(two), two.start(one));

    let send = "echo 'over syncthing' > st/bob/inbox/hello.md; echo busy > st/alice/status; st message ls bob";
    let name = &*here.bash(send).env("ST_AGENT", "alice").run().ok().trim().to_owned();
    eventually("the mail arrives", || everywhere("unread/bob", &[name]) && there.has("alice/status"));
    let archive = format!("grep -q syncthing st/bob/inbox/{name}; mv st/bob/inbox/{name} st/bob/archive/");
    there.bash(&archive).env("ST_AGENT", "bob").run().ok();
    here.bash("echo away > st/alice/status").env("ST_AGENT", "alice").run().ok();
    eventually("archiving converges", || {
        everywhere("bob/archive", &[name]) && here.names("bob/inbox").is_empty() && there.names("bob/inbox").is_empty()
    });
    eventually("the status follows", || there.st(&["status", "alice"]).run().ok() == "away\n");
    for Device { machine, .. } in devices {
        assert!(machine.has(".stfolder") && machine.has(".git"));
        assert_eq!(machine.st(&["agents"]).run().ok(), "alice\taway\t\nbob\toffline\t\n");
        machine.st(&["check"]).run().ok();
        assert_eq!(violations(machine), [""; 0]);
    }

    let is_member = |machine: &Sandbox| machine.home.join("st/members/bob").exists();
    here.st(&["retire", "bob"]).run().ok();
    eventually("a retirement travels", || !is_member(there));
    there.st(&["retire", "bob", "--undo"]).run().ok();
    eventually("and so does its undo", || is_member(here));

    // While they are apart, both write one name.
    second.signal(Signal::TERM);
    second.wait();
    let name = "1780000000000-abcdef.md";
    here.write(format!("alice/inbox/{name}"), "---\nfrom: bob\n---\none\n");
    there.write(format!("alice/inbox/{name}"), "---\nfrom: bob\n---\nthe other\n");
    let _second = two.start(one);
    for Device { machine, .. } in devices {
        let is_conflict = |line: &String| line.contains("1780000000000-abcdef.sync-conflict-");
        eventually("the copy is reported", || violations(machine).iter().any(is_conflict));
        eventually("it is not taken for mail", || machine.unread("alice") == [name]);
        assert!(machine.st(&["check"]).run().stdout.contains(".sync-conflict-"));
    }
    eventually("nor by the mounts", || everywhere("unread/alice", &[name]));
}
