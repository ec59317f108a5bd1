//! Reads a stream of server-sent events.

use std::io::{BufRead, Read};

/// The largest size of one message.
pub(super) const MOST_BYTES: u64 = 256 << 20;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Event {
    /// Empty for the default, `message`.
    pub kind: String,
    pub data: String,
    pub id: Option<String>,
}

/// The events, until the stream ends or breaks.
pub(super) fn read(mut stream: impl BufRead) -> impl Iterator<Item = Event> {
    std::iter::from_fn(move || {
        let (mut event, mut rest) = (Event::default(), stream.by_ref().take(MOST_BYTES));
        loop {
            let mut line = String::new();
            rest.read_line(&mut line).ok().filter(|_| line.ends_with('\n'))?;
            let line = line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
            let (field, value) = line.split_once(':').unwrap_or((line, ""));
            let value = value.strip_prefix(' ').unwrap_or(value);
            match field {
                "" if line.is_empty() => return Some(event),
                "event" => value.clone_into(&mut event.kind),
                "data" => event.data.extend([value, "\n"]),
                "id" => event.id = Some(value.to_owned()),
                _ => {}
            }
        }
    })
}
