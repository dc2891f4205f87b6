//! Draws nodes as trees.

use super::describe::Node;
use crate::output::{self, BOLD, DIM, GREEN, RED, YELLOW, inert};

pub fn draw(roots: &[Node]) -> String {
    let tree = |root: &Node| {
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
fn branch(node: &Node, title: &str, [lead, margin]: [&str; 2], lines: &mut Vec<String>) {
    let (sign, style) = match (node.ready, node.stalled) {
        (_, true) => ('✗', RED),
        (true, _) => ('✓', GREEN),
        (false, _) => ('…', YELLOW),
    };
    lines.push(format!(
        "{lead}{style}{sign}{style:#} {title}  {style}{}{style:#}",
        inert(&node.reason)
    ));
    let stem = if node.children.is_empty() { ' ' } else { '│' };
    lines.extend(details(node).iter().map(|line| format!("{margin}{stem}   {line}")));

    let cells = |child: &Node| match child.namespace {
        Some(_) => [format!("{} {}", child.kind, child.name), versions(child)],
        None => [inert(&child.name), versions(child)],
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

fn versions(node: &Node) -> String {
    inert(&match (&node.version, &node.target_version) {
        (Some(now), Some(next)) if now != next => format!("{now} → {next}"),
        (Some(now), _) => now.clone(),
        (None, Some(next)) => format!("→ {next}"),
        (None, None) => String::new(),
    })
}

fn details(node: &Node) -> Vec<String> {
    let mut lines: Vec<_> = inert(&node.message).lines().map(String::from).collect();
    let mut add = |label: &str, text: &str| {
        lines.push(format!("{DIM}{label}:{DIM:#} {}", inert(text).replace('\n', " ")));
    };
    // Nothing runs before a first install, and what the message says already is not repeated.
    let is_news = node.version.is_some() && !node.message.ends_with(&node.health_message);
    if let Some(health) = node.health.as_ref().filter(|_| is_news) {
        add("health", &format!("{health}: {}", node.health_message));
    }
    node.steps.iter().for_each(|step| add("plan", step));
    node.warnings.iter().for_each(|warning| add("warning", warning));
    node.repairs.iter().for_each(|it| add("drift", &format!("{} {}", it.at, it.message)));
    node.next.iter().for_each(|command| add("next", command));
    lines
}
