//! The `stanchion` binary: the operator, and the command line.
//!
//! `cli` names the commands, and each file of `commands` parses one command's flags and prints its
//! result. What a command reads from or does to a cluster is in `stanchion_runtime`. Logic that
//! only the command line needs is in the module named after the command, such as `lock`.

mod cli;
mod commands;
mod files;
mod globals;
mod hints;
mod import;
mod install;
mod lock;
mod logging;
mod mirror;
mod output;
mod render;
mod validate;

use std::process::ExitCode;

use cli::Cli;

/// jemalloc returns the memory that an install took to the system. glibc's allocator keeps it.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

#[tokio::main]
async fn main() -> ExitCode {
    match Cli::from_process_args() {
        Ok(cli) => cli.run().await.unwrap_or_else(|error| output::fail(&error)),
        Err(usage) => {
            drop(usage.print());
            // clap would exit with 2, but from `plan` that means that there are changes.
            if usage.use_stderr() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
        }
    }
}
