//! MCP servers. A `${VARIABLE}` stays a reference: in the client's own syntax, or for ctrl's launcher.

mod options;
mod shell;
mod spelling;

use serde_json::{Map, Value, json};

use super::{Job, Rendered, Write};
use crate::clients::Format;
use crate::clients::formats::native::PROJECT_VARIABLE;
use crate::engine::fanout::item::Server;
use crate::engine::fanout::references::{Piece, pieces, texts, variables};
use crate::engine::fanout::target::ClientPath;
use crate::engine::model::DesiredValue;
use shell::Literal;
use spelling::Speller;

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
    let format = place.about.format;
    if !is_native && (transport == "ws" || (transport == "sse" && format == Format::ForwardedVariables)) {
        return Err(format!("the client has no `{transport}` transport"));
    }
    if server.url.is_some() && !place.about.servers.takes_remote {
        return Err("the client's file takes only local servers".to_owned());
    }
    let mut speller = Speller { place: place.about, is_native, losses: Vec::new(), misread: None };
    let fields = match &server.url {
        Some(url) if format == Format::ForwardedVariables => forwarded_remote(server, url, &mut speller)?,
        Some(url) => remote(server, url, transport, &mut speller)?,
        None => local(job, server, place, launched.is_some(), &mut speller)?,
    };
    let mut entry: Map<_, _> = fields.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
    entry.retain(|_, value| *value != json!([]) && *value != json!({}));
    if is_native {
        entry.extend(server.others.clone());
    } else {
        let lost = options::carry(server, &place.about.servers, &mut entry);
        rendered.drop_fields(lost.iter().map(String::as_str));
        rendered.losses.extend(options::other_callback(server, &place.about.servers));
    }
    for (field, table) in [("env", &server.env), ("headers", &server.headers)] {
        let has_variable = table.values().any(|text| variables(text).next().is_some());
        if has_variable && place.about.servers.expanded_twice.iter().any(|name| name == field) {
            rendered
                .limits
                .push(format!("a variable in a server's `{field}` arrives changed if its value has a `$`"));
        }
    }
    if format == Format::LocalOrRemote
        && server.url.is_some()
        && texts(server).any(|text| variables(text).next().is_some())
    {
        rendered.limits.push(
            "it does not start if a variable in a server's URL or headers has a `\"` or `\\` in its value"
                .to_owned(),
        );
    }
    rendered.losses.extend(speller.losses);
    rendered.lost_in_place = speller.misread;
    let key = [place.about.key.as_deref().unwrap_or("mcpServers"), &rendered.name];
    rendered.shared.push(Write::part(place, &key, DesiredValue::Value(entry.into())));
    Ok(rendered)
}

type Fields<'a> = Vec<(&'a str, Value)>;

fn local(
    job: &Job,
    server: &Server,
    place: &ClientPath,
    is_launched: bool,
    speller: &mut Speller,
) -> Result<Fields<'static>, String> {
    let format = place.about.format;
    let (words, env) = if place.about.servers.uses_shell || format == Format::ForwardedVariables {
        let Literal { words, env } = shell::literal(server, job.scope.is_project.then_some(place.written))?;
        (words, speller.table(&env, "env")?)
    } else {
        let words = server.command.iter().chain(&server.args).map(|word| speller.text(word, "args"));
        (words.collect::<Result<_, _>>()?, speller.table(&server.env, "env")?)
    };
    if format == Format::LocalOrRemote {
        return Ok(vec![("type", "local".into()), ("command", words.into()), ("environment", env)]);
    }
    let mut fields = vec![("command", json!(words.first())), ("args", json!(words.get(1..))), ("env", env)];
    let word = &place.about.servers.stdio;
    fields.splice(..0, (!word.is_empty()).then(|| ("type", word.as_str().into())));
    if format == Format::ForwardedVariables {
        let mut names: Vec<_> = texts(server).flat_map(|text| variables(text)).collect();
        names.retain(|name| *name != PROJECT_VARIABLE);
        names.sort_unstable();
        names.dedup();
        let needed = LAUNCHER_NEEDS.into_iter().filter(|name| is_launched && !names.contains(name));
        fields.push(("env_vars", names.iter().copied().chain(needed).collect()));
    }
    Ok(fields)
}

fn remote<'a>(
    server: &Server,
    url: &str,
    transport: &str,
    speller: &mut Speller<'a>,
) -> Result<Fields<'a>, String> {
    let about = &speller.place.servers;
    let word = match transport {
        _ if speller.place.format == Format::LocalOrRemote => "remote",
        "http" => &about.http,
        "sse" => &about.sse,
        other => other,
    };
    let typed = (!word.is_empty()).then(|| ("type", word.into()));
    let key = match transport {
        "sse" => about.sse_url_key.as_ref().ok_or("the client has no `sse` transport")?,
        _ => &about.url_key,
    };
    let url = (key.as_str(), speller.text(url, "url")?.into());
    Ok(typed.into_iter().chain([url, ("headers", speller.table(&server.headers, "headers")?)]).collect())
}

/// For a client that expands nothing, and only takes a whole header from a variable.
fn forwarded_remote(server: &Server, url: &str, speller: &mut Speller) -> Result<Fields<'static>, String> {
    if let Some(name) = pieces(url).into_iter().find_map(Piece::required) {
        return Err(format!("the client cannot put ${name} in a URL"));
    }
    let mut fields = vec![("url", with_defaults(url, &mut speller.losses).into())];
    let (mut literal, mut from_variables) = (Map::new(), Map::new());
    for (header, text) in &server.headers {
        let default = match pieces(text)[..] {
            [Piece::Variable { name, default }] => {
                from_variables.insert(header.clone(), name.into());
                // The client sends the plain header unless the variable is set.
                literal.extend(
                    default.filter(|text| !text.is_empty()).map(|text| (header.clone(), text.into())),
                );
                None
            }
            [Piece::Text("Bearer "), Piece::Variable { name, default }]
                if header.eq_ignore_ascii_case("authorization") =>
            {
                fields.push(("bearer_token_env_var", name.into()));
                default
            }
            ref all if all.iter().all(|piece| piece.required().is_none()) => {
                literal.insert(header.clone(), with_defaults(text, &mut speller.losses).into());
                None
            }
            _ => return Err(format!("the client cannot put a variable inside the header {header}")),
        };
        speller.losses.extend(default.map(|_| format!("the default in the header {header} is dropped")));
    }
    fields.extend([("http_headers", literal.into()), ("env_http_headers", from_variables.into())]);
    Ok(fields)
}

fn with_defaults(text: &str, losses: &mut Vec<String>) -> String {
    let piece = |piece| match piece {
        Piece::Text(text) => text,
        Piece::Variable { name, default } => {
            losses.push(format!("${name} is always its default"));
            default.unwrap_or_default()
        }
    };
    pieces(text).into_iter().map(piece).collect()
}
