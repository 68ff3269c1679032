//! What each key does.

use anyhow::Result;
use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use smalltalk_store::client::Recipients;

use super::app::{App, Mode, Pane};
use super::line_editor::LineEditor;
use crate::output::Tone;

pub const HELP: [(&str, &str); 15] = [
    ("Tab, Shift-Tab", "the next or the previous pane"),
    ("j k, ↓ ↑", "move by a line"),
    ("Space b, PgDn PgUp", "move by a page"),
    ("g G, Home End", "go to the first or the last"),
    ("n p", "the next or the previous message"),
    ("Enter, l, →", "open the thread, the job, or the member's threads"),
    ("Esc, h, ←", "back to the threads; Esc there clears the filter"),
    ("/", "filter threads by words, @name and is:unread"),
    ("c", "write to the selected member"),
    ("r", "reply to the marked message (Ctrl-J: new line)"),
    ("a", "archive your mail in this thread, or this message"),
    ("f", "finish the selected job, with an answer"),
    ("Ctrl-L, Ctrl-Z", "redraw, suspend"),
    ("?", "this help"),
    ("q, Ctrl-C", "quit"),
];

const PANES: [Pane; 7] =
    [Pane::Needs, Pane::Members, Pane::Board, Pane::Holds, Pane::Threads, Pane::Transcript, Pane::Violations];

#[derive(Debug, PartialEq, Eq)]
pub enum Flow {
    Continue,
    Repaint,
    Suspend,
    Quit,
}

impl App {
    pub fn handle(&mut self, event: Event) -> Flow {
        match event {
            Event::Key(key) => return self.press(key),
            // Outside an editor, pasted text must not be taken for keys.
            Event::Paste(text) => self.edit(|editor| editor.insert(&text)),
            _ => {}
        }
        Flow::Continue
    }

    fn press(&mut self, key: KeyEvent) -> Flow {
        self.notice = None;
        let control = key.code.as_char().filter(|_| key.modifiers.contains(KeyModifiers::CONTROL));
        match (&self.mode, key.code, control) {
            (_, _, Some('l')) => return Flow::Repaint,
            (_, _, Some('z')) => return Flow::Suspend,
            (Mode::Browsing | Mode::Help, _, Some('c')) => return Flow::Quit,
            (Mode::Browsing, KeyCode::Char('q'), None) => return Flow::Quit,
            (Mode::Browsing, code, None) => self.browse(code),
            (Mode::Browsing, ..) => {}
            (Mode::Filtering(_), KeyCode::Esc, _) | (Mode::Filtering(_), _, Some('c')) => {
                self.mode = Mode::Browsing;
                self.set_filter(String::new());
            }
            (Mode::Help, ..) | (Mode::Filtering(_), KeyCode::Enter, _) | (_, KeyCode::Esc, _) | (_, _, Some('c')) => {
                self.mode = Mode::Browsing;
            }
            (Mode::Writing(to, editor), KeyCode::Enter, _) if key.modifiers.is_empty() => {
                self.leave_editor(self.send(to, &editor.text()))
            }
            (Mode::Finishing(job, editor), KeyCode::Enter, _) if key.modifiers.is_empty() => {
                self.leave_editor(self.finish(job, &editor.text()))
            }
            _ => self.edit(|editor| editor.press(key)),
        }
        Flow::Continue
    }

    /// A text that could not be sent stays in the editor.
    fn leave_editor(&mut self, sent: Result<String>) {
        if sent.is_ok() {
            self.mode = Mode::Browsing;
        }
        self.report(sent);
    }

    fn edit(&mut self, change: impl FnOnce(&mut LineEditor)) {
        match &mut self.mode {
            Mode::Writing(_, editor) | Mode::Finishing(_, editor) => change(editor),
            Mode::Filtering(editor) => {
                change(editor);
                let filter = editor.text();
                self.set_filter(filter);
            }
            Mode::Browsing | Mode::Help => {}
        }
    }

    fn report(&mut self, outcome: Result<String>) {
        self.notice = Some(outcome.map_or_else(|error| (Tone::Bad, format!("{error:#}")), |done| (Tone::Good, done)));
    }

