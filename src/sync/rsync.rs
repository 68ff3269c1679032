//! Running rsync once, so that it can neither hang nor outlive a request to stop.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process};
use smalltalk_store::header::decode_text;
use smalltalk_store::replica::TreePath;
use smalltalk_store::text::one_line;

use super::Location;
use super::version::{PEER_TEST, Unfit, is_refusal};

/// Regular files and folders only, with their times. Owners are not carried, and the receiver's
/// umask applies. Temporary files are not reused, so a delta would never pay.
const ALWAYS: [&str; 6] =
    ["--times", "--omit-dir-times", "--whole-file", "--chmod=Du+rwx", "--no-old-args", "--info=nonreg0"];
const SOME_FILES_FAILED: i32 = 23;
const SOME_FILES_VANISHED: i32 = 24;
/// rsync's own timeout is the precise one. This many of them end an rsync that is itself stuck.
const SILENT_TIMEOUTS: u32 = 5;
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
const KEPT_STDERR: u64 = 16 << 10;

/// How to run rsync. Clones stop together.
#[derive(Clone)]
pub struct Rsync {
    timeout: Duration,
    may_prompt: bool,
    is_halted: Arc<AtomicBool>,
}

/// One run.
pub(super) struct Run<'a> {
    pub from: &'a Location,
    pub to: &'a Location,
    pub flags: &'a [&'a str],
    pub files: Files<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Files<'a> {
    /// The whole tree, less these folders.
    AllBut(&'a [TreePath]),
    Only(&'a [TreePath]),
    /// The paths that these wildcards match in a remote tree.
    Matching(&'a [String]),
}

/// A run that went wrong.
#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub struct Failure {
    /// What rsync and ssh said, as lines that are safe for a terminal.
    pub stderr: Vec<String>,
    /// Whether the peer answered, and only some files failed.
    pub is_partial: bool,
    reason: String,
    unfit: Option<Unfit>,
}

impl Rsync {
    /// How long a [probe](Self::probe) waits for a silent peer.
    pub const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

    /// `timeout` is how long a transfer may go without moving any data.
    pub fn new(timeout: Duration) -> Self {
        let timeout = timeout.clamp(Duration::from_secs(1), Duration::from_secs(86_400));
        Self { timeout, may_prompt: true, is_halted: Arc::default() }
    }

    /// One that stops by itself, and for which ssh fails rather than ask for a password.
    pub fn unattended(&self) -> Self {
        Self { may_prompt: false, ..Self::new(self.timeout) }
    }

    /// Ends the run that is under way, and refuses later ones.
    pub fn halt(&self) {
        self.is_halted.store(true, Ordering::Relaxed);
    }

    pub fn is_halted(&self) -> bool {
        self.is_halted.load(Ordering::Relaxed)
    }

    pub(super) fn check_halt(&self) -> Result<()> {
        if self.is_halted() { Err(anyhow!("interrupted")) } else { Ok(()) }
    }

    /// Checks that a peer's root can be read, changing nothing at either end. The error may be [`Unfit`].
    pub fn probe(&self, peer: &Location) -> Result<()> {
        let test = matches!(peer, Location::Remote { .. }).then_some(PEER_TEST);
        let flags: Vec<_> = ["--list-only", "--exclude=*"].into_iter().chain(test).collect();
        let run = Run { from: peer, to: &Location::Local(".".into()), flags: &flags, files: Files::AllBut(&[]) };
        self.run(&run, |_| {}).map_err(|error| match error.downcast_ref::<Failure>() {
            Some(Failure { unfit: Some(unfit), .. }) => unfit.clone().into(),
            Some(Failure { stderr, .. }) if !stderr.is_empty() => anyhow!("{} ({error})", stderr[0]),
            _ => error,
        })
    }

    /// Makes a peer's missing root for its user alone, by copying an empty folder there.
    pub(super) fn make_private_root(&self, peer: &Location) -> Result<()> {
        let folder =
            tempfile::tempdir().context("cannot make a temporary folder; set TMPDIR to a folder that you can write")?;
        let empty = &Location::Local(folder.path().into());
        let run =
            Run { from: empty, to: peer, flags: &["--mkpath", "--perms", "--chmod=D700"], files: Files::AllBut(&[]) };
        self.run(&run, |_| {})
    }

    /// Runs rsync once, handing each line of its output to `on_line`.
    pub(super) fn run(&self, run: &Run<'_>, on_line: impl FnMut(&[u8])) -> Result<()> {
        self.check_halt()?;
        // Not a pipe: an ssh master that persists would hold it open.
        let mut stderr = memory_file(b"").context("cannot run rsync")?;
        let child = self.command(run).and_then(|mut command| command.stderr(stderr.try_clone()?).spawn());
        let mut child = child.map_err(|error| match error.kind() {
            ErrorKind::NotFound => Unfit::here("rsync not found").into(),
            _ => anyhow!("cannot run rsync: {error}"),
        })?;
        let ended = self.follow(&mut child, on_line);
        if !matches!(ended, Ok(Some(_))) {
            terminate(&mut child);
        }
        let status = ended.context("cannot follow rsync")?;
        let code = status.and_then(|status| status.code());
        if matches!(code, Some(0 | SOME_FILES_VANISHED)) {
            return Ok(());
        }
        self.check_halt()?;
        let stderr = last_lines(&mut stderr).unwrap_or_default();
        if let Some(refusal) = stderr.iter().find(|line| is_refusal(line)).filter(|_| code != Some(SOME_FILES_FAILED)) {
            // openrsync follows that line with a page of usage.
            let (stderr, unfit) = (vec![refusal.clone()], Unfit::blame());
            return Err(Failure { stderr, is_partial: false, reason: unfit.to_string(), unfit: Some(unfit) }.into());
        }
        let reason = match (status, code) {
            (None, _) | (_, Some(30 | 35)) => "timed out; if the peer is only slow, raise --timeout".into(),
            // A failed ssh gives either code, by which of the two ends first.
            (_, Some(12 | 255)) => "the connection failed; check that you can log in there and run rsync".into(),
            (Some(status), _) => status.to_string(),
        };
        Err(Failure { stderr, is_partial: code == Some(SOME_FILES_FAILED), reason, unfit: None }.into())
    }

    fn command(&self, run: &Run<'_>) -> io::Result<Command> {
        let mut command = Command::new("rsync");
        command.args(ALWAYS).args(run.flags).arg(format!("--timeout={}", self.timeout.as_secs()));
        // Only when needed, since it keeps the remote shell from expanding `~`. Its long name varies.
        command.args((run.from.needs_seclusion() || run.to.needs_seclusion()).then_some("-s"));
        // Before the options that name a list, since exclusions are read at once.
        command.arg("--from0");
        let mut sources = vec![run.from.argument()];
        let list: Vec<_> = match run.files {
            Files::Matching(patterns) => {
                // With `-s` it is rsync that expands them. Some shells fail on a pattern that matches nothing.
                command.args(["-s", "--relative", "--ignore-missing-args"]);
                sources = patterns.iter().map(|pattern| run.from.argument_for(pattern)).collect();
                Vec::new()
            }
            Files::AllBut(folders) => {
                command.args(["--recursive", "--exclude-from=-"]);
                folders.iter().flat_map(|folder| format!("{}/\0", pattern(folder)).into_bytes()).collect()
            }
            Files::Only(paths) => {
                command.args(["--files-from=-", "--ignore-missing-args"]);
                // Without `./`, a name that starts with `#` or `;` is a comment.
                paths.iter().flat_map(|path| [b"./", &path.to_bytes()[..], b"\0"].concat()).collect()
            }
        };
        command.stdin(memory_file(&list)?);
        if !self.may_prompt {
            command.env("SSH_ASKPASS_REQUIRE", "force").env("SSH_ASKPASS", "false");
        }
        command.arg("--").args(sources).arg(run.to.argument()).stdout(Stdio::piped());
        Ok(command)
    }

    /// Reads the output to rsync's end. `None` if it must be stopped instead.
    fn follow(&self, child: &mut Child, mut on_line: impl FnMut(&[u8])) -> io::Result<Option<ExitStatus>> {
        let mut stdout = child.stdout.take().ok_or(ErrorKind::BrokenPipe)?;
        let (mut buffer, mut unread, mut last_heard) = (vec![0; 64 << 10], Vec::new(), Instant::now());
        while !self.is_halted() && last_heard.elapsed() < self.timeout * SILENT_TIMEOUTS {
            // Asked first, so that whatever it wrote before its end is still read.
            let status = child.try_wait()?;
            let is_readable =
                poll(&mut [PollFd::new(&stdout, PollFlags::IN)], Some(&TICK)).is_ok_and(|count| count > 0);
            let count = if is_readable { stdout.read(&mut buffer)? } else { 0 };
            if count > 0 {
                last_heard = Instant::now();
                unread.extend(&buffer[..count]);
                let is_end = |byte: &u8| b"\r\n".contains(byte);
                let whole = unread.iter().rposition(is_end).map_or(0, |end| end + 1);
                unread[..whole].split(is_end).filter(|line| !line.is_empty()).for_each(&mut on_line);
                unread.drain(..whole);
            } else if status.is_some() {
                return Ok(status);
            } else if is_readable {
                std::thread::sleep(Duration::from_millis(2));
            }
        }
        Ok(None)
    }
}

/// The pattern that matches `path` alone.
pub(super) fn pattern(path: &TreePath) -> String {
    format!("/{}", literal(&path.to_string()))
}

/// `text` as a part of a pattern.
pub(super) fn literal(text: &str) -> String {
    text.chars().flat_map(|c| "*?[\\".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// Asks first, so that rsync removes its temporary file and ends ssh.
fn terminate(child: &mut Child) {
    let asked = Instant::now();
    if matches!(child.try_wait(), Ok(None)) {
        let _ = kill_process(Pid::from_child(child), Signal::TERM);
    }
    while matches!(child.try_wait(), Ok(None)) && asked.elapsed() < Duration::from_secs(3) {
        std::thread::sleep(Duration::from_millis(10));
        if asked.elapsed() > Duration::from_secs(2) {
            let _ = child.kill();
        }
    }
}

fn memory_file(bytes: &[u8]) -> io::Result<File> {
    let mut file = crate::sys::scratch_file()?;
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file)
}

fn last_lines(file: &mut File) -> io::Result<Vec<String>> {
    let mut bytes = Vec::new();
    file.seek(io::SeekFrom::Start(file.metadata()?.len().saturating_sub(KEPT_STDERR)))?;
    file.take(KEPT_STDERR).read_to_end(&mut bytes)?;
    Ok(decode_text(&bytes).lines().map(|line| one_line(line).into()).collect())
}
