//! The filters that Jinja lacks. Those named `go_…` give what Go's templates do, for templates converted from those.

use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::value::ValueKind;
use minijinja::{Environment, Error, ErrorKind, Value};

use crate::base::digest::sha256;

pub(super) fn add_to(jinja: &mut Environment) {
    jinja.add_filter("sha256", sha256);
    jinja.add_filter("removeprefix", |text: &str, start: &str| {
        text.strip_prefix(start).unwrap_or(text).to_owned()
    });
    jinja.add_filter("removesuffix", |text: &str, end: &str| {
        text.strip_suffix(end).unwrap_or(text).to_owned()
    });
    jinja.add_filter("b64encode", |text: &str| BASE64_STANDARD.encode(text));
    jinja.add_filter("join_path", join_path);
    jinja.add_filter("go_text", |value: Value| text(&value, "<no value>"));
    jinja.add_filter("go_format", format);
    jinja.add_filter("go_upper", |text: &str| text.chars().map(upper).collect::<String>());
    jinja.add_filter("go_lower", |text: &str| {
        text.chars().filter_map(|c| c.to_lowercase().next()).collect::<String>()
    });
    jinja.add_filter("go_quote", quote);
    jinja.add_filter("go_json", json);
    jinja.add_filter("go_texts", texts);
    jinja.add_filter("go_range", range);
    jinja.add_filter("go_length", |value: Value| {
        value.as_str().map(str::len).or(value.len()).ok_or_else(|| invalid("it has no length"))
    });
}

fn invalid(what: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidOperation, what.to_string())
}

/// The parts joined with `/`, without `.`, `..` and doubled slashes.
fn join_path(parts: Vec<String>) -> String {
    let Some(first) = parts.iter().find(|part| !part.is_empty()) else { return String::new() };
    let (is_absolute, mut names) = (first.starts_with('/'), Vec::new());
    for name in parts.iter().flat_map(|part| part.split('/')) {
        match name {
            "" | "." => {}
            ".." if names.last().is_some_and(|last| *last != "..") => drop(names.pop()),
            ".." if is_absolute => {}
            _ => names.push(name),
        }
    }
    let start = if is_absolute {
        "/"
    } else if names.is_empty() {
        "."
    } else {
        ""
    };
    [start, &names.join("/")].concat()
}

/// Each key or index with its value. A map's are sorted, and a number counts from 0.
fn range(value: Value) -> Result<Vec<Value>, Error> {
    let pair = |key: Value, value: Value| Value::from(vec![key, value]);
    match value.kind() {
        ValueKind::Undefined => Err(ErrorKind::UndefinedError.into()),
        ValueKind::None => Ok(Vec::new()),
        ValueKind::Map => {
            let mut keys: Vec<_> = value.try_iter()?.collect();
            keys.sort();
            keys.into_iter().map(|key| Ok(pair(key.clone(), value.get_item(&key)?))).collect()
        }
        ValueKind::Number => Ok((0..u16::try_from(value)?).map(|at| pair(at.into(), at.into())).collect()),
        ValueKind::String => Err(invalid("text cannot be looped over")),
        _ => Ok(value.try_iter()?.enumerate().map(|(at, item)| pair(at.into(), item)).collect()),
    }
}

fn text(value: &Value, none: &str) -> Result<String, Error> {
    let inner = |value: Value| text(&value, "<nil>");
    let joined = |items: Result<Vec<String>, Error>| items.map(|items| items.join(" "));
    Ok(match value.kind() {
        ValueKind::Undefined => return Err(ErrorKind::UndefinedError.into()),
        ValueKind::None => none.to_owned(),
        ValueKind::Bool => value.is_true().to_string(),
        ValueKind::Number if !value.is_integer() => float(f64::try_from(value.clone())?),
        ValueKind::Seq | ValueKind::Iterable => {
            format!("[{}]", joined(value.try_iter()?.map(inner).collect())?)
        }
        ValueKind::Map => {
            let entry = |pair: Value| {
                Ok(format!("{}:{}", pair.get_item_by_index(0)?, inner(pair.get_item_by_index(1)?)?))
            };
            format!("map[{}]", joined(range(value.clone())?.into_iter().map(entry).collect())?)
        }
        _ => value.to_string(),
    })
}

/// Go maps each letter to one letter, so `ß` stays.
fn upper(letter: char) -> char {
    let shifted = |by: u32| char::from_u32(u32::from(letter) + by).unwrap_or(letter);
    match letter {
        // Greek vowels with an iota below have a capital of one letter too.
        'ᾀ'..='ᾇ' | 'ᾐ'..='ᾗ' | 'ᾠ'..='ᾧ' => shifted(8),
        'ᾳ' | 'ῃ' | 'ῳ' => shifted(9),
        _ if letter.to_uppercase().len() > 1 => letter,
        _ => letter.to_uppercase().next().unwrap_or(letter),
    }
}

