//! Taking over the terminal, and giving it back however the program ends.

use std::io::{self, BufWriter, Stdout};
use std::mem::ManuallyDrop;

use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::cursor::Show;
use ratatui::crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use ratatui::crossterm::execute;
use ratatui::crossterm::terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::style::Color;
use ratatui::{Frame, Terminal};
use signal_hook::consts::SIGTSTP;
use signal_hook::low_level;

pub struct Screen {
    /// Its own `drop` panics when the terminal has gone away.
    terminal: ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    has_colour: bool,
}

impl Screen {
    pub fn open(has_colour: bool) -> io::Result<Self> {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            leave();
            report(panic);
            // A view that has lost a thread would go on showing stale facts.
            low_level::exit(101);
        }));
        let backend = CrosstermBackend::new(BufWriter::with_capacity(64 << 10, io::stdout()));
        let screen = Self { terminal: ManuallyDrop::new(Terminal::new(backend)?), has_colour };
        enter()?;
        Ok(screen)
    }

    pub fn draw(&mut self, render: impl FnOnce(&mut Frame<'_>)) -> io::Result<()> {
        let drawn = self.terminal.draw(|frame| {
            render(frame);
            if !self.has_colour {
                frame.buffer_mut().content.iter_mut().for_each(|cell| cell.fg = Color::Reset);
            }
        });
        drawn.map(drop)
    }

    /// Makes the next draw a whole one. `Terminal::clear` would compete with the keyboard's thread
    /// for the terminal's answer about the cursor.
    pub fn reset(&mut self) -> io::Result<()> {
        self.terminal.swap_buffers();
        execute!(io::stdout(), Clear(ClearType::All))
    }

    /// Stops the process, as Ctrl-Z does, and returns when it is resumed.
    pub fn suspend(&mut self) -> io::Result<()> {
        leave();
        low_level::emulate_default_handler(SIGTSTP)?;
        enter()?;
        self.reset()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        leave();
    }
}

fn enter() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), EnterAlternateScreen, Clear(ClearType::All), EnableBracketedPaste)
}

fn leave() {
    let _ = execute!(io::stdout(), DisableBracketedPaste, LeaveAlternateScreen, Show);
    let _ = terminal::disable_raw_mode();
}
