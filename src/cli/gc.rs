//! `st gc`.

use std::collections::HashSet;
use std::ffi::OsString;
use std::time::Duration;

use anyhow::{Context, Result};
use smalltalk_store::mail::Sweep;
use smalltalk_store::text::one_line;

use super::sweep;
use crate::output::{Out, note};
use crate::process::signal::Stop;
use crate::request::args::given;
use crate::request::locate;

super::group! {
    /// Sweep again and again, until interrupted
    Serve(Serve),
}

#[derive(clap::Args)]
struct Serve {
    /// The tree to sweep [default: $ST_ROOT]
    #[arg(long, value_name = "PATH", value_hint = clap::ValueHint::DirPath)]
    root: Option<OsString>,
    /// The time between sweeps, at least 0.1 [default: 2]
    #[arg(long, value_name = "SECONDS")]
    interval: Option<String>,
    /// Sweep once, then exit
    #[arg(long)]
    once: bool,
}

impl Serve {
    fn run(self, _: &mut Out) -> Result<()> {
        let seconds = given(&self.interval).map_or(Some(2.0), |text| text.parse::<f64>().ok());
        let seconds = seconds.filter(|seconds| seconds.is_finite() && *seconds > 0.0);
        let millis =
            (seconds.context("--interval must be a positive number of seconds")?.max(0.1) * 1000.0).round() as u64;
        let store = locate::client_at(self.root.filter(|root| !root.is_empty()).map(Into::into))?.plain()?;
        sweep::warn_of_suspicious_root(&store);
        if self.once {
            let sweep = store.sweep()?;
            sweep::problems(&sweep).for_each(|line| note!("{line}"));
            sweep::tell_of_kept(&store);
            note!("# gc: swept {} redundant inbox file(s)", sweep.removed.len());
            return Ok(());
        }

        let stop = Stop::on_signal()?;
        let root = store.root().to_string_lossy();
        note!("# gc serve: root={} interval={millis}ms (SIGINT/SIGTERM to stop)", one_line(&root));
        let mut reported = HashSet::new();
        loop {
            // A root that fails now may be back for the next pass.
            let sweep = store.sweep().unwrap_or_else(|error| Sweep { errors: vec![error], ..Sweep::default() });
            if !sweep.removed.is_empty() {
                note!("# gc: removed {} resurrected inbox file(s)", sweep.removed.len());
            }
            sweep::problems(&sweep).filter(|line| reported.insert(line.clone())).for_each(|line| note!("{line}"));
            sweep::tell_of_kept(&store);
            if stop.sleep(Duration::from_millis(millis)) {
                note!("# gc serve: stopped");
                return Ok(());
            }
        }
    }
}
