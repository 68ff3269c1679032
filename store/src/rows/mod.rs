//! Mail at a glance, for a reader who pays for every byte: `INBOX`, `SENT`, `BOARD` and a search.
//!
//! A row is one line of cells with tabs between them. After [`MAX_ROWS`], one line with no tab says
//! how many are left.

mod agents;
mod board;
mod inbox;
mod search;
mod sent;

use std::fmt::Write;

pub use board::BoardRow;
pub use inbox::InboxRow;
pub use search::SearchRow;
pub use sent::SentRow;

use crate::text::one_line;
use crate::{Document, FileName, Mailbox, Mailboxes, Message, Result, format_age};

/// The most rows that are shown at once.
pub const MAX_ROWS: usize = 50;
/// The most characters of free text in a cell.
const MAX_TEXT: usize = 100;
/// How far into a body its first line is looked for.
const BODY_START: u64 = 4096;

/// The first rows of a list.
#[derive(Debug)]
pub struct Page<Row> {
    /// The rows, in order.
    pub rows: Vec<Row>,
    /// How many more there are.
    pub left: usize,
}

impl<Row> Page<Row> {
    fn render_with(&self, cells: impl Fn(&Row) -> [String; 5], how_to_see_more: &str) -> String {
        let mut text = String::new();
        for row in &self.rows {
            let _ = writeln!(text, "{}", cells(row).map(|cell| one_line(&cell).into_owned()).join("\t"));
        }
        if self.left > 0 {
            let _ = writeln!(text, "{} more: {}", self.left, one_line(how_to_see_more));
        }
        text
    }
}

fn cut(text: &str) -> String {
    one_line(text).trim().chars().take(MAX_TEXT).collect()
}

fn age(sent: u64, now: u64) -> String {
    format_age(now.saturating_sub(sent))
}

/// A message that cannot be read keeps its row, with what its name says.
fn open(mailboxes: &Mailboxes, mailbox: Mailbox, name: &FileName) -> Result<Option<Message>> {
    mailboxes.open_listed(mailbox, name).or_else(|error| if error.is_shortage() { Err(error) } else { Ok(None) })
}

/// The subject, or else the first line that holds anything.
pub(crate) fn headline(message: &Message) -> String {
    message.subject().map(cut).filter(|subject| !subject.is_empty()).unwrap_or_else(|| first_line(&message.document))
}

pub(crate) fn first_line(document: &Document) -> String {
    let start = document.body_start(BODY_START).unwrap_or_default();
    start.lines().map(cut).find(|line| !line.is_empty()).unwrap_or_default()
}
