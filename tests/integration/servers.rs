//! An adopted server, started as a desktop client starts it: from the client's file, with no shell and no environment.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::support::mcp::{PONG, Remote};

const TOKEN: &str = "q7Zp2Lm9Xc4Vb8Nk1Rt6Yw3H";

fn adopted(servers: Value) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(".claude.json", json!({"mcpServers": servers}).to_string());
    let said = sandbox.ok("ctrl adopt && ctrl drift");
    assert!(!said.contains(TOKEN) && !sandbox.read(".claude.json").contains(TOKEN), "{said}");
    sandbox
}

fn command(sandbox: &Sandbox, name: &str) -> Command {
    let entry = &sandbox.read(".claude.json").parse::<Value>().unwrap()["mcpServers"][name];
    let mut command = Command::new(entry["command"].as_str().unwrap());
    command.args(entry["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()));
    let own = entry["env"].as_object().into_iter().flatten();
    command.env_clear().env("HOME", &sandbox.home).current_dir("/");
    command.envs(own.map(|(name, value)| (name, value.as_str().unwrap())));
    command
}

fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

struct Client {
    child: Child,
    answers: BufReader<ChildStdout>,
    asked: u64,
}

impl Client {
    fn of(sandbox: &Sandbox, name: &str) -> Self {
        let mut child = command(sandbox, name).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { answers: BufReader::new(child.stdout.take().unwrap()), child, asked: 0 }
    }

    fn send(&mut self, message: &Value) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.asked += 1;
        self.send(&json!({"jsonrpc": "2.0", "id": self.asked, "method": method, "params": params}));
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        let answer: Value = line.parse().unwrap();
        assert_eq!(answer["id"], self.asked);
        answer
    }

    fn open(&mut self) -> Value {
        let answer = self.ask("initialize", json!({"protocolVersion": "2025-06-18"}));
        self.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        answer
    }

    fn ping(&mut self) -> Value {
        self.ask("tools/call", json!({"name": "ping"}))["result"]["content"][0]["text"].take()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        let _ = self.child.wait();
    }
}

#[test]
fn each_local_server_gets_its_own_secrets_exactly() {
    let awkward = "it's \"$a\" `b` \\n {{TWO_API_KEY}}\n#é";
    let script = r#"printf '%s|' "$API_KEY" "$MODE" "$ONE_API_KEY" "$TWO_API_KEY" "$@""#;
    let sandbox = adopted(json!({
        "one": {"command": "/bin/sh", "args": ["-c", script, "sh", "--key", TOKEN], "env": {"API_KEY": awkward, "MODE": "dev"}},
        "two": {"command": "/bin/sh", "args": ["-c", script], "env": {"API_KEY": "${UNSET:-cat}"}},
    }));
    assert_eq!(printed(&mut command(&sandbox, "one")), format!("{awkward}|dev|||--key|{TOKEN}|"));
    // As under `ctrl secrets run -- claude`.
    assert_eq!(printed(command(&sandbox, "two").env("ONE_API_KEY", "x")), "cat||||");

    sandbox.write("dotfiles/secrets/.env.secrets", "a bad line\nTWO_API_KEY=cmd:/bin/echo rotated\n");
    assert_eq!(printed(&mut command(&sandbox, "two")), "rotated||||");
    assert!(printed(&mut command(&sandbox, "one")).contains("line 1: this is not NAME=value"));
}

#[test]
fn the_secrets_that_were_stored_before_stay_out_of_the_history() {
    let sandbox = Sandbox::new();
    sandbox.write("dotfiles/secrets/.env.secrets", "EARLIER=canary\n");
    sandbox
        .write(".claude.json", json!({"mcpServers": {"a": {"command": "a", "args": [TOKEN]}}}).to_string());
    assert_eq!(sandbox.ok("ctrl adopt -q && grep -rl canary ."), "./dotfiles/secrets/.env.secrets\n");
    assert!(sandbox.ok("ctrl rollback -q && cat .claude.json").contains(TOKEN));
    assert!(sandbox.read("dotfiles/secrets/.env.secrets").starts_with("EARLIER=canary\n"));
}

#[test]
fn a_remote_server_gets_its_url_and_headers_over_either_transport() {
    let remote = Remote::start();
    let server = |kind: &str, path: &str| {
        let headers = json!({"Authorization": format!("Bearer {TOKEN}{kind}"), "X-Team": "blue"});
        json!({"type": kind, "url": format!("{}/{path}/{TOKEN}", remote.address), "headers": headers})
    };
    let sandbox = adopted(json!({
        "new": server("http", "mcp"),
        "old": server("sse", "sse"),
        "mislabelled": server("http", "sse"),
        "moved": server("http", "moved?to=/mcp"),
    }));
    for (name, kind) in [("new", "http"), ("old", "sse"), ("mislabelled", "http"), ("moved", "http")] {
        let earlier = remote.heard().len();
        let mut client = Client::of(&sandbox, name);
        assert_eq!(client.open()["result"]["serverInfo"]["name"], "remote", "{name}");
        assert_eq!(client.ping(), PONG, "{name}");
        drop(client);
        let heard = remote.heard().split_off(earlier);
        assert!(heard[0].url.ends_with(TOKEN));
        let call = heard.iter().rfind(|heard| heard.message["method"] == "tools/call").unwrap();
        assert_eq!(call.headers["authorization"], format!("Bearer {TOKEN}{kind}"));
        assert_eq!([&call.headers["x-team"], &call.headers["mcp-protocol-version"]], ["blue", "2025-06-18"]);
    }
}

#[test]
fn a_forgotten_session_is_opened_again_and_a_stateless_one_has_its_headers() {
    let remote = Remote::start();
    let sandbox =
        adopted(json!({"a": {"type": "http", "url": format!("{}/mcp?key={TOKEN}", remote.address)}}));
    let mut client = Client::of(&sandbox, "a");
    client.open();
    assert_eq!(client.ping(), PONG);
    remote.forget_sessions();
    assert_eq!(client.ping(), PONG);
    assert_eq!(remote.heard().iter().filter(|heard| heard.message["method"] == "initialize").count(), 2);
    drop(client);

    let (mut client, meta) =
        (Client::of(&sandbox, "a"), json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28"}));
    client.ask("tools/list", json!({"_meta": meta}));
    client.ask("tools/call", json!({"_meta": meta, "name": "ping", "arguments": {"region": "é"}}));
    let headers = remote.heard().pop().unwrap().headers;
    let mirrored =
        ["mcp-protocol-version", "mcp-method", "mcp-name", "mcp-param-region"].map(|name| &headers[name]);
    assert_eq!(mirrored, ["2026-07-28", "tools/call", "ping", "=?base64?w6k=?="]);
}

#[test]
fn a_failure_is_told_without_the_secret_and_no_other_host_gets_it() {
    let (remote, other) = (Remote::start(), Remote::start());
    let server = |url: String, token: &str| json!({"type": "http", "url": url, "headers": {"Authorization": format!("Bearer {token}")}});
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let sandbox = adopted(json!({
        "revoked": server(format!("{}/mcp", remote.address), "revoked"),
        "away": server(format!("{}/moved?to={}/mcp", remote.address, other.address), TOKEN),
        "down": server(format!("http://{closed}/{TOKEN}"), TOKEN),
    }));
    for (name, cause) in [("revoked", "401"), ("away", "another host"), ("down", "cannot be reached")] {
        let error = Client::of(&sandbox, name).open()["error"]["message"].to_string();
        assert!(error.contains(cause) && !error.contains(TOKEN), "{error}");
    }
    assert!(other.heard().is_empty());
}
