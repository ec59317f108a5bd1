//! MCP servers. A `${VARIABLE}` stays a reference: in the client's own syntax, or for ctrl's launcher.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::{Job, Rendered, Write, shell_word};
use crate::clients::Format;
use crate::clients::place::Defaults;
use crate::engine::fanout::item::Server;
use crate::engine::fanout::references::{Piece, is_variable, pieces, variables};
use crate::engine::fanout::target::ClientPath;
use crate::engine::model::DesiredValue;
use crate::syntax::dotenv;

/// Codex gives a server few variables unasked. ctrl needs these to reach a keychain or the network.
const LAUNCHER_NEEDS: [&str; 8] = [
    "DBUS_SESSION_BUS_ADDRESS",
    "GNUPGHOME",
    "HTTPS_PROXY",
    "NO_PROXY",
    "PASSWORD_STORE_DIR",
    "SSL_CERT_FILE",
    "https_proxy",
    "no_proxy",
];

pub(super) fn render(job: &Job, server: &Server, place: &ClientPath) -> Result<Rendered, String> {
    let mut rendered = Rendered::named(&job.item.name);
    let launched = job.launcher.and_then(|launcher| launcher.around(server));
    let server = launched.as_ref().unwrap_or(server);
    let is_native = job.target.client.is_native();
    let transport = match server.transport.as_deref() {
        _ if server.url.is_none() => "stdio",
        Some(other @ ("sse" | "ws")) => other,
        _ => "http",
    };
    if place.about.has_plain_names {
        rendered.name_legally(&job.item.name);
    }
    if !is_native {
        rendered.drop_fields(server.others.keys().map(String::as_str));
        if transport == "ws" || (transport == "sse" && place.about.format == Format::ForwardedVariables) {
            return Err(format!("the client has no `{transport}` transport"));
        }
    }
    let mut entry = Map::new();
    if place.about.format == Format::ForwardedVariables {
        forwarded(server, &mut entry, &mut rendered.losses)?;
        if let Some(Value::Array(names)) = entry.get_mut("env_vars").filter(|_| launched.is_some()) {
            let missing: Vec<_> =
                LAUNCHER_NEEDS.into_iter().filter(|name| !names.contains(&json!(name))).collect();
            names.extend(missing.into_iter().map(Value::from));
        }
    } else {
        inline(server, transport, place, &mut entry, &mut rendered.losses)?;
    }
    entry.retain(|_, value| *value != json!([]) && *value != json!({}));
    if is_native {
        entry.extend(server.others.clone());
    }
    let key = [place.about.key.as_deref().unwrap_or("mcpServers"), &rendered.name];
    rendered.shared.push(Write::part(place, &key, DesiredValue::Value(entry.into())));
    Ok(rendered)
}

/// For clients that expand references inside texts.
fn inline(
    server: &Server,
    transport: &str,
    place: &ClientPath,
    entry: &mut Map<String, Value>,
    losses: &mut Vec<String>,
) -> Result<(), String> {
    let about = &place.about.servers;
    let syntax = &about.reference;
    let is_local_or_remote = place.about.format == Format::LocalOrRemote;
    let mut spell = |text: &String, field: &str| {
        let keeps_default =
            about.defaults.is_some_and(|within| within == Defaults::Anywhere || field == "env");
        let piece = |piece| match piece {
            Piece::Text(text)
                if is_local_or_remote && (text.contains("{file:") || text.contains("{env:")) =>
            {
                Err("the client would expand its `{file:…}` or `{env:…}`".to_owned())
            }
            Piece::Text(text) => Ok(text.to_owned()),
            Piece::Variable { name, .. } if syntax.is_empty() => {
                Err(format!("the client has no known way to refer to ${name}"))
            }
            Piece::Variable { name, default: Some(default) } if keeps_default => {
                Ok(syntax.replace("NAME", &format!("{name}:-{default}")))
            }
            Piece::Variable { name, default } => {
                losses.extend(
                    default
                        .filter(|text| !text.is_empty())
                        .map(|_| format!("the default of ${name} is dropped")),
                );
                Ok(syntax.replace("NAME", name))
            }
        };
        pieces(text).into_iter().map(piece).collect::<Result<String, _>>().map(Value::from)
    };
    let words = server
        .command
        .iter()
        .chain(&server.args)
        .map(|word| spell(word, "args"))
        .collect::<Result<Vec<_>, _>>()?;
    let url = server.url.as_ref().map(|url| spell(url, "url")).transpose()?;
    let mut table = |table: &BTreeMap<String, String>, field| {
        table
            .iter()
            .map(|(key, text)| Ok((key.clone(), spell(text, field)?)))
            .collect::<Result<Value, String>>()
    };
    let fields = match (url, is_local_or_remote) {
        (None, true) => vec![
            ("type", "local".into()),
            ("command", words.into()),
            ("environment", table(&server.env, "env")?),
        ],
        (None, false) => vec![
            ("command", words[0].clone()),
            ("args", words[1..].into()),
            ("env", table(&server.env, "env")?),
        ],
        (Some(url), _) => {
            let word = match transport {
                _ if is_local_or_remote => "remote",
                "http" => &about.http,
                "sse" => &about.sse,
                other => other,
            };
            let typed = (!word.is_empty()).then(|| ("type", word.into()));
            let rest = [(about.url_key.as_str(), url), ("headers", table(&server.headers, "headers")?)];
            typed.into_iter().chain(rest).collect()
        }
    };
    entry.extend(fields.into_iter().map(|(key, value)| (key.to_owned(), value)));
    Ok(())
}

