//! Standard output, which is for results, and standard error, which is for all else.
//!
//! Write styles freely, as in `outln!("{BOLD}{name}{BOLD:#}")`: they are taken out unless the
//! stream is a terminal and `NO_COLOR` is unset.

use std::{
    fmt,
    io::{self, IsTerminal, Write},
    process::ExitCode,
};

use anstyle::{AnsiColor, Style};
use anyhow::Context;
use serde::Serialize;
use stanchion_model::yaml;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const RED: Style = AnsiColor::Red.on_default();

const CLEAR_LINE: &str = "\r\x1b[2K";

/// `print!`, with an error where that would panic.
macro_rules! out {
    ($($format:tt)*) => { $crate::output::write(format_args!($($format)*)) };
}

/// `println!`, with an error where that would panic.
macro_rules! outln {
    () => { $crate::output::out!("\n") };
    ($($format:tt)*) => { $crate::output::out!("{}\n", format_args!($($format)*)) };
}

pub(crate) use {out, outln};

/// The reader of standard output has left, as `head` does.
#[derive(Debug, thiserror::Error)]
#[error("standard output is closed")]
struct Closed;

pub fn write(text: fmt::Arguments) -> anyhow::Result<()> {
    written(anstream::stdout().lock().write_fmt(text))
}

/// Prints data byte for byte, with nothing taken for a style.
pub fn verbatim(data: impl AsRef<[u8]>) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    written(stdout.write_all(data.as_ref()).and_then(|()| stdout.flush()))
}

fn written(result: io::Result<()>) -> anyhow::Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Closed.into()),
        other => other.context("writing to standard output"),
    }
}

/// A line for the user that is no part of the result.
pub fn note(text: impl fmt::Display) {
    drop(writeln!(anstream::stderr(), "{text}"));
}

pub fn warn(text: impl fmt::Display) {
    note(format_args!("{YELLOW}warning:{YELLOW:#} {text}"));
}

/// `1 step`, `2 steps`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Text from the cluster, such as a Job's log, with nothing left that a terminal would obey.
pub fn inert(text: &str) -> String {
    let text = anstream::adapter::strip_str(text).to_string();
    text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "")
}

/// Lines up the cells of rows in columns.
pub fn columns<const N: usize>(rows: &[[String; N]]) -> Vec<String> {
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}"));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

/// Reports the error that ended a command.
pub fn fail(error: &anyhow::Error) -> ExitCode {
    if error.is::<Closed>() {
        // What a shell reports for a program that SIGPIPE ended.
        return ExitCode::from(141);
    }
    note(format_args!("{RED}error:{RED:#} {error:#}"));
    ExitCode::FAILURE
}

/// A line that says what is going on, on a terminal only, until it is dropped.
pub struct Progress(());

impl Progress {
    pub fn new(text: impl fmt::Display) -> Self {
        Self::draw(text);
        Self(())
    }

    fn draw(text: impl fmt::Display) {
        if io::stderr().is_terminal() {
            drop(write!(io::stderr(), "{CLEAR_LINE}{text}"));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        Self::draw("");
    }
}

/// The values of `-o`, for `#[arg(short, long)] output: Option<Format>`.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

impl Format {
    pub fn print(self, value: &impl Serialize) -> anyhow::Result<()> {
        verbatim(match self {
            Self::Json => serde_json::to_string_pretty(value)? + "\n",
            Self::Yaml => yaml::to_string(value)?,
        })
    }
}

/// Prints rows under a line of headings.
pub fn table<const N: usize>(
    head: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> anyhow::Result<()> {
    let rows: Vec<_> = [head.map(String::from)].into_iter().chain(rows).collect();
    outln!("{}", columns(&rows).join("\n"))
}
