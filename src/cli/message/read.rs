//! `st message read`.

use std::io::Write;

use anyhow::Result;
use smalltalk_store::header::{CC, FROM, IN_REPLY_TO, PRIORITY, SUBJECT, TAGS};
use smalltalk_store::text::one_line;
use smalltalk_store::{Agent, Mail, Mailbox, Message};

use super::target::Target;
use crate::output::{Out, Palette, Tone, body, heading, note};
use crate::request::locate;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Print the file's exact bytes
    #[arg(long, conflicts_with = "json")]
    raw: bool,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
    /// Look in the archive first
    #[arg(long)]
    archive: bool,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let client = locate::client()?;
        let (agent, name) = self.target.in_mailboxes(&client)?;
        let first = if self.archive { Mailbox::Archive } else { Mailbox::Inbox };
        let mailboxes = client.store().mailboxes(&agent)?;
        let message = mailboxes.read(&name, first)?;
        if self.raw {
            return body::print_raw(out, &message.document);
        }
        print(out, &message, &mailboxes.locate_attachments(&name)?, self.json)
    }
}

/// Prints the body on stdout and the rest on stderr, or all of it as JSON.
pub fn print(out: &mut Out, message: &Message, attachments: &[Mail], as_json: bool) -> Result<()> {
    if as_json {
        return Ok(out.json(&message.located().with_attachments(attachments))?);
    }
    print_header(message);
    body::print(out, &message.document)?;
    print_attachments(out, attachments)
}

pub fn print_attachments(out: &mut Out, attachments: &[Mail]) -> Result<()> {
    out.flush()?;
    attachments.iter().for_each(|mail| heading(format_args!("# attachment: {mail}")));
    Ok(())
}

fn print_header(message: &Message) {
    let Mail { agent, mailbox, name } = &message.mail;
    let Some(header) = message.header() else {
        let why = if message.is_outside() { "outside: non-canonical filename" } else { "untyped: no frontmatter" };
        return heading(format_args!("# {mailbox}/{name} ({why})"));
    };
    heading(format_args!("# {mailbox}/{name}"));
    let palette = Palette::for_stderr();
    let row = |key: &str, value: &str| {
        if !value.is_empty() {
            note!("{:13}{}", palette.paint(Tone::Strong, format!("{key}:")), one_line(value));
        }
    };
    row("to", &format!("{agent}  (derived from path)"));
    row("ts", &format!("{}  (derived from filename)", message.millis()));
    for key in [FROM, SUBJECT, IN_REPLY_TO] {
        row(key, header.get(key).unwrap_or_default());
    }
    row(CC, &header.cc().iter().map(Agent::as_str).collect::<Vec<_>>().join(","));
    row(TAGS, &header.tags().join(","));
    row(PRIORITY, header.get(PRIORITY).unwrap_or_default());
    note!("");
}
