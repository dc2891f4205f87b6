//! `stanchion retry`, `suspend` and `resume`

use anyhow::Context;
use jiff::Timestamp;
use serde_json::json;
use stanchion_cluster::Patch;

use crate::{
    globals::Globals,
    output::{note, outln},
    subject::{self, Subject},
};

pub async fn retry(subject: Subject, globals: &Globals) -> anyhow::Result<()> {
    let connection = globals.connect().await?;
    let installation = subject.read(&connection).await?;
    let patch = subject.instruct("retry", &Timestamp::now().to_string());
    subject::patch_object(&connection, &installation, patch).await?;
    outln!("Asked for a retry of {subject}")
}

pub async fn suspend(subject: Subject, on: bool, globals: &Globals) -> anyhow::Result<()> {
    let connection = globals.connect().await?;
    let installation = subject.read(&connection).await?;
    let mut operations = Vec::new();
    let mut place = "/spec".to_owned();
    if let Some(name) = &subject.component {
        let index = installation.list("/spec/components").iter().position(|c| c["name"] == **name);
        let index = index.with_context(|| {
            format!("{name} is being uninstalled; only the whole Installation can be suspended")
        })?;
        place = format!("/spec/components/{index}");
        // The list may have been edited since it was read.
        operations.push(json!({"op": "test", "path": format!("{place}/name"), "value": name}));
    }
    let path = format!("{place}/suspend");
    if on == (installation.json().pointer(&path) == Some(&json!(true))) {
        outln!("{subject} {}", if on { "is already suspended" } else { "has no `suspend` set" })?;
    } else {
        // Removing the field leaves the spec as its author wrote it.
        operations.push(match on {
            true => json!({"op": "add", "path": path, "value": true}),
            false => json!({"op": "remove", "path": path}),
        });
        subject::patch_object(&connection, &installation, Patch::json(operations.into())).await?;
        outln!("{} {subject}", if on { "Suspended" } else { "Resumed" })?;
    }
    if let Some((kind, name)) = subject::maker(&installation) {
        note(format_args!(
            "The {kind} {name} writes this spec, and may undo that; set `suspend` there."
        ));
    }
    if !on && subject.component.is_some() && installation["spec"]["suspend"] == true {
        note(format_args!("All of {} is still suspended.", subject.installation));
    }
    Ok(())
}
