//! What must hold of live objects: `assert` and `wait` steps, and a Bundle's health rules.

use std::sync::Arc;

use serde_json::Value;
use stanchion_api::{Condition, Fault, HealthRule, Reason, observation::Progress};
use stanchion_model::{Object, enumerate, expression::Expression, values};

use super::selection::{objects, select};
use crate::{concurrency::blocking, execute::context::ExecutionContext};

struct Evaluation {
    matched: usize,
    /// The objects for which the condition does not hold.
    offenders: Vec<String>,
}

impl Evaluation {
    fn violation(&self, condition: &Condition) -> Option<String> {
        let message =
            condition.message.as_ref().map(|message| format!("{message}: ")).unwrap_or_default();
        (!self.offenders.is_empty()).then(|| {
            format!("{message}`{}` does not hold for {}", condition.cel, enumerate(&self.offenders))
        })
    }
}

async fn evaluate(
    context: &ExecutionContext,
    condition: &Condition,
    namespace: &str,
) -> Result<Evaluation, Fault> {
    let source = condition.cel.clone();
    let parsed = blocking(move || Expression::parse(&source)).await;
    let expression = Arc::new(parsed.map_err(|error| {
        Reason::InvalidSpec.terminal(format!("the expression is refused: {error}"))
    })?);
    let mut evaluation = Evaluation { matched: 0, offenders: Vec::new() };
    let mut matches = select(context, &condition.target, namespace).await?;
    while let Some(page) = matches.next_page().await? {
        evaluation.matched += page.len();
        let expression = expression.clone();
        let offence = move |object: &Object| match expression.holds(object.json()) {
            Ok(holds) => (!holds).then(|| object.id().to_string()),
            Err(error) => Some(format!("{} ({error})", object.id())),
        };
        evaluation
            .offenders
            .extend(blocking(move || page.iter().filter_map(offence).collect::<Vec<_>>()).await);
    }
    Ok(evaluation)
}

pub(super) async fn assert(
    context: &ExecutionContext,
    condition: &Condition,
    namespace: &str,
) -> Result<Progress, Fault> {
    let evaluation = evaluate(context, condition, namespace).await?;
    match evaluation.violation(condition) {
        Some(violation) => Err(Reason::MigrationFailed.terminal(violation)),
        None => Ok(Progress::done(format!("it holds for {}", objects(evaluation.matched)))),
    }
}

pub(super) async fn wait(
    context: &ExecutionContext,
    condition: &Condition,
    namespace: &str,
) -> Result<Progress, Fault> {
    let evaluation = evaluate(context, condition, namespace).await?;
    Ok(match evaluation.violation(condition) {
        Some(violation) => Progress::Pending(violation),
        None if evaluation.matched == 0 => {
            Progress::Pending(format!("there is no {} yet", condition.target))
        }
        None => Progress::done(format!("it holds for {}", objects(evaluation.matched))),
    })
}

pub(super) async fn verify(
    context: &ExecutionContext,
    rules: &[HealthRule],
    namespace: &str,
) -> Result<Progress, Fault> {
    for rule in rules {
        let progress = match (&rule.probe, &rule.check) {
            (Some(probe), _) => run_probe(context, probe.object.0.clone(), namespace).await?,
            (None, Some(check)) => wait(context, check, namespace).await?,
            (None, None) => continue,
        };
        if matches!(progress, Progress::Pending(_)) {
            return Ok(progress);
        }
    }
    Ok(Progress::done(""))
}

async fn run_probe(
    context: &ExecutionContext,
    mut object: Value,
    namespace: &str,
) -> Result<Progress, Fault> {
    for (pointer, default) in
        [("/metadata/name", "stanchion-probe"), ("/metadata/namespace", namespace)]
    {
        if let Some(field) = values::entry(&mut object, pointer)
            && field.is_null()
        {
            *field = default.into();
        }
    }
    let object = Object::try_from(object)
        .map_err(|error| Reason::InvalidSpec.terminal(format!("the probe is refused: {error}")))?;
    Ok(match context.cluster().try_create(&object).await {
        // A name that is taken is found out only once admission has passed.
        Err(error) if !error.is_conflict() => Progress::Pending(format!(
            "the probe, a dry run of {}, is refused: {error}",
            object.id()
        )),
        _ => Progress::done(""),
    })
}
