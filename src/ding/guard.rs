//! The pane guard, which keeps a notice out of a running turn and out of what someone is typing.

use super::Settings;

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
    /// Judges two frames of the screen, taken a moment apart.
    pub fn judge(&mut self, first: &str, second: &str, settings: &Settings) -> Verdict {
        let earlier = self.input.take();
        if first == second {
            let Some(input) = unsent_input(second, settings) else { return Verdict::Type };
            let sightings = earlier.filter(|(earlier, _)| *earlier == input).map_or(1, |(_, count)| count + 1);
            self.input = Some((input, sightings));
            if sightings > 1 && (sightings >= settings.stale_after_sightings || self.holds >= settings.max_holds) {
                return Verdict::Paste;
            }
        }
        // A changing screen holds without limit: a runtime may replay what is submitted during a turn.
        self.holds += 1;
        Verdict::Hold
    }
}

fn unsent_input(frame: &str, settings: &Settings) -> Option<String> {
    let line = frame.lines().rfind(|line| !line.trim().is_empty())?;
    // Prompts are often padded with no-break spaces, which `\S` would take for text.
    let line = line.replace(|c: char| c.is_whitespace() && !c.is_ascii(), " ");
    settings.input.as_ref()?.is_match(&line).then_some(line)
}

#[cfg(test)]
mod tests {
    use super::Verdict::*;
    use super::*;

    /// The verdicts on a series of screens, where `~` stands for one that is changing.
    fn verdicts<const N: usize>(screens: [&str; N]) -> [Verdict; N] {
        let (mut guard, settings) = (Guard::default(), Settings::from_env());
        screens.map(|screen| guard.judge(if screen == "~" { "" } else { screen }, screen, &settings))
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
