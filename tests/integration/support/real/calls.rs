//! What a model would send each real client to load a skill or start an agent.

use serde_json::{Value, json};

/// A tool's name and its input.
pub type Request = (String, Value);

fn request(tool: &str, input: Value) -> Option<Request> {
    Some((tool.to_owned(), input))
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
