//! The `perennial` binary.

mod cli;
mod daemon;

use std::{env, process::ExitCode};

fn main() -> ExitCode {
    // Helper processes are this same binary, and must begin before any thread does.
    match env::args_os().nth(1).as_ref().and_then(|first| first.to_str()) {
        Some(perennial_shell::keeper::ARG) => perennial_shell::keeper::main(env::args_os()),
        #[cfg(feature = "builtin")]
        Some(perennial_inference::WORKER_COMMAND) => perennial_inference::worker_main(env::args_os().skip(2)),
        _ => cli::main(),
    }
}
