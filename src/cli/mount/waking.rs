//! What `st launch` sets up so that its agent can be woken.

use std::fs::File;
use std::io::IsTerminal;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use smalltalk_store::text::one_line;
use smalltalk_store::wakes::{BrakeLimit, Launched};

use crate::harness::{Launch, Plan, Typing, tmux_pane};

const BRAKE: &str = "ST_BRAKE";

pub fn describe(plan: &Plan) -> Result<Launched> {
    let text = std::env::var_os(BRAKE).unwrap_or_default().to_string_lossy().into_owned();
    let brake = if text.is_empty() { Ok(BrakeLimit::default()) } else { text.parse() };
    let terminal = rustix::termios::ttyname(std::io::stdout(), Vec::new()).ok();
    let has_screen = !plan.is_headless && std::io::stdin().is_terminal();
    Ok(Launched {
        terminal: terminal.filter(|_| has_screen).map(|name| std::ffi::OsString::from_vec(name.into_bytes()).into()),
        brake: brake.with_context(|| format!("{BRAKE}={} is no limit", one_line(&text)))?,
        needs_typing: plan.typing == Typing::Always,
        fails_silently: plan.fails_silently,
    })
}

/// Records the launch, and in tmux starts the `st ding` that the harness needs. That ends when the child that is
/// returned is dropped, or this process dies.
pub fn begin(launch: &Launch, plan: &Plan, launched: Launched) -> Result<Option<Child>> {
    let listener = &launch.listener;
    let pane = tmux_pane().filter(|_| plan.typing != Typing::Never && launched.terminal.is_some());
    listener.wakes()?.launch(launched)?;
    let Some((socket, pane)) = pane else { return Ok(None) };
    // The harness has the screen, and its Ctrl-C is not meant for this.
    let log = File::create(listener.file("ding.log")?).context("cannot make the log of st ding")?;
    let mut command = Command::new(&launch.st);
    command.args(["ding", "--for-launch", "--identity", listener.agent.as_str(), "--tmux-socket", &socket, "--root"]);
    command.arg(listener.store.root()).args(["--", &pane]);
    command.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log);
    command.spawn().map(Some).context("cannot start st ding")
}
