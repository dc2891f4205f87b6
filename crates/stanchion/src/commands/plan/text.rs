//! A plan for people to read.

use anstyle::Style;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};
use stanchion_api::Reason;
use stanchion_model::abridge;
use stanchion_plan::simulate::{Difference, Effect, FieldChange};
use stanchion_runtime::inspect::{
    plan::{PlanReport, StepReport},
    text::{count, step_versions},
};

use crate::output::{BOLD, DIM, GREEN, RED, YELLOW, program, sanitize};

/// How many new objects of a step, and lines of an object, are shown without `--full`.
const MAX_LINES: usize = 12;
const MAX_VALUE_WIDTH: usize = 120;

pub fn report(report: &PlanReport, full: bool) -> String {
    let PlanReport { namespace, name, .. } = report;
    let mut blocks = vec![format!("{BOLD}Installation {namespace}/{name}{BOLD:#}")];
    blocks.extend(report.steps.iter().zip(1..).map(|(each, number)| step(each, number, full)));

    let mut lines: Vec<_> = report
        .warnings
        .iter()
        .map(|warning| format!("{YELLOW}warning:{YELLOW:#} {warning}"))
        .collect();
    for error in &report.errors {
        let (component, reason, message) = (&error.component, error.reason, &error.message);
        lines.push(format!("{RED}error:{RED:#} {component}: {reason}: {message}"));
    }
    if !report.steps.is_empty() || report.errors.is_empty() {
        lines.push(summary(report));
    }
    let (approvals, others): (Vec<_>, Vec<_>) =
        report.waits.iter().partition(|wait| wait.reason == Reason::AwaitingApproval);
    lines.extend(others.iter().map(|wait| format!("{}: {}", wait.component, wait.message)));
    match &report.hash {
        Some(hash) => lines.push(format!("Hash: {BOLD}{hash}{BOLD:#}")),
        None if report.steps.is_empty() => {}
        None => {
            let inputs = report.unapplied_inputs.join(", ");
            lines.push(format!("The hash is known once these are applied: {inputs}"));
        }
    }
    if !approvals.is_empty() {
        let plan = report.hash.as_ref().map(|hash| format!(" --plan {hash}")).unwrap_or_default();
        let command = format!("{} approve {name} -n {namespace}{plan}", program());
        lines.push(format!("It waits for approval: {command}"));
    }
    blocks.push(lines.join("\n"));
    blocks.join("\n\n")
}

fn summary(report: &PlanReport) -> String {
    if report.steps.is_empty() {
        return "No changes.".to_owned();
    }
    let objects = || report.steps.iter().flat_map(|step| &step.objects);
    let effects = [
        (Effect::Create, "create"),
        (Effect::Adopt, "adopt"),
        (Effect::Change, "change"),
        (Effect::Replace, "replace"),
        (Effect::Delete, "delete"),
    ];
    let mut totals = Vec::from(
        effects.map(|(effect, verb)| (objects().filter(|it| it.effect == effect).count(), verb)),
    );
    totals.push((objects().filter(|object| object.restarts).count(), "restart"));
    let mut parts = vec![count(report.steps.len(), "step")];
    for (number, verb) in totals {
        if number > 0 {
            parts.push(format!("{number} to {verb}"));
        }
    }
    format!("{BOLD}Plan:{BOLD:#} {}.", parts.join(", "))
}

fn step(report: &StepReport, number: usize, full: bool) -> String {
    let step = &report.step;
    let (action, component, versions) = (step.action, &step.component, step_versions(step, " -> "));

    let mut lines: Vec<_> =
        report.migrations_without_tasks.iter().map(|name| format!("migration {name}")).collect();
    lines.extend(report.before.iter().cloned());
    for group in report.objects.chunk_by(|a, b| a.effect == b.effect) {
        let described = group.iter().flat_map(|each| object(each, full)).collect();
        lines.extend(shorten(described, full || group[0].effect != Effect::Create));
    }
    lines.extend(report.after.iter().cloned());
    lines.extend(step.unchecked.iter().map(|note| format!("{DIM}not checked: {note}{DIM:#}")));
    if !report.reached {
        lines.push(format!("{RED}it cannot start{RED:#}"));
    }
    let body: String = lines.iter().map(|line| format!("\n   {line}")).collect();
    format!("{BOLD}{number}. {action:?} {component} {versions}{BOLD:#}{body}")
}

fn shorten(mut lines: Vec<String>, full: bool) -> Vec<String> {
    if !full && lines.len() > MAX_LINES + 1 {
        let rest = lines.split_off(MAX_LINES).len();
        lines.push(format!("{DIM}and {rest} more; --full shows all{DIM:#}"));
    }
    lines
}

fn object(difference: &Difference, full: bool) -> Vec<String> {
    let (style, sign, note) = match difference.effect {
        Effect::Create => (GREEN, '+', None),
        Effect::Adopt => (YELLOW, '~', Some("adopted")),
        Effect::Change => (YELLOW, '~', None),
        Effect::Replace => (RED, '!', Some("deleted and made again")),
        Effect::Delete => (RED, '-', None),
        Effect::Keep => (Style::new(), '=', Some("let go, not deleted")),
    };
    let notes =
        Vec::from_iter(note.into_iter().chain(difference.restarts.then_some("its pods restart")));
    let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join("; ")) };
    let fields = difference.fields.iter().flat_map(|each| field(each, full)).collect();
    let fields = shorten(fields, full).into_iter().map(|line| format!("    {line}"));
    [format!("{style}{sign} {}{style:#}{notes}", difference.object)]
        .into_iter()
        .chain(fields)
        .collect()
}

fn field(FieldChange { path, before, after, random }: &FieldChange, full: bool) -> Vec<String> {
    let fit = |text: &str| abridge(text, if full { usize::MAX } else { MAX_VALUE_WIDTH });
    let show = |value: &Value| fit(&value.to_string());
    let change = match (before, after) {
        (Some(old), Some(new)) if old == new => "changes (hidden)".to_owned(),
        (Some(Value::String(old)), Some(Value::String(new))) if old.trim().contains('\n') => {
            let diff = TextDiff::from_lines(old, new);
            let lines = diff.iter_all_changes().filter_map(|change| {
                let line = fit(&sanitize(change.value().trim_end()));
                match change.tag() {
                    ChangeTag::Equal => None,
                    ChangeTag::Delete => Some(format!("  {RED}- {line}{RED:#}")),
                    ChangeTag::Insert => Some(format!("  {GREEN}+ {line}{GREEN:#}")),
                }
            });
            return [format!("{path}:")].into_iter().chain(lines).collect();
        }
        (Some(old), Some(new)) => format!("{} -> {}", show(old), show(new)),
        (None, new) => format!("set to {}", new.as_ref().map(show).unwrap_or_default()),
        (Some(old), None) => format!("removed, was {}", show(old)),
    };
    let warning = if *random {
        format!("; {RED}it is random, and new with every render{RED:#}")
    } else {
        String::new()
    };
    vec![format!("{path}: {change}{warning}")]
}
