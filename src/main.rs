//! `st`: parses arguments, calls the libraries and prints.

mod cli;
mod sync;
mod unit;

fn main() -> std::process::ExitCode {
    cli::main()
}
