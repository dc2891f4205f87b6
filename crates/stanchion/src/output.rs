//! Standard output, which is for results, and standard error, which is for all else.
//!
//! Write styles freely, as in `outln!("{BOLD}{name}{BOLD:#}")`: they are taken out unless the
//! stream is a terminal and `NO_COLOR` is unset.

use std::{
    fmt,
    io::{self, IsTerminal, Write},
    path::Path,
    process::ExitCode,
};

use anstyle::{AnsiColor, Style};
use anyhow::Context;
use serde::Serialize;
use stanchion_model::yaml;

use crate::hints::with_hint;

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

/// The reader of standard output has exited, as `head` does.
#[derive(Debug, thiserror::Error)]
#[error("standard output is closed")]
struct StdoutClosed;

pub fn write(text: fmt::Arguments) -> anyhow::Result<()> {
    check_write(anstream::stdout().lock().write_fmt(text))
}

/// Prints data byte for byte, without stripping escape sequences.
pub fn verbatim(data: impl AsRef<[u8]>) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    check_write(stdout.write_all(data.as_ref()).and_then(|()| stdout.flush()))
}

fn check_write(result: io::Result<()>) -> anyhow::Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(StdoutClosed.into()),
        other => other.context("writing to standard output"),
    }
}

/// Prints a line for the user to standard error.
pub fn note(text: impl fmt::Display) {
    drop(writeln!(anstream::stderr(), "{text}"));
}

pub fn warn(text: impl fmt::Display) {
    note(format_args!("{YELLOW}warning:{YELLOW:#} {text}"));
}

/// What the user types to run this program, for usage lines and suggested commands.
pub fn program() -> &'static str {
    let called = std::env::args_os().next().unwrap_or_default();
    match Path::new(&called).file_stem() {
        Some(name) if name == "kubectl-stanchion" => "kubectl stanchion",
        _ => "stanchion",
    }
}

/// Removes escape sequences and control characters from untrusted text, such as a Job's log.
pub fn sanitize(text: &str) -> String {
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
    if error.is::<StdoutClosed>() {
        // What a shell reports for a program that SIGPIPE ended.
        return ExitCode::from(141);
    }
    note(format_args!("{RED}error:{RED:#} {}", with_hint(error)));
    ExitCode::FAILURE
}

/// A line that says what is in progress, until it is dropped. Shown only on a terminal.
pub struct ProgressLine(());

impl ProgressLine {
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

impl Drop for ProgressLine {
    fn drop(&mut self) {
        Self::draw("");
    }
}

/// The values of `-o`, for `#[arg(short, long)] output: Option<OutputFormat>`.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum OutputFormat {
    Json,
    Yaml,
}

impl OutputFormat {
    pub fn print(self, value: &impl Serialize) -> anyhow::Result<()> {
        verbatim(match self {
            Self::Json => serde_json::to_string_pretty(value)? + "\n",
            Self::Yaml => yaml::to_string(value)?,
        })
    }
}

/// Lines up rows under a line of headings.
pub fn table_lines<const N: usize>(
    headings: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> Vec<String> {
    let rows: Vec<_> = [headings.map(String::from)].into_iter().chain(rows).collect();
    columns(&rows)
}

/// Prints rows under a line of headings.
pub fn table<const N: usize>(
    headings: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> anyhow::Result<()> {
    outln!("{}", table_lines(headings, rows).join("\n"))
}
