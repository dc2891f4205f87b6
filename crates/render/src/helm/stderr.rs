//! Makes faults and warnings of what Helm says.

use stanchion_api::{Fault, Reason};

use crate::refuse;

/// How Go and the Kubernetes client word a failure that should pass.
const PASSING: [&str; 18] = [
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
    let said = stderr[start.unwrap_or(0)..].trim().trim_start_matches("Error: ");
    let said = said.trim_end_matches("Use --debug flag to render out invalid YAML").trim_end();
    // A chart chooses its own words for `fail`, so only those about the cluster are searched.
    let about_cluster = match said.split_once("error calling lookup:") {
        _ if !is_live || said.starts_with("execution error") => String::new(),
        Some((_, cause)) => cause.to_lowercase(),
        None if said.contains("templates/") || said.contains("schema(s)") => String::new(),
        None => said.to_lowercase(),
    };
    if about_cluster.contains("forbidden") {
        Reason::Forbidden.persistent(format!("helm: {said}; grant that right to the Installation"))
    } else if about_cluster.contains("unauthorized")
        || about_cluster.contains("provide credentials")
    {
        Reason::Forbidden.persistent(format!("helm: {said}; renew the cluster's credentials"))
    } else if PASSING.iter().any(|words| about_cluster.contains(words)) {
        Reason::TargetUnreachable.transient(format!("helm: {said}; check that the cluster is up"))
    } else {
        refuse(format!("helm: {said}; correct the values or the chart"))
    }
}

/// Helm logs as `level=WARN msg=...`. Of a dry run's own limits the user need not hear.
pub fn warnings(stderr: &str) -> impl Iterator<Item = String> {
    stderr.lines().filter_map(|line| {
        let (level, said) = line.split_once(" msg=")?;
        let said = said.strip_prefix('"').and_then(|s| s.strip_suffix('"')).unwrap_or(said);
        let is_warning = level.ends_with("level=WARN")
            || ["warning:", "skipping unknown hook"].iter().any(|words| said.contains(words));
        (is_warning && !said.contains("contains CRDs")).then(|| format!("helm: {said}"))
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
