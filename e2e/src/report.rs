//! What a failed test prints. The report is made during a panic, so nothing here may panic.

use crate::Test;
use crate::api::{self, items, text};

const LOG_LINES: usize = 40;

impl Test {
    pub(crate) fn report(&self) {
        let mut namespaces: Vec<_> = self.owned("Namespace").into_iter().map(|own| own.0).collect();
        let pod_log = self.try_kubectl("-n stanchion-system logs deploy/stanchion", "");
        if pod_log.is_ok() {
            namespaces.push("stanchion-system".into());
        }
        for namespace in &namespaces {
            self.report_installations(namespace);
            let events = "get events --field-selector involvedObject.kind=Installation";
            for query in [events, "get pods", "get events --field-selector type=Warning"] {
                let table = self.try_kubectl(&format!("-n {namespace} {query}"), "");
                eprint!("{}", table.unwrap_or_default());
            }
        }
        let log = self.operator.log() + &pod_log.unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        eprintln!("--- the end of the operator's log");
        for line in &lines[lines.len().saturating_sub(LOG_LINES)..] {
            eprintln!("{line:.600}");
        }
    }

    fn report_installations(&self, namespace: &str) {
        let path = format!("/apis/stanchion.dev/v1alpha1/namespaces/{namespace}/installations");
        let list = api::send("GET", &path, api::JSON, None).ok().flatten().unwrap_or_default();
        for installation in items(&list["items"]) {
            let (metadata, status) = (&installation["metadata"], &installation["status"]);
            eprintln!(
                "--- Installation {namespace}/{}: generation {}, observed {}",
                text(&metadata["name"]),
                metadata["generation"],
                status["observedGeneration"],
            );
            for entry in items(&status["conditions"]).iter().chain(items(&status["components"])) {
                eprintln!("{entry}");
            }
        }
    }
}