/// What `printf` prints for a verb. For a value of another type than the verb's, Go prints a complaint.
fn format(value: Value, verb: &str) -> Result<String, Error> {
    let each = |items: Vec<Value>, joint: &str| -> Result<String, Error> {
        let inner = |item: Value| if item.is_none() { Ok("<nil>".to_owned()) } else { format(item, verb) };
        Ok(items.into_iter().map(inner).collect::<Result<Vec<_>, _>>()?.join(joint))
    };
    let (fitting, name) = match value.kind() {
        ValueKind::None => return Ok(format!("%!{verb}(<nil>)")),
        ValueKind::Seq | ValueKind::Iterable => {
            return Ok(format!("[{}]", each(value.try_iter()?.collect(), " ")?));
        }
        ValueKind::Map => {
            let entries = range(value)?.into_iter().map(|pair| each(pair.try_iter()?.collect(), ":"));
            return Ok(format!("map[{}]", entries.collect::<Result<Vec<_>, _>>()?.join(" ")));
        }
        ValueKind::String if verb == "q" => return quote(value),
        ValueKind::Bool => ("t", "bool"),
        ValueKind::Number if value.is_integer() && verb == "q" => {
            let letter =
                u32::try_from(value).ok().and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER);
            let quoted = quote(letter.to_string().into())?;
            return Ok(format!(
                "'{}'",
                quoted[1..quoted.len() - 1].replace("\\\"", "\"").replace('\'', "\\'")
            ));
        }
        ValueKind::Number if value.is_integer() => ("d", "int"),
        ValueKind::Number => ("", "float64"),
        _ => ("s", "string"),
    };
    let text = text(&value, "")?;
    Ok(if verb == fitting { text } else { format!("%!{verb}({name}={text})") })
}

/// The members of a list as texts, without the null ones. Any other value is a list of one.
fn texts(value: Value) -> Result<Vec<String>, Error> {
    let is_list = matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable);
    let members = if is_list { value.try_iter()?.collect() } else { vec![value] };
    members.iter().filter(|member| !member.is_none()).map(|member| text(member, "")).collect()
}

fn float(number: f64) -> String {
    let short = format!("{number:e}");
    match short.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) if !(-4..21).contains(&power) => format!("{digits}e{power:+03}"),
        _ => number.to_string(),
    }
}

fn quote(value: Value) -> Result<String, Error> {
    if value.is_none() {
        return Ok(String::new());
    }
    let escaped = |c: char| match "\x07\x08\x0c\n\r\t\x0b\\\"".find(c) {
        Some(at) => format!("\\{}", &"abfnrtv\\\""[at..=at]),
        None if c.is_ascii_control() => format!("\\x{:02x}", u32::from(c)),
        // Behind a letter, only what cannot be printed is escaped.
        None if c.is_ascii() || format!("a{c}").escape_debug().count() == 2 => c.to_string(),
        None if c.len_utf16() == 1 => format!("\\u{:04x}", u32::from(c)),
        None => format!("\\U{:08x}", u32::from(c)),
    };
    Ok(format!("\"{}\"", text(&value, "")?.chars().map(escaped).collect::<String>()))
}

/// With sorted keys. The compact form escapes what HTML would read.
fn json(value: Value, is_pretty: Option<bool>) -> Result<String, Error> {
    let data = to_json(&value)?;
    let (text, escaped) = match is_pretty {
        Some(true) => (format!("{data:#}\n"), "\u{2028}\u{2029}"),
        _ => (data.to_string(), "\u{2028}\u{2029}<>&"),
    };
    Ok(escaped.chars().fold(text, |text, c| text.replace(c, &format!("\\u{:04x}", u32::from(c)))))
}

fn to_json(value: &Value) -> Result<serde_json::Value, Error> {
    match value.kind() {
        ValueKind::Seq | ValueKind::Iterable => value.try_iter()?.map(|item| to_json(&item)).collect(),
        ValueKind::Map => {
            let entry = |pair: Value| {
                Ok((pair.get_item_by_index(0)?.to_string(), to_json(&pair.get_item_by_index(1)?)?))
            };
            range(value.clone())?.into_iter().map(entry).collect()
        }
        ValueKind::String => Ok(value.to_string().into()),
        _ => text(value, "null")?.parse().map_err(invalid),
    }
}
