//! Stdout for data, stderr for everything else, and colour for terminals only.

pub mod body;
pub mod progress;

use std::fmt::{self, Display};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::builder::styling::{AnsiColor, Style};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use serde::Serialize;
use serde_json::Serializer;
use smalltalk_store::activity::Doing;
use smalltalk_store::text::{EscapingControls, one_line};
use smalltalk_store::{FileName, Status, violations};

/// Prints a line on stderr in one write. Unlike `eprintln!`, it survives a closed stderr.
macro_rules! note {
    ($($format:tt)*) => { $crate::output::write_note(format_args!($($format)*)) };
}
pub(crate) use note;

pub fn write_note(line: fmt::Arguments<'_>) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// A `# …` line on stderr, faint on a terminal.
pub fn heading(line: fmt::Arguments<'_>) {
    note!("{}", Palette::for_stderr().paint(Tone::Faint, line));
}

/// The name that the program was run as: `st` or `smalltalk`.
pub fn program() -> &'static str {
    static PROGRAM: LazyLock<String> = LazyLock::new(|| {
        let path = std::env::args_os().next().unwrap_or_default();
        let name = Path::new(&path).file_name().and_then(|name| name.to_str());
        one_line(name.unwrap_or("st")).into_owned()
    });
    &PROGRAM
}

static READER_HAS_LEFT: AtomicBool = AtomicBool::new(false);

/// Whether a write to stdout met a closed pipe. The error that this raised is a normal end.
pub fn reader_has_left() -> bool {
    READER_HAS_LEFT.load(Ordering::Relaxed)
}

/// Buffered stdout, flushed when the verb returns. A verb that follows events flushes it itself.
pub struct Out {
    buffer: BufWriter<Stdout>,
    is_terminal: bool,
    palette: Palette,
}

impl Out {
    pub fn new() -> Self {
        let is_terminal = io::stdout().is_terminal();
        Self { buffer: BufWriter::with_capacity(64 << 10, Stdout), is_terminal, palette: Palette::new(is_terminal) }
    }

    pub fn is_terminal(&self) -> bool {
        self.is_terminal
    }

    pub fn palette(&self) -> Palette {
        self.palette
    }

    /// Writes `value` as one compact line of JSON.
    pub fn json(&mut self, value: &impl Serialize) -> io::Result<()> {
        self.json_part(value)?;
        writeln!(self)
    }

    /// Writes `items` as one JSON array on a line, without holding them all.
    pub fn json_array(&mut self, items: impl IntoIterator<Item = impl Serialize>) -> io::Result<()> {
        self.write_all(b"[")?;
        for (position, item) in items.into_iter().enumerate() {
            self.write_all(if position == 0 { b"" } else { b"," })?;
            self.json_part(&item)?;
        }
        self.write_all(b"]\n")
    }

    fn json_part(&mut self, value: &impl Serialize) -> io::Result<()> {
        Ok(match self.is_terminal {
            true => value.serialize(&mut Serializer::with_formatter(&mut self.buffer, EscapingControls)),
            false => serde_json::to_writer(&mut self.buffer, value),
        }?)
    }

    /// Writes file names, a line each.
    pub fn names<'a>(&mut self, names: impl IntoIterator<Item = &'a FileName>) -> io::Result<()> {
        names.into_iter().try_for_each(|name| match name.as_bytes() {
            plain if plain.iter().all(u8::is_ascii_graphic) => {
                self.write_all(plain).and_then(|()| self.write_all(b"\n"))
            }
            _ => writeln!(self, "{name}"),
        })
    }

    /// Writes a line of fields with tabs between them. No field can break the row.
    pub fn row(&mut self, fields: &[(Tone, &str)]) -> io::Result<()> {
        for (position, (tone, text)) in fields.iter().enumerate() {
            let gap = if position == 0 { "" } else { "\t" };
            write!(self.buffer, "{gap}{}", self.palette.paint(*tone, one_line(text)))?;
        }
        writeln!(self)
    }

    /// Writes a line of `label: value`, if there is a value.
    pub fn field(&mut self, label: &str, value: Option<&str>) -> io::Result<()> {
        let label = self.palette.paint(Tone::Faint, label);
        value.map_or(Ok(()), |value| writeln!(self, "{label}: {}", one_line(value)))
    }

    /// Writes a line of `tags: a, b`, if there are any.
    pub fn tags(&mut self, tags: &[String]) -> io::Result<()> {
        self.field("tags", (!tags.is_empty()).then(|| tags.join(", ")).as_deref())
    }
}

