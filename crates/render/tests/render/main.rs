//! Renders with the real `helm` and `kustomize`, which `cargo xtask test` puts on `PATH`.
#![cfg(test)]

mod charts;
mod kustomize;
mod limits;
mod manifests;
mod providers;

use std::path::PathBuf;

use stanchion_api::{
    Reason, Retry,
    snapshot::{Inputs, Render},
};
use stanchion_model::{
    Digest, Manifest, Object, Version,
    package::{Content, Files, Package},
};
use stanchion_render::{RenderInput, Renderer};

fn files(files: &[(&str, &str)]) -> Files {
    files.iter().map(|(name, text)| (name.to_string(), text.as_bytes().to_vec())).collect()
}

fn request(content: Content) -> RenderInput {
    RenderInput {
        package: Package {
            digest: Digest::of(""),
            content,
            metadata: None,
            warning: None,
            permit: None,
        },
        version: Version::new(1, 2, 3),
        namespace: "shop".into(),
        release_name: "front".into(),
        is_upgrade: false,
        inputs: Inputs::default(),
        provider: None,
        kubeconfig: None,
    }
}

fn manifests(text: &str) -> RenderInput {
    request(Content::Manifests(files(&[("all.yaml", text)])))
}

fn chart_files(template: &str, others: &[(&str, &str)]) -> Files {
    let mut chart = files(&[
        ("Chart.yaml", "{apiVersion: v2, name: shop, version: 1.2.3}"),
        ("templates/all.yaml", template),
    ]);
    chart.extend(files(others));
    chart
}

fn chart(template: &str, others: &[(&str, &str)]) -> RenderInput {
    request(Content::Chart(chart_files(template, others)))
}

/// A document that ends with `rest`, which may go on with the metadata.
fn config_map(name: &str, rest: &str) -> String {
    format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n{rest}\n")
}

async fn render(request: RenderInput) -> Render {
    Renderer::new().render(request).await.unwrap()
}

async fn refusal(request: RenderInput) -> String {
    refusal_by(Renderer::new(), request).await
}

async fn refusal_by(renderer: Renderer, request: RenderInput) -> String {
    let fault = renderer.render(request).await.unwrap_err();
    assert_eq!((fault.reason, fault.retry), (Reason::RenderFailed, Retry::Never), "{fault}");
    fault.message
}

fn names(render: &Render) -> Vec<&str> {
    render.objects.iter().map(|manifest| manifest.id().name.as_str()).collect()
}

fn named(render: &Render, name: &str) -> Object {
    render.objects.iter().find(|manifest| manifest.id().name == name).map(Manifest::unpack).unwrap()
}

#[track_caller]
fn assert_says(message: &str, words: &str) {
    assert!(message.contains(words), "`{words}` is not in: {message}");
}
