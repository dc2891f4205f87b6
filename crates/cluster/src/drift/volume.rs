//! A volume that someone else has expanded. Kubernetes refuses to shrink it again.

use serde_json::Value;
use stanchion_model::Object;

use super::fields;

/// The pointer to the size of a claim or volume, if another than Stanchion set it above the render's.
pub(crate) fn expanded_size(desired: &Object, live: &Object) -> Option<&'static str> {
    let pointer = match desired.id().kind.pair() {
        ("", "PersistentVolumeClaim") => "/spec/resources/requests/storage",
        ("", "PersistentVolume") => "/spec/capacity/storage",
        _ => return None,
    };
    let size = |object: &Object| bytes(object.json().pointer(pointer)?);
    let in_set = pointer.replace('/', "/f:");
    let owners: Vec<_> =
        fields::entries(live).filter(|entry| entry.fields().pointer(&in_set).is_some()).collect();
    // A render that goes below an earlier render is a mistake, which the API server is to refuse.
    let is_only_ours = matches!(owners[..], [owner] if owner.is_ours());
    (!is_only_ours && size(live)? > size(desired)?).then_some(pointer)
}

/// Reads a Kubernetes quantity.
fn bytes(quantity: &Value) -> Option<f64> {
    let Some(text) = quantity.as_str() else { return quantity.as_f64() };
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = &text[number.len()..];
    let (base, prefix) = match unit.strip_suffix('i') {
        Some(prefix) => (1024_f64, prefix),
        None => (1000_f64, unit),
    };
    let power = match prefix {
        "m" => -1,
        "" => 0,
        "k" | "K" => 1,
        "M" => 2,
        "G" => 3,
        "T" => 4,
        "P" => 5,
        "E" => 6,
        _ => return None,
    };
    Some((number.parse::<f64>().ok()? * base.powi(power)).round())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn is_expanded(rendered: Value, live: &str, managers: &[&str]) -> bool {
        let set = json!({"f:spec": {"f:resources": {"f:requests": {"f:storage": {}}}}});
        let entry = |manager| json!({"manager": manager, "operation": "Apply", "fieldsV1": set});
        let metadata =
            json!({"name": "a", "managedFields": Value::from_iter(managers.iter().map(entry))});
        let claim = |size: Value| {
            Object::new("v1", "PersistentVolumeClaim", metadata.clone())
                .with("spec", json!({"resources": {"requests": {"storage": size}}}))
        };
        expanded_size(&claim(rendered), &claim(live.into())).is_some()
    }

    #[test]
    fn sizes_are_compared_across_units() {
        let by_hand = |rendered: Value, live| is_expanded(rendered, live, &["kubectl-edit"]);
        assert!(by_hand("900Mi".into(), "1Gi") && by_hand("1G".into(), "1Gi"));
        assert!(by_hand(1000.into(), "1Ki") && by_hand("1e9".into(), "2G"));
        assert!(!by_hand("1.5Gi".into(), "1536Mi") && !by_hand("0.1G".into(), "100M"));
        assert!(!by_hand("10Gi".into(), "9Gi") && !by_hand("lots".into(), "9Gi"));
    }

    #[test]
    fn a_size_that_only_a_render_set_is_not_an_expansion() {
        assert!(!is_expanded("1Gi".into(), "2Gi", &["stanchion"]));
        assert!(is_expanded("1Gi".into(), "2Gi", &["stanchion", "kubectl-edit"]));
    }
}
