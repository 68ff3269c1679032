//! What needs a person. The snags come from the threads' index, so that no second one is kept.

use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant, SystemTime};

use smalltalk_store::needs::{Needs, StateWatch};
use smalltalk_store::plan::Snags;
use smalltalk_store::{Client, Result, unix_millis};

use super::rest_after;
use crate::top::model::Update;

/// Whoever sends snags also wakes `watch`.
pub(super) fn follow(client: &Client, mut watch: StateWatch, news: &Receiver<Snags>, tell: &dyn Fn(Update)) {
    let Ok(mut snags) = news.recv() else { return };
    let mut last = Ok(Vec::new());
    loop {
        let start = Instant::now();
        watch.catch_up();
        snags = news.try_iter().last().unwrap_or(snags);
        let needs = gather(client, &snags);
        let next_change = needs.as_ref().ok().and_then(|needs| needs.next_change);
        let rows = needs.map(|needs| needs.rows).map_err(|error| error.to_string());
        if rows != last {
            tell(rows.clone().map_or_else(Update::Trouble, Update::Needs));
        }
        last = rows;
        rest_after(start);
        watch.wait(next_change.map(|time| Duration::from_millis(time.saturating_sub(unix_millis(SystemTime::now())))));
    }
}

fn gather(client: &Client, snags: &Snags) -> Result<Needs> {
    match client.is_through_mount() {
        true => client.needs(),
        false => client.store().needs(&client.reader()?, snags, unix_millis(SystemTime::now())),
    }
}
