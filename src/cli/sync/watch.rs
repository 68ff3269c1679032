//! `st sync --watch`, and its unit.

use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use smalltalk_store::{Place, Store, format_age};

use super::Args;
use super::report::Reporter;
use crate::output::{Out, note};
use crate::process::exit::complain;
use crate::process::signal::Stop;
use crate::request::args::given;
use crate::service::unit::Unit;
use crate::sync::{Direction, Location, Peers, Rsync, Watch, anchored};

/// With `peer`, or else with whoever `peers.yaml` lists from one interval to the next.
pub fn run(
    store: &Store,
    peer: Option<Location>,
    directions: &[Direction],
    rsync: &Rsync,
    interval: Duration,
    waits_for_peers: bool,
) -> Result<()> {
    if peer.is_none() && !waits_for_peers {
        Peers::load()?.at_least_one()?;
    }
    store.make_dir(&Place::Root)?;
    let watch = Watch::new(store, rsync, directions, interval)?;
    let (halted, waker) = (rsync.clone(), watch.waker());
    Stop::waking(move || {
        halted.halt();
        waker.wake();
    })?;
    let root = Location::Local(store.root().into());
    note!("# sync: watching {root} every {} (SIGINT/SIGTERM to stop)", format_age(interval.as_millis() as u64));

    let (reporter, mut last_errors) = (Reporter::default(), Vec::new());
    let peers = || peer.clone().map(|peer| vec![peer]).or_else(|| configured(&mut last_errors));
    watch.run(peers, &|report| {
        crate::cli::sweep::tell_of_kept(store);
        reporter.watched(report);
    })?;
    note!("# sync: stopped");
    Ok(())
}

/// The peers that make sense, or `None` if the file does not. Complains of what is newly wrong.
fn configured(last_errors: &mut Vec<String>) -> Option<Vec<Location>> {
    let mut errors = Vec::new();
    let mut keep = |error: anyhow::Error| errors.push(format!("{error:#}"));
    let locations = Peers::load().map_err(&mut keep).ok().map(|peers| {
        let listed = peers.at_least_one().map_err(&mut keep).unwrap_or_default();
        listed.iter().filter_map(|peer| peers.locate(&peer.spec).map_err(&mut keep).ok()).collect()
    });
    errors.iter().filter(|error| !last_errors.contains(error)).for_each(complain);
    *last_errors = errors;
    locations
}

pub fn print_unit(args: &Args, store: &Store, out: &mut Out) -> Result<()> {
    let peer = given(&args.peer).map(anchored).transpose()?;
    let mut words = vec!["sync"];
    words.extend(given(&args.verb).into_iter().chain(peer.as_deref()).chain(["--watch"]));
    // A service that ended for want of peers would only be started again.
    words.extend(peer.is_none().then_some("--wait-for-peers"));
    for (flag, value) in [("--interval", &args.interval), ("--timeout", &args.timeout)] {
        words.extend(given(value).into_iter().flat_map(|value| [flag, value]));
    }
    let unit = Unit::new("smalltalk sync", store, words)?.with_path("ST_CONFIG", &Peers::folder()?)?;
    // Only `st` gets the signal, and ends its transfers itself.
    let unit = unit.with_inherited("RSYNC_RSH").with_setting("KillMode=mixed");
    Ok(write!(out, "{}", unit.render()?)?)
}
