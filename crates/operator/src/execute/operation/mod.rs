//! Work that is asked for again and again until it is done. Each piece is safe to repeat.

mod action;
mod backup;
mod condition;
mod job;
mod storage;

use stanchion_api::{Fault, ObjectSelector, Reason, observation::Progress};
use stanchion_cluster::{Error, Listing};
use stanchion_model::{Object, ObjectId, Selector};
use stanchion_plan::Operation;

use super::Executor;

impl Executor {
    /// `namespace` is the component's.
    pub(super) async fn operation(
        &self,
        operation: Operation,
        namespace: &str,
    ) -> Result<Progress, Fault> {
        match operation {
            Operation::EnsureNamespace => {
                let ensured = self.resource_manager(&[]).ensure_namespace(namespace).await;
                ensured.map_err(|error| {
                    error.fault(
                        Reason::ApplyFailed,
                        format_args!("creating the namespace {namespace}"),
                    )
                })?;
                Ok(Progress::done(""))
            }
            Operation::Act { action, run, again } => {
                self.act(&action, namespace, &run, again).await
            }
            Operation::RunJob { id, spec, run, launched } => {
                self.migration_job(&id, &spec, &run, launched).await
            }
            Operation::DropVersions(drop) => {
                self.drop_versions(&drop).await.map_err(|error| failed(&error, &drop.crd))
            }
            Operation::Hook { write, replace, launched } => {
                self.hook(write, replace, launched, namespace).await
            }
            Operation::Stop { id, force, launched } => self.stop(&id, force, launched).await,
            Operation::Verify(rules) => self.verify(&rules, namespace).await,
            Operation::ReleaseJobs(ids) => {
                self.release_jobs(&ids).await.map_err(|error| failed(&error, "releasing Jobs"))
            }
        }
    }

    /// A kind that is not served has no objects.
    async fn matches<'a>(
        &'a self,
        target: &'a ObjectSelector,
        namespace: &'a str,
    ) -> Result<Matches<'a>, Fault> {
        let selector = target.label_selector.as_deref();
        let parsed = selector
            .map(str::parse::<Selector>)
            .transpose()
            .map_err(|error| Reason::InvalidSpec.terminal(format!("{target}: {error}")))?;
        let mut matches = Matches { target, listing: None, single: None };
        let resource = match self.cluster().resource(&target.api_version, &target.kind).await {
            Err(Error::NotServed(_)) => return Ok(matches),
            resource => resource.map_err(|error| failed(&error, target))?,
        };
        let namespace = target.namespace_or(namespace).filter(|_| resource.namespaced);
        // One named object needs only the right to get it.
        match target.name.as_ref().filter(|_| namespace.is_some() || !resource.namespaced) {
            Some(name) => {
                let id = ObjectId::new(&target.api_version, &target.kind, namespace, name);
                let found = self
                    .cluster()
                    .get(&target.api_version, &id)
                    .await
                    .map_err(|error| failed(&error, &id))?;
                matches.single =
                    found.filter(|object| parsed.is_none_or(|selector| selector.matches(object)));
            }
            None => matches.listing = Some(self.cluster().list(resource, namespace, selector)),
        }
        Ok(matches)
    }
}

/// The objects that a target names, page by page.
struct Matches<'a> {
    target: &'a ObjectSelector,
    listing: Option<Listing<'a>>,
    single: Option<Object>,
}

impl Matches<'_> {
    async fn next_page(&mut self) -> Result<Option<Vec<Object>>, Fault> {
        let Some(listing) = &mut self.listing else {
            return Ok(self.single.take().map(|object| vec![object]));
        };
        let mut page = listing.next_page().await.map_err(|error| failed(&error, self.target))?;
        if let Some((page, name)) = page.as_mut().zip(self.target.name.as_ref()) {
            page.retain(|object| object.name() == name);
        }
        Ok(page)
    }
}

fn failed(error: &Error, what: impl std::fmt::Display) -> Fault {
    error.fault(Reason::MigrationFailed, what)
}

fn objects(count: usize) -> String {
    format!("{count} object{}", if count == 1 { "" } else { "s" })
}
