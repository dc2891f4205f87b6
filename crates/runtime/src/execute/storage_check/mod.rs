//! Checks, with reads and dry runs only, that a new storage version loses no data of a CRD's objects.
//!
//! Nothing says in which of `status.storedVersions` an object is stored, so it is read at each.

mod dry_run;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use stanchion_cluster::{Cluster, Error};
use stanchion_model::{
    Object, ObjectId,
    crd::{self, Conversion, SchemaChange},
    enumerate,
};

use crate::concurrency::fan_out;

pub(in crate::execute) struct StorageChange<'a> {
    pub cluster: &'a Cluster,
    pub live: &'a Object,
    /// The version in which a migration rewrites the objects under `live`, if one does.
    pub rewritten_as: Option<&'a str>,
    /// The CRD that replaces `live` afterwards, if one does.
    pub next: Option<&'a Object>,
}

/// What would happen to which fields, by object.
type Harmed = BTreeMap<ObjectId, BTreeSet<String>>;

impl StorageChange<'_> {
    /// The objects and fields that would be harmed, with none of their values.
    pub async fn harm(&self) -> Result<Option<String>, Error> {
        let successor = self.next.and_then(crd::storage_version);
        let Some(version) = self.rewritten_as.or(successor) else { return Ok(None) };
        if crd::served_versions(self.live).is_empty() {
            return Ok(None);
        }
        let mut harmed = Harmed::new();
        for stored in crd::stored_versions(self.live) {
            self.compare_schemas(stored, &mut harmed).await?;
            if stored != version && self.converts_by_webhook() {
                self.try_conversion(stored, version, &mut harmed).await?;
            }
        }
        // The dry runs need admission webhooks, whose failure must not hide what is known already.
        if harmed.is_empty() {
            self.try_writes(version, &mut harmed).await?;
        }
        if harmed.is_empty() {
            return Ok(None);
        }
        let objects = harmed.iter().map(|(id, harm)| format!("{id} ({})", enumerate(harm)));
        let version = successor.unwrap_or(version);
        Ok(Some(format!("storing its objects as {version} would harm {}", enumerate(objects))))
    }

    /// Whether the live CRD's webhook is what converts the objects.
    fn converts_by_webhook(&self) -> bool {
        crd::has_conversion_webhook(self.live)
            && (self.rewritten_as.is_some() || self.next.is_some_and(crd::has_conversion_webhook))
    }

    /// The schemas that an object stored as `stored` must fit with no webhook to convert it.
    fn schema_changes(&self, stored: &str) -> Vec<SchemaChange> {
        let mut targets = Vec::new();
        let is_outdated = |version| crd::stored_versions(self.live) != [version];
        if let Some(version) = self.rewritten_as
            && is_outdated(version)
            && !self.converts_by_webhook()
        {
            targets.extend([(self.live, version), (self.live, crd::served_as(self.live, version))]);
        }
        // A webhook converts all but the objects that are stored in the rewrite's version already.
        let is_converted = self.converts_by_webhook()
            && self.rewritten_as.is_some_and(|version| version != stored);
        if let Some(next) = self.next
            && !crd::has_conversion_webhook(next)
            && !is_converted
        {
            targets.extend(crd::storage_version(next).map(|version| (next, version)));
        }
        targets.retain(|(_, version)| *version != stored);
        let change = |(crd, version)| SchemaChange::across(self.live, stored, crd, version);
        targets.into_iter().filter_map(change).collect()
    }

    async fn compare_schemas(&self, stored: &str, harmed: &mut Harmed) -> Result<(), Error> {
        let changes = self.schema_changes(stored);
        if changes.is_empty() {
            return Ok(());
        }
        let (version, api_version) = (crd::served_as(self.live, stored), &self.api_version(stored));
        let changes = &changes;
        self.each(version, harmed, |object| async move {
            if version != stored {
                let harm = |it: &SchemaChange| it.harm_to_fields_written_at(api_version, &object);
                return Ok(changes.iter().flat_map(harm).collect());
            }
            if changes.iter().all(|change| change.harm(object.json()).is_empty()) {
                return Ok(Vec::new());
            }
            let whole = self.with_fields_of_other_versions(object).await?;
            Ok(changes.iter().flat_map(|change| change.harm(&whole)).collect())
        })
        .await
    }

    /// An object that is stored in another version than it was read at has lost fields in the
    /// reading, which would pass for required ones that it lacks.
    async fn with_fields_of_other_versions(&self, object: Object) -> Result<Value, Error> {
        let mut whole = object.json().clone();
        if crd::has_conversion_webhook(self.live) {
            return Ok(whole);
        }
        for version in crd::stored_versions(self.live) {
            let api_version = self.api_version(version);
            if api_version != object.api_version()
                && let Some(other) = self.cluster.get(&api_version, &object.id()).await?
            {
                fill(&mut whole, other.into_json());
            }
        }
        Ok(whole)
    }

    async fn try_conversion(&self, from: &str, to: &str, harmed: &mut Harmed) -> Result<(), Error> {
        let served = crd::served_versions(self.live);
        let is_stored = crd::storage_version(self.live) == Some(to);
        if !served.contains(&from) || !(is_stored || served.contains(&to)) {
            return Ok(());
        }
        let (conversion, to) = (&Conversion::from_version(self.live, from), &self.api_version(to));
        self.each(from, harmed, |object| {
            dry_run::conversion_loss(self.cluster, conversion, object, to, is_stored)
        })
        .await
    }

    /// Asks the API server, which also knows CEL rules, formats and admission.
    async fn try_writes(&self, version: &str, harmed: &mut Harmed) -> Result<(), Error> {
        let mut others = crd::stored_versions(self.live);
        others.retain(|stored| *stored != version);
        if others.is_empty() || !crd::served_versions(self.live).contains(&version) {
            return Ok(());
        }
        // With no rewrite, the objects meet this version only under the next CRD.
        if self.rewritten_as.is_none() && !self.next_treats_alike(version) {
            return Ok(());
        }
        let schema = crd::schema(self.live, version);
        let validates = others.iter().any(|old| crd::schema(self.live, old) != schema);
        let rewrites = self.rewritten_as.is_some();
        self.each(version, harmed, |object| {
            dry_run::refusals(self.cluster, object, validates, rewrites)
        })
        .await
    }

    fn next_treats_alike(&self, version: &str) -> bool {
        self.next.is_some_and(|next| {
            crd::has_conversion_webhook(next) == crd::has_conversion_webhook(self.live)
                && crd::schema(next, version) == crd::schema(self.live, version)
        })
    }

    /// Examines every object, as read at a served `version`.
    async fn each<F>(
        &self,
        version: &str,
        harmed: &mut Harmed,
        examine: impl Fn(Object) -> F + Sync,
    ) -> Result<(), Error>
    where
        F: Future<Output = Result<Vec<String>, Error>> + Send,
    {
        let kind = crd::defined_kind(self.live).kind;
        let resource = self.cluster.resource(&self.api_version(version), &kind).await?;
        let mut listing = self.cluster.list(resource, None, None);
        while let Some(page) = listing.next_page().await? {
            let ids: Vec<_> = page.iter().map(Object::id).collect();
            for (id, harm) in ids.into_iter().zip(fan_out(page.into_iter().map(&examine)).await) {
                let harm = harm?;
                if !harm.is_empty() {
                    harmed.entry(id).or_default().extend(harm);
                }
            }
        }
        Ok(())
    }

    fn api_version(&self, version: &str) -> String {
        format!("{}/{version}", crd::defined_kind(self.live).group)
    }
}

/// Adds what only `other` has.
fn fill(value: &mut Value, other: Value) {
    match (value, other) {
        (Value::Object(fields), Value::Object(others)) => {
            for (name, other) in others {
                fill(fields.entry(name).or_insert(Value::Null), other);
            }
        }
        (Value::Array(items), Value::Array(others)) => {
            for (item, other) in items.iter_mut().zip(others) {
                fill(item, other);
            }
        }
        (missing @ Value::Null, other) => *missing = other,
        _ => {}
    }
}
