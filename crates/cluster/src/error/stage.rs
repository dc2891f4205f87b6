//! Which part of the API server refused a request: authorization, admission, validation or storage.

use stanchion_api::RefusalStage;
use stanchion_model::ObjectId;

use super::{ApiStatus, Error, wording};

impl Error {
    pub fn is_unauthorized_by_rbac(&self) -> bool {
        self.lacks_verb() || self.is_escalation()
    }

    fn lacks_verb(&self) -> bool {
        self.is_built_in(403) && wording::is_verb_forbidden(self.message())
    }

    /// Whether a role or a binding would grant more than its writer has.
    pub(crate) fn is_escalation(&self) -> bool {
        self.is_built_in(403) && wording::is_escalation(self.message())
    }

    pub(crate) fn is_from_quota(&self) -> bool {
        self.is_built_in(403) && wording::is_from_quota(self.message())
    }

    /// A quota also refuses a Pod that does not say what it needs, however much is free.
    pub(crate) fn exceeds_quota(&self) -> bool {
        self.is_built_in(403) && wording::exceeds_quota(self.message())
    }

    /// A webhook or a policy chooses its own code and words, and so can look like any other answer.
    pub(super) fn is_built_in(&self, code: u16) -> bool {
        self.code() == Some(code) && !self.is_policy_denial()
    }

    pub(super) fn is_policy_denial(&self) -> bool {
        self.denying_webhook().is_some() || self.policy_cause().is_some()
    }

    /// The name of the admission webhook that denied the request, and what it said.
    pub(crate) fn denying_webhook(&self) -> Option<(&str, &str)> {
        wording::webhook_denial(self.message())
    }

    /// The cause that a ValidatingAdmissionPolicy gives, which has neither a type nor a field. Only
    /// an internal error has such a cause too.
    pub(crate) fn policy_cause(&self) -> Option<&str> {
        if self.code()? >= 500 {
            return None;
        }
        let cause = self.causes().iter().find(|it| it.reason.is_empty() && it.field.is_empty())?;
        Some(&cause.message)
    }

    /// Whether authorization or admission forbade the request. The failed `test` of a JSON patch is
    /// a 422 as a policy's denial is, but does not count.
    pub fn is_denied(&self) -> bool {
        self.code() == Some(403) || self.is_policy_denial()
    }

    /// Where a write was refused for what the object is. `None` for a missing right, namespace or
    /// kind, and for what may pass.
    pub fn refusal_stage(&self) -> Option<RefusalStage> {
        match self.code()? {
            _ if self.is_off_schema() => Some(RefusalStage::Validation),
            429 | 500.. => None,
            _ if self.is_policy_denial() => Some(RefusalStage::Policy),
            400 | 422 if !self.refuses_dry_run() => Some(RefusalStage::Validation),
            403 if !self.lacks_verb() && !self.is_namespace_terminating() => {
                Some(RefusalStage::AdmissionPlugin)
            }
            // The 404 for a binding's missing role names the role, but as a binding.
            404 if matches!(
                self.missing_resource(),
                Some("rolebindings" | "clusterrolebindings" | "roles" | "clusterroles")
            ) =>
            {
                Some(RefusalStage::AdmissionPlugin)
            }
            _ => None,
        }
    }

    /// Whether a create failed only at its last stage, on finding the name taken.
    pub(crate) fn is_already_exists(&self) -> bool {
        self.is_built_in(409) && self.status().is_some_and(|it| it.reason == "AlreadyExists")
    }

    /// Whether the API server's own validation refused the object `id`. Admission answers 422 too: a
    /// policy's details name the resource and not the kind, but a webhook's may be the same.
    pub fn fails_validation(&self, id: &ObjectId) -> bool {
        let Some(ApiStatus { code: 422, reason, details: Some(details), .. }) = self.status()
        else {
            return false;
        };
        reason == "Invalid"
            && (details.group.as_str(), details.kind.as_str()) == id.kind.pair()
            && details.name == id.name
            && !self.is_policy_denial()
    }
}
