//! From a tool's types to its schemas, and from a call's arguments to its types.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};
use smalltalk_store::context::Part;
use smalltalk_store::mail::Archived;
use smalltalk_store::text::{clip, one_line};
use smalltalk_store::{Mailbox, Priority, Status};

/// Gemini CLI adds this argument to every tool, obeys it itself, and still passes it on.
const IN_ORDER: &str = "wait_for_previous";
/// How much of an unknown argument's name is compared and shown.
const MAX_NAME: usize = 64;

/// A name of the store's, which is a string in JSON.
#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
#[schemars(bound = "", description = "")]
pub struct Text<T>(#[schemars(with = "String")] pub T);

/// One of a few words.
#[derive(Clone, Copy, Default, Serialize)]
#[serde(transparent)]
pub struct Word<T>(pub T);

pub trait Words: Copy + Serialize {
    fn all() -> Vec<Self>;
}

macro_rules! words {
    ($($type:ty => $all:expr,)+) => {
        $(impl Words for $type {
            fn all() -> Vec<Self> {
                $all.into_iter().collect()
            }
        })+
    };
}

words! {
    Priority => Priority::ALL,
    Status => Status::SETTABLE.into_iter().chain([Status::Unknown]),
    Part => [Part::Now, Part::Decisions, Part::Full],
    Mailbox => Mailbox::BOTH,
    Archived => [Archived::Moved, Archived::Idempotent],
}

impl<T: Words> JsonSchema for Word<T> {
    fn schema_name() -> Cow<'static, str> {
        std::any::type_name::<T>().into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "enum": T::all()})
    }
}

impl<'de, T: Words> Deserialize<'de> for Word<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let given = Value::deserialize(deserializer)?;
        let word = T::all().into_iter().find(|word| serde_json::json!(word) == given);
        word.map(Self).ok_or_else(|| D::Error::custom(format!("must be one of {}", serde_json::json!(T::all()))))
    }
}

/// An optional argument is simply not required: some models' APIs refuse a list of types.
pub fn of_input<T: JsonSchema>() -> Schema {
    let without_null = |schema: &mut Schema| {
        for key in ["type", "enum"] {
            let Some(Value::Array(choices)) = schema.get_mut(key) else { continue };
            choices.retain(|choice| !choice.is_null() && choice != "null");
            if let ("type", [only]) = (key, &choices[..]) {
                let only = only.clone();
                schema.insert(key.into(), only);
            }
        }
    };
    generate::<T>(SchemaSettings::draft07().with_transform(RecursiveTransform(without_null)))
}

pub fn of_output<T: JsonSchema>() -> Schema {
    generate::<T>(SchemaSettings::draft07().for_serialize())
}

/// With no references, and nothing that only costs the model tokens.
fn generate<T: JsonSchema>(settings: SchemaSettings) -> Schema {
    let trim = |schema: &mut Schema| ["title", "format", "default"].into_iter().for_each(|key| _ = schema.remove(key));
    let settings = settings.with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None));
    let mut schema = settings.with_transform(RecursiveTransform(trim)).into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema
}

/// A null counts as absent, and `1.7e12` as an integer. An argument that the schema does not name is refused.
pub fn parse<T: DeserializeOwned + JsonSchema>(mut arguments: Map<String, Value>) -> Result<T, String> {
    arguments.retain(|name, value| !value.is_null() && name != IN_ORDER);
    // Serde's own check does not see through a flattened field.
    let schema = of_input::<T>();
    let known: Vec<_> = schema.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::keys).collect();
    if let Some(name) = arguments.keys().find(|name| !known.contains(name)) {
        return Err(unknown_argument(name, &known));
    }
    for value in arguments.values_mut().filter(|value| value.is_f64()) {
        if let Some(whole) = value.as_f64().filter(|number| *number >= 0.0 && number.fract() == 0.0) {
            *value = (whole as u64).into();
        }
    }
    serde_path_to_error::deserialize(Value::Object(arguments)).map_err(|error| error.to_string())
}

fn unknown_argument(name: &str, known: &[&String]) -> String {
    let name = one_line(clip(name, MAX_NAME));
    let letters = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let likeness = |other: &str| strsim::jaro_winkler(&letters(&name), &letters(other));
    let Some(nearest) = known.iter().max_by(|one, other| likeness(one).total_cmp(&likeness(other))) else {
        return format!("unknown argument `{name}`. This tool takes none.");
    };
    let all = known.iter().map(|name| name.as_str()).collect::<Vec<_>>().join(", ");
    format!("unknown argument `{name}`; the nearest is `{nearest}`. This tool takes: {all}.")
}
