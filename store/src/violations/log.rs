//! The violation log in local state: bounded in size, with repeats folded.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::num::NonZero;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use lru::LruCache;

use super::{Kind, Rule, Violation};
use crate::local::create_private;
use crate::{Agent, Error, LocalState, Result};

/// Two formats of two files each: 12 MiB in all.
const MAX_FILE: u64 = 3 << 20;
/// Repeats within this time of an event become one line.
const FOLD_WINDOW: Duration = Duration::from_secs(5);
const MAX_FOLDS: NonZero<usize> = NonZero::new(256).unwrap();

/// The log is kept in both, so that either can be followed as a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Format {
    /// A line of text for each event.
    Text,
    /// A JSON object for each event.
    JsonLines,
}

impl Format {
    /// The older and the current file in this format. Either may be missing.
    pub fn files(self, state: &LocalState) -> [PathBuf; 2] {
        let name = match self {
            Self::Text => "violations.log",
            Self::JsonLines => "violations.jsonl",
        };
        [state.path().join(format!("{name}.1")), state.path().join(name)]
    }
}

/// Appends to a root's log. Several processes may do so at once.
#[derive(Debug)]
pub struct Log {
    state: LocalState,
    folds: LruCache<Sameness, Fold>,
}

type Sameness = (Kind, Rule, String, String, Option<Agent>);

#[derive(Debug)]
struct Fold {
    until: Instant,
    repeats: Option<Violation>,
}

impl Log {
    /// The log in `state`.
    pub fn new(state: &LocalState) -> Self {
        Self { state: state.clone(), folds: LruCache::new(MAX_FOLDS) }
    }

    /// Logs an event, or counts it if it repeats a recent one. Says whether that started a count,
    /// which a later [`flush`](Self::flush) must write.
    pub fn record(&mut self, mut event: Violation, now: Instant) -> bool {
        let key = (event.kind, event.rule, event.op.clone(), event.path.clone(), event.agent.clone());
        if let Some(fold) = self.folds.get_mut(&key).filter(|fold| now < fold.until) {
            event.count = Some(fold.repeats.as_ref().and_then(|earlier| earlier.count).unwrap_or(0) + 1);
            return fold.repeats.replace(event).is_none();
        }
        let ended = self.folds.push(key, Fold { until: now + FOLD_WINDOW, repeats: None });
        for event in ended.and_then(|(_, fold)| fold.repeats).into_iter().chain([event]) {
            append(&self.state, &event);
        }
        false
    }

    /// Writes the counts that are complete at `now`, and says when the next one will be.
    pub fn flush(&mut self, now: Instant) -> Option<Instant> {
        for (_, fold) in self.folds.iter_mut().rev().filter(|(_, fold)| fold.until <= now) {
            fold.repeats.take().inspect(|event| append(&self.state, event));
        }
        self.folds.iter().filter(|(_, fold)| fold.repeats.is_some()).map(|(_, fold)| fold.until).min()
    }

    /// Writes every count.
    pub fn close(&mut self) {
        self.folds.iter().map(|(_, fold)| fold.until).max().map(|end| self.flush(end));
    }
}

/// A log that cannot be written must not fail the operation that it would describe.
fn append(state: &LocalState, event: &Violation) {
    for (format, line) in [(Format::JsonLines, event.to_json()), (Format::Text, event.to_string())] {
        if let Err(error) = append_line(state, format, line + "\n") {
            tracing::debug!(%error, "an event was not logged");
        }
    }
}

fn append_line(state: &LocalState, format: Format, line: String) -> io::Result<()> {
    let [older, current] = format.files(state);
    let open = || File::options().append(true).create(true).open(&current);
    let mut file = open().or_else(|_| create_private(state.path()).map_err(io::Error::other).and_then(|()| open()))?;
    let before = file.metadata()?;
    if let Err(error) = file.write_all(line.as_bytes()) {
        // Half a line on a full disk would swallow the next event too.
        return file.set_len(before.len()).and(Err(error));
    }
    if before.len() + line.len() as u64 >= MAX_FILE && file.try_lock().is_ok() && inode(&current) == Some(before.ino())
    {
        fs::rename(&current, older)?;
    }
    Ok(())
}

