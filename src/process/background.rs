//! Work that runs beside the caller: a thread, or a program with a time limit.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use smalltalk_store::header::decode_text;

pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
    let spawned = std::thread::Builder::new().name(name.into()).spawn(work);
    spawned.map(drop).context("cannot start a thread; raise the limit on processes (`ulimit -u`)")
}

/// Runs a program to its end and returns its stdout. `input` must fit in a pipe.
pub fn run_within(limit: Duration, command: &mut Command, input: &str) -> Result<String> {
    let program = command.get_program().display().to_string();
    // It has its own group, since Ctrl-C must not cut its work in half and a hang must be ended whole.
    let child = command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = child.with_context(|| format!("cannot run {program}"))?;
    // If it ends without reading, its exit status says why.
    child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
    let group = Pid::from_child(&child);
    let (sender, ended) = mpsc::channel();
    spawn("child", move || _ = sender.send(child.wait_with_output()))?;
    let Ok(output) = ended.recv_timeout(limit) else {
        let _ = kill_process_group(group, Signal::KILL);
        bail!("{program} gave no answer within {} s", limit.as_secs_f64());
    };
    let output = output.with_context(|| format!("cannot read from {program}"))?;
    ensure!(output.status.success(), "{program} ended with {}: {}", output.status, decode_text(&output.stderr).trim());
    Ok(decode_text(&output.stdout).into())
}
