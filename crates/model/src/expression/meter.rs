//! A cost limit for an evaluator that has none.
//!
//! Work and memory outgrow an expression's length in three ways: a loop iterates, a variable is read
//! and copied, or a function multiplies its arguments. The syntax tree is edited so that each of
//! those first calls a function that charges for it. Their names cannot be written in CEL.

use std::{
    collections::HashMap,
    mem,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use cel::{
    Context, ExecutionError, IdedExpr, ResolveResult, Value,
    common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators},
    extractors::Arguments,
    objects::{Key, OptionalValue},
};
use regex::{Regex, RegexBuilder};

use super::{
    InvalidExpression,
    env::{ENV, MAX_NESTING},
};

/// In units of about one byte copied.
const BUDGET: usize = 32 << 20;
const VALUE_COST: usize = 32;
/// Both what one pattern costs and how large it may compile.
const PATTERN_COST: usize = 1 << 20;

const ITERATE: &str = "@iterate";
const READ: &str = "@read";
const MULTIPLY: &str = "@multiply";

/// Functions whose work or result can be the product of their arguments' sizes.
const MULTIPLIERS: [&str; 5] = ["indexOf", "join", "lastIndexOf", "matches", "replace"];
/// Functions whose result can be far larger than that.
const UNAVAILABLE: [&str; 2] = ["format", "quote"];

pub fn instrument(tree: &mut IdedExpr) -> Result<(), InvalidExpression> {
    visit(tree, &["self"], 0, true)
}

/// `whole` is false where only a part of the node's value is used, as of `a` in `a.b`.
fn visit(
    node: &mut IdedExpr,
    variables: &[&str],
    depth: u16,
    whole: bool,
) -> Result<(), InvalidExpression> {
    // The parser limits brackets and operator chains each on its own, and they multiply.
    if depth > 3 * MAX_NESTING {
        return Err(InvalidExpression::TooDeep);
    }
    let is_read = whole && root(node).is_some_and(|name| variables.contains(&name));
    let below = |node: &mut IdedExpr, whole| visit(node, variables, depth + 1, whole);
    match &mut node.expr {
        Expr::Select(select) => below(&mut select.operand, false)?,
        Expr::Call(call) => {
            if UNAVAILABLE.contains(&call.func_name.as_str()) {
                return Err(InvalidExpression::Unavailable(call.func_name.clone()));
            }
            let is_lookup = is_lookup(call);
            for (index, operand) in
                call.target.as_deref_mut().into_iter().chain(&mut call.args).enumerate()
            {
                below(operand, !is_lookup || index > 0)?;
            }
            if MULTIPLIERS.contains(&call.func_name.as_str()) {
                let name = mem::replace(&mut call.func_name, MULTIPLY.into());
                let name = bare(Expr::Literal(LiteralValue::String(name.into())));
                call.args.splice(..0, [name].into_iter().chain(call.target.take().map(|t| *t)));
            }
        }
        Expr::Comprehension(each) => {
            below(&mut each.iter_range, true)?;
            let inside = [variables, &[each.iter_var.as_str()]].concat();
            visit(&mut each.loop_step, &inside, depth + 1, true)?;
            wrap(&mut each.loop_cond, ITERATE);
        }
        Expr::List(list) => list.elements.iter_mut().try_for_each(|item| below(item, true))?,
        Expr::Map(map) => {
            for entry in &mut map.entries {
                if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                    below(&mut entry.key, true)?;
                    below(&mut entry.value, true)?;
                }
            }
        }
        Expr::Struct(message) => {
            return Err(InvalidExpression::Unavailable(message.type_name.clone()));
        }
        Expr::Ident(_) | Expr::Literal(_) | Expr::Unspecified => {}
    }
    if is_read {
        wrap(node, READ);
    }
    Ok(())
}

fn is_lookup(call: &CallExpr) -> bool {
    [operators::INDEX, operators::OPT_INDEX, operators::OPT_SELECT].contains(&&*call.func_name)
}

