//! The headers that repeat parts of a message, which MCP asks for since its revision of 2026-07-28.

use std::collections::HashMap;

use base64::Engine;
use serde_json::Value;

pub(super) const VERSION: &str = "mcp-protocol-version";

/// Each tool's arguments that go in a header too: the header's name, and a pointer to the argument.
#[derive(Default)]
pub(super) struct MessageHeaders(HashMap<String, Vec<(String, String)>>);

impl MessageHeaders {
    /// Takes note of the tools in an answer, if it lists any.
    pub fn learn(&mut self, answer: &Value) {
        for tool in answer["result"]["tools"].as_array().into_iter().flatten() {
            let name = tool["name"].as_str().unwrap_or_default();
            self.0.insert(name.to_owned(), marked(&tool["inputSchema"], ""));
        }
    }

    /// The headers to send with a message. There are none for an earlier revision of MCP.
    pub fn headers(&self, message: &Value) -> Vec<(String, String)> {
        let params = &message["params"];
        let Some(version) = params["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str() else {
            return Vec::new();
        };
        let name = params["name"].as_str().or(params["uri"].as_str());
        let own = [(VERSION, Some(version)), ("mcp-method", message["method"].as_str()), ("mcp-name", name)];
        let own = own.into_iter().filter_map(|(header, text)| Some((header.to_owned(), encoded(text?))));
        let marked = name.filter(|_| message["method"] == "tools/call").and_then(|tool| self.0.get(tool));
        let arguments = marked.into_iter().flatten().filter_map(|(header, pointer)| {
            let value = params["arguments"].pointer(pointer).filter(|value| !value.is_null())?;
            let text = value.as_str().map_or_else(|| value.to_string(), encoded);
            Some((format!("mcp-param-{header}"), text))
        });
        own.chain(arguments).collect()
    }
}

fn marked(schema: &Value, pointer: &str) -> Vec<(String, String)> {
    let own = schema["x-mcp-header"].as_str().map(|header| (header.to_owned(), pointer.to_owned()));
    let below = schema["properties"].as_object().into_iter().flatten().flat_map(|(name, inner)| {
        marked(inner, &format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1")))
    });
    own.into_iter().chain(below).collect()
}

fn encoded(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_ascii_graphic() || c == ' ') && text.trim() == text;
    match is_plain && !text.starts_with("=?base64?") {
        true => text.to_owned(),
        false => format!("=?base64?{}?=", base64::engine::general_purpose::STANDARD.encode(text)),
    }
}
