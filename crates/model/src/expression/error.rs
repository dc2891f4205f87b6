//! Why an expression is refused, or gives no verdict.

use super::env::MAX_LENGTH;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum InvalidExpression {
    #[error("the expression is longer than {MAX_LENGTH} bytes")]
    TooLong,
    #[error("the expression is nested too deeply")]
    TooDeep,
    #[error("the expression calls `{0}`, which is not available")]
    Unavailable(String),
    #[error("the expression is not valid CEL: {0}")]
    Syntax(String),
}

/// Never holds a value of the object.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum EvaluationError {
    #[error("the expression reads {0}, which the object lacks; test for it with has()")]
    Missing(String),
    #[error("the expression gives neither true nor false")]
    NotBoolean,
    #[error("the expression takes too much work on this object; simplify it")]
    TooCostly,
    #[error("the expression failed: `{0}` is not defined")]
    Undefined(String),
    #[error("the expression failed: {0}")]
    Failed(String),
}
