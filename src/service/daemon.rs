//! Being a mount's keeper or its daemon, and starting them in the background.

use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use smalltalk_mount::mountpoint::{self, Prepared};
use smalltalk_mount::{Daemon, Keeper, Options};
use smalltalk_store::Store;
use smalltalk_store::text::shell_path;
use tracing::level_filters::LevelFilter;

use super::unit;
use crate::output::{Out, note};
use crate::process::background;
use crate::process::exit::Exit;

const MAX_LOG: u64 = 1 << 20;
const STANDBY_CHECK: Duration = Duration::from_secs(1);

/// Who waits to hear that the mount answers.
#[derive(Clone, Copy, PartialEq)]
pub enum Starter {
    Terminal,
    /// [`launch`], after which the mount is on its own.
    Launcher,
    Systemd,
}

fn start_log() {
    let level = std::env::var("ST_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::WARN);
    tracing_subscriber::fmt().with_max_level(level).with_writer(std::io::stderr).log_internal_errors(false).init();
}

fn catch_signals() -> Result<Signals> {
    Signals::new([SIGINT, SIGTERM, SIGHUP]).context("cannot handle signals")
}

/// Calls `stop` at each signal, or at once if there is no thread to wait for one.
fn stop_on(mut signals: Signals, stop: impl Fn() + Clone + Send + 'static) -> Result<()> {
    let own = stop.clone();
    background::spawn("signals", move || signals.forever().for_each(|_| own())).inspect_err(|_| stop())
}

/// Answers for the mount of the keeper that started this process, until that is unmounted or told to stop.
pub fn serve() -> Result<()> {
    smalltalk_mount::tune_allocator();
    start_log();
    let daemon = Daemon::start(std::io::stdin().as_fd().try_clone_to_owned()?)?.ok_or(Exit(1))?;
    // Until now a signal has simply ended this process, which for a successor calls the upgrade off.
    let listening = stop_on(catch_signals()?, daemon.stopper());
    daemon.serve();
    listening
}

/// Mounts, says so, and keeps the mount until it is unmounted or told to stop.
pub fn keep(store: &Store, options: Options, starter: Starter, out: &mut Out) -> Result<()> {
    if starter == Starter::Launcher {
        let _ = rustix::process::setsid();
        smalltalk_mount::close_inherited_descriptors();
    }
    smalltalk_mount::tune_allocator();
    start_log();
    // Caught before the mount exists, so that an early signal cannot leave it dead.
    let mut signals = catch_signals()?;
    // Its own working folder must not keep any mount busy.
    std::env::set_current_dir("/").context("cannot leave the working folder")?;

    let place = format!("{} at {}", shell_path(store.root()), shell_path(&options.mountpoint));
    let tell_systemd = |status: &str| {
        if starter == Starter::Systemd
            && let Err(error) = unit::notify_ready(status)
        {
            note!("# {error:#}");
        }
    };
    let turn = loop {
        match mountpoint::prepare(store, &options.mountpoint, |line| note!("# {line}"))? {
            Prepared::Ready(turn) => break turn,
            _ if starter != Starter::Systemd => return Ok(writeln!(out, "already mounted {place}")?),
            _ => tell_systemd(&format!("standing by: another st has mounted {place}; `st unmount` hands it over")),
        }
        std::thread::sleep(STANDBY_CHECK);
        if signals.pending().next().is_some() {
            return Ok(());
        }
    };
    let log = (starter == Starter::Launcher).then(|| open_log(store)).transpose()?;
    // A keeper starts the daemons of later releases too, so they must take these words.
    let arguments = vec!["mount".into(), "--serve".into(), options.mountpoint.clone().into()];
    let keeper = Keeper::start(store, options, arguments, log.as_ref().map(File::try_clone).transpose()?)?;
    drop(turn);
    let listening = stop_on(signals, keeper.stopper());
    if listening.is_ok() {
        // Whoever started us may be gone, and that is no reason to stop.
        let _ = writeln!(out, "mounted {place}").and_then(|()| out.flush());
        tell_systemd(&format!("mounted {place}"));
    }
    if let Some(log) = log {
        let _ = rustix::stdio::dup2_stderr(&log);
        let _ = rustix::stdio::dup2_stdout(&log);
    }
    keeper.wait()?;
    listening
}

/// A log that cannot be written is no reason not to mount.
fn open_log(store: &Store) -> Result<File> {
    let open = |path: &Path| File::options().append(true).create(true).open(path);
    let log = open(&store.local_state()?.path().join("daemon.log")).or_else(|_| open(Path::new("/dev/null")))?;
    if log.metadata().is_ok_and(|meta| meta.len() > MAX_LOG) {
        let _ = log.set_len(0);
    }
    Ok(log)
}

/// Starts a keeper with these arguments, and returns what it says once the mount answers.
pub fn launch(arguments: Vec<OsString>) -> Result<String> {
    let mut command = Command::new(std::env::current_exe().context("cannot tell where this program is")?);
    command.args(arguments).arg("--detach").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut daemon = command.spawn().context("cannot start the mount's daemon")?;
    let (mut said, mut complaints) = (String::new(), String::new());
    daemon.stderr.take().map(|mut stderr| stderr.read_to_string(&mut complaints)).transpose()?;
    daemon.stdout.take().map(|mut stdout| stdout.read_to_string(&mut said)).transpose()?;
    complaints.lines().for_each(|line| note!("{line}"));
    if !said.is_empty() {
        return Ok(said);
    }
    let status = daemon.wait()?;
    anyhow::ensure!(
        !complaints.is_empty(),
        "the mount's daemon ended with {status}; run `st mount --foreground` to see why"
    );
    Err(Exit(1).into())
}
