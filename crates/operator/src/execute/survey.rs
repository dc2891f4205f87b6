//! Reads what Helm or clusterctl recorded of a component that they installed.

use stanchion_api::{Fault, Provider, Reason, observation::ExistingInstall, state::Placement};
use stanchion_cluster::helm;

use super::Executor;

impl Executor {
    pub(super) async fn survey(
        &self,
        placement: &Placement,
        provider: Option<&Provider>,
    ) -> Result<ExistingInstall, Fault> {
        match provider {
            Some(provider) => self.survey_clusterctl(placement, provider).await,
            None => self.survey_helm(placement).await,
        }
    }

    async fn survey_helm(&self, placement: &Placement) -> Result<ExistingInstall, Fault> {
        let selector = format!("owner=helm,name={}", placement.release_name);
        let secrets = self
            .cluster()
            .list_all("v1", "Secret", Some(&placement.namespace), Some(&selector))
            .await;
        let secrets = secrets
            .map_err(|error| error.fault(Reason::PreflightFailed, "looking for a Helm release"))?;
        let Some(latest) = helm::current(&secrets) else {
            return Ok(ExistingInstall::default());
        };
        let release = helm::decode(latest).ok_or_else(|| {
            Reason::PreflightFailed.persistent(format!("{} is not a Helm release with an exact chart version; delete it, and set adoptedVersion", latest.id()))
        })?;
        Ok(ExistingInstall {
            version: Some(release.chart.metadata.version),
            helm_values: Some(release.config),
        })
    }

    async fn survey_clusterctl(
        &self,
        placement: &Placement,
        provider: &Provider,
    ) -> Result<ExistingInstall, Fault> {
        let inventory = match self
            .cluster()
            .list_all("clusterctl.cluster.x-k8s.io/v1alpha3", "Provider", None, None)
            .await
        {
            Err(error) if error.is_absence() => Vec::new(),
            listed => listed
                .map_err(|error| error.fault(Reason::PreflightFailed, "looking for a Provider"))?,
        };
        match inventory.iter().find(|entry| entry.name() == provider.label()) {
            Some(entry) if entry.namespace() != Some(&placement.namespace) => Err(Reason::PreflightFailed.persistent(format!(
                "{} is installed in another namespace; set the component's namespace to that one",
                entry.id()
            ))),
            entry => Ok(ExistingInstall { version: entry.and_then(|entry| entry.text("/version")?.parse().ok()), helm_values: None }),
        }
    }
}
