//! Points the images of every pod template at a mirror.

use serde_json::Value;
use stanchion_model::Manifest;

use crate::Mirror;

pub fn mirror(objects: &mut [Manifest], mirrors: &[Mirror]) {
    if mirrors.is_empty() {
        return;
    }
    for manifest in objects {
        if has_images(manifest) {
            let mut object = manifest.unpack();
            visit(object.json_mut(), &mut |image| {
                if let Some(mirrored) = rewrite(image, mirrors) {
                    *image = mirrored;
                }
            });
            *manifest = Manifest::from(&object);
        }
    }
}

/// Whether a render that went through the mirrors `old` would have come out the same with `new`.
///
/// The images that went in are not stored, so every name that could have led to one is tried.
pub fn is_same_under(manifest: &Manifest, old: &[Mirror], new: &[Mirror]) -> bool {
    if !has_images(manifest) {
        return true;
    }
    let mut is_same = true;
    visit(manifest.unpack().json_mut(), &mut |image| {
        let result = |name: &str, mirrors| rewrite(name, mirrors).unwrap_or_else(|| name.into());
        let mut origins = origins(image, old).filter(|name| result(name, old) == *image);
        is_same &= origins.all(|name| result(&name, new) == *image);
    });
    is_same
}

/// The names that `mirrors` may have turned into `image`, in full and in short.
fn origins(image: &str, mirrors: &[Mirror]) -> impl Iterator<Item = String> {
    let undone = mirrors.iter().filter_map(move |mirror| {
        let rest = image.strip_prefix(mirror.to.trim_end_matches('/'))?;
        Some(Mirror { from: mirror.to.clone(), to: mirror.from.clone() }.followed_by(rest))
    });
    let spellings = undone.flat_map(|name| {
        let full = in_full(&name).unwrap_or_default();
        let short = ["docker.io/", "docker.io/library/"].map(|hub| full.strip_prefix(hub));
        let short = Vec::from_iter(short.into_iter().flatten().map(str::to_owned));
        short.into_iter().chain([name, full])
    });
    spellings.chain([image.to_owned()])
}

fn has_images(manifest: &Manifest) -> bool {
    !manifest.id().kind.is_crd() && manifest.as_json().contains("ontainers\"")
}

/// The images that [`mirror`] would find, by their full names.
pub fn images_in(mut value: Value) -> Vec<String> {
    let mut found = Vec::new();
    visit(&mut value, &mut |image| found.extend(in_full(image)));
    found
}

/// A pod template is known by its shape, so that those in custom resources are found too.
fn visit(value: &mut Value, each: &mut impl FnMut(&mut String)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, each)),
        Value::Object(map) => {
            for (key, child) in map {
                let pointer = match key.as_str() {
                    "containers" | "initContainers" | "ephemeralContainers" => "/image",
                    "volumes" => "/image/reference",
                    _ => {
                        visit(child, each);
                        continue;
                    }
                };
                for item in child.as_array_mut().into_iter().flatten() {
                    if let Some(Value::String(image)) = item.pointer_mut(pointer) {
                        each(image);
                    }
                }
            }
        }
        _ => {}
    }
}

/// The longest prefix wins. One may be written in full or as short as the image is.
fn rewrite(image: &str, mirrors: &[Mirror]) -> Option<String> {
    let full = in_full(image)?;
    let matches = mirrors.iter().filter_map(|mirror| {
        let rest = after(&full, &mirror.from).or_else(|| after(image, &mirror.from))?;
        Some((mirror, rest))
    });
    matches.min_by_key(|(_, rest)| rest.len()).map(|(mirror, rest)| mirror.followed_by(rest))
}

/// A prefix without a slash is a whole name: `quay.io` is no prefix of `quay.io.example.com`.
fn after<'a>(image: &'a str, prefix: &str) -> Option<&'a str> {
    let rest = image.strip_prefix(prefix)?;
    let is_tag = rest.is_empty() || (rest.starts_with([':', '@']) && !rest.contains('/'));
    (prefix.contains('/') || rest.starts_with('/') || is_tag).then_some(rest)
}

