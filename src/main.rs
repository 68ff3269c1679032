//! `st`: parses arguments, calls the libraries and prints.

mod args;
mod background;
mod cli;
#[cfg(mount)]
mod daemon;
mod ding;
mod doctor;
mod exit;
mod harness;
mod identity;
mod input;
mod json_file;
mod launchd;
mod locate;
mod mcp;
mod output;
mod persona;
mod plugin;
mod presence;
mod signal;
mod sync;
mod sys;
mod tidy;
mod top;
mod unit;
mod user_file;

fn main() -> std::process::ExitCode {
    cli::main()
}
