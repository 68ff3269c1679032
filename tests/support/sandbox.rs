//! A scratch machine: its own `HOME` and root, and an environment with nothing of the real one's.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use smalltalk_store::{Place, Store};

/// The `st` under test: the one that cargo built, unless `ST_TEST_BINARY` gives another's absolute path.
pub fn binary() -> PathBuf {
    std::env::var_os("ST_TEST_BINARY").map_or_else(|| env!("CARGO_BIN_EXE_st").into(), PathBuf::from)
}

pub struct Sandbox {
    folder: tempfile::TempDir,
    /// `$HOME`, and where commands start.
    pub home: PathBuf,
    /// `$ST_ROOT`, which exists and is empty.
    pub root: PathBuf,
}

impl Sandbox {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("st-test-").tempdir().unwrap();
        let path = folder.path().canonicalize().unwrap();
        let sandbox = Self { home: path.join("home"), root: path.join("root"), folder };
        fs::create_dir(&sandbox.home).unwrap();
        sandbox.store().make_dir(&Place::Root).unwrap();
        sandbox
    }

    /// A sandbox in which each of `agents` has an inbox and an archive.
    pub fn with_agents(agents: &[&str]) -> Self {
        let sandbox = Self::new();
        for agent in agents {
            sandbox.store().create_agent(&agent.parse().unwrap()).unwrap();
        }
        sandbox
    }

    /// The folder that holds `home` and `root`.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn store(&self) -> Store {
        Store::new(&self.root).with_durability(false).with_state_home(self.home.join(".local/state"))
    }

    /// Any program, with the built `st` first on its `PATH`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let folders = binary().parent().map(Path::to_owned).into_iter().chain(std::env::split_paths(&inherited));
        let mut command = Command::new(program);
        command.env_clear().current_dir(&self.home).env("PATH", std::env::join_paths(folders).unwrap());
        command.env("HOME", &self.home).env("ST_ROOT", &self.root).env("LC_ALL", "C.UTF-8");
        command
    }

    /// `st`, with no agent.
    pub fn st(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(binary());
        command.args(arguments);
        command
    }

    pub fn st_as(&self, agent: &str, arguments: &[&str]) -> Command {
        let mut command = self.st(arguments);
        command.env("ST_AGENT", agent);
        command
    }

    /// A bash script that stops at its first failure.
    pub fn bash(&self, script: &str) -> Command {
        let mut command = self.command("bash");
        command.args(["-e", "-o", "pipefail", "-c", script]);
        command
    }

    /// Writes a file under the root, making its folders.
    pub fn write(&self, path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    /// Reads a file under the root.
    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.root.join(path);
        let bytes = fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        String::from_utf8_lossy(&bytes).into()
    }

    /// The sorted names in a folder under the root.
    pub fn names(&self, folder: impl AsRef<Path>) -> Vec<String> {
        names_in(&self.root.join(folder))
    }
}

/// The sorted names in a folder; none if it is missing.
pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    names
}

/// Everything under `top` by relative path: the bytes of a regular file, `None` for anything else.
pub fn snapshot(top: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let (mut found, mut folders) = (BTreeMap::new(), vec![top.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let (path, kind) = (entry.path(), entry.file_type().unwrap());
            found.insert(path.strip_prefix(top).unwrap().to_owned(), kind.is_file().then(|| fs::read(&path).unwrap()));
            folders.extend(kind.is_dir().then_some(path));
        }
    }
    found
}
