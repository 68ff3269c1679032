//! `st sync`.

mod report;
mod watch;

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use smalltalk_store::records::RECORDS;
use smalltalk_store::replica::Extent;
use smalltalk_store::text::one_line;
use smalltalk_store::{Dir, Store, parse_duration};

use crate::output::{Out, note};
use crate::process::exit::{Exit, complain};
use crate::process::signal::Stop;
use crate::request::args::{given, suggest};
use crate::request::locate;
use crate::sync::{Direction, Link, Location, Peers, Rsync};
use report::Reporter;

const BOTH: &[Direction] = &[Direction::Push, Direction::Pull];
const DEFAULT_INTERVAL: Duration = Duration::from_secs(30);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Args {
    /// What to do; with none, push to every peer and pull from it. `mark` says that another tool syncs this root
    #[arg(value_name = "verb", value_parser = suggest(["push", "pull", "sweep", "mark"]))]
    verb: Option<String>,
    /// A name from `st peer ls`, a host, user@host:path or local:path
    #[arg(value_name = "peer", allow_hyphen_values = true)]
    peer: Option<String>,
    /// Every peer in peers.yaml; the default with no verb
    #[arg(long)]
    all: bool,
    /// Keep running: push soon after each change, and pull on an interval
    #[arg(long)]
    watch: bool,
    /// How often --watch pulls [default: 30s]
    #[arg(long, value_name = "DURATION")]
    interval: Option<String>,
    /// Give up on a peer that is silent for this long [default: 60s]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<String>,
    /// Let --watch run on while peers.yaml lists nobody, as a service should
    #[arg(long)]
    wait_for_peers: bool,
    /// Print a systemd user unit (on macOS, a launchd job) that runs this --watch, and run nothing
    #[arg(long)]
    print_unit: bool,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let directions = self.directions()?;
        let interval = duration("--interval", &self.interval)?.unwrap_or(DEFAULT_INTERVAL);
        let rsync = Rsync::new(duration("--timeout", &self.timeout)?.unwrap_or(DEFAULT_TIMEOUT));
        let peer = given(&self.peer).map(Peers::resolve).transpose()?;
        let store = locate::client()?.plain()?;
        if self.print_unit {
            return watch::print_unit(&self, &store, out);
        }
        super::sweep::warn_of_suspicious_root(&store);
        match directions {
            [] if given(&self.verb) == Some("mark") => mark(&store),
            [] => super::sweep::sweep_and_report(&store),
            _ if self.watch => watch::run(&store, peer, directions, &rsync, interval, self.wait_for_peers),
            _ => sync_once(&store, peer, directions, &rsync),
        }
    }

    /// None for a sweep or a mark.
    fn directions(&self) -> Result<&'static [Direction]> {
        let (verb, has_peer) = (given(&self.verb), given(&self.peer).is_some());
        if let Some(word) = given(&self.peer).filter(|word| word.starts_with('-')) {
            bail!("unknown flag: {word} (or an invalid peer: a spec cannot start with -)");
        }
        ensure!(self.watch || !self.print_unit, "--print-unit requires --watch");
        ensure!(self.watch || !self.wait_for_peers, "--wait-for-peers requires --watch");
        ensure!(self.watch || given(&self.interval).is_none(), "--interval requires --watch");
        match verb {
            None if has_peer => bail!("no verb. Use push|pull|sweep|--all|--watch"),
            None => Ok(BOTH),
            Some("sweep") if self.all => bail!("--all is not meaningful for sweep"),
            Some("sweep") if has_peer => bail!("sweep takes no <peer> argument"),
            Some("sweep") if self.watch => bail!("--watch is not meaningful for sweep; `st gc serve` keeps sweeping"),
            Some("sweep") => Ok(&[]),
            Some("mark") if self.all || self.watch || has_peer => bail!("mark takes no <peer>, --all or --watch"),
            Some("mark") => Ok(&[]),
            Some("push" | "pull") if self.all && has_peer => bail!("--all takes no <peer> argument"),
            Some(verb @ ("push" | "pull")) if !(self.all || self.watch || has_peer) => {
                bail!("<peer> required for {verb}")
            }
            Some("push") => Ok(&[Direction::Push]),
            Some("pull") => Ok(&[Direction::Pull]),
            Some(verb) if self.all => bail!("--all does not pair with verb: {verb}"),
            Some(verb) => bail!("unknown verb: {verb}. Use push|pull|sweep|--all|--watch"),
        }
    }
}

fn mark(store: &Store) -> Result<()> {
    let root = Location::Local(store.root().into());
    ensure!(Dir::open(store.root())?.is_some(), "no ST_ROOT to mark: {root}; make it, or sync it first");
    match store.mark()? {
        true => note!("# marked {root} as synced; have your sync tool carry its {RECORDS}/ too"),
        false => note!("# {root} is marked as synced already"),
    }
    Ok(())
}

fn duration(flag: &str, value: &Option<String>) -> Result<Option<Duration>> {
    let duration = given(value).map(parse_duration).transpose()?;
    ensure!(duration != Some(Duration::ZERO), "{flag} must be at least 1s");
    Ok(duration)
}

/// With `peer`, or else with every configured peer in turn.
fn sync_once(store: &Store, peer: Option<Location>, directions: &[Direction], rsync: &Rsync) -> Result<()> {
    let halted = rsync.clone();
    Stop::waking(move || halted.halt())?;
    let reporter = Reporter::default();
    let sync_with = |peer: Location| {
        let (link, mut has_worked) = (Link::new(store, peer.clone(), rsync.clone(), directions), true);
        let mut push = None;
        for &direction in directions.iter().take_while(|_| !rsync.is_halted()) {
            note!("# {direction}: {}", link.route(direction));
            let outcome = link.transfer(direction, &Extent::default(), &|_| false);
            super::sweep::tell_of_kept(store);
            reporter.once(&peer, direction, &outcome);
            has_worked &= outcome.errors.is_empty();
            push = push.or((direction == Direction::Push).then_some(outcome));
        }
        let answers = push.filter(|_| !rsync.is_halted()).and_then(|push| link.push_answers(&push));
        if let Some(outcome) = answers.filter(|outcome| !outcome.errors.is_empty()) {
            reporter.once(&peer, Direction::Push, &outcome);
            has_worked = false;
        }
        has_worked
    };
    let mut has_worked = true;
    if let Some(peer) = peer {
        has_worked = sync_with(peer);
    } else {
        let peers = Peers::load()?;
        let verb = if let [direction] = directions { format!("{direction} ") } else { String::new() };
        for peer in peers.at_least_one()?.iter().take_while(|_| !rsync.is_halted()) {
            note!("# === {verb}peer: {} ===", one_line(&peer.spec));
            has_worked &= peers.locate(&peer.spec).map_err(complain).is_ok_and(sync_with);
        }
    }
    if has_worked && !rsync.is_halted() { Ok(()) } else { Err(Exit(1).into()) }
}