/// For a client that expands nothing, and only passes variables on under their own names.
fn forwarded(
    server: &Server,
    entry: &mut Map<String, Value>,
    losses: &mut Vec<String>,
) -> Result<(), String> {
    let is_literal = |text: &str| variables(text).next().is_none();
    let literal = |table: &BTreeMap<String, String>| {
        table
            .iter()
            .filter(|(_, text)| is_literal(text))
            .map(|(key, text)| (key.clone(), text.clone()))
            .collect()
    };
    if let Some(url) = &server.url {
        if let Some(name) = variables(url).next() {
            return Err(format!("the client cannot put ${name} in a URL"));
        }
        entry.insert("url".to_owned(), url.as_str().into());
        let mut from_variables = Map::new();
        for (header, text) in server.headers.iter().filter(|(_, text)| !is_literal(text)) {
            match pieces(text)[..] {
                [Piece::Variable { name, .. }] => from_variables.insert(header.clone(), name.into()),
                [Piece::Text("Bearer "), Piece::Variable { name, .. }]
                    if header.eq_ignore_ascii_case("authorization") =>
                {
                    entry.insert("bearer_token_env_var".to_owned(), name.into())
                }
                _ => return Err(format!("the client cannot put a variable inside the header {header}")),
            };
            losses.extend(
                text.contains(":-").then(|| format!("the default in the header {header} is dropped")),
            );
        }
        entry.extend([
            ("http_headers".to_owned(), literal(&server.headers)),
            ("env_http_headers".to_owned(), from_variables.into()),
        ]);
        return Ok(());
    }

    let words: Vec<_> = server.command.iter().chain(&server.args).collect();
    let is_passed_on = |name: &str, text: &str| pieces(text) == [Piece::Variable { name, default: None }];
    let computed: Vec<_> =
        server.env.iter().filter(|(name, text)| !is_literal(text) && !is_passed_on(name, text)).collect();
    let mut line = json!(words);
    if !computed.is_empty() || !words.iter().all(|word| is_literal(word)) {
        // A shell does the expanding, so that no value is ever written.
        if let Some((name, _)) = computed.iter().find(|(name, _)| !is_variable(name)) {
            return Err(format!("a shell cannot set the variable {name:?}"));
        }
        let assignments = computed.iter().map(|(name, text)| format!("{name}={} ", for_shell(text)));
        let words: Vec<_> = words.iter().map(|word| for_shell(word)).collect();
        line = json!(["sh", "-c", format!("{}exec {}", assignments.collect::<String>(), words.join(" "))]);
    }
    let mut names: Vec<_> =
        words.into_iter().chain(server.env.values()).flat_map(|text| variables(text)).collect();
    names.sort_unstable();
    names.dedup();
    let args = line.as_array().map(|line| &line[1..]);
    let fields = [
        ("command", line[0].clone()),
        ("args", json!(args)),
        ("env", literal(&server.env)),
        ("env_vars", json!(names)),
    ];
    entry.extend(fields.map(|(key, value)| (key.to_owned(), value)));
    Ok(())
}

fn for_shell(text: &str) -> String {
    let piece = |piece| match piece {
        Piece::Text(text) => shell_word(text),
        Piece::Variable { name, default: None } => format!("\"${{{name}}}\""),
        Piece::Variable { name, default: Some(default) } => {
            format!("\"${{{name}:-{}}}\"", dotenv::double_quoted(default))
        }
    };
    if text.is_empty() { shell_word("") } else { pieces(text).into_iter().map(piece).collect() }
}
