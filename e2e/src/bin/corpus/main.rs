//! Takes each chart of a folder through its life beside Helm, and prints one table.
//! `cargo xtask corpus` builds and starts this. docs/testing.md has the method.

mod outcome;
mod packages;
mod table;
mod worker;

use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;
use std::thread;
use std::time::Instant;

use anyhow::Result;
use clap::Parser;

use crate::outcome::Verdict;
use crate::table::ResultTable;
use crate::worker::ComparisonProcess;

#[derive(Parser)]
#[command(bin_name = "cargo xtask corpus")]
struct CorpusArgs {
    /// A folder of NAME-VERSION.tgz, each with an optional NAME.values.yaml
    folder: PathBuf,
    /// Run only the packages whose names contain this
    #[arg(default_value = "")]
    filter: String,
    /// How many packages to run at once
    #[arg(long, default_value = "1")]
    jobs: NonZero<usize>,
    /// Compare the packages that standard input names, in the cluster around this process
    #[arg(long, hide = true)]
    inside: bool,
}

fn main() -> Result<ExitCode> {
    let CorpusArgs { folder, filter, jobs, inside } = CorpusArgs::parse();
    if inside {
        worker::serve(&folder)?;
        return Ok(ExitCode::SUCCESS);
    }
    let charts = packages::select(&folder, &filter)?;
    charts.iter().try_for_each(packages::check)?;

    let (table, start) = (ResultTable::new(&charts), Instant::now());
    println!("{}", table.head());
    let (queue, outcomes) = (Mutex::new(charts.iter()), Mutex::new(Vec::new()));
    let next = || queue.lock().expect("an unpoisoned lock").next();
    let work = || {
        let mut process = None;
        while let Some(chart) = next() {
            let running = process.get_or_insert_with(|| ComparisonProcess::start(&folder));
            let outcome = running.compare(chart);
            println!("{}", table.row(chart, &outcome));
            // What a failure left in the clusters must not count against the next package.
            if outcome.verdict() != Verdict::Clean {
                process = None;
            }
            outcomes.lock().expect("an unpoisoned lock").push((chart, outcome));
        }
    };
    thread::scope(|scope| {
        for _ in 0..jobs.get() {
            scope.spawn(work);
        }
    });

    let mut outcomes = outcomes.into_inner().expect("an unpoisoned lock");
    outcomes.sort_by_key(|(chart, _)| &chart.name);
    println!("{}", table::summary(&outcomes, start.elapsed()));
    let is_clean = outcomes.iter().all(|(_, outcome)| outcome.verdict() == Verdict::Clean);
    Ok(if is_clean { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
