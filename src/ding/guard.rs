//! The pane guard, which keeps a notice out of dialogs, shells, running turns and what someone is typing.

use super::Settings;
use super::screen::Screen;
use super::terminal::Sight;
use crate::harness::notices::wording::DING_END;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Type,
    /// What looks like input has not changed for a while. This is said once of each input.
    Stale,
    Hold,
}

/// What the guard has seen while one notice waited.
#[derive(Clone, Default)]
pub struct Guard {
    holds: u64,
    /// The unsent input, and how many times running it has been seen.
    input: Option<(String, u64)>,
    /// The input that was last found stale.
    stale: String,
}

impl Guard {
    /// Judges a look at the pane. No priority and no setting gets a notice past what is unsafe, or into a box
    /// that holds text.
    pub fn judge(&mut self, sight: &Sight, is_still: bool, settings: &Settings) -> Verdict {
        let earlier = self.input.take();
        if sight.is_safe() && is_still {
            let Some(input) = unsent_input(&sight.screen, settings) else { return Verdict::Type };
            let sightings = earlier.filter(|(earlier, _)| earlier == input).map_or(1, |(_, count)| count + 1);
            self.input = Some((input.into(), sightings));
            let is_stale = sightings >= settings.stale_after_sightings || self.holds >= settings.max_holds;
            if sightings > 1 && is_stale && self.stale != input {
                self.stale = input.into();
                return Verdict::Stale;
            }
        }
        // A changing screen holds without limit: a runtime may replay what is submitted during a turn.
        self.holds += 1;
        Verdict::Hold
    }
}

fn unsent_input<'a>(screen: &'a Screen, settings: &Settings) -> Option<&'a str> {
    match screen {
        Screen::InputBox(input) if !input.is_empty() => Some(input),
        // This is the echo of the last notice.
        Screen::Other(line) if line.ends_with(DING_END) => None,
        Screen::Other(line) if settings.input.as_ref()?.is_match(line) => Some(line),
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
            let sight = Sight { screen: Screen::read(screen), foreground: Foreground::Other, frame: screen.into() };
            guard.judge(&sight, screen != "~", &settings)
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
    fn abandoned_input_is_found_stale_once_and_goes_on_holding() {
        assert_eq!(verdicts(["> a"; 5]), [Hold, Hold, Stale, Hold, Hold]);
        assert_eq!(verdicts(["~", "~", "~", "> a", "> a"]), [Hold, Hold, Hold, Hold, Stale]);
    }
}
