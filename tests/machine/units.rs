//! The systemd units that `--print-unit` prints.

use std::fs;

use crate::support::{Run, Sandbox};

#[test]
fn systemd_accepts_the_mount_and_sync_units_without_a_remark() {
    let sandbox = Sandbox::new();
    let odd = "a b 100%h $HOME \"it's\" \\ é";
    for arguments in
        [&["mount"][..], &["mount", odd, "--strict", "--shared", "team,ops", "--as", "alice"], &["sync", "--watch"]]
    {
        let unit = sandbox.st(arguments).arg("--print-unit").run().ok();
        assert!(unit.contains(&format!("st {} --", arguments[0])), "{unit}");
        fs::write(sandbox.home.join("smalltalk.service"), &unit).unwrap();
        let mut verify = sandbox.command("systemd-analyze");
        let ran = verify.args(["--user", "verify", "./smalltalk.service"]).env("XDG_RUNTIME_DIR", &sandbox.home).run();
        assert!(ran.status.success() && !ran.stderr.contains("smalltalk.service"), "{ran}\n{unit}");
    }
    assert!(!sandbox.home.join("st").exists() && !sandbox.home.join(odd).exists());
}

#[cfg(mount)]
#[test]
fn the_mounts_unit_is_ready_only_once_mounted_and_takes_over_from_another_daemon() {
    let sandbox = Sandbox::with_agents(&["alice"]);
    let unit = sandbox.st(&["mount", "--print-unit"]).run().ok();
    assert!(unit.contains("\nType=notify\n"), "{unit}");
    let command = unit.lines().find_map(|line| line.strip_prefix("ExecStart=")).unwrap();
    let socket = sandbox.home.join("notify");
    let systemd = std::os::unix::net::UnixDatagram::bind(&socket).unwrap();
    systemd.set_read_timeout(Some(std::time::Duration::from_secs(30))).unwrap();
    let hears = |status: &str| {
        let mut news = [0; 4096];
        let count = systemd.recv(&mut news).unwrap();
        news[..count].starts_with(format!("READY=1\nSTATUS={status}").as_bytes())
    };
    let start = || sandbox.bash(&format!("exec {command}")).env("NOTIFY_SOCKET", &socket).start();

    let mut by_hand = sandbox.mount(&[]);
    let stopped = start();
    assert!(hears("standing by"));
    stopped.signal(rustix::process::Signal::TERM);
    stopped.wait().ok();
    let service = start();
    by_hand.stop(rustix::process::Signal::KILL);
    while !hears("mounted") {}
    let keeper = || sandbox.bash("ps -o ppid= -p $(cat st/.st/pid)").run().ok();
    assert_eq!(keeper().trim(), service.pid().as_raw_nonzero().to_string());

    let daemon = sandbox.bash("cat st/.st/pid").run().ok();
    sandbox.bash(unit.lines().find_map(|line| line.strip_prefix("ExecReload=")).unwrap()).run().ok();
    assert_ne!(sandbox.bash("cat st/.st/pid").run().ok(), daemon);
    assert_eq!(keeper().trim(), service.pid().as_raw_nonzero().to_string());
}
