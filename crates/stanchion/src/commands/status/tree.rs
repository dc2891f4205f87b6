//! Draws the status trees as text.

use stanchion_runtime::inspect::status::StatusNode;

use crate::output::{self, BOLD, DIM, GREEN, RED, YELLOW, sanitize};

pub fn draw(roots: &[StatusNode<String>]) -> String {
    let tree = |root: &StatusNode<String>| {
        let namespace = root.namespace.as_deref().unwrap_or_default();
        let title =
            format!("{BOLD}{} {namespace}/{}{BOLD:#}  {}", root.kind, root.name, versions(root));
        let mut lines = Vec::new();
        branch(root, title.trim_end(), ["", ""], &mut lines);
        lines.iter().map(|line| format!("{}\n", line.trim_end())).collect::<String>()
    };
    roots.iter().map(tree).collect::<Vec<_>>().join("\n")
}

/// `lead` stands before the node's first line, and `margin` before the others.
fn branch(
    node: &StatusNode<String>,
    title: &str,
    [lead, margin]: [&str; 2],
    lines: &mut Vec<String>,
) {
    let (sign, style) = match (node.ready, node.stalled) {
        (_, true) => ('✗', RED),
        (true, _) => ('✓', GREEN),
        (false, _) => ('…', YELLOW),
    };
    lines.push(format!(
        "{lead}{style}{sign}{style:#} {title}  {style}{}{style:#}",
        sanitize(&node.reason)
    ));
    let stem = if node.children.is_empty() { ' ' } else { '│' };
    lines.extend(details(node).iter().map(|line| format!("{margin}{stem}   {line}")));

    let cells = |child: &StatusNode<String>| match child.namespace {
        Some(_) => [format!("{} {}", child.kind, child.name), versions(child)],
        None => [sanitize(&child.name), versions(child)],
    };
    let titles = output::columns(&node.children.iter().map(cells).collect::<Vec<_>>());
    let width = titles.iter().map(|title| title.chars().count()).max().unwrap_or(0);
    for (index, (child, title)) in node.children.iter().zip(&titles).enumerate() {
        let forks =
            if index + 1 == titles.len() { ["└─ ", "   "] } else { ["├─ ", "│  "] };
        let [lead, margin] = forks.map(|fork| format!("{margin}{fork}"));
        branch(child, &format!("{title:width$}"), [&lead, &margin], lines);
    }
}

fn versions(node: &StatusNode<String>) -> String {
    sanitize(&match (&node.version, &node.target_version) {
        (Some(now), Some(next)) if now != next => format!("{now} → {next}"),
        (Some(now), _) => now.clone(),
        (None, Some(next)) => format!("→ {next}"),
        (None, None) => String::new(),
    })
}

fn details(node: &StatusNode<String>) -> Vec<String> {
    let mut lines: Vec<_> = sanitize(&node.message).lines().map(String::from).collect();
    let mut add = |label: &str, text: &str| {
        lines.push(format!("{DIM}{label}:{DIM:#} {}", sanitize(text).replace('\n', " ")));
    };
    // Nothing runs before a first install, so there is no health to show.
    let is_installed = node.version.is_some();
    if let Some(health) = &node.health
        && is_installed
        && !node.message.ends_with(&node.health_message)
    {
        add("health", &format!("{health}: {}", node.health_message));
    }
    for step in &node.steps {
        add("plan", step);
    }
    for warning in &node.warnings {
        add("warning", warning);
    }
    for repair in &node.repairs {
        add("drift", &format!("{} {}", repair.at, repair.message));
    }
    for command in &node.next {
        add("next", command);
    }
    lines
}
