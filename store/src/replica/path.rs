//! Any path in a tree, and how the thing there travels.

use std::fmt;

use crate::records::{MARK, RECORDS, Snapshot};
use crate::{Error, FileName, Mail, Place, Role};

/// A path below the root, which it cannot leave. It need not be one that the convention knows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TreePath {
    folders: Vec<FileName>,
    name: FileName,
}

/// How a file or a folder gets to other machines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Travel {
    /// It stays here.
    Never,
    /// It goes where nothing has its name, and replaces nothing.
    Once,
    /// It changes, and its [versions](crate::versions) decide which copy replaces the others.
    Changing,
}

impl TreePath {
    /// Reads a relative path. `None` if it is empty, absolute or has a `.` or `..` in it.
    pub fn parse(path: &[u8]) -> Option<Self> {
        let names = path.split(|byte| *byte == b'/').map(|name| FileName::from_bytes(name).ok());
        let mut folders: Vec<_> = names.collect::<Option<_>>()?;
        Some(Self { name: folders.pop()?, folders })
    }

    /// The path of `name` in `place`.
    pub fn within(place: &Place, name: &FileName) -> Self {
        let folders = Self::of(place).map(|path| path.names().cloned().collect());
        Self { folders: folders.unwrap_or_default(), name: name.clone() }
    }

    /// The path of `place`. The root has none.
    pub fn of(place: &Place) -> Option<Self> {
        place.parent().map(|(parent, name)| Self::within(&parent, &name))
    }

    /// The path of the record `name`, in the folder that `folders` lead to from the records folder.
    pub fn of_record(folders: &[FileName], name: &FileName) -> Self {
        Self { folders: [&[FileName::trusted(RECORDS)], folders].concat(), name: name.clone() }
    }

    /// If it lies in the records folder, the folders that lead to it from there.
    pub fn record(&self) -> Option<&[FileName]> {
        self.folders.split_first().filter(|(top, _)| *top == RECORDS).map(|(_, below)| below)
    }

    /// Whether it is the records folder itself.
    pub fn is_records(&self) -> bool {
        self.folders.is_empty() && self.name == *RECORDS
    }

    /// Whether it is the tree's mark.
    pub fn is_mark(&self) -> bool {
        matches!(self.record(), Some([])) && self.name == *MARK
    }

    /// If it is part of a series, the name of its folder, and which part.
    pub fn snapshot(&self) -> Option<(FileName, Snapshot)> {
        let [folder] = self.record()? else { return None };
        Some((folder.clone(), Snapshot::of(&self.name)?))
    }

    /// The folder that holds it, unless that is the root.
    pub fn parent(&self) -> Option<Self> {
        self.folders.split_last().map(|(name, above)| Self { folders: above.into(), name: name.clone() })
    }

    /// The exact path.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.names().map(FileName::as_bytes).collect::<Vec<_>>().join(&b'/')
    }

    /// What all paths have in common that differ only by case.
    pub fn folded(&self) -> String {
        self.names().map(FileName::folded).collect::<Vec<_>>().join("/")
    }

    /// The error for a file that would take the place of another on a disk that ignores case.
    pub fn case_clash(&self) -> Error {
        Error::Invalid(format!(
            "{self} was not copied: the disk that it would go to ignores case, and has a name that differs only by \
             that; rename one of them"
        ))
    }

    pub(super) fn join(mut self, name: FileName) -> Self {
        self.folders.push(std::mem::replace(&mut self.name, name));
        self
    }

    pub(super) fn with_name(&self, name: FileName) -> Self {
        Self { folders: self.folders.clone(), name }
    }

    /// The last name in it.
    pub fn name(&self) -> &FileName {
        &self.name
    }

    pub(super) fn folders(&self) -> &[FileName] {
        &self.folders
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &FileName> {
        self.folders.iter().chain([&self.name])
    }

    /// Whether this lies somewhere under `folder`.
    pub fn is_under(&self, folder: &Self) -> bool {
        self.folders.starts_with(&folder.folders) && self.folders.get(folder.folders.len()) == Some(&folder.name)
    }

    /// The folder that holds it, if the convention knows that folder.
    pub fn place(&self) -> Option<Place> {
        self.folders.iter().try_fold(Place::Root, |place, name| place.child(name))
    }

    pub(super) fn role(&self) -> Role {
        self.place().map_or(Role::Stray, |place| place.role(&self.name))
    }

    /// The same file as mail, if it is that.
    pub fn mail(&self) -> Option<Mail> {
        let place = self.place().filter(|place| place.role(&self.name) == Role::Mail)?;
        Some(Mail { agent: place.agent()?.clone(), mailbox: place.folder()?.mailbox()?, name: self.name.clone() })
    }

    /// How it travels. A file that the convention does not know is as safe as mail.
    pub fn travel(&self) -> Travel {
        match self.role() {
            _ if self.names().any(FileName::is_machine_local) => Travel::Never,
            role if role.is_replaced_whole() || role == Role::Task => Travel::Changing,
            _ => Travel::Once,
        }
    }
}

impl fmt::Display for TreePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.folders.iter().try_for_each(|folder| write!(f, "{folder}/"))?;
        write!(f, "{}", self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_cannot_leave_the_root() {
        for path in ["", "/etc/passwd", "../x", "bob/../../x", "bob//x", "./x", "bob/"] {
            assert_eq!(TreePath::parse(path.as_bytes()), None, "{path}");
        }
    }

    #[test]
    fn only_the_files_that_their_owner_changes_may_replace_others() {
        for (path, travel) in [
            ("bob/status", Travel::Changing),
            ("bob/name", Travel::Changing),
            ("bob/tasks/x.md", Travel::Changing),
            ("bob/context/now.md", Travel::Changing),
            ("bob/inbox/status", Travel::Once),
            ("bob/inbox/now.md", Travel::Once),
            ("bob/context/decisions/now.md", Travel::Once),
            ("bob/inbox/1780000000000-abcdef.tmp-1.json", Travel::Once),
            ("bob/archive/.trimmed-1780000000000-abcdef", Travel::Once),
            ("Bob/status", Travel::Once),
            ("bob/tasks/.x.md.swp", Travel::Never),
            ("bob/.status.a1B2c3", Travel::Never),
            ("bob/archive/..trimmed-1780000000000-abcdef.a1B2c3", Travel::Never),
            ("bob/.git/config", Travel::Never),
        ] {
            assert_eq!(TreePath::parse(path.as_bytes()).unwrap().travel(), travel, "{path}");
        }
    }
}
