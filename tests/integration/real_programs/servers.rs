//! Adopted servers keep their secrets in the real clients, with nothing exported and no ctrl on the PATH.
#![cfg(target_os = "linux")]

use serde_json::json;

use crate::support::mcp::{PONG, Remote};
use crate::support::real;
use crate::support::real::{Session, in_each_program, succeed, write};

const TOKENS: [&str; 5] = [
    "q7Zp2Lm9Xc4Vb8Nk1Rt6Yw3H",
    "h3Wy6Tr1Kn8Bv4Cx9Ml2Pz7Q",
    "m5Jd8Gs2Fq7Lw4Zx1Cv9Bn6K",
    "t9Rb3Hy6Nc1Xk8Dp5Sg2Vm7J",
    "w2Kf7Qn4Yb9Tz1Gd6Lh3Xs8C",
];

/// A server's start is enough to show what it got. This one then leaves, which every client survives.
const SERVER: &str = r#"{ echo "$2"; env; } > "$1.part" && mv "$1.part" "$1""#;

/// Some clients begin the turn before their servers are up.
const AWAIT_SERVERS: &str =
    "for _ in $(seq 300); do [ -e ../ready ] && break; sleep 0.1; done; env > ../agent.log\n";

fn keeps_working(program: &str) {
    let client = real::client_of(program);
    let top = tempfile::tempdir().expect("there is a temp folder");
    let (home, project, remote) = (top.path().join("home"), top.path().join("project"), Remote::start());
    let [variable, argument, header, path, streamed] = TOKENS;
    let local = |log: &str, argument: &str, key: &str| json!({"command": "sh", "args": [top.path().join("server.sh"), top.path().join(log), argument], "env": {"API_KEY": key}});
    let address = &remote.address;
    let servers = json!({"mcpServers": {
        "one": local("one.log", "plain", variable),
        "two": local("two.log", argument, "short"),
        "tracker": {"type": "http", "url": format!("{address}/mcp"), "headers": {"Authorization": format!("Bearer {header}")}},
        "hooks": {"type": "http", "url": format!("{address}/mcp/{path}")},
        "feed": {"type": "sse", "url": format!("{address}/sse"), "headers": {"X-Feed": streamed}},
    }});
    let manifest =
        format!("clients \"claude\" \"{client}\"\n").replace("\"claude\" \"claude\"", "\"claude\"");
    write(top.path(), &[("server.sh", SERVER), ("project/await.sh", AWAIT_SERVERS)]);
    write(&home, &[(".claude.json", &servers.to_string()), ("dotfiles/manifest.kdl", &manifest)]);
    write(&home, &[(".claude/settings.json", r#"{"permissions": {"allow": ["mcp__tracker__ping"]}}"#)]);
    succeed(real::command("git", &home, &project).args(["init", "--quiet"]));
    succeed(real::command("ctrl", &home, &home).arg("adopt"));

    let log = |name: &str| std::fs::read_to_string(top.path().join(name)).unwrap_or_default();
    let listings = || {
        let heard = remote.heard().into_iter().filter(|heard| heard.message["method"] == "tools/list");
        heard.map(|heard| format!("{} {}", heard.url, heard.headers)).collect::<Vec<_>>()
    };
    let has_listed = |token: &str| listings().iter().any(|request| request.contains(token));
    let mut session =
        Session::new(program, &home, &project).env("PATH", real::path_without_ctrl()).shell("sh await.sh");
    let ping = [("server", "tracker"), ("tool", "ping")];
    let tool = real::headless(program).call("mcp", &ping);
    session = session.tool("mcp", &ping);
    let is_over = std::sync::atomic::AtomicBool::new(false);
    let seen = std::thread::scope(|scope| {
        scope.spawn(|| {
            let is_ready = || {
                [header, path, streamed].into_iter().all(has_listed)
                    && !log("one.log").is_empty()
                    && !log("two.log").is_empty()
            };
            while !is_ready() && !is_over.load(std::sync::atomic::Ordering::Relaxed) {
                std::thread::sleep(std::time::Duration::from_millis(50));
            }
            write(top.path(), &[("ready", "")]);
        });
        let seen = session.run();
        is_over.store(true, std::sync::atomic::Ordering::Relaxed);
        seen
    });
    seen.assert_finished();

    let tokens_in = |text: &str| TOKENS.into_iter().filter(|token| text.contains(token)).collect::<Vec<_>>();
    assert!(log("one.log").contains(&format!("\nAPI_KEY={variable}\n")), "{}", seen.stderr);
    assert!(log("two.log").starts_with(argument) && log("two.log").contains("\nAPI_KEY=short\n"));
    assert_eq!([tokens_in(&log("one.log")), tokens_in(&log("two.log"))], [[variable], [argument]]);
    assert!([header, path, streamed].into_iter().all(has_listed), "{:#?}\n{}", remote.heard(), seen.stderr);
    assert!(listings().iter().all(|request| tokens_in(request).len() == 1), "{:#?}", listings());
    assert!(tool.is_none() || seen.results.iter().any(|result| result.contains(PONG)), "{:#?}", seen.results);
    assert!(log("agent.log").contains("PATH="), "the agent ran no command: {:#?}", seen.results);
    assert!(
        tokens_in(&(log("agent.log") + &json!(seen.requests).to_string())).is_empty(),
        "the agent saw a secret"
    );
}

in_each_program!(adopted, keeps_working);