impl Write for Out {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.buffer.write(bytes)
    }

    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.buffer.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.buffer.flush()
    }
}

/// The descriptor itself, without the standard library's line buffer.
struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let stdout = rustix::stdio::stdout();
        loop {
            match rustix::io::write(stdout, bytes) {
                Ok(count) => return Ok(count),
                Err(Errno::INTR) => {}
                // Node and others hand their children a non-blocking pipe.
                Err(Errno::AGAIN) => _ = poll(&mut [PollFd::new(&stdout, PollFlags::OUT)], None),
                Err(errno) => {
                    READER_HAS_LEFT.store(errno == Errno::PIPE, Ordering::Relaxed);
                    let cause = io::Error::from(errno);
                    return Err(io::Error::new(cause.kind(), format!("cannot write to stdout: {cause}")));
                }
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What a piece of text is, which decides its colour.
#[derive(Clone, Copy)]
pub enum Tone {
    Plain,
    Agent,
    Strong,
    Faint,
    Good,
    Warning,
    Bad,
}

impl From<Status> for Tone {
    fn from(status: Status) -> Self {
        match status {
            Status::Available => Self::Good,
            Status::Busy | Status::Away => Self::Warning,
            Status::Dnd => Self::Bad,
            Status::Offline | Status::Unknown => Self::Faint,
        }
    }
}

impl From<Doing> for Tone {
    fn from(doing: Doing) -> Self {
        match doing {
            Doing::Working => Self::Good,
            Doing::Idle => Self::Faint,
            Doing::Waiting => Self::Warning,
            Doing::Error | Doing::Gone => Self::Bad,
        }
    }
}

impl From<violations::Kind> for Tone {
    fn from(kind: violations::Kind) -> Self {
        match kind {
            violations::Kind::Refused => Self::Warning,
            violations::Kind::Detected => Self::Bad,
            violations::Kind::Notice => Self::Faint,
        }
    }
}

/// Colours text if its stream is a terminal and `NO_COLOR` is unset.
#[derive(Clone, Copy)]
pub struct Palette {
    is_on: bool,
}

impl Palette {
    fn new(is_terminal: bool) -> Self {
        let is_wanted = || {
            std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
                && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
        };
        Self { is_on: is_terminal && is_wanted() }
    }

    pub fn is_on(self) -> bool {
        self.is_on
    }

    pub fn for_stderr() -> Self {
        Self::new(io::stderr().is_terminal())
    }

    /// `text` in a tone. A width in the format string pads the text, not its escape codes.
    pub fn paint(self, tone: Tone, text: impl Display) -> impl Display {
        let style = match tone {
            _ if !self.is_on => Style::new(),
            Tone::Plain => Style::new(),
            Tone::Agent => AnsiColor::Cyan.on_default(),
            Tone::Strong => Style::new().bold(),
            Tone::Faint => Style::new().dimmed(),
            Tone::Good => AnsiColor::Green.on_default(),
            Tone::Warning => AnsiColor::Yellow.on_default(),
            Tone::Bad => AnsiColor::Red.on_default(),
        };
        fmt::from_fn(move |f| {
            write!(f, "{style}")?;
            text.fmt(f)?;
            write!(f, "{style:#}")
        })
    }
}
