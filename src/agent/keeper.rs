//! The *keeper*: a second process that holds a run's session for as long as its command lives.
//!
//! SIGKILL cannot be passed on. Without a keeper, a command whose `st run` was killed would work on at a job that
//! had gone to another. The command cannot hold the session itself, since every daemon and orphan of its would too.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result};
use rustix::process::Pid;
use smalltalk_store::client::Session;

use super::presence;
use crate::process::background;
use crate::request::locate;
use crate::sys;

/// Dropping it ends the keeper, and waits for that.
pub struct Keeper {
    process: Child,
    line: Arc<UnixStream>,
}

impl Keeper {
    /// This program, by a path that needs no `/proc` if there is none.
    pub fn program() -> PathBuf {
        std::env::current_exe().unwrap_or_else(|_| std::env::args_os().next().unwrap_or_default().into())
    }

    /// Starts `st`, a command for the [`program`](Self::program), with the file of the session.
    pub fn start(mut st: Command, session: File) -> io::Result<Self> {
        let (line, other_end) = UnixStream::pair()?;
        // What is aimed at `st run`, by its command line or its terminal, must not hit the keeper too.
        st.arg0("st-keeper").args(["run", "--keep"]).process_group(0);
        let process = st.stdin(session).stdout(OwnedFd::from(other_end)).stderr(Stdio::null()).spawn()?;
        Ok(Self { process, line: line.into() })
    }

    /// Has `command` name its process to the keeper before it runs, so that it is never without a session.
    #[allow(unsafe_code)]
    pub fn follow(&self, command: &mut Command) {
        let line = self.line.clone();
        let introduce = move || {
            let _ = (&*line).write_all(&std::process::id().to_ne_bytes());
            Ok(())
        };
        // SAFETY: it makes two system calls, and neither allocates nor takes a lock.
        unsafe { command.pre_exec(introduce) };
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Is the keeper. It does nothing unless its `st run` dies, and then ends with the command.
pub fn keep() -> Result<()> {
    let mut line = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let mut pid = [0; 4];
    line.read_exact(&mut pid)?;
    let command = sys::Ending::of(Pid::from_raw(i32::from_ne_bytes(pid)).context("no process to follow")?)?;
    line.read_to_end(&mut Vec::new())?;
    // A mount that is slow to answer must not keep the session past the command's end.
    let _ = background::spawn("session", || _ = keep_fresh());
    Ok(command.wait()?)
}

fn keep_fresh() -> Result<()> {
    let client = locate::open(None)?;
    let file = io::stdin().as_fd().try_clone_to_owned()?.into();
    let session = Session::inherited(client.clone(), client.name(None)?, file);
    presence::keep_fresh(&Arc::new(session))
}
