//! A cluster as one component uses it.

use serde_json::json;
use stanchion_api::{
    Ignore, Reason,
    health::CompiledHealthRules,
    intent::ignored_paths,
    meta::{self, Owner, OwnerLabels},
    observation::{Drift, Health, LiveStatus, Observation, Ownership},
    snapshot::Snapshot,
};
use stanchion_model::{Manifest, Object, ObjectId};

use crate::{
    Cluster, Error, drift,
    health::{self, JudgedHealth},
    newer_crd::newer_crd,
    pods,
};

pub struct ResourceManager<'a> {
    pub cluster: &'a Cluster,
    pub owner: &'a Owner,
    /// The names that a renamed component's objects have until its next hop.
    pub former_names: &'a [Owner],
    pub ignore: &'a [Ignore],
    pub health_rules: Option<&'a CompiledHealthRules>,
    /// The render that is being applied, which may lift the refusal of one of its own objects.
    pub render: Option<&'a Snapshot>,
}

impl ResourceManager<'_> {
    /// Reads an object, and compares it with its render.
    pub async fn inspect(&self, manifest: &Manifest) -> Observation {
        let inspected = async {
            let Some(live) = self.cluster.get(manifest.api_version(), manifest.id()).await? else {
                return Ok(Observation::Absent);
            };
            let mut live_status = self.observation(&manifest.unpack(), &live).await?;
            if let Health::InProgress(why) | Health::Failed(why) = &mut live_status.health
                && manifest.id().kind.group == "apps"
            {
                let pods = self.cluster.pods_of(&live).await.unwrap_or_default();
                if let Some(failure) = pods::first_start_failure(&pods) {
                    *why = format!("{why}; {failure}");
                }
                live_status.stuck_pods = pods::stuck(&live, &pods);
            }
            Ok(Observation::Present(live_status))
        };
        let unreadable = |error: Error| {
            Observation::Unreadable(
                error.fault(Reason::Unhealthy, format_args!("reading {}", manifest.id())),
            )
        };
        inspected.await.unwrap_or_else(unreadable)
    }

    pub async fn observation(&self, desired: &Object, live: &Object) -> Result<LiveStatus, Error> {
        let mut drift = drift::compare(desired, live, &self.ignored(desired, live), None).drift;
        let rescaled = |drift: &Drift| drift.paths.iter().any(|path| path == REPLICAS);
        let autoscaled = drift.as_ref().is_some_and(rescaled) && self.is_autoscaled(live).await?;
        if autoscaled && let Some(drift) = &mut drift {
            drift.paths.retain(|path| path != REPLICAS);
        }
        let JudgedHealth { health, is_lagging } = self.judge(live).await?;
        Ok(LiveStatus {
            resource_version: live.resource_version().to_owned(),
            ownership: match OwnerLabels::of(live) {
                OwnerLabels::Managed(owner) if owner == *self.name_on(live) => Ownership::This,
                OwnerLabels::Managed(owner) => Ownership::Other(Box::new(owner)),
                OwnerLabels::None | OwnerLabels::Released(_) => Ownership::Nobody,
            },
            health,
            lagging: is_lagging,
            stuck_pods: Vec::new(),
            drift: drift.filter(|drift| !drift.paths.is_empty()).map(Box::new),
            autoscaled,
            stored_versions: (live.list("/status/storedVersions").iter())
                .filter_map(|version| Some(version.as_str()?.to_owned()))
                .collect(),
            newer_crd: newer_crd(self.owner, desired, live),
        })
    }

    async fn judge(&self, live: &Object) -> Result<JudgedHealth, Error> {
        if let Some(rule) = self.health_rules.and_then(|rules| rules.find(&live.id().kind)) {
            // A costly expression must not hold up the thread that other components share.
            let (rule, live) = (rule.clone(), live.clone());
            let judged = tokio::task::spawn_blocking(move || health::judge(&live, Some(&rule)));
            return Ok(judged.await.unwrap_or_else(|error| JudgedHealth {
                health: Health::InProgress(format!("its health rule was not evaluated: {error}")),
                is_lagging: false,
            }));
        }
        if let Some(class) = health::class_of_unused_claim(live)
            && self.binds_on_first_use(class).await?
        {
            return Ok(JudgedHealth { health: Health::Current, is_lagging: false });
        }
        Ok(health::judge(live, None))
    }

    async fn binds_on_first_use(&self, storage_class: &str) -> Result<bool, Error> {
        const API_VERSION: &str = "storage.k8s.io/v1";
        let id = ObjectId::new(API_VERSION, "StorageClass", None, storage_class);
        match self.cluster.get(API_VERSION, &id).await {
            Ok(class) => {
                Ok(class.is_some_and(|it| it["volumeBindingMode"] == "WaitForFirstConsumer"))
            }
            // The claim of a tenant that may not read StorageClasses is waited for.
            Err(error) if error.is_unauthorized_by_rbac() => Ok(false),
            Err(error) => Err(error),
        }
    }

    pub(crate) fn ignored(&self, desired: &Object, live: &Object) -> Vec<String> {
        let mut paths = ignored_paths(self.ignore, desired);
        paths.retain(|path| path != REPLICAS || !is_scaled_by_migration(live));
        paths.extend(drift::expanded_size(desired, live).map(str::to_owned));
        paths
    }

    /// The component's name, or the former one that an object still has.
    pub(crate) fn name_on(&self, live: &Object) -> &Owner {
        let labels = OwnerLabels::of(live);
        self.former_names.iter().find(|name| labels.owner() == Some(name)).unwrap_or(self.owner)
    }

    /// Whether an autoscaler controls an object's replicas.
    pub(crate) async fn is_autoscaled(&self, live: &Object) -> Result<bool, Error> {
        let scalers = || drift::fields::entries(live).filter(|entry| entry.has_replicas());
        if !live["spec"]["replicas"].is_number() || is_scaled_by_migration(live) {
            return Ok(false);
        }
        match self
            .cluster
            .list_all("autoscaling/v2", "HorizontalPodAutoscaler", live.namespace(), None)
            .await
        {
            Ok(autoscalers) => Ok(autoscalers.iter().any(|autoscaler| {
                let target = &autoscaler["spec"]["scaleTargetRef"];
                target["kind"] == live.kind() && target["name"] == live.name()
            })),
            // A tenant that may not list autoscalers still sees who scaled last.
            Err(error) if error.is_unauthorized_by_rbac() => {
                Ok(scalers().any(|entry| entry.manager() == "kube-controller-manager"))
            }
            Err(error) => Err(error),
        }
    }

    /// Creates the component's namespace if it is missing. The labels say that it was created but is not managed,
    /// so that `Purge` may delete it and any component may list it as its own.
    pub async fn ensure_namespace(&self, name: &str) -> Result<(), Error> {
        match self.cluster.get("v1", &ObjectId::of_namespace(name)).await {
            Ok(None) => {}
            // Tenants are seldom allowed to see the namespaces that they work in.
            Err(error) if !error.is_unauthorized_by_rbac() => return Err(error),
            Ok(Some(_)) | Err(_) => return Ok(()),
        }
        let metadata = json!({"name": name, "labels": {meta::MANAGED: "false"}, "annotations": {meta::OWNER: self.owner.to_string()}});
        match self.cluster.create(&Object::new("v1", "Namespace", metadata)).await {
            Err(error) if !error.is_conflict() => Err(error),
            _ => Ok(()),
        }
    }
}

/// Stanchion must scale up again what a migration scaled down: no autoscaler starts from zero.
fn is_scaled_by_migration(live: &Object) -> bool {
    drift::fields::entries(live)
        .any(|entry| entry.has_replicas() && entry.manager() == crate::MIGRATION_MANAGER)
}

pub(crate) const REPLICAS: &str = "/spec/replicas";
