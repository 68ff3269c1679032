//! Who holds which job and which lock.

use std::time::Duration;

use smalltalk_store::claims::{Claim, Holdings};
use smalltalk_store::text::{clip, one_line};
use smalltalk_store::{Client, Hold, Mail, Mailbox, Result};

use crate::top::model::{Held, Update};

/// A hold ends by the clock or with a process, and neither changes the tree.
const LOOK_EVERY: Duration = Duration::from_secs(1);

pub(super) fn follow(client: &Client, tell: &dyn Fn(Update)) {
    let mut last = Ok(Vec::new());
    loop {
        // With no mount running, nobody else may be there to fail a job or to mark a killed agent offline.
        let _ = client.tidy_holds();
        let now = gather(client).map_err(|error| error.to_string());
        if now != last {
            tell(now.clone().map_or_else(Update::Trouble, Update::Holds));
        }
        last = now;
        std::thread::sleep(LOOK_EVERY);
    }
}

/// The jobs, and then the locks.
fn gather(client: &Client) -> Result<Vec<Held>> {
    let Holdings { claims, locks, .. } = client.holdings()?;
    let held = |hold: Hold, what| Held { holder: hold.holder, since: hold.since, attempt: hold.attempt, what };
    let jobs = claims.into_iter().map(|Claim { queue, filename, hold, .. }| {
        let name = filename.message_id().map_or_else(|| filename.to_string(), |id| id.rand6().to_string());
        let subject =
            client.store().envelope(&Mail { agent: queue.clone(), mailbox: Mailbox::Inbox, name: filename }).subject;
        let text = hold.note.clone().or(subject).unwrap_or_default();
        let machine = Hold::remark_on(hold.machine.as_deref());
        held(hold, format!("job  {queue}/{name}{machine} {}", one_line(clip(&text, 255))))
    });
    Ok(jobs.chain(locks.into_iter().map(|lock| held(lock.hold, format!("lock {}", lock.name)))).collect())
}