/// The name that a path such as `a.b[0]` starts from.
fn root(node: &IdedExpr) -> Option<&str> {
    match &node.expr {
        Expr::Ident(name) => Some(name.trim_start_matches('.')),
        Expr::Select(select) => root(&select.operand),
        Expr::Call(call) if is_lookup(call) => root(call.args.first()?),
        _ => None,
    }
}

fn bare(expr: Expr) -> IdedExpr {
    IdedExpr { id: 0, expr }
}

fn wrap(node: &mut IdedExpr, function: &str) {
    let args = vec![mem::take(node)];
    *node = bare(Expr::Call(CallExpr { func_name: function.into(), target: None, args }));
}

/// The cost of one evaluation so far.
#[derive(Default)]
pub struct CostMeter {
    spent: AtomicUsize,
    patterns: Mutex<HashMap<String, Regex>>,
}

impl CostMeter {
    /// Defines the functions that [`instrument`] calls. One iteration of a loop can do as much as the
    /// expression is long.
    pub fn attach(context: &mut Context, length: usize) -> Arc<Self> {
        let meter = Arc::new(Self::default());
        let [iterate, read, multiply] = [(); 3].map(|()| meter.clone());
        let defined = [
            context.add_function(ITERATE, move |condition: Value| {
                iterate.charge(256 + 4 * length).map(|()| condition)
            }),
            context.add_function(READ, move |value: Value| {
                read.charge(weight(&value)).map(|()| value)
            }),
            context.add_function(MULTIPLY, move |Arguments(all): Arguments| multiply.call(&all)),
        ];
        debug_assert!(defined.iter().all(Result::is_ok));
        meter
    }

    pub fn is_spent(&self) -> bool {
        self.spent.load(Relaxed) > BUDGET
    }

    fn charge(&self, cost: usize) -> Result<(), ExecutionError> {
        self.spent.store(self.spent.load(Relaxed).saturating_add(cost), Relaxed);
        if self.is_spent() { Err(ExecutionError::function_error("", "too costly")) } else { Ok(()) }
    }

    /// Charges for one of the [`MULTIPLIERS`], and then calls it.
    fn call(&self, all: &[Value]) -> ResolveResult {
        let [Value::String(name), target, arguments @ ..] = all else {
            return Err(ExecutionError::MissingArgumentOrTarget);
        };
        let lengths = arguments.iter().map(|each| weight(each) - VALUE_COST);
        self.charge(weight(target).saturating_mul(1 + lengths.sum::<usize>()))?;
        if let ("matches", [Value::String(text), Value::String(pattern)]) =
            (name.as_str(), &all[1..])
        {
            return self.matches(text, pattern);
        }
        let mut context = Context::with_env(ENV.clone());
        let mut bind = |index: usize| {
            context.add_variable_from_value(format!("v{index}"), all[index].clone());
            bare(Expr::Ident(format!("v{index}")))
        };
        let (target, args) = (Some(Box::new(bind(1))), (2..all.len()).map(bind).collect());
        context.resolve(&bare(Expr::Call(CallExpr { func_name: name.to_string(), target, args })))
    }

    /// The `cel` crate's `matches` would compile the pattern anew on each iteration of a loop.
    fn matches(&self, text: &str, pattern: &str) -> ResolveResult {
        let mut patterns = self.patterns.lock().unwrap_or_else(PoisonError::into_inner);
        if !patterns.contains_key(pattern) {
            self.charge(PATTERN_COST)?;
            let compiled = RegexBuilder::new(pattern).size_limit(PATTERN_COST).build();
            let compiled =
                compiled.map_err(|_| ExecutionError::function_error("matches", "bad pattern"))?;
            patterns.insert(pattern.to_owned(), compiled);
        }
        Ok(Value::Bool(patterns[pattern].is_match(text)))
    }
}

fn weight(value: &Value) -> usize {
    let key = |key: &Key| if let Key::String(text) = key { text.len() } else { 0 };
    let contents = match value {
        Value::String(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        Value::List(items) => items.iter().map(weight).sum(),
        Value::Map(map) => map.map.iter().map(|(name, value)| key(name) + weight(value)).sum(),
        Value::Opaque(inner) => {
            inner.downcast_ref().and_then(OptionalValue::value).map_or(0, weight)
        }
        _ => 0,
    };
    VALUE_COST + contents
}
