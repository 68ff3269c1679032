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
