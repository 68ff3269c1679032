//! The root of a tree: opening its places, and writing files in them.

use std::path::{Path, PathBuf};

use rustix::fs::{Access, AtFlags, accessat};
use rustix::io::Errno;
use rustix::process::geteuid;
use std::sync::Arc;

use crate::{
    Agent, Dir, Document, Error, FileName, Folder, Kind, Limit, LocalState, Mailbox, MessageId, Place, Result, Role,
    Staged,
};

/// What a program that watches a tree remembers of its trim records. Finding them anew lists a whole archive.
pub(crate) trait KnownTrims: std::fmt::Debug + Send + Sync {
    fn records(&self, agent: &Agent) -> Option<Vec<FileName>>;
    /// Says that a record has come to `place`.
    fn forget(&self, place: &Place);
}

/// A smalltalk tree. It holds no descriptor, and no cache unless it is [given one](Self::with_cache), so it is cheap
/// to clone and always answers for whatever is at its path now.
#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
    durable: bool,
    state_home: Option<PathBuf>,
    /// If the root is only a view of a tree, this is the path that the tree's local state is named after.
    view_of: Option<PathBuf>,
    pub(crate) known_trims: Option<Arc<dyn KnownTrims>>,
}

impl Store {
    /// The tree at `root`, which need not exist yet. Writes are durable, and no local state is used.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into(), durable: true, state_home: None, view_of: None, known_trims: None }
    }

    /// This tree as the folder `view` shows it. A view has files of its own beside the agents, so an agent with the
    /// name of one is `@name` there. It shows neither trim records nor the records of claims.
    pub(crate) fn seen_at(self, view: PathBuf) -> Self {
        Self { root: view, view_of: self.view_of.or(Some(self.root)), ..self }
    }

    pub(crate) fn is_view(&self) -> bool {
        self.view_of.is_some()
    }

    /// The plain tree at `root`, with this one's settings.
    pub(crate) fn moved_to(self, root: PathBuf) -> Self {
        Self { root, view_of: None, known_trims: None, ..self }
    }

    /// Whether writes wait for the disk before they report success.
    #[must_use]
    pub fn with_durability(self, durable: bool) -> Self {
        Self { durable, ..self }
    }

    /// Keeps local state under `state_home`, as `XDG_STATE_HOME` does.
    #[must_use]
    pub fn with_state_home(self, state_home: impl Into<PathBuf>) -> Self {
        Self { state_home: Some(state_home.into()), ..self }
    }

    /// The same tree by its absolute path with no symlinks, as a daemon needs it.
    #[must_use]
    pub fn resolved(self) -> Self {
        Self { root: crate::local::resolve(&self.root), ..self }
    }

    /// The root's path.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// See [`with_durability`](Self::with_durability).
    pub fn is_durable(&self) -> bool {
        self.durable
    }

    /// This root's folder of local state, which may not exist yet.
    pub fn local_state(&self) -> Result<LocalState> {
        let home = self.state_home.as_ref();
        let home =
            home.ok_or_else(|| Error::Invalid("no folder for local state: set XDG_STATE_HOME or HOME".into()))?;
        Ok(LocalState::new(home, self.view_of.as_ref().unwrap_or(&self.root)))
    }

    /// The place above `place`, and its name there.
    fn above(&self, place: &Place) -> Option<(Place, FileName)> {
        match place {
            Place::Agent(agent) if self.is_view() && agent.is_shadowed() => {
                Some((Place::Root, FileName::trusted(format!("@{agent}").as_str())))
            }
            _ => place.parent(),
        }
    }

    /// The agent whose folder in the root is called `name`.
    fn agent_of(&self, name: &FileName) -> Option<Agent> {
        let agent = Agent::new(name.to_str()?.trim_start_matches('@')).ok()?;
        (self.above(&Place::Agent(agent.clone()))?.1 == *name).then_some(agent)
    }

    /// Opens a place. `None` if it is missing, or is not a real folder.
    pub fn dir(&self, place: &Place) -> Result<Option<Dir>> {
        match self.above(place) {
            None => Dir::open(&self.root),
            Some((parent, name)) => self.dir(&parent)?.map_or(Ok(None), |parent| parent.child(&name)),
        }
    }

    /// Opens a place, making it and those above it if need be.
    pub fn make_dir(&self, place: &Place) -> Result<Dir> {
        let Some((parent, name)) = self.above(place) else { return self.make_root() };
        let parent = self.make_dir(&parent)?;
        if let Some(dir) = parent.child(&name)? {
            return Ok(dir);
        }
        parent.make_child(&name)?;
        self.sync_dir(&parent)?;
        parent.child(&name)?.ok_or_else(|| parent.error("open", &name, Errno::NOTDIR))
    }

    /// A new root is for this user alone, since it holds mail. What is inside follows the umask, so one `chmod`
    /// of the root lets a second user in.
    fn make_root(&self) -> Result<Dir> {
        if let Some(root) = Dir::open(&self.root)? {
            return Ok(root);
        }
        self.root
            .parent()
            .map_or(Ok(()), std::fs::create_dir_all)
            .map_err(|cause| Error::io("create", &self.root, cause))?;
        crate::local::create_private(&self.root)?;
        Dir::create(&self.root)
    }

    /// Fails if the tree's filesystem is plainly read-only or full, for a caller that writes later.
    pub fn check_room(&self) -> Result<()> {
        let cause = match rustix::fs::statvfs(&self.root) {
            Ok(disk) if disk.f_flag.contains(rustix::fs::StatVfsMountFlags::RDONLY) => Errno::ROFS,
            // Some filesystems count no blocks at all, and root may use those that are reserved.
            Ok(disk) if disk.f_blocks > 0 && disk.f_bavail == 0 && (disk.f_bfree == 0 || !geteuid().is_root()) => {
                Errno::NOSPC
            }
            Ok(disk) if disk.f_files > 0 && disk.f_ffree == 0 => Errno::NOSPC,
            _ => return Ok(()),
        };
        Err(Error::io("write in", &self.root, cause))
    }

    /// Fails if this process could not make a file in `place`, or the folders that lead to it.
    pub fn check_writable(&self, place: &Place) -> Result<()> {
        let (dir, _) = self.nearest_dir(place)?;
        accessat(&dir, c".", Access::WRITE_OK | Access::EXEC_OK, AtFlags::EACCESS)
            .map_err(|cause| Error::io("write in", dir.path(), cause))
    }

    /// Opens `place`, or else the nearest folder above it, and says whether it is the place itself.
    pub(crate) fn nearest_dir(&self, place: &Place) -> Result<(Dir, bool)> {
        let Some((parent, name)) = self.above(place) else {
            for path in self.root.ancestors() {
                if let Some(dir) = Dir::open(if path == "" { Path::new(".") } else { path })? {
                    return Ok((dir, path == self.root));
                }
            }
            return Err(Error::io("open", &self.root, Errno::NOENT));
        };
        let (above, is_parent) = self.nearest_dir(&parent)?;
        if !is_parent {
            return Ok((above, false));
        }
        match above.child(&name)? {
            Some(dir) => Ok((dir, true)),
            None if above.stat(&name)?.is_none_or(|meta| meta.kind == Kind::Folder) => Ok((above, false)),
            None => Err(above.error("open", &name, Errno::NOTDIR)),
        }
    }

    /// Waits for a folder's entries to reach the disk, if writes are durable.
    pub fn sync_dir(&self, dir: &Dir) -> Result<()> {
        if self.durable { dir.sync() } else { Ok(()) }
    }

    /// Gives `agent` an inbox and an archive, if it lacks them.
    pub fn create_agent(&self, agent: &Agent) -> Result<()> {
        Mailbox::BOTH.into_iter().try_for_each(|mailbox| self.make_dir(&Place::mailbox(agent, mailbox)).map(drop))
    }

    /// Removes an agent that holds nothing but empty folders of the convention, and says whether it did.
    pub fn remove_agent(&self, agent: &Agent) -> Result<bool> {
        let folders = Folder::ALL.into_iter().rev().map(|folder| Place::Folder(agent.clone(), folder));
        let places: Vec<_> = folders.chain([Place::Agent(agent.clone())]).collect();
        let mut is_bare = true;
        for place in &places {
            let look = |name, kind| is_bare &= kind == Kind::Folder && place.child(&name).is_some();
            self.dir(place)?.map_or(Ok(()), |dir| dir.for_some(places.len() + 2, look))?;
        }
        for (parent, name) in places.iter().filter(|_| is_bare).filter_map(Place::parent) {
            if !self.dir(&parent)?.map_or(Ok(true), |dir| dir.remove_child(&name))? {
                // Mail came meanwhile.
                return self.create_agent(agent).map(|()| false);
            }
        }
        Ok(is_bare)
    }

    /// Every validly named folder in the root, in order, whatever it holds.
    pub fn agent_folders(&self) -> Result<Vec<Agent>> {
        let mut agents = Vec::new();
        if let Some(root) = self.dir(&Place::Root)? {
            root.for_each(|name, kind| agents.extend(self.agent_of(&name).filter(|_| kind == Kind::Folder)))?;
        }
        agents.sort_unstable();
        Ok(agents)
    }

    /// The agents, in order: see [`has_agent`](Self::has_agent).
    pub fn agents(&self) -> Result<Vec<Agent>> {
        let mut agents = self.agent_folders()?;
        agents.retain(|agent| self.has_agent(agent));
        Ok(agents)
    }

    /// Whether `agent`'s folder holds an inbox, an archive, tasks or a status.
    pub fn has_agent(&self, agent: &Agent) -> bool {
        let Ok(Some(dir)) = self.dir(&Place::Agent(agent.clone())) else { return false };
        let holds = |name: FileName, kind| matches!(dir.stat(&name), Ok(Some(meta)) if meta.kind == kind);
        [Folder::Inbox, Folder::Archive, Folder::Tasks].iter().any(|folder| holds(folder.name(), Kind::Folder))
            || holds(FileName::trusted(crate::model::layout::STATUS), Kind::File)
    }

    /// The error for a name that is no agent's, with the agents that it may be a slip for.
    pub(crate) fn unknown_agent(&self, agent: &Agent) -> Error {
        match self.active_agents() {
            Ok(agents) => Error::UnknownAgent(agent.clone(), crate::nearest(agent.as_str(), &agents)),
            Err(error) => error,
        }
    }

    /// Writes a new file under the first free name that `names` gives, and returns that name.
    pub(crate) fn write_new(
        &self,
        place: &Place,
        bytes: &[u8],
        names: impl FnMut() -> Result<FileName>,
    ) -> Result<FileName> {
        self.publish_new(self.stage(place, bytes)?, names)
    }

    /// Publishes a file under a name for the present moment, or the first free millisecond after it.
    pub(crate) fn publish_dated(&self, staged: Staged, slug: &str) -> Result<FileName> {
        let mut moments = MessageId::fresh()?.millis()..;
        self.publish_new(staged, || Ok(FileName::dated(moments.next().unwrap_or_default(), slug)))
    }

    /// The regular files in `place` that have `role`, in order.
    pub(crate) fn files_with_role(&self, place: &Place, role: Role) -> Result<Vec<FileName>> {
        let mut names = self.dir(place)?.map_or(Ok(Vec::new()), |dir| dir.files())?;
        names.retain(|name| place.role(name) == role);
        Ok(names)
    }

    pub(crate) fn open_document(&self, place: &Place, name: &FileName) -> Result<Option<Document>> {
        self.dir(place)?.map_or(Ok(None), |dir| Document::open(&dir, name))
    }

    /// Publishes a file that is already [synced](Self::sync_staged) under the first free name.
    pub(crate) fn publish_new(
        &self,
        mut staged: Staged,
        mut names: impl FnMut() -> Result<FileName>,
    ) -> Result<FileName> {
        const ATTEMPTS: usize = 1000;
        for _ in 0..ATTEMPTS {
            let name = names()?;
            if staged.publish(&name)? {
                self.sync_published(staged, &name)?;
                return Ok(name);
            }
        }
        Err(Error::io("find a free name in", staged.dir().path(), Errno::EXIST))
    }

    fn sync_published(&self, staged: Staged, name: &FileName) -> Result<()> {
        // A mount delivers a file only once it is closed.
        let dir = staged.dir().clone();
        drop(staged);
        self.sync_name(&dir, name)
    }

    /// Others may have read the file by now, so a failure cannot take it back and must say so.
    pub(crate) fn sync_name(&self, dir: &Dir, name: &FileName) -> Result<()> {
        self.sync_dir(dir)
            .map_err(|error| dir.error("be sure that the disk holds the newly written", name, error.errno()))
    }

    /// Replaces a file whole, or creates it.
    pub(crate) fn replace(&self, place: &Place, name: &FileName, bytes: &[u8]) -> Result<()> {
        self.replace_with(self.stage(place, bytes)?, name)
    }

    pub(crate) fn replace_with(&self, mut staged: Staged, name: &FileName) -> Result<()> {
        staged.replace(name)?;
        self.sync_published(staged, name)
    }

    /// Waits for a staged file's bytes to reach the disk, if writes are durable.
    pub(crate) fn sync_staged(&self, staged: &Staged) -> Result<()> {
        if self.durable { staged.sync() } else { Ok(()) }
    }

    pub(crate) fn stage(&self, place: &Place, bytes: &[u8]) -> Result<Staged> {
        self.stage_parts(place, &[bytes])
    }

    /// The parts are not joined, since one may be too large to hold twice.
    pub(crate) fn stage_parts(&self, place: &Place, parts: &[&[u8]]) -> Result<Staged> {
        Limit::Message.check(parts.iter().map(|part| part.len() as u64).sum())?;
        let mut staged = Staged::new(&self.make_dir(place)?)?;
        parts.iter().try_for_each(|part| staged.write(part))?;
        self.sync_staged(&staged)?;
        Ok(staged)
    }
}
