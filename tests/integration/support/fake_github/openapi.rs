//! Holds requests and answers to GitHub's own description of its API.
//!
//! Every field must be described, and of its type. An answer may leave out fields that nothing reads.

use std::path::Path;

use serde_json::Value;

pub struct Description(Value);

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

impl Description {
    pub fn read(path: &Path) -> Self {
        Self(serde_json::from_slice(&fs_err::read(path).expect("it is installed")).expect("it is JSON"))
    }

    fn resolved<'a>(&'a self, item: &'a Value) -> &'a Value {
        item["$ref"]
            .as_str()
            .and_then(|name| self.0.pointer(&name[1..]))
            .map_or(item, |found| self.resolved(found))
    }

    /// `line` is such as `GET /repos/a/b/issues?state=open`.
    pub fn check(&self, line: &str, sent: &Value, status: u16, answered: &Value) -> Result<(), String> {
        let (method, url) = line.split_once(' ').unwrap_or_default();
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let fits = |template: &str| {
            let mut parts = template.split('/').zip(path.split('/'));
            template.matches('/').count() == path.matches('/').count()
                && parts.all(|(wanted, part)| wanted == part || wanted.starts_with('{'))
        };
        let routes = self.0["paths"].as_object().into_iter().flatten().filter(|(template, _)| fits(template));
        let route = routes.min_by_key(|(template, _)| template.matches('{').count());
        let operation =
            route.and_then(|(_, route)| route.get(method.to_lowercase())).ok_or("no such route")?;
        for (name, value) in query.split('&').filter_map(|pair| pair.split_once('=')) {
            let parameter =
                each(&operation["parameters"]).map(|own| self.resolved(own)).find(|own| own["name"] == name);
            let schema = &parameter.ok_or(format!("no parameter {name}"))?["schema"];
            self.fit(&value.parse().unwrap_or_else(|_| value.into()), schema, true)?;
        }
        let schema = |holder: &Value| self.resolved(holder)["content"]["application/json"]["schema"].clone();
        if !sent.is_null() {
            self.fit(sent, &schema(&operation["requestBody"]), true)?;
        }
        let response = operation["responses"].get(status.to_string()).ok_or(format!("no status {status}"))?;
        if answered.is_null() { Ok(()) } else { self.fit(answered, &schema(response), false) }
    }

    fn fit(&self, value: &Value, schema: &Value, is_whole: bool) -> Result<(), String> {
        let schema = self.resolved(schema);
        let mut choices = ["oneOf", "anyOf", "allOf"].iter().flat_map(|key| each(&schema[key])).peekable();
        let holds = match (schema["type"].as_str(), value) {
            (_, Value::Null) => schema["nullable"] == true,
            _ if choices.peek().is_some() => choices.any(|choice| self.fit(value, choice, is_whole).is_ok()),
            (Some("object"), Value::Object(fields)) => {
                for (name, field) in fields {
                    self.fit(field, &schema["properties"][name], is_whole)
                        .map_err(|why| format!("{name}: {why}"))?;
                }
                !is_whole || each(&schema["required"]).all(|name| fields.keys().any(|own| name == own))
            }
            (Some("array"), Value::Array(items)) => {
                return items.iter().try_for_each(|item| self.fit(item, &schema["items"], is_whole));
            }
            (Some("string"), Value::String(_)) => {
                schema["enum"].as_array().is_none_or(|all| all.contains(value))
            }
            (Some("integer" | "number"), Value::Number(_)) | (Some("boolean"), Value::Bool(_)) => true,
            _ => false,
        };
        holds.then_some(()).ok_or_else(|| format!("{value} is not as described"))
    }
}
