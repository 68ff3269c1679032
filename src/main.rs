//! `st`: parses arguments, calls the libraries and prints.

mod args;
mod background;
mod cli;
#[cfg(feature = "mount")]
mod daemon;
mod ding;
mod doctor;
mod exit;
mod hooks;
mod identity;
mod input;
#[cfg(feature = "mount")]
mod launch;
mod locate;
mod mcp;
mod output;
mod persona;
mod plugin;
mod presence;
mod signal;
mod sync;
mod tidy;
mod top;
mod unit;
mod user_file;

fn main() -> std::process::ExitCode {
    cli::main()
}
