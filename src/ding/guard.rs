//! The pane guard, which keeps a notice out of dialogs, shells, running turns and what someone is typing.

use super::Settings;
use super::screen::Screen;
use super::terminal::Sight;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Type,
    /// Submit the abandoned input together with the notice.
    Paste,
    Hold,
}

/// What the guard has seen while one notice waited.
#[derive(Clone, Default)]
pub struct Guard {
    holds: u64,
    /// The unsent input, and how many times running it has been seen.
    input: Option<(String, u64)>,
}

impl Guard {
    /// Judges a look at the pane. No priority and no setting gets a notice past what is unsafe.
    pub fn judge(&mut self, sight: &Sight, is_still: bool, is_guarded: bool, settings: &Settings) -> Verdict {
        let earlier = self.input.take();
        if sight.is_safe() && !is_guarded {
            return Verdict::Type;
        }
        if sight.is_safe() && is_still {
            let Some(input) = unsent_input(&sight.screen, settings) else { return Verdict::Type };
            let sightings = earlier.filter(|(earlier, _)| earlier == input).map_or(1, |(_, count)| count + 1);
            self.input = Some((input.into(), sightings));
            let is_stale = sightings >= settings.stale_after_sightings || self.holds >= settings.max_holds;
            // At what may be a shell, abandoned input is a command that nobody chose to run.
            if sightings > 1 && is_stale && !sight.screen.is_like_a_shell() {
                return Verdict::Paste;
            }
        }
        // A changing screen holds without limit: a runtime may replay what is submitted during a turn.
        self.holds += 1;
        Verdict::Hold
    }
}

fn unsent_input<'a>(screen: &'a Screen, settings: &Settings) -> Option<&'a str> {
    let pattern = settings.input.as_ref()?;
    match screen {
        Screen::InputBox(input) if !input.is_empty() => Some(input),
        Screen::Other(line) if pattern.is_match(line) => Some(line),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::Verdict::*;
    use super::*;
    use crate::ding::foreground::Foreground;

    /// The verdicts on a series of screens, where `~` stands for one that is changing.
    fn verdicts<const N: usize>(screens: [&str; N]) -> [Verdict; N] {
        let (mut guard, settings) = (Guard::default(), Settings::from_env());
        screens.map(|screen| {
            let sight = Sight { screen: Screen::read(screen), foreground: Foreground::Other };
            guard.judge(&sight, screen != "~", true, &settings)
        })
    }

    #[test]
    fn a_still_screen_with_an_empty_prompt_takes_the_notice() {
        assert_eq!(verdicts(["", "> old\n> \n\n", "❯\u{a0}", "done"]), [Type; 4]);
    }

    #[test]
    fn a_changing_screen_and_changing_input_hold_without_limit() {
        assert_eq!(verdicts(["~"; 9]), [Hold; 9]);
        assert_eq!(verdicts(["> a", "> ab", "❯\u{a0}abc", "› abcd", "$ e", "# f"]), [Hold; 6]);
    }

    #[test]
    fn abandoned_input_is_submitted_with_the_notice() {
        assert_eq!(verdicts(["> a", "> a", "> a"]), [Hold, Hold, Paste]);
        assert_eq!(verdicts(["~", "~", "~", "> a", "> a"]), [Hold, Hold, Hold, Hold, Paste]);
    }
}
