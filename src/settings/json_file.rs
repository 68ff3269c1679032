//! A harness's JSON: read as the harness reads it, and edited so that its comments and layout stay.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstObject, CstRootNode};
use serde_json::{Map, Value};

use super::user_file;

/// What a harness accepts beyond JSON.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// Claude Code's.
    Strict,
    /// Gemini CLI's.
    Comments,
    /// opencode's.
    CommentsAndTrailingCommas,
}

impl Dialect {
    fn options(self) -> ParseOptions {
        ParseOptions {
            allow_comments: self != Self::Strict,
            allow_trailing_commas: self == Self::CommentsAndTrailingCommas,
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_hexadecimal_numbers: false,
            allow_unary_plus_numbers: false,
            allow_bare_decimal_point_numbers: false,
            allow_non_finite_numbers: false,
            allow_extended_string_escapes: false,
        }
    }

    /// The object in `text`, or `None` if it has no value at all.
    pub fn parse(self, text: &str) -> Result<Option<Map<String, Value>>> {
        match CstRootNode::parse(text, &self.options())?.value() {
            None => Ok(None),
            Some(_) => match jsonc_parser::parse_to_serde_value(text, &self.options())? {
                Value::Object(object) => Ok(Some(object)),
                _ => bail!("it must hold an object"),
            },
        }
    }

    /// `text` with whatever `new` adds to it or changes. Nothing is removed.
    pub fn edit(self, text: &str, new: &Map<String, Value>) -> Result<String> {
        if text.trim().is_empty() {
            return Ok(pretty(new.clone()));
        }
        let root = CstRootNode::parse(text, &self.options())?;
        edit_object(&root.object_value_or_set(), new);
        Ok(root.to_string())
    }
}

/// The object in a file, or null. The harness itself reports a file that it cannot read.
pub fn peek(path: &Path, dialect: Dialect) -> Value {
    user_file::read(path).ok().flatten().and_then(|text| dialect.parse(&text).ok()?).into()
}

pub fn invalid(path: &Path, flaw: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("{} is not valid JSON ({flaw}); it was left as it is, so mend or remove it and try again", path.display())
}

/// JSON as people keep it: indented by two spaces, with a final newline.
pub fn pretty(object: Map<String, Value>) -> String {
    format!("{:#}\n", Value::Object(object))
}

fn edit_object(object: &CstObject, new: &Map<String, Value>) {
    for (key, value) in new {
        // Of two keys with one name, the last counts.
        let property = object.properties().into_iter().rfind(|property| property.decoded_name().as_ref() == Some(key));
        let Some(property) = property else {
            object.append(key, input(value));
            continue;
        };
        if let Some((object, new)) = property.object_value().zip(value.as_object()) {
            edit_object(&object, new);
        } else if let Some((array, new)) = property.array_value().zip(value.as_array()) {
            edit_array(&array, new);
        } else if value.is_string() && property.to_serde_value().as_ref() != Some(value) {
            property.set_value(input(value));
        }
    }
}

fn edit_array(array: &CstArray, new: &[Value]) {
    let old = array.elements();
    for (object, new) in old.iter().zip(new).filter_map(|(old, new)| old.as_object().zip(new.as_object())) {
        edit_object(&object, new);
    }
    new.iter().skip(old.len()).for_each(|value| _ = array.append(input(value)));
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(values) => CstInputValue::Array(values.iter().map(input).collect()),
        Value::Object(map) => {
            CstInputValue::Object(map.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}
