//! The line at the bottom of the screen in which a filter or a message is typed.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use smalltalk_store::text::is_control;
use unicode_segmentation::UnicodeSegmentation;

#[derive(Default)]
pub struct LineEditor {
    /// The text on either side of the cursor.
    pub before: String,
    pub after: String,
}

impl LineEditor {
    pub fn with(text: &str) -> Self {
        Self { before: text.into(), after: String::new() }
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.before, self.after)
    }

    /// Line ends and tabs are the only control characters that get in.
    pub fn insert(&mut self, text: &str) {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        self.before.extend(text.chars().filter(|c| matches!(c, '\n' | '\t') || !is_control(*c)));
    }

    pub fn press(&mut self, key: KeyEvent) {
        let previous = self.before.grapheme_indices(true).next_back().map_or(0, |(start, _)| start);
        let next = self.after.graphemes(true).next().map_or(0, str::len);
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Char(character), false) => self.insert(character.encode_utf8(&mut [0; 4])),
            (KeyCode::Enter, _) | (KeyCode::Char('j'), true) => self.insert("\n"),
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => self.before.truncate(previous),
            (KeyCode::Delete, _) | (KeyCode::Char('d'), true) => drop(self.after.drain(..next)),
            (KeyCode::Left, _) => self.after.insert_str(0, &self.before.split_off(previous)),
            (KeyCode::Right, _) => self.before.extend(self.after.drain(..next)),
            (KeyCode::Home, _) | (KeyCode::Char('a'), true) => {
                self.after.insert_str(0, &std::mem::take(&mut self.before));
            }
            (KeyCode::End, _) | (KeyCode::Char('e'), true) => self.before.extend(self.after.drain(..)),
            (KeyCode::Char('u'), true) => self.before.clear(),
            (KeyCode::Char('k'), true) => self.after.clear(),
            (KeyCode::Char('w'), true) => {
                let kept = self.before.trim_end().trim_end_matches(|c: char| !c.is_whitespace()).len();
                self.before.truncate(kept);
            }
            _ => {}
        }
    }
}
