//! The pages of docs/reference: resources from their schemas, commands from their `--help`.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use crate::process::Run;

pub fn resource(crd: &Value) -> String {
    let (spec, version) = (&crd["spec"], &crd["spec"]["versions"][0]);
    let schema = &version["schema"]["openAPIV3Schema"];
    let mut page = format!(
        "# {}\n\n{}\n\n`apiVersion: {}/{}`. For kubectl: `{}`",
        text(&spec["names"]["kind"]),
        text(&schema["description"]),
        text(&spec["group"]),
        text(&version["name"]),
        text(&crd["metadata"]["name"]),
    );
    page.extend(items(&spec["names"]["shortNames"]).map(|name| format!(" or `{}`", text(name))));
    page += ".\n";
    for (name, part) in schema["properties"].as_object().into_iter().flatten() {
        page += &format!("\n## {name}\n\n");
        page.extend(rules(part).map(|rule| format!("{rule}\n\n")));
        page += "| Field | Type | Meaning |\n|---|---|---|\n";
        fields(part, "", &mut page);
    }
    page
}

fn fields(schema: &Value, prefix: &str, page: &mut String) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let is_list = field["type"] == "array";
        let inner = if is_list { &field["items"] } else { field };
        let path = format!("{prefix}{name}{}", if is_list { "[]" } else { "" });
        let is_required = items(&schema["required"]).any(|required| required == name);
        let kind = type_of(inner) + if is_required { ", required" } else { "" };
        let meaning = [text(&field["description"])].into_iter().chain(rules(inner));
        let meaning = meaning.collect::<Vec<_>>().join(" ").replace('|', "\\|");
        *page += &format!("| `{path}` | {kind} | {meaning} |\n");
        fields(inner, &format!("{path}."), page);
    }
}

fn type_of(schema: &Value) -> String {
    let choices = items(&schema["enum"]).filter_map(Value::as_str);
    let choices: Vec<_> = choices.map(|choice| format!("`{choice}`")).collect();
    if !choices.is_empty() {
        return choices.join(", ");
    }
    if let Some(values) = schema["additionalProperties"]["type"].as_str() {
        return format!("map of {values}");
    }
    schema["type"].as_str().unwrap_or("any").to_owned()
}

fn rules(schema: &Value) -> impl Iterator<Item = String> {
    let rules = items(&schema["x-kubernetes-validations"]);
    rules.filter_map(|rule| Some(format!("Rule: {}.", rule["message"].as_str()?)))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A string on one line, as a table cell needs it.
fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().replace('\n', " ")
}

pub fn commands(binary: &Path) -> Result<String> {
    // Help shows the values of environment variables.
    let help =
        |command: Option<&str>| Command::new(binary).env_clear().args(command).arg("-h").read();
    let overview = help(None)?;
    let mut page = format!(
        "# Commands\n\nEvery command takes the flags under `Cluster`. Errors, those of usage \
         included, exit with 1.\n\n```text\n{overview}```\n"
    );
    let listed = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    for name in
        listed.map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help")
    {
        let help = help(Some(name))?;
        let own: Vec<_> =
            help.trim_end().split("\n\n").filter(|part| !part.starts_with("Cluster:")).collect();
        page += &format!("\n## {name}\n\n```text\n{}\n```\n", own.join("\n\n"));
    }
    Ok(page)
}
