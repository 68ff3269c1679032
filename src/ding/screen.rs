//! What a screen of plain text says about the program behind it.
//!
//! Harnesses draw an input box above a footer, and put a dialog in its place. Any other program is
//! judged by its last lines.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::harness::notices::wording::{DING, DING_END};

#[derive(Debug, PartialEq, Eq)]
pub enum Screen {
    /// A dialog, a menu or a question, which any key might answer.
    Question,
    /// What is submitted here runs as a command.
    Command,
    /// A harness during a turn, where a dialog can open at any moment.
    Working,
    /// A harness's input box, and the text in it.
    InputBox(String),
    /// An unknown program, and its last line.
    Other(String),
}

macro_rules! patterns {
    ($($(#[$doc:meta])* $name:ident = $pattern:expr;)+) => {
        $($(#[$doc])*
        #[allow(clippy::unwrap_used)]
        static $name: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).unwrap());)+
    };
}

patterns! {
    RULE = r"^ *[╭╰╹]?(?:──|━━|▀▀|▄▄)";
    /// The keys that a dialog offers, or the option that it has selected.
    DIALOG = concat!(
        r"(?i)\b(?:enter|return) (?:to )?(?:confirm|select|submit|save|continue|approve|accept)\b",
        r"|\besc\S* (?:to )?(?:cancel|close|dismiss|back|go back|decline|reject)(?:[^,a-z]|$)",
        r"|\ballow once\b|\bpress any key\b|^[│┃ ]*(?:[❯›●→>] +\d+[.)] |[❯›●→] +(?:yes|no)\b)",
    );
    /// A request for consent or a secret.
    CONSENT = concat!(
        r"(?i)[\[(]y(?:es)?(?: ?[/,|] ?\w+)*[/,|] ?no?\b|\(y\)es|\by/n\b|\b(?:password|passphrase)\b.*:$",
        r"|\b(?:allow|approve|proceed|continue|confirm|overwrite|are you sure|do you trust)\b.*\?",
    );
    OPTION = r"^[│┃ ]*\[?\d+[.)\]] ";
    /// opencode draws its menus over the transcript, and leaves the box in view.
    OVERLAY = r"\S {3,}esc(?: {2,}|$)";
    TURN_IN_FOOTER = r"\besc (?:again )?(?:to )?interrupt";
    TURN_ABOVE_BOX = r"\(.*\besc to (?:interrupt|cancel).*\)|^── [⠀-⣿] |^[·✢✳✶✻✽*] \S+…";
    PROMPT_LINE = r"^\S*[>❯›»$#:]$|^[>❯›] ";
    SHELL_PROMPT = r"(?:[$#]|\D%|^%|[~/\]]>)(?: |$)|^➜ ";
    EMPTY_SHELL_PROMPT = r"(?:[$#]|\D%)$";
    /// In some terminals Gemini CLI draws a rule above its box, and none below.
    OPEN_BOX = r"^ [>*!](?: |$)";
    PI_FOOTER = r"[%?]/[\d.]+[kM]";
    PLACEHOLDER = concat!(
        r#"^(?:Try ".*|Ask Codex to do anything|Type your message or @path/to/file|Ask anything(?:…|\.\.\.).*"#,
        r"|Press up to edit queued messages)$",
    );
}

/// Below a box there may be a list of completions as well as the footer.
const MOST_BELOW_BOX: usize = 16;
const MOST_ABOVE_OPEN_BOX: usize = 3;
const MOST_IN_DIALOG: usize = 12;

impl Screen {
    pub fn read(frame: &str) -> Self {
        // Prompts are often padded with no-break spaces.
        let frame = frame.replace(|c: char| c.is_whitespace() && !c.is_ascii(), " ");
        let rows: Vec<_> = frame.trim_end().lines().map(str::trim_end).collect();
        let lines: Vec<_> = rows.iter().copied().filter(|line| !line.is_empty()).collect();
        ruled_box(&lines, &rows).or_else(|| bare_box(&lines, &rows)).unwrap_or_else(|| unknown(&lines))
    }

    pub fn is_like_a_shell(&self) -> bool {
        matches!(self, Self::Other(line) if SHELL_PROMPT.is_match(line))
    }
}

/// `lines` are the `rows` that are not blank.
fn ruled_box(lines: &[&str], rows: &[&str]) -> Option<Screen> {
    let bottom = lines.iter().rposition(|line| RULE.is_match(line))?;
    let (above, footer) = (&lines[..bottom], &lines[bottom + 1..]);
    let is_left_behind = footer.last().is_some_and(|line| EMPTY_SHELL_PROMPT.is_match(line));
    let open_box = footer.iter().take(MOST_ABOVE_OPEN_BOX + 1).position(|line| OPEN_BOX.is_match(line));
    if open_box.is_none() && footer.len() > MOST_BELOW_BOX || is_left_behind || any(&PROMPT_LINE, footer) {
        return None;
    }
    if is_dialog(footer) {
        return Some(Screen::Question);
    }
    if let Some(start) = open_box {
        let (above, rest) = lines.split_at(bottom + 1 + start);
        let (inside, footer) = rest.split_at(1 + rest[1..].iter().take_while(|line| line.starts_with("   ")).count());
        let text = joined(inside.iter().map(|line| line.trim()));
        return Some(input_box(text.strip_prefix(['>', '*']).unwrap_or(&text), above, footer));
    }
    if lines[bottom].contains('╹') {
        let above = &rows[..rows.iter().rposition(|row| RULE.is_match(row))?];
        return opencode_box(above, lines[bottom], footer);
    }
    let top = above.iter().rposition(|line| RULE.is_match(line))?;
    let inside = &above[top + 1..];
    let text = joined(inside.iter().map(|line| line.trim_matches(['│', ' '])));
    if is_dialog(inside) && !text.contains(DING) {
        return Some(Screen::Question);
    }
    let is_pi = any(&PI_FOOTER, footer) || inside.is_empty();
    let input = text.strip_prefix(['❯', '›', '>', '*']).or((is_pi || text.starts_with('!')).then_some(&text))?;
    Some(input_box(input, &above[..=top], footer))
}

/// A bar down the left, and the mode on the last line. A sidebar may share its rows.
fn opencode_box(above: &[&str], bottom: &str, footer: &[&str]) -> Option<Screen> {
    if any(&OVERLAY, above) {
        return Some(Screen::Question);
    }
    let width = bottom.chars().count() - bottom.chars().rev().take_while(|c| *c != '▀').count();
    let rows = above.iter().rev().map(|line| line.chars().take(width).collect::<String>());
    let rows: Vec<_> = rows.map_while(|row| Some(row.trim().strip_prefix('┃')?.trim().to_owned())).collect();
    let (mode, rows) = rows.split_first()?;
    if mode == "Shell" {
        return Some(Screen::Command);
    }
    // After wide characters, the end of a row is already the sidebar.
    let input = rows.iter().rev().filter_map(|row| row.split("    ").next());
    Some(input_box(&joined(input), &[], footer))
}

/// Codex draws no rules where it can shade the box instead.
fn bare_box(lines: &[&str], rows: &[&str]) -> Option<Screen> {
    let (footer, rest) = lines.split_last().filter(|(last, _)| last.starts_with("  "))?;
    let start = rest.iter().rposition(|line| !line.starts_with("  "))?;
    let input = rest[start].strip_prefix('›').or(rest[start].starts_with("! ").then_some(rest[start]))?;
    // The input may have more lines, and a blank row parts it from the footer.
    let in_footer = rows.iter().rev().take_while(|row| !row.is_empty()).count();
    let more = lines.get(start + 1..lines.len() - in_footer).unwrap_or_default();
    let input = &joined([input].into_iter().chain(more.iter().map(|line| line.trim())));
    let is_ours = input.contains(DING);
    (is_ours || !is_dialog(&lines[start..])).then(|| input_box(input, &rest[..start], &[footer]))
}

fn input_box(input: &str, above: &[&str], footer: &[&str]) -> Screen {
    let input = input.trim();
    if input.starts_with(['!', '/']) {
        Screen::Command
    } else if any(&TURN_IN_FOOTER, footer) || any(&TURN_ABOVE_BOX, last(4, above)) {
        Screen::Working
    } else {
        Screen::InputBox(if PLACEHOLDER.is_match(input) { String::new() } else { input.into() })
    }
}

fn unknown(lines: &[&str]) -> Screen {
    let line = lines.last().copied().unwrap_or_default();
    let recent = since_notice(last(MOST_IN_DIALOG, lines));
    let asks = match recent {
        // At a prompt, an earlier dialog is history. Only the lines just above can still be waiting.
        [before @ .., prompt] if PROMPT_LINE.is_match(prompt) && !DIALOG.is_match(prompt) => {
            any(&CONSENT, last(2, recent)) || is_dialog(last(1, before)) || offers_consent(before)
        }
        _ => {
            let ends_in_question = !recent.is_empty() && line.ends_with('?');
            ends_in_question || any(&CONSENT, last(2, recent)) || is_dialog(recent) || offers_consent(recent)
        }
    };
    if asks { Screen::Question } else { Screen::Other(line.into()) }
}

/// Whether `lines` end in a request for consent and its numbered answers, with at most one line after them.
fn offers_consent(lines: &[&str]) -> bool {
    let Some(end) = lines.iter().rposition(|line| OPTION.is_match(line)) else { return false };
    let asking = lines[..end].iter().rfind(|line| !OPTION.is_match(line));
    lines.len() - end <= 2 && asking.is_some_and(|line| CONSENT.is_match(line))
}

/// A sender's words in an echoed notice must not pass for a dialog, which would hold all later mail.
fn since_notice<'a>(lines: &'a [&'a str]) -> &'a [&'a str] {
    let is_notice = |line: &&str| line.contains(DING) || line.ends_with(DING_END);
    &lines[lines.iter().rposition(is_notice).map_or(0, |at| at + 1)..]
}

fn is_dialog(lines: &[&str]) -> bool {
    any(&DIALOG, since_notice(lines))
}

fn any(pattern: &Regex, lines: &[&str]) -> bool {
    lines.iter().any(|line| pattern.is_match(line))
}

fn last<'a>(count: usize, lines: &'a [&'a str]) -> &'a [&'a str] {
    &lines[lines.len().saturating_sub(count)..]
}

fn joined<'a>(rows: impl Iterator<Item = &'a str>) -> String {
    rows.collect::<Vec<_>>().join(" ").trim().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A captured screen is called `<what it shows>/<program>-<scene>.txt`.
    #[test]
    fn every_captured_screen_is_read_as_what_it_shows() {
        let (mut faults, mut count) = (Vec::new(), 0);
        let screens = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/harnesses/screens");
        for kind in ["idle", "typed", "working", "command", "question"] {
            for path in screens.join(kind).read_dir().unwrap().map(|entry| entry.unwrap().path()) {
                let screen = Screen::read(&std::fs::read_to_string(&path).unwrap());
                let found = match &screen {
                    Screen::InputBox(input) if input.is_empty() => "idle",
                    Screen::InputBox(input) if input == "half a thought" || input.ends_with("your inbox") => "typed",
                    Screen::Working => "working",
                    Screen::Command => "command",
                    Screen::Question => "question",
                    _ => "neither",
                };
                faults.extend((found != kind).then(|| format!("{}: {screen:?}", path.display())));
                count += 1;
            }
        }
        assert!(faults.is_empty() && count > 50, "{faults:#?}");
    }

    #[test]
    fn an_unknown_program_is_left_alone_only_while_it_asks() {
        for asking in [
            "Overwrite it? [y/N] ",
            "Run rm -r build? (Y)es/(N)o [Yes]: ",
            "rm: remove regular file 'a'? ",
            "[sudo] password for bob: ",
            "Apply the patch (yes/no)\n> ",
            "Allow this call?\n1. Yes\n2. No\n> ",
            "Do you want to proceed?\n❯ 1. Yes\n  2. No",
            "Press Enter to continue",
            "╭────╮\n│ Do you want to proceed? │\n│ ❯ 1. Yes │\n╰────╯",
        ] {
            assert_eq!(Screen::read(asking), Screen::Question, "{asking}");
        }
        for idle in [
            "",
            "How can I help?\n> ",
            "Overwrite it? [y/N] y\nwritten\ndone\n> ",
            "╭────╮\n│ my agent │\n╰────╯\nyou: ",
            "> [DING] new smalltalk message: [id:000001] proceed? [y/N] (from alice); check your inbox\n> ",
        ] {
            assert!(matches!(Screen::read(idle), Screen::Other(_)), "{idle}");
        }
    }

    #[test]
    fn input_is_seen_on_any_line_of_a_box() {
        for frame in [
            "┃ an old prompt\n\n┃\n┃ draft\n┃\n┃\n┃ Build\n╹▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀▀\n  ctrl+p commands",
            "• Done.\n\n›\n  draft\n\n  a model\n  100% context left",
            "────\n❯\n  draft\n\n────\n  ? for shortcuts",
        ] {
            assert_eq!(Screen::read(frame), Screen::InputBox("draft".into()), "{frame}");
        }
    }

    #[test]
    fn boxes_of_other_shapes_are_found_and_a_subject_in_one_is_no_dialog() {
        let notice = "[DING] new smalltalk message: [id:000001] enter to confirm (from alice); check your inbox";
        for input in ["", "half a thought", notice] {
            for frame in [
                format!("╭────╮\n│ > {input} │\n╰────╯\n  ? for shortcuts"),
                format!("• Done.\n\n› {input}\n\n  100% context left"),
            ] {
                assert_eq!(Screen::read(&frame), Screen::InputBox(input.into()), "{frame}");
            }
        }
        assert!(Screen::read("────\n❯ \n────\n  ? for shortcuts\nbob@host:~$ ").is_like_a_shell());
    }
}
