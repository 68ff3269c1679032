//! `st notify`: running a command for each new need.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use smalltalk_store::needs::{Ledger, Need, NeedWatch};
use smalltalk_store::text::shell_path;
use smalltalk_store::{Client, format_age, unix_millis};

use crate::output::note;
use crate::process::background;
use crate::process::exit::complain;
use crate::process::signal::Stop;

/// The pause after a failure doubles from the first of these to the second.
const PAUSES: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(300));
/// The shortest and the longest rest after a look, so that a flood of mail costs a small share of a core.
const REST: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(5));
/// How long a command may go on after a signal. One that is cut short runs again after a restart.
const PARTING: Duration = Duration::from_secs(2);
/// The most rows that one run of the command gets.
const MOST_ROWS: usize = 20;

/// Tells of the client's needs until a signal comes.
pub fn run(client: &Client, teller: &Teller) -> Result<()> {
    let reader = client.reader()?;
    let whom = reader.agent.as_ref().map_or("", |agent| agent.as_str());
    let identity = [&[whom.into()], &teller.words[..]].concat().join("\0".as_ref());
    let ledger = Ledger::open(client.store(), identity.as_encoded_bytes())?;
    let mut ledger = ledger.context("st notify is running already, for the same agent and command")?;
    let mut watch = NeedWatch::new(client.store(), reader.clone())?;
    let waker = watch.waker();
    let stop = Stop::waking(move || waker.wake())?;
    match &reader.agent {
        Some(agent) => note!("# notify: watching for {agent} (SIGINT/SIGTERM to stop)"),
        None => note!("# notify: watching; set ST_AGENT to hear of your own jobs too (SIGINT/SIGTERM to stop)"),
    }

    let mut backoff = Backoff::default();
    while !stop.is_requested() {
        let start = Instant::now();
        // With no mount, nobody else may be there to fail the job of a worker that was killed.
        client.tidy_holds();
        let now = unix_millis(SystemTime::now());
        let needs = match watch.look(now) {
            Ok(needs) => needs,
            Err(error) => {
                stop.sleep(backoff.fail(&error.into()));
                continue;
            }
        };
        let rest = (start.elapsed() * 4).clamp(REST.0, REST.1);
        let until = |time: u64| Duration::from_millis(time.saturating_sub(unix_millis(SystemTime::now())));
        let due = ledger.note(&needs.rows, now);
        let is_due = due.is_some_and(|due| due <= now) && backoff.left().is_zero();
        if is_due {
            let untold = ledger.untold(&needs.rows, now);
            match teller.tell(&rows(&untold, now), &stop) {
                Ok(()) => {
                    ledger.mark_told(&untold);
                    backoff = Backoff::default();
                }
                Err(error) => _ = backoff.fail(&error),
            }
        }
        ledger.save().unwrap_or_else(complain);
        if !stop.sleep(rest) && !is_due {
            let due = due.map(|due| until(due).max(backoff.left()));
            watch.wait(due.into_iter().chain(needs.next_change.map(until)).min());
        }
    }
    Ok(())
}

fn rows(needs: &[&Need], now: u64) -> String {
    let rows: String = needs.iter().take(MOST_ROWS).map(|need| need.line(now)).collect();
    match needs.len().saturating_sub(MOST_ROWS) {
        0 => rows,
        left => format!("{rows}{left} more: st needs\n"),
    }
}

/// When the last failure was, and the pause after it.
#[derive(Default)]
struct Backoff(Option<(Instant, Duration)>);

impl Backoff {
    /// Says what went wrong, and returns the pause.
    fn fail(&mut self, error: &anyhow::Error) -> Duration {
        let pause = self.0.map_or(PAUSES.0, |(_, last)| (last * 2).min(PAUSES.1));
        self.0 = Some((Instant::now(), pause));
        complain(format_args!("{error:#}; trying again in {}", format_age(pause.as_millis() as u64)));
        pause
    }

    fn left(&self) -> Duration {
        self.0.map_or(Duration::ZERO, |(failed, pause)| pause.saturating_sub(failed.elapsed()))
    }
}

/// The command that reaches the person.
pub struct Teller {
    pub words: Vec<OsString>,
    pub limit: Duration,
}

impl Teller {
    /// Only the command's own end is waited for, since a mailer leaves a process behind with its output open.
    fn tell(&self, rows: &str, stop: &Stop) -> Result<()> {
        let (program, arguments) = self.words.split_first().context("a command is required")?;
        let name = shell_path(program);
        // It has its own group, so that a hang is ended whole.
        let child = Command::new(program).args(arguments).process_group(0).stdin(Stdio::piped()).spawn();
        let mut child = child.with_context(|| format!("cannot run {name}"))?;
        let stdin = child.stdin.take();
        let rows = rows.to_owned();
        // It need not read, and then the write could block.
        let fed = background::spawn("stdin", move || _ = stdin.map(|mut stdin| stdin.write_all(rows.as_bytes())));
        let start = Instant::now();
        let mut limit = self.limit;
        while fed.is_ok() && start.elapsed() < limit {
            if let Some(status) = child.try_wait()? {
                ensure!(status.success(), "{name} ended with {status}");
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(20));
            if stop.is_requested() {
                limit = limit.min(start.elapsed() + PARTING);
            }
        }
        let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        // Even a killed process can be stuck, as on a dead mount.
        background::spawn("reaper", move || _ = child.wait()).and(fed)?;
        bail!("{name} did not end within {:.1} s, and was killed", limit.as_secs_f64())
    }
}
