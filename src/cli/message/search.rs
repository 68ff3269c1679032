//! `st message search`.

use anyhow::{Result, ensure};
use smalltalk_store::mail::Query;
use smalltalk_store::{Day, Store};

use super::Placed;
use crate::output::{Out, Tone, note, progress};
use crate::request::args::{given, parsed, since, tags, time};
use crate::request::locate;

#[derive(clap::Args)]
pub struct Args {
    /// Words that must all occur in the subject, the tags or the body, in any letter case
    #[arg(value_name = "words")]
    words: Vec<String>,
    /// Only mail from this sender
    #[arg(long, value_name = "ID")]
    from: Option<String>,
    #[command(flatten)]
    options: Options,
}

// What `search` and `sent` share.
#[derive(clap::Args)]
pub struct Options {
    /// Only mail to this recipient
    #[arg(long, value_name = "ID")]
    to: Option<String>,
    /// Only mail with this tag; may be repeated
    #[arg(long, value_name = "T")]
    tag: Vec<String>,
    /// Only mail sent at this time or later: Unix ms, a duration such as 2d, a date, today or yesterday
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Only mail sent at this time or earlier; a day counts to its end
    #[arg(long, value_name = "WHEN")]
    until: Option<String>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let words = self.words.iter().flat_map(|text| text.split_whitespace()).map(String::from).collect();
        let query = Query { words, from: given(&self.from).map(String::from), ..self.options.query()? };
        ensure!(query != Query::default(), "<words> is required");
        self.options.print(out, &locate::store()?, &query, true)
    }
}

impl Options {
    pub fn query(&self) -> Result<Query> {
        let since = since(&self.since)?;
        let until = time(&self.until, Day::end, "--until must be a unix-ms integer")?;
        Ok(Query { to: parsed(&self.to)?, tags: tags(&self.tag), since, until, ..Query::default() })
    }

    pub fn print(&self, out: &mut Out, store: &Store, query: &Query, with_sender: bool) -> Result<()> {
        let found = progress::during("searching", || store.search(query))?;
        found.errors.iter().for_each(|error| note!("# skipped: {error}"));
        let matches = found.mail.iter().map(|mail| Placed::of(store, mail));
        if self.json {
            return Ok(out.json_array(matches)?);
        }
        for Placed { envelope, identity, .. } in matches {
            let name = (Tone::Plain, &*envelope.filename.to_string_lossy());
            let from = (Tone::Agent, envelope.from.as_deref().unwrap_or_default());
            let to = (Tone::Agent, identity.as_str());
            let subject = (Tone::Plain, envelope.subject.as_deref().unwrap_or_default());
            if with_sender { out.row(&[name, from, to, subject]) } else { out.row(&[name, to, subject]) }?;
        }
        Ok(())
    }
}
