//! Noticing an `after` that was meant for the header and lies at the top of the body, where it would hold nothing back.

use super::fields::split_key;
use super::job::{is_job_name, words_in};
use super::{AFTER, CC, FROM, JOB, MAIL_KEYS, TITLE, TO, decode_text, scalar};
use crate::{Agent, MessageId};

/// A line that is cut off before this many bytes may still turn out to start with a key.
const LONGEST_KEY: usize = 16;

/// Whether `body` starts with lines like a header's, among which is an `after`. `None` if more bytes may change that.
///
/// Prose such as `After: the fix, it took 5 ms` does not count, nor does another agent's message that is forwarded.
pub(super) fn starts_with_after(body: &[u8], author: Option<&Agent>, is_whole: bool) -> Option<bool> {
    let utf16 = (body.starts_with(b"\xff\xfe") || body.starts_with(b"\xfe\xff")).then(|| decode_text(body));
    let body = utf16.as_ref().map_or(body, |text| text.as_bytes());
    let mut has_name = false;
    let mut has_fence = false;
    for line in body.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
        let is_cut = !is_whole && !matches!(line.last(), Some(b'\n' | b'\r'));
        let line = String::from_utf8_lossy(line);
        let line = line.trim_start_matches('\u{feff}').trim();
        has_fence |= line == "---";
        let Some((key, value)) = split_key(line) else {
            if matches!(line, "" | "---") || line.starts_with("```") || is_cut && line.len() < LONGEST_KEY {
                continue;
            }
            return Some(false);
        };
        match &*key {
            AFTER if value.starts_with('[') || has_name => return Some(true),
            AFTER | FROM if is_cut => return None,
            AFTER => return Some(is_list_of_jobs(value, line.starts_with(AFTER))),
            FROM if author.is_none_or(|author| author.as_str() != scalar::text(value, &[])) => return Some(false),
            JOB => has_name = is_job_name(&scalar::text(value, &[])),
            TO | CC | TITLE | "lease" => {}
            key if MAIL_KEYS.contains(&key) || has_name || has_fence => {}
            _ => return Some(false),
        }
    }
    is_whole.then_some(false)
}

/// A sentence starts with a capital, and has several words in a row.
fn is_list_of_jobs(value: &str, is_key_lowercase: bool) -> bool {
    let items = scalar::list(value, &[]);
    let words = words_in(&items);
    words.iter().all(|word| is_job_name(word) || MessageId::from_reference(word).is_some())
        && (is_key_lowercase || !words.is_empty() && words.len() == items.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(text: &str, is_whole: bool) -> Option<bool> {
        starts_with_after(text.as_bytes(), Some(&Agent::new("lead").unwrap()), is_whole)
    }

    #[test]
    fn a_header_in_the_body_is_told_from_prose() {
        for text in [
            "job: b\nafter: a\n\nBuild it.",
            "\u{feff}\r\nAfter: a, b\r\n",
            "after: a b",
            "after:\n- a\n",
            "Job: b\nowner: me\nAfter: a b\n",
            "subject: x\nfrom: lead\n\nafter: [a]\n---\n",
            "```yaml\n---\nticket: 7\nafter: 1780000000001-aaaaaa.md\n",
        ] {
            assert_eq!(judge(text, true), Some(true), "{text}");
        }
        for text in [
            "",
            "job: 42\n",
            "before: 10ms\nafter: 5ms\n",
            "After: the fix, it took 5 ms\n",
            "after: lunch?\n",
            "Write this:\nafter: [a]\n",
            "---\nfrom: bob\njob: b\nafter: [a]\n---\n",
        ] {
            assert_eq!(judge(text, true), Some(false), "{text}");
        }
    }

    #[test]
    fn no_start_of_a_text_is_judged_otherwise_than_the_whole() {
        for text in ["from: lead\njob: b\nafter: a\n", "After: a long talk\n", "after all\n"] {
            for end in 0..=text.len() {
                assert!([None, judge(text, true)].contains(&judge(&text[..end], false)), "{}", &text[..end]);
            }
        }
    }
}
