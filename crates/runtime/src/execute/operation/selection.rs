//! The live objects that a migration step or a health rule selects.

use stanchion_api::{Fault, ObjectSelector, Reason};
use stanchion_cluster::{Error, Listing};
use stanchion_model::{Object, ObjectId, Selector};

use crate::execute::context::ExecutionContext;

/// A kind that is not served has no objects.
pub(super) async fn select<'a>(
    context: &'a ExecutionContext,
    target: &'a ObjectSelector,
    namespace: &'a str,
) -> Result<SelectedObjects<'a>, Fault> {
    let selector = target.label_selector.as_deref();
    let parsed = selector
        .map(str::parse::<Selector>)
        .transpose()
        .map_err(|error| Reason::InvalidSpec.terminal(format!("{target}: {error}")))?;
    let mut matches = SelectedObjects { target, listing: None, single: None };
    let resource = match context.cluster().resource(&target.api_version, &target.kind).await {
        Err(Error::NotServed(_)) => return Ok(matches),
        resource => resource.map_err(|error| failed(&error, target))?,
    };
    let namespace = if resource.namespaced { target.namespace_or(namespace) } else { None };
    // One named object needs only the right to get it.
    match &target.name {
        Some(name) if namespace.is_some() || !resource.namespaced => {
            let id = ObjectId::new(&target.api_version, &target.kind, namespace, name);
            let found = context
                .cluster()
                .get(&target.api_version, &id)
                .await
                .map_err(|error| failed(&error, &id))?;
            matches.single =
                found.filter(|object| parsed.is_none_or(|selector| selector.matches(object)));
        }
        _ => matches.listing = Some(context.cluster().list(resource, namespace, selector)),
    }
    Ok(matches)
}

/// The objects that a target names, page by page.
pub(super) struct SelectedObjects<'a> {
    target: &'a ObjectSelector,
    listing: Option<Listing<'a>>,
    single: Option<Object>,
}

impl SelectedObjects<'_> {
    pub(super) async fn next_page(&mut self) -> Result<Option<Vec<Object>>, Fault> {
        let Some(listing) = &mut self.listing else {
            return Ok(self.single.take().map(|object| vec![object]));
        };
        let mut page = listing.next_page().await.map_err(|error| failed(&error, self.target))?;
        if let Some(page) = &mut page
            && let Some(name) = &self.target.name
        {
            page.retain(|object| object.name() == name);
        }
        Ok(page)
    }
}

pub(super) fn failed(error: &Error, what: impl std::fmt::Display) -> Fault {
    error.fault(Reason::MigrationFailed, what)
}

pub(super) fn objects(count: usize) -> String {
    format!("{count} object{}", if count == 1 { "" } else { "s" })
}
