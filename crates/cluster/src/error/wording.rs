//! The only place that reads the English of an API server's message.
//!
//! For each of these answers the Status has no reason, detail or cause that sets it apart from
//! others with the same code. Prefer a field of the Status wherever there is one.

/// The API server passes a webhook's Status on, and only prefixes its message. Gives the webhook's
/// name and the rest of the message.
pub(super) fn webhook_denial(message: &str) -> Option<(&str, &str)> {
    message.strip_prefix("admission webhook \"")?.split_once("\" denied the request")
}

/// Authorization and admission both answer `Forbidden`, with the same details.
pub(super) fn is_verb_forbidden(message: &str) -> bool {
    message.contains("User \"")
}

/// A plain `Forbidden` too.
pub(super) fn is_escalation(message: &str) -> bool {
    message.contains("attempting to grant RBAC")
}

/// A plain `Forbidden` too.
pub(super) fn is_from_quota(message: &str) -> bool {
    message.split_once(" is forbidden: ").is_some_and(|(_, why)| {
        why.split_once(": ").is_some_and(|(what, _)| what.ends_with(" quota"))
    })
}

/// One of the refusals of [`is_from_quota`].
pub(super) fn exceeds_quota(message: &str) -> bool {
    message.contains(" is forbidden: exceeded quota: ")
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
