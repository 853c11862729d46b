//! Bounds the work of validation. Through references, a small schema can ask for an exponential amount.

use serde_json::Value;

use super::{nests_deeper, referent};

const MAX_SCHEMA_NODES: usize = 50_000;
const MAX_STEPS: usize = 200_000;
const MAX_DEPTH: usize = 200;

/// Whether the schema is small enough to compile, with only references that [`is_affordable_for`] can follow.
pub(super) fn is_affordable(schema: &Value) -> bool {
    if nests_deeper(schema, 100) {
        return false;
    }
    let (mut pending, mut nodes) = (vec![schema], 0);
    while let Some(node) = pending.pop() {
        nodes += 1;
        let is_text = |keyword: &str| node.get(keyword).is_some_and(Value::is_string);
        if (is_text("$ref") && referent(schema, node).is_none()) || is_text("$dynamicRef") || is_text("$recursiveRef") {
            return false;
        }
        pending.extend(node.as_array().into_iter().flatten());
        pending.extend(node.as_object().into_iter().flat_map(|fields| fields.values()));
    }
    nodes <= MAX_SCHEMA_NODES && is_affordable_for(schema, &Value::Null)
}

/// Whether applying every branch of the schema to this value stays within a budget of steps.
pub(super) fn is_affordable_for(schema: &Value, value: &Value) -> bool {
    Walk { root: schema, steps: 0 }.visit(schema, value, 0)
}

struct Walk<'a> {
    root: &'a Value,
    steps: usize,
}

impl Walk<'_> {
    fn visit(&mut self, schema: &Value, value: &Value, depth: usize) -> bool {
        self.steps += 1;
        if self.steps > MAX_STEPS || depth > MAX_DEPTH {
            return false;
        }
        let root = self.root;
        let mut apply = |schema: &Value, value: &Value| self.visit(schema, value, depth + 1);
        let keywords = match schema {
            Value::Array(branches) => return branches.iter().all(|branch| apply(branch, value)),
            Value::Object(keywords) => keywords,
            _ => return true,
        };
        let fields = || value.as_object().into_iter().flatten();
        keywords.iter().all(|(keyword, inner)| {
            let mut members = inner.as_object().into_iter().flat_map(|members| members.values());
            match keyword.as_str() {
                "$ref" => referent(root, schema).is_none_or(|target| apply(target, value)),
                "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else" => apply(inner, value),
                "dependentSchemas" | "dependencies" => members.all(|member| apply(member, value)),
                "properties" => fields().all(|(name, field)| inner.get(name).is_none_or(|inner| apply(inner, field))),
                "patternProperties" => members.all(|member| fields().all(|(_, field)| apply(member, field))),
                "additionalProperties" | "unevaluatedProperties" | "propertyNames" => {
                    fields().all(|(_, field)| apply(inner, field))
                }
                "items" | "prefixItems" | "additionalItems" | "unevaluatedItems" | "contains" => {
                    value.as_array().into_iter().flatten().all(|item| apply(inner, item))
                }
                _ => true,
            }
        })
    }
}
