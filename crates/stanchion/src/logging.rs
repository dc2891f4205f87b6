//! The operator's log: its format, and which lines `RUST_LOG` lets through.

use std::io::{self, IsTerminal};

use tracing_subscriber::EnvFilter;

/// kube's client logs every failed request, which the operator reports with more context itself.
const DEFAULT_FILTER: &str = "info,kube_client=off";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

pub fn start(format: LogFormat) {
    let filter = filter(std::env::var("RUST_LOG").ok().as_deref());
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr);
    match format {
        LogFormat::Text => log.with_ansi(io::stderr().is_terminal()).init(),
        LogFormat::Json => log.json().flatten_event(true).init(),
    }
}

/// A bare `debug` or `trace` applies only to Stanchion's crates, whose decisions would otherwise be
/// lost among the lines that hyper and kube write for each request. Any other value is used as is.
fn filter(rust_log: Option<&str>) -> EnvFilter {
    let directives = match rust_log {
        None => DEFAULT_FILTER.to_owned(),
        // A target is a prefix, so `stanchion` covers `stanchion_plan` and the other crates.
        Some(level) if ["debug", "trace"].contains(&&*level.to_ascii_lowercase()) => {
            format!("{DEFAULT_FILTER},stanchion={level}")
        }
        Some(directives) => directives.to_owned(),
    };
    EnvFilter::builder().parse(directives).unwrap_or_else(|_| DEFAULT_FILTER.into())
}

#[cfg(test)]
mod tests {
    use tracing::{Level, enabled};

    use super::*;

    /// Whether debug lines of the planner, of hyper and of kube are written.
    fn debug_targets(rust_log: Option<&str>) -> [bool; 3] {
        let subscriber = tracing_subscriber::fmt().with_env_filter(filter(rust_log)).finish();
        tracing::subscriber::with_default(subscriber, || {
            [
                enabled!(target: "stanchion_plan::driver", Level::DEBUG),
                enabled!(target: "hyper_util::client", Level::DEBUG),
                enabled!(target: "kube_client::client", Level::DEBUG),
            ]
        })
    }

    #[test]
    fn debug_leaves_out_the_libraries_unless_a_target_is_named() {
        assert_eq!(debug_targets(None), [false, false, false]);
        assert_eq!(debug_targets(Some("debug")), [true, false, false]);
        assert_eq!(debug_targets(Some("debug,kube_client=off")), [true, true, false]);
    }
}
