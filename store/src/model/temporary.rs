//! Every list of names that tools use while they work. Each answers a different question.

use crate::FileName;

const OWN_PREFIX: &str = ".st.tmp-";

/// What sync engines, filesystems and the mount keep for themselves. These stay home at any depth,
/// with all that they hold.
const ENGINE_FILES: [&str; 7] =
    [".git", ".rsync-partial", ".st", ".stfolder", ".stignore", ".stversions", "lost+found"];

/// Shell patterns for some of the names that never travel, which a transport need not even list.
pub fn unsynced_patterns() -> impl Iterator<Item = &'static str> {
    [".*.tmp-*"].into_iter().chain(ENGINE_FILES)
}

impl FileName {
    /// Our own name for a file that is not yet whole.
    pub(crate) fn temporary(random: u64) -> Self {
        Self::trusted(format!("{OWN_PREFIX}{random:016x}"))
    }

    /// Whether this is such a name.
    pub(crate) fn is_own_temporary(&self) -> bool {
        self.as_bytes().starts_with(OWN_PREFIX.as_bytes())
    }

    /// Whether some tool is still writing this file and will rename it: ours, rsync or Syncthing.
    pub fn is_temporary(&self) -> bool {
        self.as_bytes().starts_with(b"~syncthing~")
            || self.is_hidden() && self.contains(b".tmp")
            || self.rsync_target().is_some()
    }

    /// The name that rsync will give its `.<name>.XXXXXX`.
    pub(crate) fn rsync_target(&self) -> Option<&[u8]> {
        match self.as_bytes().split_last_chunk::<7>()? {
            ([b'.', target @ ..], [b'.', suffix @ ..]) if !target.is_empty() => {
                suffix.iter().all(u8::is_ascii_alphanumeric).then_some(target)
            }
            _ => None,
        }
    }

    /// Whether this is a name under which editors and scripts write before they rename.
    pub fn is_scratch(&self) -> bool {
        self.is_surely_scratch() || self.may_be_scratch()
    }

    /// Whether this is as likely to be a file that someone means to send as one that is about to be renamed.
    pub fn is_doubtful(&self) -> bool {
        // `mktemp x.XXXXXX`, `patch` and `perl -i` end their names with random characters.
        let ending = self.as_bytes().rsplit(|byte| *byte == b'.').next().unwrap_or_default();
        !self.is_surely_scratch() && (self.may_be_scratch() || looks_random(ending))
    }

    fn is_surely_scratch(&self) -> bool {
        let bytes = self.as_bytes();
        let is_tools_own = match bytes {
            [b's', b'e', b'd', random @ ..] => random.len() == 6 && looks_random(bytes),
            [b't', b'm', b'p', b'.', end @ ..] => {
                end.iter().all(u8::is_ascii_digit) || end.len() == 10 && end.iter().all(u8::is_ascii_alphanumeric)
            }
            [b't', b'm', b'p', rest @ ..] => !rest.contains(&b'.'),
            _ => bytes == b"4913",
        };
        matches!(bytes, [b'.' | b'#' | b'~', ..])
            || self.markdown_stem().is_none()
                && (is_tools_own
                    || self.ends_with_any(&["~", ".tmp", ".part", ".swp"])
                    || self.contains(b".tmp.")
                    || self.contains(b".tmp-")
                    || self.is_numbered_copy())
    }

    fn may_be_scratch(&self) -> bool {
        /// Python's temporary files have eight random characters after `tmp`.
        const PYTHON_STEM: usize = 11;
        let bytes = self.as_bytes();
        let stem = bytes.split(|byte| *byte == b'.').next().unwrap_or_default();
        let is_another_word = (stem.starts_with(b"tmpl") || stem.starts_with(b"tmpfs")) && stem.len() != PYTHON_STEM;
        self.markdown_stem().is_none()
            && (self.ends_with_any(&[".bak", ".orig", ".new"])
                || stem.starts_with(b"tmp") && !is_another_word
                || bytes.starts_with(b"sed") && bytes.len() == 9 && bytes.iter().all(u8::is_ascii_alphanumeric))
    }

    fn ends_with_any(&self, endings: &[&str]) -> bool {
        endings.iter().any(|ending| self.as_bytes().ends_with(ending.as_bytes()))
    }

    /// Whether this is `original` with something added, as the name of a backup is.
    pub fn extends(&self, original: &Self) -> bool {
        self != original && self.as_bytes().starts_with(original.as_bytes())
    }

