//! The list of commands, and the dispatch to each.

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};
use clap_complete::Shell;

use crate::{
    commands::{
        approve, backup, catalog, history, import, install, installation_args::InstallationArgs,
        kubeconfig, lock, logs, mirror, operator, outdated, plan, render, retry, status, suspend,
        validate,
    },
    globals::Globals,
    output::{out, program},
};

#[derive(clap::Parser)]
#[command(name = "stanchion", version, about)]
pub struct Cli {
    #[command(flatten)]
    globals: Globals,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Install(install::Args),
    Import(import::Args),
    Status(status::Args),
    Approve(approve::Args),
    /// Try a failed change again
    Retry(InstallationArgs),
    /// Stop all changes and repairs, of an Installation or of one component
    Suspend(InstallationArgs),
    /// Undo `suspend`
    Resume(InstallationArgs),
    History(history::Args),
    Logs(logs::Args),
    Backup(backup::Args),
    Kubeconfig(kubeconfig::Args),
    Validate(validate::Args),
    Plan(plan::Args),
    Render(render::Args),
    Lock(lock::Args),
    Mirror(mirror::Args),
    Outdated(outdated::Args),
    Catalog(catalog::Args),
    Operator(operator::Args),
    /// Print the script that completes commands in a shell
    Completions {
        /// The shell that will read the script
        shell: Shell,
    },
}

impl Cli {
    pub fn from_process_args() -> Result<Self, clap::Error> {
        Self::from_arg_matches(&Self::command().bin_name(program()).try_get_matches()?)
    }

    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let Self { globals, command } = self;
        match command {
            Command::Install(args) => install::run(args, &globals).await?,
            Command::Import(args) => import::run(args, &globals).await?,
            Command::Status(args) => status::run(args, &globals).await?,
            Command::Approve(args) => approve::run(args, &globals).await?,
            Command::Retry(args) => retry::run(args, &globals).await?,
            Command::Suspend(args) => suspend::suspend(args, &globals).await?,
            Command::Resume(args) => suspend::resume(args, &globals).await?,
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
            Command::Completions { shell } => print_completions(shell)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn print_completions(shell: Shell) -> anyhow::Result<()> {
    // The generator panics when a write fails, so it gets a buffer.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "stanchion", &mut script);
    out!("{}", String::from_utf8_lossy(&script))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_flags_clash() {
        Cli::command().debug_assert();
    }
}
