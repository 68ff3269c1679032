//! The selected thread as lines of text with a cursor. Only the messages near the cursor are read,
//! so a thread of any length opens at once.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use smalltalk_store::threads::Excerpt;
use smalltalk_store::{Header, Message, MessageId, Priority, Store};

use super::model::Thread;
use super::text::wrap;

const MAX_BODY: u64 = 256 << 10;
const MAX_PAGES: usize = 256;

pub struct Transcript {
    store: Store,
    thread: Arc<Thread>,
    /// A message and one of its lines. `None` follows the newest message.
    cursor: Option<(MessageId, usize)>,
    /// The row of the pane on which the cursor would like to be.
    row: usize,
    width: usize,
    pages: HashMap<usize, Rc<Page>>,
}

/// A message, wrapped to the pane.
pub struct Page {
    pub from: String,
    pub priority: Option<Priority>,
    pub lines: Vec<Text>,
}

pub enum Text {
    Heading,
    Subject(String),
    Attachment(String),
    Body(String),
    Gap,
}

/// A line of a message, both by position.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Spot {
    pub message: usize,
    pub line: usize,
}

impl Transcript {
    pub fn new(store: &Store, thread: Arc<Thread>) -> Self {
        Self { store: store.clone(), thread, cursor: None, row: 0, width: 80, pages: HashMap::new() }
    }

    pub fn thread(&self) -> &Arc<Thread> {
        &self.thread
    }

    /// Shows a newer state of the same thread, with the cursor where it was.
    pub fn update(&mut self, thread: Arc<Thread>) {
        if !Arc::ptr_eq(&self.thread, &thread) {
            self.thread = thread;
            self.pages.clear();
        }
    }

    pub fn page(&mut self, message: usize) -> Rc<Page> {
        if self.pages.len() > MAX_PAGES {
            self.pages.clear();
        }
        if let Some(page) = self.pages.get(&message) {
            return page.clone();
        }
        let page = Rc::new(self.read(message));
        self.pages.insert(message, page.clone());
        page
    }

    fn open(&self, message: usize) -> Excerpt {
        Excerpt(self.thread.messages.get(message).and_then(|(_, mail)| self.store.open(mail).ok()?))
    }

    fn read(&self, message: usize) -> Page {
        let excerpt = self.open(message);
        let header = excerpt.0.as_ref().and_then(Message::header);
        let mut lines = vec![Text::Heading];
        // The pane's title has the thread's subject, which most replies only repeat.
        let subject = excerpt.subject().filter(|subject| !repeats(subject, &self.thread.subject));
        lines.extend(subject.iter().flat_map(|subject| wrap(subject, self.width)).map(Text::Subject));
        let files = self.thread.messages.get(message).into_iter().flat_map(|(id, _)| self.thread.attachments_of(*id));
        lines.extend(files.map(|name| Text::Attachment(name.to_string().chars().skip(MessageId::LEN + 1).collect())));
        let body = excerpt.body(MAX_BODY);
        let first_copy = header.and_then(Header::copy_of).and_then(|id| self.thread.position(id));
        let is_repeat = first_copy.is_some_and(|first| first < message && self.open(first).body(MAX_BODY) == body);
        let body = if is_repeat { "(the same text)" } else { body.trim_matches('\n') };
        lines.extend(body.lines().flat_map(|line| wrap(line, self.width)).map(Text::Body));
        lines.extend((message + 1 < self.thread.messages.len()).then_some(Text::Gap));
        Page { from: excerpt.from().into(), priority: header.and_then(Header::priority), lines }
    }

    pub fn cursor(&mut self) -> Spot {
        let newest = self.thread.messages.len().saturating_sub(1);
        let held = self.cursor.and_then(|(id, line)| Some((self.thread.position(id)?, line)));
        let (message, line) = held.unwrap_or((newest, 0));
        Spot { message, line: line.min(self.page(message).lines.len() - 1) }
    }

    /// The message under the cursor.
    pub fn current(&mut self) -> Option<MessageId> {
        let message = self.cursor().message;
        self.thread.messages.get(message).map(|(id, _)| *id)
    }

    fn place(&mut self, spot: Spot) {
        self.cursor = self.thread.messages.get(spot.message).map(|(id, _)| (*id, spot.line));
    }

    fn next(&mut self, Spot { message, line }: Spot) -> Option<Spot> {
        match line + 1 < self.page(message).lines.len() {
            true => Some(Spot { message, line: line + 1 }),
            false => (message + 1 < self.thread.messages.len()).then_some(Spot { message: message + 1, line: 0 }),
        }
    }

    fn previous(&mut self, Spot { message, line }: Spot) -> Option<Spot> {
        match line.checked_sub(1) {
            Some(line) => Some(Spot { message, line }),
            None => message.checked_sub(1).map(|message| Spot { message, line: self.page(message).lines.len() - 1 }),
        }
    }

    pub fn move_by_lines(&mut self, lines: isize) {
        let mut spot = self.cursor();
        for _ in 0..lines.unsigned_abs() {
            spot = if lines < 0 { self.previous(spot) } else { self.next(spot) }.unwrap_or(spot);
        }
        self.row = self.row.saturating_add_signed(lines);
        self.place(spot);
    }

    pub fn move_by_messages(&mut self, messages: isize) {
        let newest = self.thread.messages.len().saturating_sub(1);
        let message = self.cursor().message.saturating_add_signed(messages).min(newest);
        self.row = 0;
        self.place(Spot { message, line: 0 });
    }

    pub fn follow_newest(&mut self) {
        (self.cursor, self.row) = (None, 0);
    }

    /// The lines that fill a pane, with the cursor among them.
    pub fn window(&mut self, width: usize, height: usize) -> Vec<Spot> {
        if self.width != width {
            self.width = width;
            self.pages.clear();
        }
        let cursor = self.cursor();
        let wanted_row = if self.cursor.is_some() { self.row.min(height.saturating_sub(1)) } else { 0 };
        let below: Vec<_> = std::iter::successors(Some(cursor), |spot| self.next(*spot)).take(height).collect();
        let room_above = wanted_row.max(height - below.len());
        let above = std::iter::successors(Some(cursor), |spot| self.previous(*spot)).skip(1).take(room_above);
        let mut spots: Vec<_> = above.collect();
        self.row = spots.len();
        spots.reverse();
        spots.extend(below);
        spots.truncate(height);
        spots
    }
}

fn repeats(subject: &str, title: &str) -> bool {
    subject == title || subject == smalltalk_store::header::reply_subject(title)
}
