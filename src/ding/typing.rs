//! Looking at the pane, and getting one line submitted in it with nothing of anyone else's.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::guard::{Guard, Verdict};
use super::screen::Screen;
use super::terminal::{Key, Sight};
use super::{Ding, Terminal, log};
use crate::harness::notices::wording::{DING, DING_END};
use crate::process::signal::Stop;

/// Runtimes take a Return that follows text at once for part of a paste.
const PAUSE: Duration = Duration::from_millis(500);
const RETURNS: u32 = 3;

impl Ding {
    /// Submits `line`, unless the pane guard holds it. Says whether it did.
    pub(super) fn offer(&self, line: &str, guard: &mut Guard, is_urgent: bool, stop: &Stop) -> Result<bool> {
        let _keyboard = self.take_keyboard();
        let pane = self.terminal.pinned()?;
        let wants_stillness = self.settings.has_pane_guard && !is_urgent;
        let first = wants_stillness.then(|| pane.peek()).transpose()?;
        first.iter().for_each(|_| _ = stop.sleep(self.settings.peek_gap));
        let sight = pane.look()?;
        if stop.is_requested() || self.is_gated() {
            return Ok(false);
        }

        // A dialog may have come between an earlier line and its Return.
        let earlier = self.unsubmitted.borrow().clone();
        let left_behind = [line, &earlier].into_iter().find(|line| is_left_behind(line, &sight));
        if let Some(left_behind) = left_behind {
            return self.submit(&pane, left_behind, &sight).map(|()| left_behind == line);
        }

        let is_still = first.is_none_or(|first| first == sight.frame);
        let verdict = guard.judge(&sight, is_still, &self.settings);
        self.trace(format_args!("{verdict:?}: {line} ({:?}, {:?})", sight.screen, sight.foreground));
        match verdict {
            Verdict::Hold => return Ok(false),
            Verdict::Stale if !is_only_a_hint(&pane, &sight)? => {
                let is_guess = matches!(sight.screen, Screen::Other(_));
                let cure = if is_guess { "; if that is no input, set ST_DING_INPUT_PATTERN" } else { "" };
                log(format_args!(
                    "notices wait until the text at the prompt of \"{}\" is sent or cleared{cure}",
                    self.session
                ));
                return Ok(false);
            }
            Verdict::Stale | Verdict::Type => {}
        }
        pane.type_text(line)?;
        self.unsubmitted.replace(line.into());
        sleep(PAUSE);
        self.submit(&pane, line, &sight).map(|()| true)
    }

    /// Looks again before each Return. A harness on a loaded machine can miss one, and leave the line in its box.
    fn submit(&self, pane: &Terminal, line: &str, before: &Sight) -> Result<()> {
        let has_box = matches!(before.screen, Screen::InputBox(_));
        let mut sight = pane.look()?;
        let is_as_before = sight.is_safe() && !(has_box && sight.may_reach_a_shell());
        ensure!(is_as_before, "the pane stopped taking input, so the notice was not submitted");
        for attempt in 1..=RETURNS {
            ensure!(!has_more_than(line, &sight.screen), "someone else is typing, so the notice was not submitted");
            pane.press(Key::Return)?;
            if has_box {
                sleep(PAUSE * attempt);
                sight = pane.look()?;
            }
            let is_there = matches!(&sight.screen, Screen::InputBox(input) if input.contains(DING));
            if !(has_box && is_there && sight.is_safe()) {
                self.unsubmitted.take();
                return Ok(());
            }
        }
        bail!("the notice is still in the input box after {RETURNS} Returns")
    }
}

/// An empty box may show a suggestion, which reads like input. A space hides that, and is taken back from input.
fn is_only_a_hint(pane: &Terminal, before: &Sight) -> Result<bool> {
    if !matches!(before.screen, Screen::InputBox(_)) {
        return Ok(false);
    }
    pane.type_text(" ")?;
    sleep(PAUSE);
    let after = pane.look()?.screen;
    let is_empty = after == Screen::InputBox(String::new());
    if is_empty || matches!((&after, &before.screen), (Screen::InputBox(a), Screen::InputBox(b)) if ink(a) == ink(b)) {
        pane.press(Key::Backspace)?;
    }
    Ok(is_empty)
}

fn is_left_behind(line: &str, sight: &Sight) -> bool {
    sight.is_safe() && matches!(&sight.screen, Screen::InputBox(input) if !line.is_empty() && ink(input) == ink(line))
}

/// Whether the prompt shows anything but `line`. A small box shows only a part of it.
fn has_more_than(line: &str, screen: &Screen) -> bool {
    match screen {
        Screen::InputBox(input) => !ink(line).contains(&ink(input)),
        Screen::Other(last) => last.contains(DING_END) && !last.ends_with(DING_END),
        _ => true,
    }
}

/// What is left of text however a box wraps and draws it.
fn ink(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric() || c.is_ascii_graphic()).collect()
}
