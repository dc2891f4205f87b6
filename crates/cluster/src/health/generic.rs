//! The rules for a custom resource of an unknown kind: the conventions that many controllers share.
//!
//! Only `Stalled` fails a hop. Many controllers say `Failed` or `Error` of an attempt that they
//! will repeat, so those words mean "in progress" here. A status that says nothing known is healthy.

use serde_json::Value;
use stanchion_api::observation::Health;
use stanchion_model::Object;

use super::{
    generation::is_stale,
    status::{
        GOOD_CONDITIONS, NESTED_LISTS, Verdict, condition, explain, explain_field, items,
        reject_condition, require, require_condition, type_of,
    },
};

/// Fields of a status that name the object's state.
const PHASE_FIELDS: [&str; 7] =
    ["phase", "state", "status", "health", "currentPhase", "currentState", "overallStatus"];

/// Words, in a phase or at the end of a condition's type, that tell of a problem.
const PROBLEM_WORDS: &str = "aborted broken degraded error errored failed failing failure invalid \
    red rejected terminal unavailable unhealthy unready";

/// Words, in a phase or a reason, that tell of unfinished work.
const BUSY_WORDS: &str = "applying bootstrapping configuring creating deleting deploying \
    initializing installing migrating pending progress progressing provisioning reconciling \
    restarting restoring rolling scaling starting stopping terminating updating upgrading waiting";

pub(super) fn judge(object: &Object) -> Verdict {
    by_kstatus(object)?;
    if condition(object, "Ready").is_some() {
        // `Ready` sums up the other conditions, but stays `True` while a change cannot be applied.
        by_conditions(object, |type_| ["Synced", "Reconciled", "Degraded"].contains(&type_))?;
    } else {
        by_conditions(object, |_| true)?;
        by_readiness_fields(object)?;
    }
    by_nested_conditions(object)?;
    by_phase(object)
}

/// The three conditions that kstatus defines.
pub(super) fn by_kstatus(object: &Object) -> Verdict {
    reject_condition(object, "Stalled", Health::Failed)?;
    reject_condition(object, "Reconciling", Health::InProgress)?;
    condition(object, "Ready").map_or(Ok(()), |_| require_condition(object, "Ready"))
}

fn by_conditions(object: &Object, counts: impl Fn(&str) -> bool) -> Verdict {
    let all = object.list("/status/conditions");
    for (index, found) in all.iter().enumerate() {
        let is_superseded = all[index + 1..].iter().any(|later| later["type"] == found["type"]);
        if counts(type_of(found)) && !is_superseded && !is_stale(found, object) {
            require(!is_abnormal(found), || explain(found))?;
        }
    }
    Ok(())
}

pub(super) fn by_nested_conditions(object: &Object) -> Verdict {
    for list in NESTED_LISTS {
        for (index, entry) in items(&object["status"][list]).iter().enumerate() {
            for found in items(&entry["conditions"]) {
                require(is_stale(found, object) || !is_abnormal(found), || {
                    format!("status.{list}[{index}]: {}", explain(found))
                })?;
            }
        }
    }
    Ok(())
}

fn is_abnormal(condition: &Value) -> bool {
    let (type_, status) = (type_of(condition), &condition["status"]);
    if GOOD_CONDITIONS.contains(&type_) {
        return status != "True";
    }
    if type_ == "Progressing" {
        // Controllers that follow the Deployment keep it `True` at rest, and change the reason.
        let reason = condition["reason"].as_str().unwrap_or(type_);
        return status == "True" && words(reason).iter().any(|word| is_in(BUSY_WORDS, word));
    }
    let words = words(type_);
    let Some((last, before)) = words.split_last() else { return false };
    let is_negated = before.iter().any(|word| is_in("no not partially", word));
    if is_in("ready healthy", last) {
        return status == if is_negated { "True" } else { "False" };
    }
    is_in(PROBLEM_WORDS, last) && !is_negated && status == "True"
}

fn by_readiness_fields(object: &Object) -> Verdict {
    let status = &object["status"];
    require(status["ready"] != false, || explain_field(object, "/status/ready"))?;
    if let (Some(ready), Some(all)) =
        (status["readyReplicas"].as_i64(), status["replicas"].as_i64())
    {
        require(ready >= all, || format!("{ready} of {all} replicas are ready"))?;
    }
    Ok(())
}

fn by_phase(object: &Object) -> Verdict {
    for field in PHASE_FIELDS {
        let Some(phase) = object["status"][field].as_str() else { continue };
        let mut is_negated = false;
        for word in words(phase) {
            let is_abnormal = if is_negated {
                is_in("ready healthy available", &word)
            } else {
                is_in(PROBLEM_WORDS, &word) || is_in(BUSY_WORDS, &word)
            };
            require(!is_abnormal, || explain_field(object, &format!("/status/{field}")))?;
            is_negated = is_in("no not", &word);
        }
    }
    Ok(())
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// The words of `ConfigError`, `CONFIG_ERROR` or `config error`, in lower case.
fn words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for letter in text.chars() {
        if follows_lower_case && letter.is_ascii_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if letter.is_ascii_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
        follows_lower_case = letter.is_ascii_lowercase();
    }
    spaced.split_whitespace().map(String::from).collect()
}
