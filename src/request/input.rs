//! Reading a body from stdin or an editor.

use std::io::IsTerminal;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use smalltalk_store::Limit;
use smalltalk_store::header::decode_text;

use crate::output::program;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// In place of a positional text, this means stdin. As a flag's value it is just text.
pub const STDIN: &str = "-";

/// All of stdin, however long it takes.
pub fn stdin() -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    read_until(None, |piece| Limit::Message.check((bytes.len() + piece.len()) as u64).map(|()| bytes.extend(piece)))?;
    Ok(bytes)
}

/// A positional argument of one line, which may stand for stdin.
pub fn line(word: &str) -> Result<String> {
    Ok(if word == STDIN { decode_text(&stdin()?).trim().into() } else { word.into() })
}

/// Gives `take` a message's text from stdin, piece by piece. Unless the command line `names_stdin`, there is a
/// time limit.
pub fn message_text(names_stdin: bool, take: impl FnMut(&[u8]) -> smalltalk_store::Result<()>) -> Result<()> {
    read_until(if names_stdin { None } else { deadline()? }, take)
}

/// An agent that forgot the body must get an error, not hang.
fn deadline() -> Result<Option<Instant>> {
    ensure!(!std::io::stdin().is_terminal(), "no message body — pass -m \"text\", or pipe it in");
    let millis = std::env::var("ST_STDIN_TIMEOUT_MS").ok().and_then(|text| text.trim().parse::<f64>().ok());
    let timeout = millis
        .filter(|millis| *millis > 0.0)
        .map_or(DEFAULT_TIMEOUT, |millis| Duration::try_from_secs_f64(millis / 1000.0).unwrap_or(Duration::MAX));
    Ok(Instant::now().checked_add(timeout))
}

fn read_until(deadline: Option<Instant>, mut take: impl FnMut(&[u8]) -> smalltalk_store::Result<()>) -> Result<()> {
    let stdin = rustix::stdio::stdin();
    let mut piece = Vec::with_capacity(64 << 10);
    loop {
        let left = deadline.and_then(|end| Timespec::try_from(end.saturating_duration_since(Instant::now())).ok());
        if poll(&mut [PollFd::new(&stdin, PollFlags::IN)], left.as_ref()) == Ok(0) {
            bail!("no message body — timed out reading stdin; pass -m \"text\", or raise ST_STDIN_TIMEOUT_MS");
        }
        piece.clear();
        match rustix::io::read(stdin, rustix::buffer::spare_capacity(&mut piece)) {
            Ok(0) => return Ok(()),
            Ok(_) | Err(Errno::INTR | Errno::AGAIN) => take(&piece)?,
            Err(cause) => return Err(cause).context("cannot read stdin"),
        }
    }
}

/// The user's editor: a shell command, such as `code -w`.
pub struct Editor(String);

impl Editor {
    pub fn from_env() -> Result<Self> {
        let command = ["EDITOR", "VISUAL"].into_iter().flat_map(std::env::var).find(|text| !text.trim().is_empty());
        command.map(Self).context("$EDITOR or $VISUAL must be set")
    }

    pub fn edit(&self, file: &Path) -> Result<()> {
        let mut shell = Command::new("/bin/sh");
        shell.arg("-c").arg(format!("{} \"$1\"", self.0)).arg(program()).arg(std::path::absolute(file)?);
        let status = shell.status().with_context(|| format!("cannot run the editor `{}`", self.0))?;
        ensure!(status.success(), "the editor `{}` failed ({status}) on {}", self.0, file.display());
        Ok(())
    }
}
