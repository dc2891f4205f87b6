//! Finds a values schema for which Helm would download a document, or read one from the disk.
//!
//! That would let a chart send requests from the operator, and let bytes that no digest covers
//! decide a render.

use std::io::Read;

use flate2::read::MultiGzDecoder;
use serde_json::Value;
use stanchion_api::Fault;
use stanchion_model::package::Files;

use crate::{fault::render_failed, sandbox::RenderSandbox};

const MAX_NESTING: usize = 8;
/// Helm refuses a larger file in a chart.
const MAX_FILE: u64 = 5 << 20;

/// The name of such a schema, in the chart or in any of its subcharts.
pub fn first_with_external_reference(
    chart: &Files,
    sandbox: &RenderSandbox,
) -> Result<Option<String>, Fault> {
    let mut scanner = SchemaScanner { sandbox, unpacked: 0 };
    for (name, bytes) in chart {
        if let Some(schema) = scanner.file(name, bytes, 0)? {
            return Ok(Some(schema));
        }
    }
    Ok(None)
}

struct SchemaScanner<'a> {
    sandbox: &'a RenderSandbox,
    unpacked: u64,
}

impl SchemaScanner<'_> {
    fn file(&mut self, name: &str, bytes: &[u8], depth: usize) -> Result<Option<String>, Fault> {
        if name.ends_with("values.schema.json") {
            let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
            let needed = memory_to_parse(bytes);
            if needed > self.sandbox.limits.bytes {
                return Err(render_failed(format!("{name} is too large to read; trim it")));
            }
            self.sandbox.reserve(needed);
            self.sandbox.ensure_free(needed)?;
            let schema = serde_json::from_slice(bytes).map_err(|error| {
                render_failed(format!("{name} is not JSON: {error}; correct the chart"))
            })?;
            return Ok(has_external_reference(&schema).then(|| name.to_owned()));
        }
        if name.contains("charts/") && name.ends_with(".tgz") {
            return self.archive(name, bytes, depth + 1);
        }
        Ok(None)
    }

    fn archive(&mut self, name: &str, bytes: &[u8], depth: usize) -> Result<Option<String>, Fault> {
        let broken = || render_failed(format!("{name} is not a usable subchart; package it again"));
        if depth > MAX_NESTING {
            return Err(broken());
        }
        let limit = self.sandbox.limits.bytes as u64;
        let mut archive = tar::Archive::new(MultiGzDecoder::new(bytes).take(limit));
        // Raw, since the library would hold a name of any length in memory.
        let mut long_name = None;
        for entry in archive.entries().map_err(|_| broken())?.raw(true) {
            self.sandbox.check_time()?;
            let mut entry = entry.map_err(|_| broken())?;
            self.unpacked = self.unpacked.saturating_add(entry.size());
            if self.unpacked > limit || entry.size() > MAX_FILE {
                return Err(render_failed(format!(
                    "{name} unpacks to more than a chart may; trim it"
                )));
            }
            let mut contents = Vec::new();
            entry.read_to_end(&mut contents).map_err(|_| broken())?;
            let kind = entry.header().entry_type();
            if kind.is_gnu_longname() {
                long_name = contents.split(|byte| *byte == 0).next().map(<[u8]>::to_vec);
            } else if kind.is_pax_local_extensions() {
                let fields = tar::PaxExtensions::new(&contents).flatten();
                let path = fields.filter(|field| field.key_bytes() == b"path").last();
                if let Some(path) = path {
                    long_name = Some(path.value_bytes().to_vec());
                }
            } else {
                let path = long_name.take().unwrap_or_else(|| entry.path_bytes().into_owned());
                let path = String::from_utf8_lossy(&path).replace('\\', "/");
                let path = path.trim_end_matches(['/', '.']);
                if let Some(inner) = self.file(path, &contents, depth)? {
                    return Ok(Some(format!("{inner} in {name}")));
                }
            }
        }
        Ok(None)
    }
}

/// About the most memory that a JSON text takes once read.
fn memory_to_parse(json: &[u8]) -> usize {
    let of = |byte: &u8| match byte {
        b'{' => 640,
        b'[' | b',' => 128,
        _ => 1,
    };
    json.iter().map(of).sum()
}

fn has_external_reference(schema: &Value) -> bool {
    match schema {
        Value::Array(items) => items.iter().any(has_external_reference),
        Value::Object(map) => map.iter().any(|(keyword, value)| match (&keyword[..], value) {
            ("$ref" | "$dynamicRef" | "$recursiveRef", Value::String(to)) => !to.starts_with('#'),
            ("$schema", Value::String(dialect)) => !is_built_in(dialect),
            _ => has_external_reference(value),
        }),
        _ => false,
    }
}

fn is_built_in(dialect: &str) -> bool {
    let path =
        dialect.split_once("://json-schema.org/").filter(|(s, _)| matches!(*s, "http" | "https"));
    matches!(
        path.map(|(_, path)| path.trim_end_matches('#')),
        Some(
            "schema"
                | "draft-04/schema"
                | "draft-06/schema"
                | "draft-07/schema"
                | "draft/2019-09/schema"
                | "draft/2020-12/schema"
        )
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_references_within_the_schema_and_to_standard_dialects_stay_inside() {
        let inside = json!({
            "$schema": "https://json-schema.org/draft-07/schema#",
            "properties": {"$ref": {"$ref": "#/$defs/name"}},
        });
        assert!(!has_external_reference(&inside));
        assert!(has_external_reference(
            &json!({"allOf": [{"$ref": "https://example.com/s.json#/a"}]})
        ));
        assert!(has_external_reference(&json!({"$ref": "other.json"})));
        assert!(has_external_reference(&json!({"$schema": "https://example.com/dialect"})));
    }
}
