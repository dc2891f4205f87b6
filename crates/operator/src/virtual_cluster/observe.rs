//! Reads what the planner needs to know of one VirtualCluster, as the identity that it acts as.

use std::{sync::Arc, time::Instant};

use stanchion_api::{API_VERSION, Fault, Reason};
use stanchion_cluster::Cluster;
use stanchion_fleet::virtual_cluster::{Access, Member, Part, Seen, Surroundings, secret_name};
use stanchion_model::{Object, ObjectId, Version};

use super::{act::Hands, silence::Silence, surroundings};
use crate::{
    context::Context,
    read::{self, References},
    site::Site,
};

/// What is kept from one pass to the next.
#[derive(Default)]
pub(super) struct Memory {
    silence: Silence,
    /// A site lasts only as long as someone holds it.
    host: Option<Arc<Site>>,
    inside: Option<Arc<Site>>,
}

pub(super) async fn observe(
    context: &Context,
    me: Member<'_>,
    memory: &mut Memory,
) -> Result<(Seen, Hands), Fault> {
    let surroundings = surroundings::of(context, me.object).await?;
    let is_intact = surroundings == Surroundings::Intact;
    // The ServiceAccount goes with its namespace, and all that is left to do then is to let go.
    let (namespace, account) = (me.object.namespace(), me.spec.service_account_name.as_deref());
    let home = match is_intact {
        true => context.acting_as(namespace.unwrap_or_default(), account),
        false => context.hub.clone(),
    };
    let beside = async |api_version, kind, name: String| {
        let id = ObjectId::new(api_version, kind, namespace, &name);
        get(&home, api_version, &id).await
    };
    let installation = |part: Part, of: &str| beside(API_VERSION, "Installation", part.name(of));

    let not_yet = Reason::Progressing.transient("waiting for its control plane");
    let mut seen = Seen {
        control_plane: installation(Part::ControlPlane, me.name()).await?,
        components: installation(Part::Components, me.name()).await?,
        secret: None,
        parent_secret: None,
        settled_rival: None,
        access: Err(not_yet),
        surroundings,
        silence: None,
        claims: Ok(Vec::new()),
        has_stray_record: false,
    };
    if !is_intact {
        return Ok((seen, Hands { home, host: None }));
    }
    seen.secret = beside("v1", "Secret", secret_name(me.name())).await?;
    if seen.control_plane.is_none() {
        if let Some(parent) = &me.spec.parent {
            seen.parent_secret = beside("v1", "Secret", secret_name(parent)).await?;
        }
        for rival in me.rivals() {
            if installation(Part::ControlPlane, rival.name()).await?.is_some() {
                seen.settled_rival = Some(rival.name().to_owned());
            }
        }
    }

    let host = if me.object.is_terminating() {
        observe_remains(context, me, &home, memory, &mut seen).await?
    } else if me.installed(seen.control_plane.as_ref()).is_some() {
        let host = host(context, me, &home, memory).await;
        seen.access = probe(context, me, host, memory).await;
        None
    } else {
        None
    };
    Ok((seen, Hands { home, host }))
}

/// Reads what a teardown needs, and gives the host if that answers.
async fn observe_remains(
    context: &Context,
    me: Member<'_>,
    home: &Cluster,
    memory: &mut Memory,
    seen: &mut Seen,
) -> Result<Option<Cluster>, Fault> {
    if seen.control_plane.is_none() {
        let namespace = me.object.namespace().unwrap_or_default();
        let name = Part::ControlPlane.name(me.name());
        seen.has_stray_record = !context.store.components(namespace, &name).await?.is_empty();
    }
    let host = host(context, me, home, memory).await;
    if me.has_run(seen) {
        seen.access = probe(context, me, host.clone(), memory).await;
    }
    let silence = memory.silence.after(seen.access.is_ok() || host.is_err(), Instant::now());
    seen.silence = host.is_ok().then_some(silence);
    seen.claims = claims(host.clone(), &me.host_namespace()).await;
    Ok(host.ok())
}

async fn host(
    context: &Context,
    me: Member<'_>,
    home: &Cluster,
    memory: &mut Memory,
) -> Result<Cluster, Fault> {
    let Some(target) = me.host() else { return Ok(home.clone()) };
    let namespace = me.object.namespace().unwrap_or_default().to_owned();
    let mut references = References::new(context, home.clone(), namespace);
    let site = memory.host.insert(read::connect(context, &target, &mut references).await?);
    // This gives up sooner than a read would.
    let answer = site.cluster.version().await;
    answer.map_err(|error| error.fault(Reason::TargetUnreachable, "reaching its host"))?;
    Ok(site.cluster.clone())
}

/// Asks its API a question that needs the credentials, with the kubeconfig that would be published.
async fn probe(
    context: &Context,
    me: Member<'_>,
    host: Result<Cluster, Fault>,
    memory: &mut Memory,
) -> Result<(Access, Version), Fault> {
    let host = &host?;
    let export = get(host, "v1", &me.export_id()).await?;
    let service = get(host, "v1", &me.service_id()).await?;
    let access = me.access(export.as_ref(), service.as_ref())?;
    let site = context.sites.spoke(access.kubeconfig()).await.map_err(|why| {
        let id = me.export_id();
        Reason::InvalidSpec.persistent(format!("the kubeconfig in {id} is refused: {why}"))
    })?;
    match memory.inside.insert(site).identify().await {
        Ok(target) => Ok((access, target.version)),
        Err(fault) => Err(me.unanswered(&access, &fault.message)),
    }
}

async fn claims(host: Result<Cluster, Fault>, namespace: &str) -> Result<Vec<Object>, Fault> {
    host?.list_all("v1", "PersistentVolumeClaim", Some(namespace), None).await.map_err(|error| {
        error.fault(Reason::DeletionBlocked, format_args!("listing the claims in {namespace}"))
    })
}

pub(super) async fn get(
    cluster: &Cluster,
    api_version: &str,
    id: &ObjectId,
) -> Result<Option<Object>, Fault> {
    let found = cluster.get(api_version, id).await;
    found.map_err(|error| error.fault(Reason::TargetUnreachable, format_args!("reading {id}")))
}
