//! A search's newest matches, each with a line that shows why it matched.

use std::ops::ControlFlow;
use std::path::PathBuf;

use super::{MAX_ROWS, MAX_TEXT, Page, cut};
use crate::mail::Query;
use crate::text::{composed, fold};
use crate::{Day, Mail, Message, MessageId, Result, Store};

/// How many characters are shown before a word that lies far into its line.
const LEAD_IN: usize = 30;

/// A message that holds the words.
#[derive(Clone, Debug)]
pub struct SearchRow {
    /// Where it is.
    pub mail: Mail,
    /// The send time, in Unix milliseconds.
    pub ts: u64,
    /// The `from` text.
    pub from: Option<String>,
    /// The subject.
    pub subject: Option<String>,
    /// The first line of the body that holds one of the words, or else the subject or tag that does.
    pub line: String,
}

impl Page<SearchRow> {
    /// The messages that [`Store::search`] finds for `words`, newest first, without the first `skip`.
    pub fn of_search(store: &Store, words: &[String], skip: usize) -> Result<Self> {
        let found = store.search(&Query { words: words.to_vec(), ..Query::default() })?;
        if let Some(shortage) = found.errors.into_iter().find(|error| error.is_shortage()) {
            return Err(shortage);
        }
        let sent = |mail: &Mail| mail.name.message_id().map_or_else(|| store.envelope(mail).ts, MessageId::millis);
        let mut order: Vec<_> = found.mail.iter().map(sent).zip(0..).collect();
        order.sort_unstable();
        let words: Vec<_> = words.iter().map(|word| fold(word)).collect();
        let row = |&(ts, position): &(u64, usize)| {
            let mail = &found.mail[position];
            let message = store.open(mail).ok().flatten();
            let message = message.as_ref();
            SearchRow {
                mail: message.map_or(mail, |message| &message.mail).clone(),
                ts,
                from: message.and_then(Message::from).map(cut),
                subject: message.and_then(Message::subject).map(cut),
                line: message.and_then(|message| matching_line(message, &words)).unwrap_or_default(),
            }
        };
        let rows = order.iter().rev().skip(skip).take(MAX_ROWS).map(row).collect();
        Ok(Self { rows, left: order.len().saturating_sub(skip).saturating_sub(MAX_ROWS) })
    }

    /// The path that `path_of` gives, date, sender, subject and line.
    pub fn render(&self, path_of: impl Fn(&Mail) -> PathBuf, how_to_see_more: &str) -> String {
        let cells = |SearchRow { mail, ts, from, subject, line }: &SearchRow| {
            let (from, subject) = (from.as_deref().unwrap_or("unknown"), subject.as_deref().unwrap_or("-"));
            let path = path_of(mail).to_string_lossy().into();
            [path, Day::of(*ts).to_string(), from.into(), subject.into(), line.clone()]
        };
        self.render_with(cells, how_to_see_more)
    }
}

fn matching_line(message: &Message, words: &[String]) -> Option<String> {
    let mut window = String::new();
    let in_body = message.document.for_each_text(|text| {
        // The end of the last piece stays, for a word that spans two.
        window.drain(..window.floor_char_boundary(window.len().saturating_sub(1024)));
        window.push_str(text);
        window.lines().find_map(|line| around_a_word(line, words)).map_or(ControlFlow::Continue(()), ControlFlow::Break)
    });
    in_body.ok()?.break_value().or_else(|| {
        let tags = message.header()?.tags().iter().map(String::as_str);
        message.subject().into_iter().chain(tags).find_map(|text| around_a_word(text, words))
    })
}

/// As much of `line` as fits in a cell, such that one of `words` is in it.
fn around_a_word(line: &str, words: &[String]) -> Option<String> {
    let line = line.trim();
    let folded = fold(line);
    let (start, word) = words.iter().filter_map(|word| Some((folded.find(word)?, word))).min()?;
    if line.chars().count() <= MAX_TEXT {
        return Some(cut(line));
    }
    // Only a composed line has its characters where the folded one has.
    let line = composed(line);
    let before = folded[..start].chars().count();
    let skipped = if before + word.chars().count() > MAX_TEXT { before.saturating_sub(LEAD_IN) } else { 0 };
    Some(cut(&line.chars().skip(skipped).take(MAX_TEXT).collect::<String>()))
}