fn inode(path: &Path) -> Option<u64> {
    fs::metadata(path).ok().map(|meta| meta.ino())
}

/// Reads a log from its oldest event, and can be asked again for what came since.
#[derive(Debug)]
pub struct Reader {
    files: [PathBuf; 2],
    /// The file being read, and its inode number.
    open: Option<(BufReader<File>, u64)>,
    line: Vec<u8>,
}

impl Reader {
    /// The log in `state`, which may not exist yet.
    pub fn new(state: &LocalState) -> Self {
        Self { files: Format::JsonLines.files(state), open: None, line: Vec::new() }
    }

    /// The next event, or `None` for now. Lines that are not events are skipped.
    pub fn read(&mut self) -> Result<Option<Violation>> {
        loop {
            // Chosen before the read, so that the last lines before a rotation are not missed.
            let successor = if self.open.as_ref().is_some_and(|(file, _)| !file.buffer().is_empty()) {
                None
            } else {
                self.successor()
            };
            if let Some((file, _)) = &mut self.open {
                file.read_until(b'\n', &mut self.line).map_err(|cause| Error::io("read", &self.files[1], cause))?;
            }
            if self.line.ends_with(b"\n") {
                match serde_json::from_slice(&std::mem::take(&mut self.line)) {
                    Ok(event) => return Ok(Some(event)),
                    Err(_) => continue,
                }
            }
            let Some(path) = successor else { return Ok(None) };
            self.line.clear();
            match File::open(&path).and_then(|file| Ok((file.metadata()?.ino(), file))) {
                Ok((inode, file)) => self.open = Some((BufReader::new(file), inode)),
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                Err(cause) => return Err(Error::io("read", path, cause)),
            }
        }
    }

    /// The file that follows the open one, if there is one yet.
    fn successor(&self) -> Option<PathBuf> {
        let inodes = self.files.each_ref().map(|path| inode(path));
        let position = self.open.as_ref().and_then(|(_, open)| inodes.iter().position(|inode| *inode == Some(*open)));
        (position.map_or(0, |position| position + 1)..2)
            .find(|next| inodes[*next].is_some())
            .map(|next| self.files[next].clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Store;
    use crate::violations::Hint;

    fn event(path: &str) -> Violation {
        Violation::found(Rule::Immutable, "open", Path::new(path), &Hint::new("advice", "command"))
    }

    fn state(folder: &tempfile::TempDir) -> LocalState {
        Store::new(folder.path().join("root")).with_state_home(folder.path()).local_state().unwrap()
    }

    #[test]
    fn repeats_become_one_line_with_their_count() {
        let (folder, now) = (tempfile::tempdir().unwrap(), Instant::now());
        let mut log = Log::new(&state(&folder));
        for _ in 0..1000 {
            log.record(event("a"), now);
        }
        assert_eq!(log.flush(now), Some(now + FOLD_WINDOW));
        assert_eq!(log.flush(now + FOLD_WINDOW), None);
        let mut reader = Reader::new(&state(&folder));
        let counts: Vec<_> = std::iter::from_fn(|| reader.read().unwrap()).map(|event| event.count).collect();
        assert_eq!(counts, [None, Some(999)]);
    }

    #[test]
    fn the_log_stays_bounded_and_a_follower_misses_nothing() {
        let (folder, now) = (tempfile::tempdir().unwrap(), Instant::now());
        let (mut log, mut reader) = (Log::new(&state(&folder)), Reader::new(&state(&folder)));
        let padding = "x".repeat(4000);
        for number in 0..2500 {
            let path = format!("{number}/{padding}");
            log.record(event(&path), now);
            assert_eq!(reader.read().unwrap().unwrap().path, path);
        }
        let sizes = fs::read_dir(state(&folder).path()).unwrap().map(|file| file.unwrap().metadata().unwrap().len());
        assert!(sizes.sum::<u64>() < 4 * MAX_FILE);
    }
}
