//! What must hold of live objects: `assert` and `wait` steps, and a Bundle's health rules.

use std::sync::Arc;

use serde_json::Value;
use stanchion_api::{Condition, Fault, HealthRule, Reason, observation::Progress};
use stanchion_model::{Object, enumerate, expression::Expression, values};

use super::objects;
use crate::execute::{Executor, blocking};

struct Evaluation {
    matched: usize,
    /// The objects for which it does not hold.
    offenders: Vec<String>,
}

impl Evaluation {
    fn complaint(&self, condition: &Condition) -> Option<String> {
        let message =
            condition.message.as_ref().map(|message| format!("{message}: ")).unwrap_or_default();
        (!self.offenders.is_empty()).then(|| {
            format!("{message}`{}` does not hold for {}", condition.cel, enumerate(&self.offenders))
        })
    }
}

impl Executor {
    async fn evaluate(&self, condition: &Condition, namespace: &str) -> Result<Evaluation, Fault> {
        let source = condition.cel.clone();
        let parsed = blocking(move || Expression::parse(&source)).await;
        let expression = Arc::new(parsed.map_err(|error| {
            Reason::InvalidSpec.terminal(format!("the expression is refused: {error}"))
        })?);
        let mut evaluation = Evaluation { matched: 0, offenders: Vec::new() };
        let mut matches = self.matches(&condition.target, namespace).await?;
        while let Some(page) = matches.next_page().await? {
            evaluation.matched += page.len();
            let expression = expression.clone();
            let offence = move |object: &Object| match expression.holds(object.json()) {
                Ok(holds) => (!holds).then(|| object.id().to_string()),
                Err(error) => Some(format!("{} ({error})", object.id())),
            };
            evaluation.offenders.extend(
                blocking(move || page.iter().filter_map(offence).collect::<Vec<_>>()).await,
            );
        }
        Ok(evaluation)
    }

    pub(super) async fn assert(
        &self,
        condition: &Condition,
        namespace: &str,
    ) -> Result<Progress, Fault> {
        let evaluation = self.evaluate(condition, namespace).await?;
        match evaluation.complaint(condition) {
            Some(complaint) => Err(Reason::MigrationFailed.terminal(complaint)),
            None => Ok(Progress::done(format!("it holds for {}", objects(evaluation.matched)))),
        }
    }

    pub(super) async fn wait(
        &self,
        condition: &Condition,
        namespace: &str,
    ) -> Result<Progress, Fault> {
        let evaluation = self.evaluate(condition, namespace).await?;
        Ok(match evaluation.complaint(condition) {
            Some(complaint) => Progress::Pending(complaint),
            None if evaluation.matched == 0 => {
                Progress::Pending(format!("there is no {} yet", condition.target))
            }
            None => Progress::done(format!("it holds for {}", objects(evaluation.matched))),
        })
    }

    pub(super) async fn verify(
        &self,
        rules: &[HealthRule],
        namespace: &str,
    ) -> Result<Progress, Fault> {
        for rule in rules {
            let progress = match (&rule.probe, &rule.check) {
                (Some(probe), _) => self.probe(probe.object.0.clone(), namespace).await?,
                (None, Some(check)) => self.wait(check, namespace).await?,
                (None, None) => continue,
            };
            if matches!(progress, Progress::Pending(_)) {
                return Ok(progress);
            }
        }
        Ok(Progress::done(""))
    }

    async fn probe(&self, mut object: Value, namespace: &str) -> Result<Progress, Fault> {
        for (pointer, default) in
            [("/metadata/name", "stanchion-probe"), ("/metadata/namespace", namespace)]
        {
            values::entry(&mut object, pointer)
                .filter(|field| field.is_null())
                .into_iter()
                .for_each(|field| *field = default.into());
        }
        let object = Object::try_from(object).map_err(|error| {
            Reason::InvalidSpec.terminal(format!("the probe is refused: {error}"))
        })?;
        Ok(match self.cluster().try_create(&object).await {
            // A name that is taken is found out only once admission has passed.
            Err(error) if !error.is_conflict() => Progress::Pending(format!(
                "the probe, a dry run of {}, is refused: {error}",
                object.id()
            )),
            _ => Progress::done(""),
        })
    }
}
