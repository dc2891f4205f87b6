//! What a test's operator asked of the API server, from the server's own audit log.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::ops::Deref;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::api::text;
use crate::{Test, eventually, lab};

/// The log from one moment on, for the ServiceAccounts in one test's namespaces.
pub struct Audit {
    account_prefix: String,
    offset: u64,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub verb: String,
    /// The plural, with `/SUBRESOURCE` if there is one.
    pub resource: String,
    pub namespace: String,
    pub name: String,
    pub uri: String,
    pub user: String,
    /// The pod whose token it had; empty if none.
    pub pod: String,
    /// The user that it acted as; empty if none.
    pub impersonated: String,
    pub user_agent: String,
    pub dry_run: bool,
    pub code: u64,
}

/// Requests, in the order of their answers.
#[derive(Debug)]
pub struct Requests(Vec<Request>);

fn log() -> PathBuf {
    lab::folder().join("audit.log")
}

impl Test {
    /// Starts to follow the operator's requests.
    pub fn audit(&self) -> Audit {
        Audit::of(&self.id)
    }

    /// Waits until the operator has not written for a second, then starts to follow its requests.
    #[track_caller]
    pub fn audit_from_rest(&self) -> Audit {
        let (mut audit, mut since) = (self.audit(), Instant::now());
        eventually("the operator stops writing", || {
            if !audit.writes().is_empty() {
                (audit, since) = (self.audit(), Instant::now());
            }
            since.elapsed() > Duration::from_secs(1)
        });
        audit
    }
}

impl Audit {
    /// Starts to follow the ServiceAccounts of the namespaces whose names start with `prefix`.
    pub fn of(prefix: &str) -> Self {
        Self { offset: fs::metadata(log()).expect("the audit log").len(), ..Self::whole(prefix) }
    }

    /// Like [`Audit::of`], from the start of the log.
    pub fn whole(prefix: &str) -> Self {
        Self { account_prefix: format!("system:serviceaccount:{prefix}"), offset: 0 }
    }

    pub fn requests(&self) -> Requests {
        let mut file = File::open(log()).expect("the audit log");
        file.seek(SeekFrom::Start(self.offset)).expect("a seekable file");
        let lines = BufReader::new(file).lines().map_while(Result::ok);
        // The first and the last line may be halves, which do not parse.
        let events = lines
            .filter(|line| line.contains(&self.account_prefix))
            .filter_map(|line| serde_json::from_str::<Value>(&line).ok());
        // A watch is logged as it starts and again as it ends.
        let once = events.filter(|e| e["verb"] != "watch" || e["stage"] == "ResponseStarted");
        let requests = once.map(|event| Request::from(&event));
        Requests(
            requests.filter(|request| request.user.starts_with(&self.account_prefix)).collect(),
        )
    }

    /// The requests that asked for a change, whatever the answer. Dry runs and the operator's own
    /// Lease do not count.
    pub fn writes(&self) -> Requests {
        self.requests().only(Request::is_write)
    }
}

impl From<&Value> for Request {
    fn from(event: &Value) -> Self {
        let object = &event["objectRef"];
        let resource = format!("{}/{}", text(&object["resource"]), text(&object["subresource"]));
        Self {
            verb: text(&event["verb"]).into(),
            resource: resource.trim_end_matches('/').into(),
            namespace: text(&object["namespace"]).into(),
            name: text(&object["name"]).into(),
            uri: text(&event["requestURI"]).into(),
            user: text(&event["user"]["username"]).into(),
            pod: text(&event["user"]["extra"]["authentication.kubernetes.io/pod-name"][0]).into(),
            impersonated: text(&event["impersonatedUser"]["username"]).into(),
            user_agent: text(&event["userAgent"]).into(),
            dry_run: text(&event["requestURI"]).contains("dryRun="),
            code: event["responseStatus"]["code"].as_u64().unwrap_or_default(),
        }
    }
}

impl Request {
    pub fn is_write(&self) -> bool {
        let reads = ["get", "list", "watch"].contains(&self.verb.as_str());
        !reads && !self.dry_run && !self.is_for_election()
    }

    pub fn is_for_election(&self) -> bool {
        self.resource == "leases" && self.name == "stanchion" && self.namespace.ends_with("-system")
    }
}

impl Requests {
    pub fn only(&self, keep: impl Fn(&Request) -> bool) -> Self {
        Self(self.iter().filter(|request| keep(request)).cloned().collect())
    }

    /// Those for one object, such as `("configmaps", "settings")`.
    pub fn to(&self, resource: &str, name: &str) -> Self {
        self.only(|request| request.resource == resource && request.name == name)
    }

    /// Checks that the first successful request of each `"VERB RESOURCE NAME"` came in this order.
    /// An apply is a `patch`. Without a name, any object of the resource counts.
    #[track_caller]
    pub fn assert_order(&self, steps: &[&str]) {
        let done = self.iter().filter(|request| request.code < 300);
        let lines: Vec<_> =
            done.map(|r| format!("{} {} {} ", r.verb, r.resource, r.name)).collect();
        let position = |step| lines.iter().position(|line| line.starts_with(&format!("{step} ")));
        let positions: Option<Vec<_>> = steps.iter().map(position).collect();
        assert!(positions.is_some_and(|p| p.is_sorted()), "expected {steps:?} in {lines:#?}");
    }

    #[track_caller]
    pub fn assert_none(&self) {
        assert!(self.is_empty(), "expected no such request, but saw {:#?}", self.0);
    }
}

impl Deref for Requests {
    type Target = [Request];

    fn deref(&self) -> &[Request] {
        &self.0
    }
}