    /// npm's write-file-atomic puts a number after the name. So do logs and split archives, and those
    /// are attachments.
    fn is_numbered_copy(&self) -> bool {
        self.to_string_lossy().rsplit_once('.').is_some_and(|(name, number)| {
            let is_text = matches!(name, "status" | "name" | "queues") || strip_markdown(name.as_bytes()).is_some();
            is_text && number.len() >= 4 && number.bytes().all(|byte| byte.is_ascii_digit())
        })
    }

    /// Whether an editor or a file manager made this for its own use, so that nobody will miss it.
    pub fn is_litter(&self) -> bool {
        self.is_swap_file()
            || matches!(
                self.as_bytes(),
                b"4913"
                    | b".DS_Store"
                    | [b'.', b'_' | b'#', ..]
                    | [b'#', .., b'#']
                    | [.., b'~']
                    | [b'.', .., b'.', b's', b'w', b'p', b'x']
            )
    }

    fn is_swap_file(&self) -> bool {
        matches!(self.as_bytes(), [b'.', .., b'.', b's', b'w', _])
    }

    /// Whether this means nothing on another machine.
    pub(crate) fn is_machine_local(&self) -> bool {
        // Vim's lock of a nameless text, Emacs's lock, and what NFS and FUSE call a file that is
        // deleted while open.
        let is_held_open = matches!(self.as_bytes(), [b'.', b's', b'w', _])
            || [&b".#"[..], b".nfs", b".fuse_hidden"].iter().any(|start| self.as_bytes().starts_with(start));
        self.is_temporary()
            || self.is_sync_conflict()
            || self.is_swap_file()
            || is_held_open
            || ENGINE_FILES.iter().any(|own| self == *own)
    }

    /// The name of the lock that vim and nano keep while they edit this file.
    pub fn editor_lock(&self) -> Option<Self> {
        Self::from_bytes(&[b".", self.as_bytes(), b".swp"].concat()).ok()
    }

    /// The name that this is the [editor lock](Self::editor_lock) of.
    pub fn locked_name(&self) -> Option<Self> {
        Self::from_bytes(self.as_bytes().strip_prefix(b".")?.strip_suffix(b".swp")?).ok()
    }

    /// The name without its `.md`, in any letter case.
    pub fn markdown_stem(&self) -> Option<&[u8]> {
        strip_markdown(self.as_bytes())
    }
}

/// Whether these are six or more letters and digits that are no word, as `sqlite3`, `Makefile` and `LICENSE` are.
fn looks_random(text: &[u8]) -> bool {
    let word = &text[..text.iter().rposition(|byte| !byte.is_ascii_digit()).map_or(0, |last| last + 1)];
    let is_word = word.iter().all(u8::is_ascii_uppercase)
        || word.first().is_some_and(u8::is_ascii_alphabetic) && word.iter().skip(1).all(u8::is_ascii_lowercase);
    text.len() >= 6 && text.iter().all(u8::is_ascii_alphanumeric) && !is_word
}

fn strip_markdown(name: &[u8]) -> Option<&[u8]> {
    name.split_last_chunk::<3>().filter(|(_, end)| end.eq_ignore_ascii_case(b".md")).map(|(stem, _)| stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_ordinary_doubtful_or_a_tools_own() {
        for (names, is_scratch, is_doubtful) in [
            ("sedan.jpg tmpl.html tmpfs.c Makefile LICENSE data.sqlite3 log.20261225 tmp-notes.md", false, false),
            ("schema.new main.c.orig db.bak tmp.txt tmp_out.csv tmpl0_x7abc.json sediments", true, true),
            ("x.md.oAb3xYz msg.Qr7TzP hT4kWq9Z", false, true),
            (".draft.12 .x.bak x.md~ x.~1~ x.tmp x.md.tmp.1.ab x.part 4913 sedAb12Cd", true, false),
            ("tmp tmp1 tmp.123 tmp.abcdefghij tmpa_b3c9xz", true, false),
        ] {
            for name in names.split(' ').map(FileName::trusted) {
                assert_eq!((name.is_scratch(), name.is_doubtful()), (is_scratch, is_doubtful), "{name}");
            }
        }
    }

    #[test]
    fn a_number_makes_a_scratch_name_only_after_the_name_of_a_text() {
        for (name, is_scratch) in [
            ("now.md.1888112012", true),
            ("status.1888112012", true),
            ("name.1888", true),
            ("1780000000000-abcdef.md.1888112012", true),
            ("1780000000000-abcdef.log.20261225", false),
            ("1780000000000-abcdef.7z.001", false),
            ("notes.md.1", false),
            ("tmp-notes.md", false),
        ] {
            assert_eq!(FileName::trusted(name).is_scratch(), is_scratch, "{name}");
        }
    }
}
