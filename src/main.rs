//! `st`: parses arguments, calls the libraries and prints.

mod cli;
mod ding;
mod doctor;
mod hooks;
mod mcp;
mod persona;
mod sync;
mod tidy;
mod top;
mod unit;
mod user_file;

fn main() -> std::process::ExitCode {
    cli::main()
}
