//! Turns Helm's stderr into faults and warnings. Helm has no other way to report a cause.

use stanchion_api::{Fault, Reason};

use crate::fault::render_failed;

/// How Go and the Kubernetes client word a transient failure.
const TRANSIENT_ERRORS: [&str; 18] = [
    "cluster unreachable",
    "connection refused",
    "connection reset",
    "connection lost",
    "dial tcp",
    "i/o timeout",
    "tls handshake timeout",
    "client.timeout",
    "deadline exceeded",
    "goaway",
    "\": eof",
    "\": unexpected eof",
    "too many requests",
    "unable to handle the request",
    "unable to return a response",
    "an error on the server",
    "internal error occurred",
    "etcdserver:",
];

pub fn fault(stderr: &str, is_live: bool) -> Fault {
    let start = if stderr.starts_with("Error: ") { Some(0) } else { stderr.find("\nError: ") };
    let message = stderr[start.unwrap_or(0)..].trim().trim_start_matches("Error: ");
    let message =
        message.trim_end_matches("Use --debug flag to render out invalid YAML").trim_end();
    // A chart can put any text in `fail`, so search only the errors that come from the cluster.
    let about_cluster = match message.split_once("error calling lookup:") {
        _ if !is_live || message.starts_with("execution error") => String::new(),
        Some((_, cause)) => cause.to_lowercase(),
        None if message.contains("templates/") || message.contains("schema(s)") => String::new(),
        None => message.to_lowercase(),
    };
    if about_cluster.contains("forbidden") {
        Reason::Forbidden
            .persistent(format!("helm: {message}; grant that right to the Installation"))
    } else if about_cluster.contains("unauthorized")
        || about_cluster.contains("provide credentials")
    {
        Reason::Forbidden.persistent(format!("helm: {message}; renew the cluster's credentials"))
    } else if TRANSIENT_ERRORS.iter().any(|words| about_cluster.contains(words)) {
        Reason::TargetUnreachable
            .transient(format!("helm: {message}; check that the cluster is up"))
    } else {
        render_failed(format!("helm: {message}; correct the values or the chart"))
    }
}

/// Helm logs as `level=WARN msg=...`. Its warning that a dry run installs no CRDs is left out.
pub fn warnings(stderr: &str) -> impl Iterator<Item = String> {
    stderr.lines().filter_map(|line| {
        let (level, message) = line.split_once(" msg=")?;
        let message =
            message.strip_prefix('"').and_then(|s| s.strip_suffix('"')).unwrap_or(message);
        let is_warning = level.ends_with("level=WARN")
            || ["warning:", "skipping unknown hook"].iter().any(|words| message.contains(words));
        (is_warning && !message.contains("contains CRDs")).then(|| format!("helm: {message}"))
    })
}

#[cfg(test)]
mod tests {
    use stanchion_api::Retry;

    use super::*;

    /// The words are Helm 4.2.0's, against Kubernetes 1.34.3.
    #[test]
    fn missing_rights_and_credentials_are_told_from_a_broken_chart() {
        let lookup = "level=WARN msg=\"x\"\nError: template: c/templates/a.yaml:7:9: executing \
            \"c/templates/a.yaml\" at <lookup \"v1\" \"Secret\" \"default\" \"s\">: error calling \
            lookup: secrets \"s\" is forbidden: User \"t\" cannot get resource \"secrets\"";
        let token = "Error: cluster reachability check failed: kubernetes cluster unreachable: \
            the server has asked for the client to provide credentials";
        let chart = "Error: execution error at (c/templates/a.yaml:1:3): forbidden";
        let read = [lookup, token, chart].map(|words| fault(words, true));
        let forbidden = (Reason::Forbidden, Retry::Later);
        let expected = [forbidden, forbidden, (Reason::RenderFailed, Retry::Never)];
        assert_eq!(read.map(|fault| (fault.reason, fault.retry)), expected);
    }
}
