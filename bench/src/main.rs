//! The benchmarks, which `cargo xtask bench` builds and starts. docs/performance.md has the method.
//!
//! Every trial of every run gets a fresh cluster. The harness supports one cluster per process,
//! so this program starts itself again inside each, and reads the figures from its output.

mod client;
mod figures;
mod process;
mod targets;
mod trial;
mod workload;

use std::{env, process::Stdio, thread};

use clap::Parser;
use stanchion_e2e::Cluster;

use crate::{
    figures::{Figures, Samples},
    trial::{TRIALS, Trial},
};

#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Args {
    /// Run only the trials whose names contain this
    #[arg(default_value = "")]
    filter: String,
    /// How often to run each trial
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// Run the one trial named, in the cluster around this process
    #[arg(long, hide = true)]
    inside: bool,
}

fn main() -> Result<(), String> {
    let Args { filter, runs, inside } = Args::parse();
    if inside {
        let trial = TRIALS.iter().find(|trial| trial.name == filter).ok_or("no such trial")?;
        println!("{}", (trial.run)().to_json());
        return Ok(());
    }
    let (together, alone): (Vec<_>, Vec<_>) =
        TRIALS.iter().filter(|trial| trial.name.contains(&filter)).partition(|trial| trial.idles);
    if together.is_empty() && alone.is_empty() {
        let names: Vec<_> = TRIALS.iter().map(|trial| trial.name).collect();
        return Err(format!("no trial matches {filter}; there are {}", names.join(", ")));
    }
    println!("{}\n", workload::platform::provenance()?);

    let mut samples = Samples::default();
    // Peers take turns, so that a slow spell of the machine falls on them all.
    for run in 1..=runs {
        for trial in &alone {
            samples.add(trial.name, run_in_new_cluster(trial, run)?);
        }
    }
    for trial in together {
        let results: Vec<_> = thread::scope(|scope| {
            let all: Vec<_> =
                (1..=runs).map(|run| scope.spawn(move || run_in_new_cluster(trial, run))).collect();
            all.into_iter().map(|run| run.join().expect("a finished run")).collect()
        });
        for figures in results {
            samples.add(trial.name, figures?);
        }
    }
    println!("{}\n{}", samples.table(), targets::table(&samples));
    Ok(())
}

fn run_in_new_cluster(trial: &Trial, run: u8) -> Result<Figures, String> {
    eprintln!("{}, run {run}", trial.name);
    let cluster = Cluster::without_node();
    let mut inside = cluster.command(env::current_exe().expect("this program's path"));
    let output = inside.args(["--inside", trial.name]).stderr(Stdio::inherit()).output();
    let figures = output.ok().and_then(|output| Figures::from_json(&output.stdout));
    figures.ok_or_else(|| format!("the trial {} failed", trial.name))
}
