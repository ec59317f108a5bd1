//! What a model would send each real client for the same request.

use std::path::Path;

use serde_json::{Value, json};

/// A tool's name and its input.
pub type Request = (String, Value);

fn request(tool: &str, input: Value) -> Option<Request> {
    Some((tool.to_owned(), input))
}

/// Codex reads only through its shell.
pub fn read(program: &str, path: &Path) -> Option<Request> {
    match program {
        "claude" => request("Read", json!({"file_path": path})),
        "gemini" | "qwen" => request("read_file", json!({"file_path": path})),
        "copilot" => request("view", json!({"path": path})),
        "opencode" | "kilo" => request("read", json!({"filePath": path})),
        "opencode-2" | "pi" => request("read", json!({"path": path})),
        "cline" => request("read_files", json!({"files": [{"path": path}]})),
        _ => None,
    }
}

/// Codex writes only by patches.
pub fn overwrite(program: &str, path: &Path, old: &str, new: &str) -> Option<Request> {
    match program {
        "claude" => request("Write", json!({"file_path": path, "content": new})),
        "gemini" | "qwen" => request("write_file", json!({"file_path": path, "content": new})),
        "copilot" => request("create", json!({"path": path, "file_text": new})),
        "opencode" | "kilo" => request("write", json!({"filePath": path, "content": new})),
        "opencode-2" | "pi" => request("write", json!({"path": path, "content": new})),
        "cline" => request("editor", json!({"path": path, "old_text": old, "new_text": new})),
        _ => None,
    }
}

/// The others have the model read the skill's file.
pub fn skill(program: &str, name: &str) -> Option<Request> {
    match program {
        "claude" => request("Skill", json!({"skill": name})),
        "gemini" => request("activate_skill", json!({"name": name})),
        "copilot" | "qwen" => request("skill", json!({"skill": name})),
        "opencode" | "kilo" => request("skill", json!({"name": name})),
        "opencode-2" => request("skill", json!({"id": name})),
        "cline" => request("skills", json!({"skill": name})),
        _ => None,
    }
}

/// For those whose turn waits for the agent.
pub fn agent(program: &str, name: &str) -> Option<Request> {
    let task = |key: &str| json!({key: name, "description": "Look", "prompt": "Go."});
    match program {
        "opencode" | "kilo" => request("task", task("subagent_type")),
        "opencode-2" => request("subagent", task("agent")),
        "qwen" => {
            let mut input = task("subagent_type");
            input["run_in_background"] = false.into();
            request("agent", input)
        }
        "cline" => request(&format!("subagent_{name}"), json!({"prompt": "Go."})),
        _ => None,
    }
}

/// A server's tool that takes no input. Codex offers those only inside scripts that are no JSON.
pub fn server_tool(program: &str, server: &str, tool: &str) -> Option<Request> {
    let script = |function: String| json!({"code": format!("return await tools.{function}({{}})")});
    let name = match program {
        "claude" => format!("mcp__{server}__{tool}"),
        "gemini" => format!("mcp_{server}_{tool}"),
        "copilot" => format!("{server}-{tool}"),
        "opencode" | "kilo" => format!("{server}_{tool}"),
        "cline" => format!("{server}__{tool}"),
        "opencode-2" => return request("execute", script(format!("{server}.{tool}"))),
        "pi" => return request("codemode", script(format!("mcp__{server}__{tool}"))),
        "qwen" => {
            return request("tool_call", json!({"name": format!("mcp__{server}__{tool}"), "arguments": {}}));
        }
        _ => return None,
    };
    request(&name, json!({}))
}
