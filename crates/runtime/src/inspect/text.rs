//! Phrases that several views share.

use stanchion_api::PlanStep;

/// `1 step`, `2 steps`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// One step of a plan on one line: `Upgrade shop 1.0.0 → 2.0.0 (migrations: split)`.
pub fn describe_step(step: &PlanStep) -> String {
    let mut line = format!("{:?} {} {}", step.action, step.component, step_versions(step, " → "));
    if !step.migrations.is_empty() {
        line += &format!(" (migrations: {})", step.migrations.join(", "));
    }
    line
}

/// The versions before and after a step with `arrow` between them, or the one version that it has.
pub fn step_versions(step: &PlanStep, arrow: &str) -> String {
    let mut versions: Vec<_> = step.from.iter().chain(&step.to).map(ToString::to_string).collect();
    versions.dedup();
    versions.join(arrow)
}

/// Each step on a new, indented line.
pub fn list_steps(steps: &[PlanStep]) -> String {
    steps.iter().map(|step| format!("\n  {}", describe_step(step))).collect()
}
