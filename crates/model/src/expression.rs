//! CEL expressions about one object, which is `self`.
//!
//! The `cel` crate has no cost limit, recurses freely, can panic, and quotes values in its errors.
//! None of that gets past this module.

mod env;
mod error;
mod meter;

use std::{fmt, sync::Arc, thread};

use cel::{Context, ExecutionError, IdedExpr, objects::Map};
use serde_json::Value;

pub use self::error::{EvaluationError, InvalidExpression};
use self::{
    env::{ENV, MAX_LENGTH, MAX_NESTING},
    meter::CostMeter,
};
use crate::abridge;

/// Room for the deepest expression that the limits admit, in an unoptimised build.
const STACK_SIZE: usize = 32 << 20;

/// Standard CEL without timestamps and durations, plus optional fields (`self.?a.orValue(1)`) and
/// the string helpers of Kubernetes, less `format` and `quote`.
#[derive(Clone)]
pub struct Expression {
    source: Arc<str>,
    tree: Arc<IdedExpr>,
}

impl Expression {
    pub fn parse(source: &str) -> Result<Self, InvalidExpression> {
        if source.len() > MAX_LENGTH {
            return Err(InvalidExpression::TooLong);
        }
        let parse = || {
            let parsed = ENV.parser().max_recursion_depth(MAX_NESTING).parse(source);
            let mut tree = parsed.map_err(|refusal| {
                let first = refusal.errors.first().map(|error| {
                    let (line, column) = error.pos;
                    format!("{} (line {line}, column {column})", abridge(&error.msg, 200))
                });
                InvalidExpression::Syntax(first.unwrap_or_default())
            })?;
            meter::instrument(&mut tree)?;
            Ok(Self { source: source.into(), tree: Arc::new(tree) })
        };
        run_isolated(parse)
            .unwrap_or_else(|| Err(InvalidExpression::Syntax("the parser gave up".into())))
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn holds(&self, object: &Value) -> Result<bool, EvaluationError> {
        let evaluate = || {
            let mut context = Context::with_env(ENV.clone());
            context.add_variable_from_value("self", to_cel(object));
            let meter = CostMeter::attach(&mut context, self.source.len());
            match context.resolve(&self.tree) {
                // Checked first, since `||` and `exists` swallow errors.
                _ if meter.is_spent() => Err(EvaluationError::TooCostly),
                Ok(cel::Value::Bool(verdict)) => Ok(verdict),
                Ok(_) => Err(EvaluationError::NotBoolean),
                Err(error) => Err(self.without_values(&error)),
            }
        };
        run_isolated(evaluate)
            .unwrap_or_else(|| Err(EvaluationError::Failed("the evaluator gave up".into())))
    }

    fn without_values(&self, error: &ExecutionError) -> EvaluationError {
        use ExecutionError as Cel;
        EvaluationError::Failed(match error {
            // A key can be computed from the object's values.
            Cel::NoSuchKey(key) if self.source.contains(key.as_str()) => {
                return EvaluationError::Missing(format!("`{key}`"));
            }
            Cel::NoSuchKey(_) => return EvaluationError::Missing("a key".into()),
            Cel::IndexOutOfBounds(_) => "an index is out of bounds".into(),
            Cel::UndeclaredReference(name) => return EvaluationError::Undefined(name.to_string()),
            Cel::NoSuchOverload(types) => types.to_string(),
            Cel::FunctionError { function, .. } => format!("`{function}` refused its arguments"),
            Cel::DivisionByZero(_) | Cel::RemainderByZero(_) => "it divides by zero".into(),
            Cel::Overflow(..) => "a number overflows".into(),
            _ => "a value is not of the type that it expects".into(),
        })
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}

/// Runs `work` on a stack of known size. `None` if it panics.
fn run_isolated<T: Send>(work: impl FnOnce() -> T + Send) -> Option<T> {
    thread::scope(|scope| {
        thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work).ok()?.join().ok()
    })
}

/// The crate's own conversion makes unsigned integers, which do not add to literals.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => cel::Value::Bool(*flag),
        Value::Number(number) => match number.as_i64() {
            Some(integer) => cel::Value::Int(integer),
            None => cel::Value::Float(number.as_f64().unwrap_or(f64::NAN)),
        },
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| (key.as_str().into(), to_cel(value)));
            cel::Value::Map(Map { map: Arc::new(fields.collect()) })
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn verdict(source: &str) -> Result<bool, EvaluationError> {
        let object = json!({
            "spec": {"replicas": 2, "ratio": 0.5, "image": "Shop:1.2", "ports": Vec::from_iter(0..1000)},
            "status": {"conditions": [{"type": "Ready", "status": "True"}]},
            "data": {"password": "hush(", "big": "x".repeat(100_000)},
        });
        Expression::parse(source).unwrap().holds(&object)
    }

    #[test]
    fn ordinary_expressions_hold_and_their_negations_do_not() {
        for source in [
            "self.spec.replicas + 1 == 3 && type(self.spec.replicas) == int",
            "self.spec.ratio < 1 && self.spec['replicas'] in [1, 2]",
            "!has(self.data.old) && has(self.data.password)",
            "self.?spec.?absent.orValue(7) == 7 && self.?spec.replicas.hasValue()",
            "self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')",
            "self.spec.ports.filter(p, p % 2 == 0).map(p, p + 1).size() == 500",
            "self.spec.ports.all(p, string(p).matches('^[0-9]+$'))",
            "self.spec.ports.exists_one(p, self.spec.ports[p] == 7)",
            "self.spec.image.lowerAscii().split(':').join('-').replace('.', '') == 'shop-12'",
            "self.spec.image.substring(self.spec.image.indexOf(':')).trim() == ':1.2'",
            "self.data.big.contains('xx') && matches(self.data.big, '^x+$')",
        ] {
            assert_eq!(verdict(source), Ok(true), "{source}");
            assert_eq!(verdict(&format!("!({source})")), Ok(false), "{source}");
        }
    }

    #[test]
    fn errors_name_the_cause_and_never_a_value() {
        assert_eq!(
            verdict("self.status.phase == 'Open'"),
            Err(EvaluationError::Missing("`phase`".into()))
        );
        assert_eq!(verdict("self.data.password"), Err(EvaluationError::NotBoolean));
        for source in [
            "self.spec[self.data.password]",
            "self.spec.ports[self.data.password]",
            "int(self.data.password) > 0",
            "self.data.password > 1",
            "self.data.password + 1",
            "self.data.password.nothing()",
            "'a'.matches(self.data.password)",
            "{self.data.password: 1, self.data.password: 2}.size() > 0",
        ] {
            let error = verdict(source).unwrap_err();
            assert!(!format!("{error} {error:?}").contains("hush"), "{error}");
        }
    }

    #[test]
    fn what_is_malformed_long_or_deep_is_refused() {
        let nested = |open: &str, close: &str, n| format!("{}1{}", open.repeat(n), close.repeat(n));
        for source in [
            String::new(),
            "self.".into(),
            "'open".into(),
            "has(1)".into(),
            "'%d'.format([1])".into(),
            format!("'{}'", "a".repeat(MAX_LENGTH)),
            nested("(", ")", 2000),
            nested("[", "]", 2000),
            nested("", "+1", 2000),
            nested("", "[0]", 1300),
            nested("a?b:", "", 1000),
            format!("self{}", ".a".repeat(2000)),
            nested("(", &format!("){}", "+1".repeat(30)), 30),
        ] {
            assert!(Expression::parse(&source).is_err(), "{source}");
        }
        assert_eq!(verdict(&format!("{}.size() == 1", nested("[", "]", 30))), Ok(true));
        assert_eq!(verdict(&format!("{}true", "false||".repeat(500))), Ok(true));
    }

    #[test]
    fn runaway_work_and_growth_are_stopped() {
        for source in [
            "self.spec.ports.all(a, self.spec.ports.all(b, self.spec.ports.all(c, true)))".into(),
            format!("{}true{}", "[0,1,2,3,4,5,6,7,8,9].all(a,".repeat(12), ")".repeat(12)),
            format!("[self.data.big]{}.size() > 0 || true", ".map(s, s + s + s + s)".repeat(15)),
            "self.data.big.replace('x', self.data.big) != ''".into(),
            "self.spec.ports.all(p, !'a'.matches('b' + string(p)))".into(),
        ] {
            assert_eq!(verdict(&source), Err(EvaluationError::TooCostly), "{source}");
        }
    }

    #[test]
    fn a_panic_is_contained() {
        let broken = Expression { source: "".into(), tree: Arc::default() };
        assert_eq!(
            broken.holds(&Value::Null),
            Err(EvaluationError::Failed("the evaluator gave up".into()))
        );
    }
}
