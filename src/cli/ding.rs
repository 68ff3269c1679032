//! `st ding`.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use smalltalk_store::text::shell_path;
use smalltalk_store::watch::Waker;
use smalltalk_store::{Agent, Store, env_path};

use crate::ding::{self, Ding, Settings, Terminal};
use crate::output::{Out, note};
use crate::process::background;
use crate::process::exit::Exit;
use crate::process::signal::{self, Stop};
use crate::request::{args, identity, locate};

/// How long a signal waits for a notice that is being typed.
const GRACE: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
#[command(after_help = ding::VARIABLES)]
pub struct Args {
    /// The `pty` session to type into, or with --tmux the tmux target
    #[arg(value_name = "pty-session")]
    session: String,
    /// Whose inbox to watch [default: $ST_AGENT]
    #[arg(long, value_name = "ID")]
    identity: Option<String>,
    /// The root to watch [default: $ST_ROOT]
    #[arg(long, visible_alias = "st-root", value_name = "PATH")]
    root: Option<PathBuf>,
    /// Type through tmux instead of `pty`
    #[arg(long)]
    tmux: bool,
    /// The tmux server's socket: a path, or a name as for `tmux -L`. Implies --tmux
    #[arg(long, visible_alias = "socket", value_name = "SOCKET")]
    tmux_socket: Option<String>,
    /// Type nothing for mail of low priority, and skip the tidy check
    #[arg(long)]
    skip_low: bool,
    /// How often to retry a queued notice
    #[arg(long, value_name = "MS", default_value_t = 1000)]
    interval: u64,
    /// How often to check for mail left lying; 0 turns it off
    #[arg(long, value_name = "MS", default_value_t = crate::agent::tidy::CHECK_EVERY.as_secs() * 1000)]
    tidy_interval_ms: u64,
    /// How often to keep the status fresh; 0 turns it off
    #[arg(long, value_name = "MS", default_value_t = 30_000)]
    status_refresh_interval_ms: u64,
    /// Exit once the session has ended (the default)
    #[arg(long, overrides_with = "no_exit_when_session_gone")]
    exit_when_session_gone: bool,
    /// Keep running when the session has ended
    #[arg(long)]
    no_exit_when_session_gone: bool,
    /// Be the waker of the agent that `st launch` runs in that pane, for as long as stdout has a reader
    #[arg(long, hide = true)]
    for_launch: bool,
}

impl Args {
    pub fn run(self, _: &mut Out) -> Result<()> {
        let waker = Arc::new(OnceLock::<Waker>::new());
        let stop = Stop::waking({
            let waker = waker.clone();
            move || {
                waker.get().inspect(|waker| waker.wake());
                std::thread::sleep(GRACE);
                std::process::exit(0);
            }
        })?;
        let agent = match args::parsed::<Agent>(&self.identity)? {
            Some(agent) => agent,
            None => identity::from_env()?.context("agent required — set $ST_AGENT, or name one with --identity")?,
        };
        let terminal = match self.tmux || self.tmux_socket.is_some() {
            true => Terminal::tmux(&self.session, self.tmux_socket.as_deref())?,
            false => Terminal::pty(&self.session)?,
        };
        let is_root_defaulted = self.root.is_none() && env_path("ST_ROOT").is_none();
        let store = locate::client_at(self.root)?.store().clone();
        if is_root_defaulted {
            warn_of_other_roots(&store);
        }
        let ding = Ding {
            store,
            agent,
            terminal,
            session: self.session,
            settings: Settings::from_env(),
            retry_every: Duration::from_millis(self.interval),
            // It would wake the agent for the mail that was skipped.
            tidy_every: Duration::from_millis(if self.skip_low { 0 } else { self.tidy_interval_ms }),
            refresh_every: Duration::from_millis(self.status_refresh_interval_ms),
            skips_low_priority: self.skip_low,
            unsubmitted: Default::default(),
            exits_with_session: !self.no_exit_when_session_gone,
        };

        if self.for_launch {
            signal::exit_when_reader_leaves();
            // A terminal that was opened from a pane inherits that pane's variables.
            let own = ding.store.wakes(&ding.agent)?.launched().and_then(|launched| launched.terminal);
            ensure!(own == ding.terminal.device()?, "{} does not run in the pane {}", ding.agent, ding.session);
            return ding.follow_news(&stop);
        }

        // Before the probe, which is slow, so that mail sent meanwhile counts as an arrival.
        let (arrivals, unseen) = ding.watch()?;
        waker.get_or_init(|| arrivals.waker());
        if let Err(error) = ding.terminal.probe() {
            ding::log(error);
            return Err(Exit(2).into());
        }
        ding.store.create_agent(&ding.agent)?;
        let follower = (ding.clone(), stop.clone());
        background::spawn("news", move || {
            let (ding, stop) = follower;
            ding.follow_news(&stop).unwrap_or_else(|error| ding::log(error.context("jobs will wake nobody")));
        })?;
        ding.run(arrivals, unseen, &stop);
        // The other thread may be halfway through a line.
        ding.take_keyboard();
        Ok(())
    }
}

/// A notifier on the wrong root is silent, which looks just like having no mail.
fn warn_of_other_roots(store: &Store) {
    let Some(Ok(entries)) = env_path("HOME").map(|home| home.join(".local/state").read_dir()) else { return };
    let mut roots: Vec<_> = (entries.filter_map(|entry| Some(entry.ok()?.path())))
        .filter(|path| Store::new(path).agents().is_ok_and(|agents| !agents.is_empty()))
        .map(shell_path)
        .collect();
    roots.sort();
    if roots.len() > 1 {
        note!(
            "[st ding] WARN: watching the default root {}, but several folders look like roots: {}; \
             choose one with ST_ROOT or --root",
            shell_path(store.root()),
            roots.join(", ")
        );
    }
}
