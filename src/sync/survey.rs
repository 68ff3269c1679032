//! Asking rsync, in a dry run, how two trees differ.

use smalltalk_store::header::decode_text;
use smalltalk_store::replica::{Offered, Travel, TreePath, unsynced_patterns};

use super::rsync::pattern;

/// `--ignore-existing` makes rsync say how each name that both sides have compares.
const FLAGS: [&str; 6] =
    ["--dry-run", "--ignore-existing", "--info=skip2", "--modify-window=-1", "--mkpath", "--out-format=%i %l %M %n//"];
const SAME: [&[u8]; 2] = [b" exists (uptodate)", b" exists (attr change)"];

/// Something that only the sender has.
#[derive(Debug)]
pub struct Offer {
    pub path: TreePath,
    /// `None` for a folder.
    pub size: Option<u64>,
    /// As rsync prints it, which is good only for comparing.
    modified: String,
}

impl Offer {
    pub fn mail(&self) -> Option<Offered> {
        Some(Offered::new(self.path.mail()?, self.size?, &self.modified))
    }
}

#[derive(Debug, Default)]
pub struct Survey {
    pub offers: Vec<Offer>,
    /// The files that both have, with different sizes or times; or bytes, under `--checksum`.
    pub changed: Vec<TreePath>,
    /// The files outside the mailboxes that both have, with the same size and time.
    pub same: Vec<TreePath>,
    /// The names that are one kind of thing here and another there, such as a folder and a symlink.
    pub clashes: Vec<TreePath>,
    /// Whether the receiver has no root yet.
    pub lacks_root: bool,
    /// About how many files were compared.
    pub compared: usize,
    /// Whether both trees have a mark.
    shares_mark: bool,
}

impl Survey {
    /// rsync's arguments. The exclusions only spare it the walk: what travels is decided here.
    pub fn flags(skipped_folders: &[TreePath]) -> Vec<String> {
        let patterns = unsynced_patterns().map(String::from);
        let patterns = patterns.chain(skipped_folders.iter().map(|folder| format!("{}/***", pattern(folder))));
        FLAGS.into_iter().map(String::from).chain(patterns.map(|pattern| format!("--exclude={pattern}"))).collect()
    }

    /// The offers that were written in the present second.
    pub fn of_this_second(&self) -> impl Iterator<Item = &Offer> {
        let now = jiff::ZonedDateTime::now().strftime("%Y/%m/%d-%H:%M:%S").to_string();
        self.offers.iter().filter(move |offer| offer.modified == now)
    }

    /// Whether the peer is known to have a mark.
    pub fn peer_has_mark(&self, is_sender: bool) -> bool {
        self.shares_mark || is_sender && self.offers.iter().any(|offer| offer.path.is_mark())
    }

    /// Takes a line of rsync's output.
    pub fn take(&mut self, line: &[u8]) {
        self.compared += 1;
        self.shares_mark |= line.starts_with(b".st-sync/mark exists");
        if let Some(item) = line.strip_suffix(b"//") {
            self.lacks_root |= item.starts_with(b"cd+") && item.splitn(4, |byte| *byte == b' ').nth(3) == Some(b"./");
            self.offers.extend(offer(item));
        } else if let Some(path) = line.strip_suffix(b" exists (type change)") {
            self.clashes.extend(travelling(path));
        } else if let Some(path) = SAME.iter().find_map(|ending| line.strip_suffix(*ending)) {
            let is_mail = matches!(path.split(|byte| *byte == b'/').nth(1), Some(b"inbox" | b"archive"));
            self.same.extend((!is_mail).then(|| travelling(path)).flatten());
        } else {
            // A peer with an older rsync does not say how they compare.
            let endings = [&b" exists (file change)"[..], b" exists (sum change)", b" exists"];
            self.changed.extend(endings.iter().find_map(|ending| travelling(line.strip_suffix(*ending)?)));
        }
    }

    /// Adds what another run found.
    pub fn absorb(&mut self, other: Self) {
        self.offers.extend(other.offers);
        self.offers.sort_by(|one, other| one.path.cmp(&other.path));
        self.offers.dedup_by(|one, other| one.path == other.path);
        self.changed.extend(other.changed);
        self.changed.sort();
        self.changed.dedup();
        self.clashes.extend(other.clashes);
        *self = std::mem::take(self).finish();
    }

    /// Leaves out all that lies behind a clash, where rsync would follow the symlink.
    pub fn finish(mut self) -> Self {
        self.clashes.sort();
        self.clashes.dedup();
        let clashes = self.clashes.clone();
        let is_clear = |path: &TreePath| !clashes.iter().any(|clash| path.is_under(clash));
        self.offers.retain(|offer| is_clear(&offer.path));
        self.changed.retain(is_clear);
        self.clashes.retain(is_clear);
        self
    }
}

fn offer(item: &[u8]) -> Option<Offer> {
    let mut fields = item.splitn(4, |byte| *byte == b' ');
    let (change, size, modified, path) = (fields.next()?, fields.next()?, fields.next()?, fields.next()?);
    let (size, path) = match change {
        [b'<' | b'>', b'f', b'+', ..] => (Some(number(size)?), path),
        [b'c', b'd', b'+', ..] => (None, path.strip_suffix(b"/")?),
        _ => return None,
    };
    Some(Offer { path: travelling(path)?, size, modified: decode_text(modified).into() })
}

/// Reads a line of `--list-only` about a folder whose path has no space.
pub fn listed_folder(line: &[u8]) -> Option<TreePath> {
    travelling(line.strip_prefix(b"d")?.rsplit(|byte| *byte == b' ').next()?)
}

/// Reads a line of `--list-only` about a file, with its size, or about a folder.
pub fn listed(line: &[u8]) -> Option<(TreePath, Option<u64>)> {
    let mut fields = line.splitn(2, |byte| *byte == b' ').nth(1)?.trim_ascii_start().splitn(4, |byte| *byte == b' ');
    let size = number(fields.next()?)?;
    let path = unescaped(fields.nth(2)?)?;
    match line.first()? {
        b'-' => Some((path, Some(size))),
        b'd' => Some((path, None)),
        _ => None,
    }
}

/// A number, with whatever the locale puts between its thousands.
pub fn number(word: &[u8]) -> Option<u64> {
    let digits: String = word.iter().filter(|byte| !b",.".contains(byte)).map(|byte| char::from(*byte)).collect();
    digits.parse().ok()
}

/// The path that rsync printed with `\#ooo` for its odd bytes, unless it stays home.
fn travelling(printed: &[u8]) -> Option<TreePath> {
    unescaped(printed).filter(|path| path.travel() != Travel::Never)
}

fn unescaped(mut printed: &[u8]) -> Option<TreePath> {
    let mut path = Vec::with_capacity(printed.len());
    loop {
        let (byte, rest) = match printed {
            [b'\\', b'#', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), rest)
            }
            [byte, rest @ ..] => (*byte, rest),
            [] => return TreePath::parse(&path),
        };
        path.push(byte);
        printed = rest;
    }
}
