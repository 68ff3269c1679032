//! Holding a session of an agent, as `st run` and `st mcp` do.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use smalltalk_store::client::Session;
use smalltalk_store::holds::{Parting, Run};
use smalltalk_store::status::REFRESH_EVERY;
use smalltalk_store::{Client, Error};

use crate::process::{background, exit};

/// A run that was killed a moment ago may take this long to be seen gone.
const DYING: Duration = Duration::from_secs(2);
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(10);

/// Begins `session`, and keeps the agent's status fresh from now on. Fails if it is a `run`, and the agent has another.
pub fn begin(session: &Arc<Session>, run: Option<Run>) -> Result<()> {
    let start = Instant::now();
    while let Err(error) = session.begin(run) {
        match error {
            Error::Running(_) if start.elapsed() < DYING => std::thread::sleep(LOOK_AGAIN_AFTER),
            Error::Running(_) | Error::Retired(_) => return Err(error.into()),
            _ => {
                let agent = session.agent();
                exit::complain(format_args!(
                    "{agent}'s session is not recorded, so its claims last 15 minutes: {error}"
                ));
                break;
            }
        }
    }
    keep_fresh(session)
}

/// Keeps the agent's status from going stale, from now on.
pub fn keep_fresh(session: &Arc<Session>) -> Result<()> {
    let session = session.clone();
    background::spawn("status", move || {
        loop {
            std::thread::sleep(REFRESH_EVERY);
            session.refresh().unwrap_or_else(exit::complain);
        }
    })
}

/// Ends `session`. If it was the agent's last, the agent goes offline, and its claims and locks end.
pub fn end(session: &Session, client: &Client, parting: Parting) {
    session.end(parting).unwrap_or_else(exit::complain);
    client.tidy_holds().iter().for_each(exit::complain);
}
