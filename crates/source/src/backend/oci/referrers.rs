//! Lists what refers to a manifest. A list that could not be read in full is an error, never an
//! empty list: that would report a signed artifact as unsigned.

use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::{json, value::RawValue};
use stanchion_api::{Fault, Reason};
use stanchion_model::Digest;

use super::{manifest::Descriptor, repository::OciRepository};
use crate::{content::blob::SourceBlob, fetch_context::FetchContext, http::Verb, util::limits};

#[derive(Deserialize)]
struct ReferrerPage<'a> {
    #[serde(borrow)]
    manifests: Option<Vec<&'a RawValue>>,
}

pub async fn list(
    context: &FetchContext<'_>,
    repository: &mut OciRepository<'_>,
    subject: Digest,
) -> Result<Vec<Descriptor>, Fault> {
    let part = format!("referrers/{subject}");
    let response = repository.send(Verb::Get, &part).await?;
    // Registries without this API refuse it in many ways.
    let status = response.status();
    if (status.is_client_error() && !response.is_transient())
        || status == StatusCode::NOT_IMPLEMENTED
    {
        return match by_tag(repository, subject).await? {
            Some(referrers) => Ok(referrers),
            None if matches!(status.as_u16(), 401 | 403 | 407) => Err(response.fault()),
            None => Ok(Vec::new()),
        };
    }
    let unreadable = |cause: String| {
        Reason::SourceUnavailable.persistent(format!(
            "the list of what refers to {} {cause}, so its signature was not checked; check the registry",
            context.name
        ))
    };
    let Some(pages) = repository.pages(response).await? else {
        let mib = limits::DOCUMENT / limits::MIB;
        return Err(unreadable(format!("is over {} pages or {mib} MiB", limits::PAGES)));
    };
    let Some(listed) = pages.iter().map(|page| entries(page)).collect::<Option<Vec<_>>>() else {
        let referrers = by_tag(repository, subject).await?;
        return referrers.ok_or_else(|| unreadable("is not an OCI index".into()));
    };
    // A mirror is a plain web server, so it gets the list as one page.
    let listed = listed.concat();
    let index = json!({"schemaVersion": 2, "manifests": listed});
    repository.add_to_mirror(&part, &SourceBlob::of(index.to_string()));
    Ok(descriptors(&listed))
}

/// From the tag that stands in for the API.
async fn by_tag(
    repository: &mut OciRepository<'_>,
    subject: Digest,
) -> Result<Option<Vec<Descriptor>>, Fault> {
    let Some(index) = repository.manifest(&format!("sha256-{}", subject.hex())).await? else {
        return Ok(None);
    };
    Ok(entries(&index.load().await?).map(|listed| descriptors(&listed)))
}

fn entries(page: &[u8]) -> Option<Vec<&RawValue>> {
    Some(serde_json::from_slice::<ReferrerPage>(page).ok()?.manifests.unwrap_or_default())
}

/// One that cannot be read, such as one with a SHA-512, does not hide the others.
fn descriptors(listed: &[&RawValue]) -> Vec<Descriptor> {
    listed.iter().filter_map(|entry| serde_json::from_str(entry.get()).ok()).collect()
}
