//! `st`: parses arguments, calls the libraries and prints.

mod agent;
mod cli;
mod ding;
mod doctor;
mod harness;
mod mcp;
mod notify;
mod output;
mod persona;
mod process;
mod request;
mod service;
mod settings;
mod sync;
mod sys;
mod team;
mod top;

fn main() -> std::process::ExitCode {
    cli::main()
}
