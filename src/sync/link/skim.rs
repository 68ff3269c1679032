//! Comparing a large archive without going through it.
//!
//! rsync looks at every file of a folder that it walks, even those that it is told to exclude. A wildcard only reads
//! the names, which is many times cheaper, and needs nothing at the peer but rsync.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::time::SystemTime;

use anyhow::Result;
use smalltalk_store::replica::{Skim, TreePath};
use smalltalk_store::{Agent, FileName, Mailbox, MessageId, Place, Store, unix_millis};

use super::transfer::Transfer;
use crate::sync::Location;
use crate::sync::rsync::Files;
use crate::sync::survey::Survey;

/// How far the clock that made an id may be from ours, in milliseconds.
const SKEW: u64 = 25 * 3_600_000;
/// The milliseconds that share the first five digits of an id.
const STEP: u64 = 100_000_000;

/// The names to look for in an archive that has changed at the peer.
struct Wanted {
    archive: Place,
    /// The first five digits of recent ids.
    recent: RangeInclusive<u64>,
    /// Older messages that are known to be new there. Their attachments may be too.
    families: BTreeSet<MessageId>,
}

impl Transfer<'_> {
    /// Adds to `survey` how these archives differ.
    pub fn skim(&mut self, skims: &HashMap<Agent, Skim>, survey: &mut Survey) -> Result<()> {
        let (mut named, mut wanted) = (BTreeSet::new(), Vec::new());
        for (agent, skim) in skims {
            let archive = Place::mailbox(agent, Mailbox::Archive);
            named.extend(skim.names.iter().map(|name| TreePath::within(&archive, name)));
            if let Some(since) = skim.since {
                let one = Wanted::new(archive, since, SystemTime::now());
                // Mail that would show here as unread must be found, whatever its name.
                let old = self.unread(agent, survey)?.into_iter().filter(|name| !one.has(name));
                named.extend(old.map(|name| TreePath::within(&one.archive, &name)).filter(|path| self.lacks(path)));
                wanted.push(one);
            }
        }
        let found = self.compare_named(named)?;
        for mail in found.offers.iter().filter_map(|offer| offer.path.mail()) {
            if let Some(one) = wanted.iter_mut().find(|one| one.archive == mail.place() && !one.has(&mail.name)) {
                one.families.extend(mail.name.family());
            }
        }
        survey.absorb(found);
        if !wanted.is_empty() {
            survey.absorb(self.search(&wanted)?);
        }
        Ok(())
    }

    /// What is in the inbox here, or is about to be.
    fn unread(&self, agent: &Agent, survey: &Survey) -> Result<Vec<FileName>> {
        let inbox = Place::mailbox(agent, Mailbox::Inbox);
        let mut names = self.store.dir(&inbox)?.map(|dir| dir.files()).transpose()?.unwrap_or_default();
        let offered = survey.offers.iter().filter_map(|offer| offer.path.mail()).filter(|mail| mail.place() == inbox);
        names.extend(offered.map(|mail| mail.name));
        Ok(names)
    }

    fn lacks(&self, path: &TreePath) -> bool {
        !matches!(self.store.stat_path(path), Ok(Some(_)))
    }

    fn compare_named(&mut self, paths: BTreeSet<TreePath>) -> Result<Survey> {
        if paths.is_empty() { Ok(Survey::default()) } else { self.compare(Files::Only(&Vec::from_iter(paths)), &[]) }
    }

    fn search(&mut self, wanted: &[Wanted]) -> Result<Survey> {
        let found = match &self.peer {
            // rsync leaves a local wildcard to the shell.
            Location::Local(root) => match list(&Store::new(root), wanted) {
                Ok(paths) => Some(self.compare_named(paths.into_iter().filter(|path| self.lacks(path)).collect())?),
                Err(_) => None,
            },
            Location::Remote { .. } => {
                let patterns: Vec<_> = wanted.iter().flat_map(Wanted::patterns).collect();
                let (survey, ran) = self.dry_run(Files::Matching(&patterns), &[], &[]);
                ran.is_ok().then(|| survey.finish())
            }
        };
        // `rrsync` refuses the option that has rsync expand wildcards. A walk also reports whatever else was wrong.
        let archives: Vec<_> = wanted.iter().filter_map(|one| TreePath::of(&one.archive)).collect();
        found.map_or_else(|| self.compare(Files::Only(&archives), &["--recursive"]), Ok)
    }
}

fn list(peer: &Store, wanted: &[Wanted]) -> Result<Vec<TreePath>> {
    let mut paths = Vec::new();
    for one in wanted {
        if let Some(dir) = peer.dir(&one.archive)? {
            dir.for_each(|name, _| paths.extend(one.has(&name).then(|| TreePath::within(&one.archive, &name))))?;
        }
    }
    Ok(paths)
}

impl Wanted {
    fn new(archive: Place, since: SystemTime, now: SystemTime) -> Self {
        let first = unix_millis(since.min(now)).saturating_sub(SKEW) / STEP;
        let last = (unix_millis(since.max(now)) + SKEW) / STEP;
        Self { archive, recent: first..=last, families: BTreeSet::new() }
    }

    /// Whether one of the [patterns](Self::patterns) is sure to match.
    fn has(&self, name: &FileName) -> bool {
        name.is_trim_record() || name.family().is_some_and(|id| self.has_family(id))
    }

    fn has_family(&self, id: MessageId) -> bool {
        self.recent.contains(&(id.millis() / STEP)) || self.families.contains(&id)
    }

    /// Each costs the peer one reading of the folder, so they are few, and may match more than is wanted.
    fn patterns(&self) -> Vec<String> {
        let recent = any_of(self.recent.clone().map(|start| format!("{start:05}")));
        let families = any_of(self.families.iter().map(ToString::to_string));
        let starts = [".trimmed-".into(), recent, families];
        let folder = TreePath::of(&self.archive).map(|path| path.to_string()).unwrap_or_default();
        starts.iter().filter(|start| !start.is_empty()).map(|start| format!("{folder}/{start}*")).collect()
    }
}

/// A pattern that matches each of `words`, which have one length and no character that is special in a pattern.
fn any_of(words: impl Iterator<Item = String>) -> String {
    let mut columns = Vec::<BTreeSet<char>>::new();
    for word in words {
        columns.resize_with(word.len(), BTreeSet::new);
        columns.iter_mut().zip(word.chars()).for_each(|(column, char)| _ = column.insert(char));
    }
    let class = |column: &BTreeSet<char>| match String::from_iter(column) {
        one if one.len() == 1 => one,
        several => format!("[{several}]"),
    };
    columns.iter().map(class).collect()
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    #[test]
    fn the_patterns_cover_a_day_either_side_where_the_digits_roll_over() {
        let now = UNIX_EPOCH + Duration::from_millis(1_800_000_000_000);
        let mut wanted = Wanted::new(Place::mailbox(&"bob".parse().unwrap(), Mailbox::Archive), now, now);
        wanted
            .families
            .extend(["1780000000000-abcdef", "1780000000001-abcdez"].map(|id| MessageId::parse(id).unwrap()));
        let starts = [".trimmed-*", "1[78][09][09][09]*", "178000000000[01]-abcde[fz]*"];
        assert_eq!(wanted.patterns(), starts.map(|start| format!("bob/archive/{start}")));
    }
}
