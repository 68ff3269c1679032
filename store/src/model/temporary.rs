//! Every list of names that tools use while they work. Each answers a different question.

use crate::FileName;

const OWN_PREFIX: &str = ".st.tmp-";

/// What sync engines, filesystems and the mount keep for themselves. These stay home at any depth,
/// with all that they hold.
pub const ENGINE_FILES: [&str; 7] =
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
        const ENDINGS: [&[u8]; 7] = [b"~", b".tmp", b".part", b".swp", b".bak", b".orig", b".new"];
        let bytes = self.as_bytes();
        matches!(bytes, [b'.' | b'#' | b'~', ..])
            || self.markdown_stem().is_none()
                && (ENDINGS.iter().any(|ending| bytes.ends_with(ending))
                    || self.contains(b".tmp.")
                    || self.contains(b".tmp-")
                    || matches!(bytes, b"4913" | [b's', b'e', b'd', _, _, _, _, _, _] | [b't', b'm', b'p', ..])
                    || self.is_numbered_copy())
    }

    /// npm's write-file-atomic puts a number after the name. So do logs and split archives, and those
    /// are attachments.
    fn is_numbered_copy(&self) -> bool {
        self.to_string_lossy().rsplit_once('.').is_some_and(|(name, number)| {
            let is_text = matches!(name, "status" | "name") || strip_markdown(name.as_bytes()).is_some();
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

fn strip_markdown(name: &[u8]) -> Option<&[u8]> {
    name.split_last_chunk::<3>().filter(|(_, end)| end.eq_ignore_ascii_case(b".md")).map(|(stem, _)| stem)
}

#[cfg(test)]
mod tests {
    use super::*;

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
