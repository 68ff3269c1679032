//! `st wait`.

use std::io::Write;

use anyhow::Result;
use smalltalk_store::mail::Reference;
use smalltalk_store::parse_duration;

use crate::output::{Out, body};
use crate::process::exit::TIMED_OUT;
use crate::request::args::given;
use crate::request::locate;

#[derive(clap::Args)]
pub struct Args {
    /// Whose inbox [default: $ST_AGENT]
    #[arg(value_name = "agent")]
    agent: Option<String>,
    /// Wait for someone else's reply to this message, or to your job of this name, instead, in any mailbox, and print it
    #[arg(long, value_name = "FILE")]
    reply_to: Option<String>,
    /// Wait until this message, or your job of this name, is archived instead, and print where it is
    #[arg(long, value_name = "FILE", conflicts_with = "reply_to")]
    done: Option<String>,
    /// Give up after this long, as in 30s or 5m, with exit code 124
    #[arg(long, value_name = "DURATION")]
    timeout: Option<String>,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let timeout = given(&self.timeout).map(parse_duration).transpose()?;
        let client = locate::client()?;
        let parent = given(&self.reply_to).map(|word| locate::sent_message(&client, word)).transpose()?;
        let done = given(&self.done).map(|word| locate::sent_message(&client, word)).transpose()?;
        if let Some(reference) = done {
            let named = given(&self.agent).map(|name| client.agent(Some(name))).transpose()?;
            let owner =
                named.as_ref().or(if let Reference::Path { owner, .. } = &reference { owner.as_ref() } else { None });
            let mail =
                client.store().wait_until_archived(&client.store().resolve(&reference, owner)?, owner, timeout)?;
            return Ok(writeln!(out, "{}", mail.ok_or(TIMED_OUT)?)?);
        }
        let Some(parent) = parent else {
            let mail = client.store().wait_for_mail(&client.agent(given(&self.agent))?, timeout)?;
            return if mail.is_empty() {
                Err(TIMED_OUT.into())
            } else {
                Ok(out.names(mail.iter().map(|mail| &mail.name))?)
            };
        };
        if self.agent.is_some() {
            client.agent(given(&self.agent))?;
        }
        let reply = client.store().wait_for_reply(client.store().resolve_id(&parent)?, timeout)?.ok_or(TIMED_OUT)?;
        body::print_lines(out, &reply.document.untyped())
    }
}
