//! `st mcp`: the Model Context Protocol over stdio.
//!
//! `rmcp` answers requests on the main thread. Whatever blocks has a thread of its own: reading
//! stdin, pushing mail, the timers and the signals.

pub mod catalog;
mod channel;
mod failure;
mod schema;
mod server;
mod stdio;
mod tools;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use smalltalk_store::client::Session;
use smalltalk_store::holds::Parting;

use crate::agent::presence;
use crate::agent::tidy::{self, Tidy};
use crate::process::background::spawn;
pub use catalog::Offer;
use channel::Channel;
use failure::log;
use server::Server;
use stdio::{Output, Stdio};
pub use tools::Tools;

/// How long the end waits for a line that is being written.
const LAST_LINE: Duration = Duration::from_secs(1);

/// One run of the server. Clones go to its threads.
#[derive(Clone)]
pub struct Run {
    tools: Tools,
    output: Arc<Output>,
    has_channel: bool,
    offer: Offer,
    session: Arc<Session>,
}

impl Run {
    pub fn new(tools: Tools, has_channel: bool, has_all_tools: bool) -> Self {
        let offer = match (has_all_tools, has_channel) {
            (true, _) => Offer::All,
            (false, true) => Offer::Channel,
            (false, false) => Offer::Plain,
        };
        let session = Arc::new(Session::new(tools.client.clone(), tools.agent.clone()));
        Self { session, tools, output: Arc::default(), has_channel, offer }
    }

    /// Serves until stdin ends.
    pub fn serve(&self) -> Result<()> {
        return_large_buffers();
        let channel = self.has_channel.then(|| Channel::new(self.tools.clone(), self.output.clone()));
        presence::begin(&self.session, None)?;
        if let Some(channel) = channel.clone() {
            let tools = self.tools.clone();
            spawn("timers", move || report_drift(&tools, &channel))?;
        }

        run(Server { tools: Some((self.tools.clone(), self.offer)), channel }, self.output.clone())
    }

    /// Ends the agent's session and the process, whatever its other threads wait for.
    pub fn exit(&self) -> ! {
        presence::end(&self.session, &self.tools.client, Parting::Stopped);
        let _no_more_lines = self.output.seize(LAST_LINE);
        std::process::exit(0)
    }
}

/// Serves no tools until stdin ends. A server that exited would show as an error in the harness.
pub fn serve_nobody() -> Result<()> {
    run(Server { tools: None, channel: None }, Arc::default())
}

fn run(server: Server, output: Arc<Output>) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
    let transport = Stdio::start(output)?;
    runtime.context("cannot start the MCP server")?.block_on(async {
        rmcp::service::serve_directly(server, transport, None).waiting().await.context("the MCP server failed")
    })?;
    Ok(())
}

fn report_drift(tools: &Tools, channel: &Channel) {
    let mut tidy = Tidy::default();
    loop {
        std::thread::sleep(tidy::CHECK_EVERY);
        tidy.check(tools.store(), &tools.agent, |drift| channel.report_drift(&drift)).unwrap_or_else(log);
    }
}

/// glibc raises this threshold whenever a large block is freed, and from then on keeps such blocks,
/// so one large request would stay in memory for ever. Setting it turns that off.
fn return_large_buffers() {
    #[cfg(target_env = "gnu")]
    #[allow(unsafe_code)]
    // SAFETY: `mallopt` takes two integers, and locks the allocator while it stores one.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10);
    }
}
