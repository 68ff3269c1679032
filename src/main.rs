//! `st`: parses arguments, calls the libraries and prints.

mod cli;

fn main() -> std::process::ExitCode {
    cli::main()
}
