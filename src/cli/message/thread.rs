//! `st message thread`.

use std::io::{self, Write};

use anyhow::Result;
use serde_json::json;
use smalltalk_store::mail::Reference;
use smalltalk_store::threads::ThreadEntry;

use super::target::Target;
use crate::output::{Out, Tone, progress};
use crate::request::locate;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Indent each reply under the message that it answers
    #[arg(long)]
    tree: bool,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let client = locate::client()?;
        let (named, reference) = self.target.parse(&client)?;
        let id = client.store().resolve_id(&reference).map_err(|error| self.target.explain(error))?;
        if named.is_some() || !matches!(reference, Reference::Path { .. }) {
            client.agent(named.as_deref())?;
        }
        let mut entries = progress::during("reading headers", || client.store().thread(id))?;
        if !self.tree {
            entries.sort_by_key(|entry| entry.member.id);
        }
        if self.json {
            return Ok(out.json_array(entries.iter().map(as_json))?);
        }
        for ThreadEntry { member, from, subject, .. } in &entries {
            if self.tree {
                indent(out, member.depth)?;
            }
            let [from, subject] = [from, subject].map(|text| text.as_deref().unwrap_or_default());
            out.row(&[
                (Tone::Plain, &member.mail.name.to_string_lossy()),
                (Tone::Agent, from),
                (Tone::Plain, subject),
            ])?;
        }
        Ok(())
    }
}

/// Not a width in a format string: that cannot pass 65,535.
fn indent(out: &mut impl Write, depth: usize) -> io::Result<()> {
    static SPACES: [u8; 4096] = [b' '; 4096];
    let width = 2 * depth;
    (0..width).step_by(SPACES.len()).try_for_each(|done| out.write_all(&SPACES[..SPACES.len().min(width - done)]))
}

fn as_json(ThreadEntry { member, from, subject, parent }: &ThreadEntry) -> serde_json::Value {
    json!({
        "filename": member.mail.name,
        "ts": member.id.millis(),
        "from": from,
        "subject": subject,
        "inReplyTo": parent.map(|id| id.file_name()),
        "identity": member.mail.agent,
        "folder": member.mail.mailbox,
        "depth": member.depth,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_indent_may_be_wider_than_a_format_width() {
        let mut spaces = Vec::new();
        super::indent(&mut spaces, 100_000).unwrap();
        assert!(spaces == [b' '; 200_000]);
    }
}
