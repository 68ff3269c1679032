//! `st mcp`.

use anyhow::Result;
use smalltalk_store::{Agent, MessageId};

use crate::mcp::{self, Run, Tools};
use crate::output::{Out, note};
use crate::process::signal::Stop;
use crate::request::{identity, locate};

#[derive(clap::Args)]
pub struct Args {
    /// Also push each new message to the client, and offer st_msg_reply
    #[arg(long)]
    channel: bool,
    /// Also offer replies, status, the inbox summary, search, claims and locks
    #[arg(long)]
    all_tools: bool,
}

impl Args {
    pub fn run(self, _: &mut Out) -> Result<()> {
        let named = identity::from_env()?;
        let agent = match &named {
            Some(agent) => agent.clone(),
            None if std::env::var_os("ST_ANONYMOUS").is_some_and(|value| value == "0") => return mcp::serve_nobody(),
            None => Agent::new(&format!("anon-{}", MessageId::fresh()?.rand6()))?,
        };
        let client = locate::open(None)?.acting_as(agent.clone());
        // An install that approves our tools in advance sets this, since no launch does.
        let keeps_desk_rules = std::env::var_os("ST_DESK_RULES").is_some_and(|value| value == "1");
        let tools = Tools { client: if keeps_desk_rules { client.seated()? } else { client }, agent };
        let run = Run::new(tools.clone(), self.channel, self.all_tools);
        let signalled = run.clone();
        Stop::waking(move || signalled.exit())?;

        match named {
            Some(_) => _ = tools.client.me()?,
            None => {
                tools.client.store().create_agent(&tools.agent)?;
                note!("[smalltalk] acting as {}; set ST_AGENT to keep one name across runs", tools.agent);
            }
        }
        run.serve()?;
        run.exit()
    }
}
