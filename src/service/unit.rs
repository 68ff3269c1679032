//! A systemd user unit, or on macOS a launchd service, that runs this program as it was run now.

use std::ffi::{OsStr, OsString};
use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use smalltalk_store::text::is_control;
use smalltalk_store::{Store, env_path};

use super::launchd;
use crate::sys;

const LINGER: &str = "# To start at boot and outlast your logout: loginctl enable-linger\n";

pub struct Unit {
    description: &'static str,
    arguments: Vec<OsString>,
    reload: Option<Vec<OsString>>,
    environment: Vec<(&'static str, OsString)>,
    settings: Vec<&'static str>,
}

impl Unit {
    /// A service that runs `st` with `arguments` on `store`. Paths among them must be absolute.
    pub fn new(
        description: &'static str,
        store: &Store,
        arguments: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Result<Self> {
        let arguments = arguments.into_iter().map(Into::into).collect();
        let mut unit = Self { description, arguments, reload: None, environment: Vec::new(), settings: Vec::new() };
        unit = unit.with_path("ST_ROOT", store.root())?.with_inherited("ST_FSYNC");
        match env_path("XDG_STATE_HOME") {
            Some(path) if path.is_absolute() => unit.with_path("XDG_STATE_HOME", &path),
            _ => Ok(unit),
        }
    }

    /// Sets a variable to a path, made absolute because the service starts elsewhere.
    pub fn with_path(mut self, variable: &'static str, path: &Path) -> Result<Self> {
        let absolute = std::path::absolute(path).with_context(|| format!("cannot locate {}", path.display()))?;
        self.environment.push((variable, absolute.into()));
        Ok(self)
    }

    /// Sets a variable.
    pub fn with_value(mut self, variable: &'static str, value: &str) -> Self {
        self.environment.push((variable, value.into()));
        self
    }

    /// Gives the service the value that a variable has now, if it has one.
    pub fn with_inherited(mut self, variable: &'static str) -> Self {
        self.environment.extend(env_path(variable).map(|value| (variable, value.into())));
        self
    }

    /// Has a reload run `st` with these arguments.
    #[cfg(mount)]
    pub fn with_reload(self, arguments: Vec<OsString>) -> Self {
        Self { reload: Some(arguments), ..self }
    }

    /// Adds a line to `[Service]`.
    pub fn with_setting(mut self, line: &'static str) -> Self {
        self.settings.push(line);
        self
    }

    pub fn render(&self) -> Result<String> {
        let program = std::env::current_exe().context("cannot tell where this program is")?;
        if sys::HAS_LAUNCHD {
            let command = [program.as_os_str()].into_iter().chain(self.arguments.iter().map(OsString::as_os_str));
            return launchd::property_list(self.description, command, &self.environment);
        }
        self.render_for(&program)
    }

    fn render_for(&self, program: &Path) -> Result<String> {
        let mut text = format!("[Unit]\nDescription={}\n\n[Service]\n", self.description);
        for (variable, value) in &self.environment {
            ensure!(value.to_str().is_some(), "systemd takes only UTF-8 in {variable}; use a symlink with such a name");
            let assignment = [OsStr::new(variable), value].join(OsStr::new("="));
            writeln!(text, "Environment={}", quote(&assignment))?;
        }
        // systemd refuses to run a program with such a path, though it takes one as an argument.
        let is_odd = |c: char| is_control(c) || "\"'\\$*?[".contains(c);
        let launcher = program.to_str().is_none_or(|path| path.contains(is_odd)).then_some("/usr/bin/env");
        let reload = self.reload.iter().map(|arguments| ("ExecReload", arguments));
        for (key, arguments) in [("ExecStart", &self.arguments)].into_iter().chain(reload) {
            let words = launcher.map(OsStr::new).into_iter().chain([program.as_os_str()]);
            let words = words.chain(arguments.iter().map(OsString::as_os_str));
            writeln!(text, "{key}={}", words.map(|word| quote(word).replace('$', "$$")).collect::<Vec<_>>().join(" "))?;
        }
        self.settings.iter().try_for_each(|line| writeln!(text, "{line}"))?;
        Ok(text + "Restart=on-failure\nRestartSec=5\n\n[Install]\n" + LINGER + "WantedBy=default.target\n")
    }
}

/// Tells systemd that a `Type=notify` service has started, and what it is doing.
#[cfg(mount)]
pub fn notify_ready(status: &str) -> Result<()> {
    use rustix::net::{SendFlags, SocketAddrUnix, sendto};

    let Some(socket) = env_path("NOTIFY_SOCKET") else { return Ok(()) };
    let address = match socket.as_os_str().as_encoded_bytes() {
        [b'@', name @ ..] => SocketAddrUnix::new_abstract_name(name),
        path => SocketAddrUnix::new(path),
    }?;
    let (sender, message) = (std::os::unix::net::UnixDatagram::unbound()?, format!("READY=1\nSTATUS={status}"));
    sendto(sender, message.as_bytes(), SendFlags::empty(), &address).map(drop).context("cannot reach systemd")
}

/// One word in systemd's syntax. In `ExecStart` a `$` must be doubled as well.
fn quote(word: &OsStr) -> String {
    let bytes = word.as_encoded_bytes();
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-./@:+,=".contains(byte);
    if !bytes.is_empty() && bytes.iter().all(is_plain) {
        return word.to_string_lossy().into();
    }
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("\\x{byte:02x}")).collect::<Vec<_>>().concat();
    let mut quoted = String::from('"');
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '%' => quoted += "%%",
                '"' | '\\' => quoted.extend(['\\', character]),
                _ if is_control(character) => quoted += &hex(character.to_string().as_bytes()),
                _ => quoted.push(character),
            }
        }
        quoted += &hex(chunk.invalid());
    }
    quoted + "\""
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_becomes_a_specifier_a_variable_a_command_or_a_line() {
        let unit = Unit {
            description: "test",
            arguments: ["plain", "", ";", "$HOME %h", "a\nExecStop=\"b\\"].map(OsString::from).into(),
            reload: None,
            environment: vec![("ST_ROOT", "/a b/$x/100%".into())],
            settings: Vec::new(),
        };
        let text = unit.render_for(Path::new("/it's/st")).unwrap();
        let lines: Vec<_> = text.lines().collect();
        assert_eq!(lines[4], r#"Environment="ST_ROOT=/a b/$x/100%%""#);
        assert_eq!(lines[5], r#"ExecStart=/usr/bin/env "/it's/st" plain "" ";" "$$HOME %%h" "a\x0aExecStop=\"b\\""#);
    }
}
