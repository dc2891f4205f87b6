//! What a scalar means to Kubernetes.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde_json::Value;

/// A scalar without quotes or a tag.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PlainScalar {
    Null,
    Bool(bool),
    Signed(i64),
    Unsigned(u64),
    Float(f64),
    /// Timestamps and base-60 numbers are text too.
    Text,
}

impl PlainScalar {
    pub fn of(text: &str) -> Self {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
                Self::Bool(true)
            }
            "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False"
            | "FALSE" => Self::Bool(false),
            ".nan" | ".NaN" | ".NAN" => Self::Float(f64::NAN),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Self::Float(f64::INFINITY),
            "-.inf" | "-.Inf" | "-.INF" => Self::Float(f64::NEG_INFINITY),
            _ if text.starts_with(|c| matches!(c, '0'..='9' | '+' | '-' | '.')) => {
                let digits = text.replace('_', "");
                integer(&digits).or_else(|| float(&digits)).unwrap_or(Self::Text)
            }
            _ => Self::Text,
        }
    }

    pub fn value(self, text: &str) -> Result<Value, &'static str> {
        Ok(match self {
            Self::Null => Value::Null,
            Self::Bool(truth) => truth.into(),
            Self::Signed(number) => number.into(),
            Self::Unsigned(number) => number.into(),
            Self::Float(number) if !number.is_finite() => {
                return Err("JSON has no infinity or NaN; put the value in quotes");
            }
            // Kubernetes goes by way of JSON, so `1.0` and `1e3` are fit for integer fields.
            Self::Float(number) if number.fract() == 0.0 && number.abs() < i64::MAX as f64 => {
                (number as i64).into()
            }
            Self::Float(number) => number.into(),
            Self::Text => text.into(),
        })
    }

    /// The string that JSON gets when this is a map's key.
    pub fn key(self, text: &str) -> Result<String, &'static str> {
        Ok(match self {
            Self::Null => return Err("a key is null; put it in quotes"),
            Self::Bool(truth) => truth.to_string(),
            Self::Signed(number) => number.to_string(),
            Self::Unsigned(number) => number.to_string(),
            Self::Float(number) => float_key(number as f32),
            Self::Text => text.to_owned(),
        })
    }
}

fn integer(text: &str) -> Option<PlainScalar> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let size = u64::from_str_radix(digits, radix).ok()?;
    if text.starts_with('-') {
        0i64.checked_sub_unsigned(size).map(PlainScalar::Signed)
    } else {
        Some(PlainScalar::Unsigned(size))
    }
}

/// Rust also reads `+inf`, and `1e400` as infinity; Kubernetes leaves both as text.
fn float(text: &str) -> Option<PlainScalar> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).map(PlainScalar::Float)
}

/// Go's `%g`, at single precision.
fn float_key(number: f32) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, e)| Some((digits, e.parse::<i32>().ok()?)))
    {
        Some((_, -4..6)) => number.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => scientific.to_lowercase().replace("inf", ".inf").replace("nan", ".nan"),
    }
}

/// Reads a scalar that has one of YAML's own tags, such as `!!int`.
pub(super) fn tagged(tag: &str, text: &str) -> Result<Value, &'static str> {
    let plain = PlainScalar::of(text);
    match (tag, plain) {
        ("null", PlainScalar::Null)
        | ("bool", PlainScalar::Bool(_))
        | ("int" | "float", PlainScalar::Signed(_) | PlainScalar::Unsigned(_))
        | ("float", PlainScalar::Float(_)) => plain.value(text),
        ("null" | "bool" | "int" | "float", _) => Err("the value does not fit its tag"),
        ("binary", _) => BASE64_STANDARD
            .decode(text.replace(char::is_whitespace, ""))
            .map(|bytes| String::from_utf8_lossy(&bytes).into())
            .map_err(|_| "a value tagged !!binary is not base64"),
        _ => Ok(text.into()),
    }
}
