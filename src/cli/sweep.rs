//! `st sweep`.

use anyhow::Result;
use smalltalk_store::Store;
use smalltalk_store::mail::Sweep;
use smalltalk_store::text::counted;

use crate::output::{Out, note, progress};
use crate::request::locate;

#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, _: &mut Out) -> Result<()> {
        let store = locate::client()?.plain()?;
        warn_of_suspicious_root(&store);
        sweep_and_report(&store)
    }
}

pub fn warn_of_suspicious_root(store: &Store) {
    if let Some(suspicion) = store.suspicion() {
        note!("{suspicion}");
    }
}

pub fn sweep_and_report(store: &Store) -> Result<()> {
    let sweep = progress::during("sweeping", || store.sweep())?;
    // Without the notices a peer sends trimmed mail again, and it is swept.
    let _ = store.post_trim_notices();
    if !sweep.removed.is_empty() {
        note!("# sweep: removed {}", counted(sweep.removed.len(), "redundant inbox file"));
    }
    sweep.mended.iter().for_each(|mended| note!("# sweep: {mended}"));
    problems(&sweep).for_each(|line| note!("{line}"));
    tell_of_kept(store);
    Ok(())
}

/// Says where each text is that was kept, once on this machine.
pub fn tell_of_kept(store: &Store) {
    store.take_untold_kept().iter().for_each(|kept| note!("# sync: {kept}"));
}

/// A line for each conflict and each error of a sweep.
pub fn problems(sweep: &Sweep) -> impl Iterator<Item = String> {
    let conflicts =
        sweep.conflicts.iter().map(|mail| format!("# sweep: conflict: {mail} differs from its archive copy"));
    conflicts.chain(sweep.errors.iter().map(|error| format!("# sweep: {error}")))
}