/// `nginx` is `docker.io/library/nginx`. `None` for a text that names no image.
fn in_full(image: &str) -> Option<String> {
    if is_placeholder(image) {
        return None;
    }
    let on_hub = match image.split_once('/') {
        Some(("docker.io" | "index.docker.io", path)) => path,
        Some((host, _)) if host.contains(['.', ':']) || host == "localhost" => {
            return Some(image.to_owned());
        }
        _ => image,
    };
    Some(format!("docker.io/{}{on_hub}", if on_hub.contains('/') { "" } else { "library/" }))
}

/// Whether a container's `image` is left for something else to fill in or to match. A template such
/// as `quay.io/a/b:{{tag}}` is no placeholder, since its registry is known.
fn is_placeholder(image: &str) -> bool {
    // Istio's injector replaces exactly this word.
    let is_injected = image == "auto";
    // Policies, such as Kyverno's, match images with these.
    let is_pattern = image.contains(['*', '?']);
    let is_url_or_id = image.contains("://") || image.starts_with("sha256:");
    // What comes first decides the registry: a host, or a name on Docker Hub.
    let has_literal_start = match image.split_once('/') {
        Some((host, _)) if host.contains(['.', ':']) => {
            host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:[]".contains(c))
        }
        _ => image.split(['/', ':', '@']).next().is_some_and(is_repository_name),
    };
    is_injected || is_pattern || is_url_or_id || !has_literal_start
}

fn is_repository_name(name: &str) -> bool {
    let is_alphanumeric = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    name.starts_with(is_alphanumeric)
        && name.chars().all(|c| is_alphanumeric(c) || "._-".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_prefix_of_the_full_or_written_name_wins() {
        let mirrors = [
            ("docker.io", "m.test/hub"),
            ("docker.io/bitnami/", "m.test/bitnami"),
            ("grafana/", "m.test/grafana/"),
            ("quay.io", "m.test/quay/"),
            ("localhost", "m.test/local"),
        ]
        .map(|(from, to)| Mirror { from: from.into(), to: to.into() });
        for (image, expected) in [
            ("nginx:1.27", Some("m.test/hub/library/nginx:1.27")),
            ("docker.io/nginx", Some("m.test/hub/library/nginx")),
            ("index.docker.io/a/b@sha256:0f", Some("m.test/hub/a/b@sha256:0f")),
            ("bitnami/redis", Some("m.test/bitnami/redis")),
            ("grafana/loki", Some("m.test/grafana/loki")),
            ("quay.io/a/b", Some("m.test/quay/a/b")),
            ("quay.io.example.com/a", None),
            ("localhost:5000/a", None),
            ("", None),
        ] {
            assert_eq!(rewrite(image, &mirrors).as_deref(), expected, "{image}");
        }
    }

    #[test]
    fn placeholders_and_patterns_are_neither_mirrored_nor_listed() {
        let mirrors = [Mirror { from: "docker.io".into(), to: "m.test".into() }];
        for image in [
            "auto",
            " ",
            "-",
            "IMAGE_PLACEHOLDER",
            "<image>",
            "$(IMAGE)",
            "${IMAGE}:1",
            "$(params.registry)/a",
            "{{inputs.parameters.image}}",
            "{{ registry }}/a:1",
            "*",
            "?*",
            "!*:latest",
            "!nginx",
            "docker.io/* | quay.io/*",
            "ko://example.com/cmd/a",
            "sha256:0f",
        ] {
            assert_eq!((in_full(image), rewrite(image, &mirrors)), (None, None), "{image}");
        }
        for (image, expected) in [
            ("auto:1", "m.test/library/auto:1"),
            ("a/auto", "m.test/a/auto"),
            ("my_app.v2@sha256:0f", "m.test/library/my_app.v2@sha256:0f"),
            ("nginx:{{inputs.parameters.tag}}", "m.test/library/nginx:{{inputs.parameters.tag}}"),
        ] {
            assert_eq!(rewrite(image, &mirrors).as_deref(), Some(expected));
        }
        assert_eq!(in_full("[::1]:5000/a").as_deref(), Some("[::1]:5000/a"));
    }
}