    fn browse(&mut self, key: KeyCode) {
        use KeyCode::{BackTab, Char, Down, End, Enter, Esc, Home, Left, PageDown, PageUp, Right, Tab, Up};
        let page = self.page_rows.max(1) as isize;
        match key {
            Tab => self.turn(1),
            BackTab => self.turn(PANES.len() - 1),
            Char('j') | Down => self.move_by(1),
            Char('k') | Up => self.move_by(-1),
            Char(' ') | PageDown => self.move_by(page),
            Char('b') | PageUp => self.move_by(-page),
            Char('g') | Home => self.move_by(isize::MIN),
            Char('G') | End => self.move_by(isize::MAX),
            Char('n') => self.transcript.iter_mut().for_each(|transcript| transcript.move_by_messages(1)),
            Char('p') => self.transcript.iter_mut().for_each(|transcript| transcript.move_by_messages(-1)),
            Char('l') | Right | Enter => self.open(),
            Esc if self.focus == Pane::Threads => self.set_filter(String::new()),
            Char('h') | Left | Esc => self.focus = Pane::Threads,
            Char('/') => (self.focus, self.mode) = (Pane::Threads, Mode::Filtering(LineEditor::with(&self.filter))),
            Char('c' | 'r') if self.focus == Pane::Members => self.write(self.address_message()),
            Char('c') => {
                self.focus = Pane::Members;
                self.notice = Some((Tone::Plain, "choose a member, and press c again".into()));
            }
            // A row of these panes names an agent too, who is not the one that a reply would go to.
            Char('r') if matches!(self.focus, Pane::Needs | Pane::Board | Pane::Holds | Pane::Violations) => {
                self.notice = Some((Tone::Plain, "choose a thread to reply to; Esc goes there".into()));
            }
            Char('r') => {
                let reply = self.address_reply();
                self.write(reply);
            }
            Char('f') if self.focus == Pane::Board => match self.job_to_finish() {
                Ok(job) => self.mode = Mode::Finishing(job.into(), LineEditor::default()),
                Err(error) => self.report(Err(error)),
            },
            Char('f') if self.jobs.is_empty() => self.notice = Some((Tone::Plain, "there are no jobs".into())),
            Char('f') => {
                self.focus = Pane::Board;
                self.notice = Some((Tone::Plain, "choose a job, and press f again".into()));
            }
            // The selected thread need not be the job's.
            Char('a') if self.focus == Pane::Board => {
                self.notice = Some((Tone::Plain, "f finishes the job, and Enter opens its thread".into()));
            }
            Char('a') if self.focus == Pane::Needs => {
                self.notice = Some((Tone::Plain, "a need goes when its command is run".into()));
            }
            Char('a') => {
                let archived = self.archive();
                self.report(archived);
            }
            Char('?') => self.mode = Mode::Help,
            _ => {}
        }
    }

    fn write(&mut self, to: Result<Recipients>) {
        match to {
            Ok(to) => self.mode = Mode::Writing(to, LineEditor::default()),
            Err(error) => self.report(Err(error)),
        }
    }

    fn turn(&mut self, steps: usize) {
        self.focus = PANES[(self.focus as usize + steps) % PANES.len()];
        let is_hidden = match self.focus {
            Pane::Needs => self.needs.is_empty(),
            Pane::Board => self.jobs.is_empty(),
            Pane::Holds => self.holds.is_empty(),
            _ => false,
        };
        if is_hidden {
            self.turn(steps);
        }
    }

    fn move_by(&mut self, rows: isize) {
        match (self.focus, &mut self.transcript) {
            (Pane::Members, _) => {
                self.member.move_by(rows, self.roster.as_ref().map_or(0, |roster| roster.tasks.len()))
            }
            (Pane::Needs, _) => self.need.move_by(rows, self.needs.len()),
            (Pane::Board, _) => self.job.move_by(rows, self.jobs.len()),
            (Pane::Holds, _) => self.hold.move_by(rows, self.holds.len()),
            (Pane::Threads, _) => self.move_thread(rows),
            (Pane::Violations, _) => self.violation.move_by(rows, self.violations.len()),
            (Pane::Transcript, Some(transcript)) => match rows {
                isize::MIN => transcript.move_by_messages(rows),
                isize::MAX => transcript.follow_newest(),
                _ => transcript.move_by_lines(rows),
            },
            (Pane::Transcript, None) => {}
        }
    }

    fn open(&mut self) {
        match (self.focus, self.selected_member()) {
            (Pane::Threads, _) => self.focus = Pane::Transcript,
            (Pane::Board, _) => {
                if let Some(id) = self.jobs.get(self.job.row).and_then(|job| job.filename.message_id()) {
                    self.show_thread_of(id);
                    self.focus = Pane::Transcript;
                }
            }
            (Pane::Members, Some(member)) => {
                self.focus = Pane::Threads;
                self.set_filter(format!("@{member}"));
            }
            _ => {}
        }
    }
}
