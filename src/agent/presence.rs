//! Holding a session of an agent, as `st run` and `st mcp` do.

use std::sync::Arc;

use anyhow::Result;
use smalltalk_store::Client;
use smalltalk_store::client::Session;
use smalltalk_store::status::REFRESH_EVERY;

use crate::process::{background, exit};

/// Begins `session`, and keeps the agent's status fresh from now on.
pub fn begin(session: &Arc<Session>) -> Result<()> {
    if let Err(error) = session.begin() {
        let agent = session.agent();
        exit::complain(format_args!("{agent}'s session is not recorded, so its claims last 15 minutes: {error}"));
    }
    let session = session.clone();
    background::spawn("status", move || {
        loop {
            std::thread::sleep(REFRESH_EVERY);
            session.refresh().unwrap_or_else(exit::complain);
        }
    })
}

/// Ends `session`. If it was the agent's last, the agent goes offline, and its claims and locks end.
pub fn end(session: &Session, client: &Client) {
    session.end().unwrap_or_else(exit::complain);
    client.tidy_holds().iter().for_each(exit::complain);
}
