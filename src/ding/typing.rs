//! Looking at the pane, and getting one line submitted in it.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::Ding;
use super::guard::Verdict;
use super::notice::MARK;
use super::screen::Screen;
use super::terminal::Sight;
use crate::signal::Stop;

/// Runtimes take a Return that follows text at once for part of a paste.
const PAUSE_BEFORE_RETURN: Duration = Duration::from_millis(500);
const RETURNS: u32 = 3;

impl Ding {
    /// A screen that cannot be read counts as blank.
    fn frame(&self) -> String {
        self.terminal.peek().map_err(|error| self.trace(error)).unwrap_or_default()
    }

    fn look(&self) -> (Sight, String) {
        let (foreground, frame) = (self.terminal.foreground(), self.frame());
        (Sight { screen: Screen::read(&frame), foreground }, frame)
    }

    /// Also says whether the screen is still, which is worth a second look only if `is_guarded`.
    pub(super) fn look_twice(&self, is_guarded: bool, stop: &Stop) -> (Sight, bool) {
        let first = is_guarded.then(|| self.frame()).inspect(|_| _ = stop.sleep(self.settings.peek_gap));
        let (sight, second) = self.look();
        (sight, first == Some(second))
    }

    /// Looks again before each Return. A harness on a loaded machine can miss one, and leave the line in its box.
    pub(super) fn submit(&self, line: &str, verdict: Verdict, before: &Sight) -> Result<()> {
        let has_box = matches!(before.screen, Screen::InputBox(_));
        if verdict == Verdict::Paste {
            self.terminal.paste(line)?;
        } else if self.terminal.type_text(line, !has_box)? {
            return Ok(());
        }
        sleep(PAUSE_BEFORE_RETURN);
        let (sight, _) = self.look();
        let is_as_before = sight.is_safe() && !(has_box && sight.may_reach_a_shell());
        ensure!(is_as_before, "the pane stopped taking input, so the notice was not submitted");
        for attempt in 1..=RETURNS {
            self.terminal.press_return()?;
            if !has_box {
                return Ok(());
            }
            sleep(PAUSE_BEFORE_RETURN * attempt);
            let (sight, _) = self.look();
            if !sight.is_safe() || !matches!(&sight.screen, Screen::InputBox(input) if input.contains(MARK)) {
                return Ok(());
            }
        }
        bail!("the notice is still in the input box after {RETURNS} Returns")
    }
}
