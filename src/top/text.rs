//! Fitting text to a number of terminal columns.

use smalltalk_store::format_age;
use smalltalk_store::text::one_line;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// `text` as one safe line of exactly `width` columns: padded, or cut with an ellipsis.
pub fn fit(text: &str, width: usize) -> String {
    let text = one_line(text);
    let is_cut = columns(&text) > width;
    let (mut line, mut left) = (String::new(), width.saturating_sub(is_cut.into()));
    for grapheme in text.graphemes(true) {
        let Some(rest) = left.checked_sub(grapheme.width()) else { break };
        line += grapheme;
        left = rest;
    }
    line.extend((is_cut && width > 0).then_some('…'));
    line + &" ".repeat(left)
}

/// Counted as the screen lays it out, a grapheme at a time.
pub fn columns(text: &str) -> usize {
    text.graphemes(true).map(UnicodeWidthStr::width).sum()
}

/// One line of text as safe lines of at most `width` columns, broken at a space where there is one.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    let text = text.replace('\t', "    ");
    let (mut lines, mut line, mut used) = (Vec::new(), String::new(), 0);
    for grapheme in one_line(&text).graphemes(true) {
        if used + grapheme.width() > width && used > 0 {
            let word = match line.rfind(' ') {
                Some(space) if grapheme != " " && !line[..space].trim().is_empty() => line.split_off(space + 1),
                _ => String::new(),
            };
            used = columns(&word);
            lines.push(std::mem::replace(&mut line, word));
            if grapheme == " " {
                continue;
            }
        }
        line += grapheme;
        used += grapheme.width();
    }
    lines.push(line);
    lines
}

/// How long ago `then` was. Seconds are not shown, so the screen need not be redrawn for them.
pub fn age(then: u64, now: u64) -> String {
    match now.saturating_sub(then) {
        ..60_000 => "now".into(),
        millis => format_age(millis),
    }
}
