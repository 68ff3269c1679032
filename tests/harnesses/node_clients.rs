//! Runs the tests in `node/`: the official MCP client, and the Pi extension.

use std::process::Command;

use crate::source;
use crate::support::{PATIENCE, Run, Sandbox};

#[track_caller]
fn passes(command: &mut Command, file: &str) {
    assert!(source("node_modules").is_dir(), "the npm packages are missing; scripts/test installs them");
    command.arg(source("tests/harnesses/node").join(file)).start().wait_at_most(PATIENCE * 3).ok();
}

#[test]
fn the_official_client_gets_every_tools_result_and_every_error_code() {
    passes(&mut Sandbox::new().command("node"), "tools.test.js");
}

#[test]
fn the_official_client_gets_channel_notifications() {
    passes(&mut Sandbox::new().command("node"), "channel.test.js");
}

#[test]
fn the_pi_extension_works_against_a_stand_in_for_pi() {
    passes(&mut Sandbox::new().command("node"), "pi.test.js");
}

#[test]
fn the_opencode_plugin_works_against_a_stand_in_for_opencode() {
    passes(&mut Sandbox::new().command("node"), "opencode.test.js");
}

#[cfg(mount)]
#[test]
fn a_message_echoed_through_the_mount_reaches_the_official_client() {
    let sandbox = Sandbox::with_agents(&["alice", "bob"]);
    let mount = sandbox.mount(&[]);
    passes(sandbox.command("node").env("MOUNT", &mount.path), "mount.test.js");
}
