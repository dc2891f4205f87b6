//! The `stanchion` binary: the operator, and the command line.

mod approve;
mod backup;
mod catalog;
mod cli;
mod files;
mod globals;
mod history;
mod import;
mod install;
mod kubeconfig;
mod lock;
mod logs;
mod mirror;
mod operator;
mod outdated;
mod output;
mod plan;
mod render;
mod routes;
mod status;
mod steer;
mod subject;
mod validate;

use std::process::ExitCode;

use cli::{Cli, Command};

/// It hands back the memory that an install took. glibc's allocator keeps it.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

async fn run(Cli { globals, command }: Cli) -> anyhow::Result<ExitCode> {
    match command {
        Command::Install(args) => install::run(args, &globals).await?,
        Command::Import(args) => import::run(args, &globals).await?,
        Command::Status(args) => status::run(args, &globals).await?,
        Command::Approve(args) => approve::run(args, &globals).await?,
        Command::Retry(subject) => steer::retry(subject, &globals).await?,
        Command::Suspend(subject) => steer::suspend(subject, true, &globals).await?,
        Command::Resume(subject) => steer::suspend(subject, false, &globals).await?,
        Command::History(args) => history::run(args, &globals).await?,
        Command::Logs(args) => logs::run(args, &globals).await?,
        Command::Validate(args) => return validate::run(args, &globals).await,
        Command::Plan(args) => return plan::run(args, &globals).await,
        Command::Render(args) => render::run(args, &globals).await?,
        Command::Lock(args) => lock::run(args, &globals).await?,
        Command::Mirror(args) => mirror::run(args, &globals).await?,
        Command::Outdated(args) => outdated::run(args, &globals).await?,
        Command::Catalog(args) => catalog::run(args)?,
        Command::Backup(args) => backup::run(args, &globals).await?,
        Command::Kubeconfig(args) => kubeconfig::run(args, &globals).await?,
        Command::Operator(args) => operator::run(args, &globals).await?,
        Command::Completions { shell } => cli::complete(shell)?,
    }
    Ok(ExitCode::SUCCESS)
}

#[tokio::main]
async fn main() -> ExitCode {
    match Cli::read() {
        Ok(cli) => run(cli).await.unwrap_or_else(|error| output::fail(&error)),
        Err(usage) => {
            drop(usage.print());
            // Not clap's 2, which from `plan` means that there are changes.
            if usage.use_stderr() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
        }
    }
}
