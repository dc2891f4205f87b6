//! The only place that reads the English of an API server's message.
//!
//! For each of these answers the Status has no reason, detail or cause that sets it apart from
//! others with the same code. Prefer a field of the Status wherever there is one.

/// Validation reports these as `FieldValueInvalid` or `FieldValueForbidden`, like any bad value.
pub(super) fn is_immutable(message: &str) -> bool {
    const PHRASES: [&str; 6] = [
        "immutable",
        "may not change",
        "may not be changed",
        "cannot change roleRef",
        "updates to statefulset spec for fields other than",
        "are forbidden",
    ];
    PHRASES.iter().any(|phrase| message.contains(phrase))
}

/// Authorization and admission both answer `Forbidden`, with the same details.
pub(super) fn is_from_rbac(message: &str) -> bool {
    message.contains("User \"") || message.contains("attempting to grant RBAC")
}

/// As in `User "x" cannot create resource "pods"`.
pub(super) fn is_verb_forbidden(message: &str) -> bool {
    message.contains(" cannot ")
}

/// A webhook or a ValidatingAdmissionPolicy chooses its own code and reason.
pub(super) fn is_denial(message: &str) -> bool {
    message.contains("denied")
}

/// The API server passes a webhook's Status on, and changes only its message.
pub(super) fn is_webhook_denial(message: &str) -> bool {
    message.starts_with("admission webhook ")
}

/// A plain internal error.
pub(super) fn is_failed_webhook_call(message: &str) -> bool {
    message.contains("failed calling webhook") || message.contains("conversion webhook for")
}

/// A plain `BadRequest`.
pub(super) fn is_dry_run_unsupported(message: &str) -> bool {
    message.contains("does not support dry run")
}

/// A 500 with no reason.
pub(super) fn is_untypable_patch(message: &str) -> bool {
    message.contains("failed to create typed patch object")
}

/// A plain `Forbidden`, whose details name the Pod.
pub(super) fn is_service_account_missing(message: &str) -> bool {
    message.contains("error looking up service account")
}

/// For a webhook or policy that lists field errors in its message, but sends no causes.
pub(super) fn names_field(message: &str, field: &str) -> bool {
    [": ", "[", ", "].iter().any(|before| message.contains(&format!("{before}{field}: ")))
}

/// For the same answers as [`names_field`].
pub(super) fn required_fields(message: &str) -> Vec<&str> {
    let field_before =
        |end: usize| message[..end].rsplit(' ').next().unwrap_or_default().trim_start_matches('[');
    message.match_indices(": Required value").map(|(end, _)| field_before(end)).collect()
}
