//! Which dry runs preflight skips, and which refusals it excuses.

use std::collections::BTreeSet;

use stanchion_api::{Fault, Reason, Retry, observation::FindingKind, snapshot::Snapshot};
use stanchion_cluster::{DryRun, Error, Rejection};
use stanchion_model::{Manifest, ObjectId, Redactor, abridge, crd::group_of, enumerate};
use stanchion_plan::PreflightRequest;

/// What a hop will do to the cluster, and so to the answer of a dry run.
pub(crate) struct HopChanges<'a> {
    pub request: &'a PreflightRequest,
    /// The objects that the hop applies although their render is the same: they have drifted or
    /// are gone.
    pub drifted: BTreeSet<ObjectId>,
}

impl HopChanges<'_> {
    fn render(&self) -> &Snapshot {
        &self.request.diff_target.snapshot.content
    }

    /// The hooks that run before the apply, in their order.
    fn pre_hooks(&self) -> impl Iterator<Item = &ObjectId> {
        let event = self.request.hook_events.map(|(pre, _)| pre);
        let hooks = self.render().render.hooks.iter();
        let due = hooks.filter(move |hook| event.is_some_and(|it| hook.events.contains(&it)));
        due.map(|hook| hook.manifest.id())
    }

    fn written(&self) -> impl Iterator<Item = &ObjectId> {
        self.request.changed.iter().chain(&self.drifted).chain(self.pre_hooks())
    }

    /// Whether the hop creates, changes or deletes an object in a way that admission would notice.
    fn changes(&self, id: &ObjectId) -> bool {
        let baseline = self.request.baseline.as_ref();
        if baseline.is_some_and(|old| self.render().only_relabels(id, &old.content)) {
            return false;
        }
        self.request.dropped.contains(id) || self.written().any(|written| written == id)
    }

    /// Compares only API groups, which spares unpacking the CRDs and errs toward checking less.
    pub fn has_changing_crd(&self, id: &ObjectId) -> bool {
        let is_of_group = |name: &str| group_of(name) == Some(&id.kind.group);
        id.kind.is_custom() && self.written().any(|it| it.kind.is_crd() && is_of_group(&it.name))
    }

    /// Why a dry run of an object would prove nothing, given what has been `found` of it so far.
    pub fn reason_to_skip_dry_run(
        &self,
        id: &ObjectId,
        found: &[FindingKind],
    ) -> Option<&'static str> {
        if found.iter().any(|it| matches!(it, FindingKind::DropsVersions(drop) if drop.stored)) {
            Some("its stored objects are migrated first")
        } else if self.has_changing_crd(id) {
            Some("its CRD comes or changes with this hop")
        } else {
            None
        }
    }

    /// Whether something may register the kind of a hook before that is due: the workloads, or a Job.
    pub fn may_serve_hook(&self, id: &ObjectId) -> bool {
        let mut earlier = self.pre_hooks().take_while(|other| *other != id);
        self.pre_hooks().all(|other| other != id)
            || earlier.any(|other| other.kind.is_job_or_pod())
            || self.has_changing_crd(id)
    }

    /// What a dry run of `manifest` means. `Err` if preflight should be tried again soon.
    pub fn judge(&self, manifest: &Manifest, dry_run: DryRun) -> Result<Vec<FindingKind>, Fault> {
        let unchecked = |why: String| Ok(vec![FindingKind::Unchecked(why)]);
        let (mut update, replacement) = match dry_run {
            DryRun::Admitted => return Ok(Vec::new()),
            DryRun::NeedsPatch => {
                return unchecked("it needs a patch before it can be applied".to_owned());
            }
            DryRun::Rejected(it) => return Ok(vec![self.classify_refusal(manifest, it)?]),
            DryRun::UpdateRejected { update, replacement } => (update, replacement),
        };
        if let Some(why) = self.reason_to_excuse(manifest.id(), &update) {
            return unchecked(why);
        }
        let mut kinds = Vec::new();
        if let Some(replacement) = replacement {
            match self.reason_to_excuse(manifest.id(), &replacement) {
                Some(why) => kinds.push(FindingKind::Unchecked(format!("its replacement: {why}"))),
                None => return Ok(vec![self.refuse(manifest, update.nor(replacement))?]),
            }
        }
        update.mark_immutable();
        let cause = abridge(&self.redact(manifest, &update.error.to_string()), 600);
        let fault = update.fault(Reason::PreflightFailed, manifest.id());
        kinds.push(FindingKind::Immutable(Fault { message: cause, ..fault }));
        Ok(kinds)
    }

    /// What a failed read or dry run of `manifest` means. `Err` as for [`Self::judge`].
    pub fn classify_refusal(
        &self,
        manifest: &Manifest,
        rejection: Rejection,
    ) -> Result<FindingKind, Fault> {
        match self.reason_to_excuse(manifest.id(), &rejection) {
            Some(why) => Ok(FindingKind::Unchecked(why)),
            None => self.refuse(manifest, rejection),
        }
    }

    fn refuse(&self, manifest: &Manifest, rejection: Rejection) -> Result<FindingKind, Fault> {
        let is_unserved = matches!(rejection.error, Error::NotServed(_));
        let mut fault = rejection.fault(Reason::PreflightFailed, manifest.id());
        // The API server names only the first thing that is missing, and the hop may bring that.
        if let Some(missing @ [_, _, ..]) = fault.refusal().map(|refusal| &refusal.missing[..]) {
            let absent = enumerate(missing.iter().filter(|id| !self.changes(id)));
            fault.message += &format!("; this hop does not bring {absent}");
        }
        fault.message = self.redact(manifest, &fault.message);
        match fault.retry {
            _ if is_unserved => Ok(FindingKind::Rejected(Fault { retry: Retry::Later, ..fault })),
            // What is only waited for does not stall the Installation.
            Retry::Soon if fault.reason == Reason::PreflightFailed => {
                Err(Fault { reason: Reason::Progressing, ..fault })
            }
            Retry::Soon => Err(fault),
            Retry::Later | Retry::Never => Ok(FindingKind::Rejected(fault)),
        }
    }

    fn redact(&self, manifest: &Manifest, text: &str) -> String {
        let mut secrets = Redactor::default();
        secrets.add_object(&manifest.unpack());
        secrets.extend(&self.render().inputs.secrets);
        secrets.redact(text)
    }

    /// Why the real apply may succeed although the dry run was refused.
    fn reason_to_excuse(&self, id: &ObjectId, rejection: &Rejection) -> Option<String> {
        let Rejection { error, refusal, .. } = rejection;
        let creates_namespace = |name: &str| {
            name == self.request.namespace || self.render().has(&ObjectId::of_namespace(name))
        };
        if error.lacks_namespace() && id.namespace.as_deref().is_some_and(creates_namespace) {
            return Some("its namespace comes with this hop".to_owned());
        }
        // The component's own webhook may be the very thing that this hop fixes.
        let has_webhooks = || {
            let converts = |each: &Manifest| each.as_json().contains(r#""strategy":"Webhook""#);
            self.request.has_webhooks || self.render().objects().iter().any(converts)
        };
        if error.refuses_dry_run() || (error.is_from_webhook() && has_webhooks()) {
            return Some("a webhook did not take part in the dry run".to_owned());
        }
        let first = refusal.as_ref()?.lifted_by(|other| other != id && self.changes(other))?;
        let done = if self.request.dropped.contains(first) { "pruned" } else { "applied" };
        Some(format!("tried once {first} is {done}"))
    }
}

#[cfg(test)]
mod tests;
