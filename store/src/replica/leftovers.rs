//! The temporary files that a killed rsync leaves beside mail, or a killed `st` where no file can be unnamed.

use std::io::Read;
use std::time::{Duration, SystemTime};

use super::Extent;
use crate::{Dir, FileName, Mailbox, Mailboxes, Result, Store, same_bytes};

/// Younger files may belong to a transfer that is still running.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

impl Store {
    /// Deletes each abandoned `.<mail>.XXXXXX` that is the start of mail that has since come whole,
    /// so no byte is lost, and each of our own, which no sender was told had been delivered.
    /// It looks in the mailboxes that `extent` covers whole.
    pub fn remove_leftovers(&self, extent: &Extent, now: SystemTime) -> Result<()> {
        for agent in self.agent_folders()? {
            let covered: Vec<_> =
                Mailbox::BOTH.into_iter().filter(|mailbox| extent.has_whole(&agent, *mailbox)).collect();
            if covered.is_empty() {
                continue;
            }
            let mailboxes = self.mailboxes(&agent)?;
            for dir in covered.into_iter().filter_map(|mailbox| mailboxes.dir(mailbox)) {
                let mut temporary = Vec::new();
                dir.for_each(|name, _| temporary.extend(name.is_temporary().then_some(name)))?;
                for name in temporary.iter().filter(|name| is_superseded(&mailboxes, dir, name, now).is_some()) {
                    dir.remove(name)?;
                }
            }
        }
        Ok(())
    }
}

fn is_superseded(mailboxes: &Mailboxes, dir: &Dir, name: &FileName, now: SystemTime) -> Option<()> {
    let (part, meta) = dir.open_file(name).ok()??;
    now.duration_since(meta.changed).ok().filter(|age| *age > ABANDONED_AFTER)?;
    if name.is_own_temporary() {
        return Some(());
    }
    let meant = FileName::from_bytes(name.rsync_target()?).ok().filter(|meant| meant.family().is_some())?;
    let (whole, _) = Mailbox::BOTH.into_iter().find_map(|mailbox| mailboxes.dir(mailbox)?.open_file(&meant).ok()?)?;
    same_bytes(part, whole.take(meta.size)).ok()?.then_some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leftover_goes_only_when_it_is_old_and_our_own_or_the_start_of_a_whole_file() {
        let root = tempfile::tempdir().unwrap();
        let (store, inbox) = (Store::new(root.path()), root.path().join("bob/inbox"));
        std::fs::create_dir_all(&inbox).unwrap();
        let files = [
            (".1780000000000-abcdef.md.a1B2c3", "hel"),
            (".1780000000000-abcdef.md.backup", "other"),
            (".1780000000001-abcdef.md.a1B2c3", "not here yet"),
            ("1780000000000-abcdef.md", "hello"),
            (".st.tmp-0123456789abcdef", "never sent"),
        ];
        files.iter().for_each(|(name, text)| std::fs::write(inbox.join(name), text).unwrap());
        let present = || files.map(|(name, _)| inbox.join(name).exists());

        store.remove_leftovers(&Extent::default(), SystemTime::now()).unwrap();
        assert_eq!(present(), [true; 5]);
        store.remove_leftovers(&Extent::default(), SystemTime::now() + 2 * ABANDONED_AFTER).unwrap();
        assert_eq!(present(), [false, true, true, true, false]);
    }
}
