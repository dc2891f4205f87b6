//! One Installation with its references read, and the means to fetch and render its components.

use std::sync::Arc;

use stanchion_api::{Fault, Mirrors, Reason};
use stanchion_model::{Manifest, Object};
use stanchion_plan::{
    InstallationKey, Preparation, PreparationResult, RenderRequest, RenderResult,
    ResolvedInstallation,
};
use stanchion_source::FetchRequest;

use super::{Preview, Setting};
use crate::{
    execute::{self, Executor},
    read::{self, References, Session, Verdict},
};

pub struct Resolved<'a> {
    preview: &'a Preview,
    pub key: InstallationKey,
    pub resolved: Arc<ResolvedInstallation>,
    pub(super) session: Option<Arc<Session>>,
    /// The names of its components that have a record.
    pub(super) recorded: Vec<String>,
}

impl Preview {
    pub async fn resolve(&self, installation: &Object) -> Result<Resolved<'_>, Fault> {
        let key = read::key_of(installation);
        let (resolved, session, recorded) = match &self.0 {
            Setting::Cluster(context) => match read::read(context, installation).await.verdict? {
                Verdict::Read(session, recorded) => {
                    (session.resolved.clone(), Some(Arc::new(session)), recorded)
                }
                Verdict::Abandoned => {
                    return Err(Reason::TargetUnreachable
                        .persistent("it is being deleted, and its cluster is out of reach"));
                }
            },
            Setting::Files { drafts, operator_namespace, .. } => {
                let references = References::among(drafts, operator_namespace, &key.namespace);
                (Arc::new(read::unaided(installation, references).await?), None, Vec::new())
            }
        };
        Ok(Resolved { preview: self, key, resolved, session, recorded })
    }
}

impl Resolved<'_> {
    /// What to ask [`Preview::fetcher`] for.
    pub async fn request(
        &self,
        recipe: &RenderRequest,
        mirrors: &Mirrors,
    ) -> Result<FetchRequest, Fault> {
        let namespace = &self.key.namespace;
        let mut references = match (&self.preview.0, &self.session) {
            (Setting::Cluster(context), session) => {
                let home = session.as_ref().map_or(&context.hub, |session| &session.home);
                References::new(context, home.clone(), namespace.clone())
            }
            (Setting::Files { drafts, operator_namespace, .. }, _) => {
                References::among(drafts, operator_namespace, namespace)
            }
        };
        references.request(recipe, mirrors).await
    }

    /// `foreseen`: CRDs that other components will have brought by then.
    pub async fn render(
        &self,
        component: &str,
        recipe: RenderRequest,
        foreseen: Vec<Manifest>,
    ) -> Result<RenderResult, Fault> {
        let (Setting::Cluster(context), Some(session)) = (&self.preview.0, &self.session) else {
            let request = self.request(&recipe, &self.resolved.spec.mirrors).await?;
            let package = self.preview.fetcher().fetch(&request).await?;
            let owner = self.key.owner(component);
            return execute::render_unaided(package, recipe, &owner, &foreseen).await;
        };
        let executor = Executor::new(context.clone(), session.clone(), component, &<_>::default());
        match executor.foreseeing(foreseen).prepare(Preparation::Render(Box::new(recipe))).await? {
            PreparationResult::RenderResult(rendered) => Ok(rendered),
            _ => Err(Reason::InternalError.terminal("a render gave no objects")),
        }
    }
}
