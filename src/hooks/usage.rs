//! `context-warning`: how full the context window is, from the token counts in the transcript.

use std::io::{Read, Seek, SeekFrom};

use camino::Utf8Path;
use serde_json::Value;

use super::session::Session;
use super::{Event, Verdict};
use crate::base::diagnostic::Result;
use crate::base::machine::Machine;
use crate::base::paths;

pub(super) const FILLING: u64 = 40;
pub(super) const NEARLY_FULL: u64 = 70;

const WARNINGS: [(u64, &str); 2] = [
    (
        NEARLY_FULL,
        "Finish the step in hand, write what remains to a handoff plan in working/, and tell the user to continue in a new conversation.",
    ),
    (FILLING, "Tell the user so, and look for a good point to hand over before starting anything large."),
];

/// Transcripts grow to hundreds of megabytes, and the last count is near the end.
const TAIL_SIZES: [u64; 2] = [128 * 1024, 16 * 1024 * 1024];

const USUAL_WINDOW: u64 = 200_000;
const LARGE_WINDOW: u64 = 1_000_000;

pub(super) struct Usage {
    tokens: u64,
    window: Option<u64>,
}

impl Usage {
    /// From Anthropic's `usage` object, where cached input is counted apart.
    fn of_anthropic(usage: &Value) -> Option<Self> {
        let counts = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
        let tokens = counts.iter().filter_map(|count| usage[count].as_u64()).fold(0, u64::saturating_add);
        // Claude records an API error as a reply without tokens.
        (tokens > 0).then_some(Self { tokens, window: None })
    }

    fn of_record(record: &Value) -> Option<Self> {
        let codex = &record["payload"]["info"];
        match record["type"].as_str()? {
            "assistant" if record["isSidechain"] != true => Self::of_anthropic(&record["message"]["usage"]),
            "system" if record["subtype"] == "compact_boundary" => Some(Self { tokens: 0, window: None }),
            "event_msg" => Some(Self {
                tokens: codex["last_token_usage"]["input_tokens"].as_u64()?,
                window: codex["model_context_window"].as_u64(),
            }),
            "gemini" => {
                Some(Self { tokens: record["tokens"]["input"].as_u64()?, window: Some(LARGE_WINDOW) })
            }
            _ => None,
        }
    }

    fn of_transcript(path: &Utf8Path) -> Result<Option<Self>> {
        if !path.is_file() {
            return Ok(None);
        }
        let Some(mut file) = paths::if_present(fs_err::File::open(path))? else { return Ok(None) };
        let length = file.metadata()?.len();
        for size in TAIL_SIZES {
            let mut tail = Vec::new();
            file.seek(SeekFrom::Start(length.saturating_sub(size)))?;
            file.read_to_end(&mut tail)?;
            let mut records =
                tail.rsplit(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
            let usage = records.find_map(|record| Self::of_record(&record));
            if usage.is_some() || size >= length {
                return Ok(usage);
            }
        }
        Ok(None)
    }

    /// `None` before the model's first reply.
    pub fn of(event: &Event, machine: &Machine) -> Result<Option<Self>> {
        let sent = event.at("/context_window/current_usage").and_then(Self::of_anthropic);
        match event.text("transcript_path transcriptPath") {
            Some(path) if sent.is_none() => Self::of_transcript(&event.path(path, machine)),
            _ => Ok(sent),
        }
    }

    pub fn percent(&self, window: Option<u64>) -> u64 {
        let assumed = if self.tokens > USUAL_WINDOW { LARGE_WINDOW } else { USUAL_WINDOW };
        let window = window.or(self.window).filter(|window| *window > 0).unwrap_or(assumed);
        (self.tokens.saturating_mul(100) / window).min(100)
    }
}

pub(super) fn window(event: &Event) -> Option<u64> {
    event.at("/context_window/context_window_size")?.as_u64()
}

pub(super) fn judge(event: &Event, machine: &Machine) -> Result<Verdict> {
    // A subagent has a window of its own, and must not use up the conversation's warning.
    if event.text("agent_id").is_some() {
        return Ok(Verdict::Pass);
    }
    let mut session = Session::open("context-warning", event, machine);
    let notes = &mut session.notes;
    notes.window = window(event).or(notes.window);
    let mut verdict = Verdict::Pass;
    if let Some(usage) = Usage::of(event, machine)? {
        let percent = usage.percent(notes.window);
        let (level, advice) = WARNINGS.into_iter().find(|(level, _)| percent >= *level).unwrap_or_default();
        if level > notes.warned {
            verdict = Verdict::Inform(format!(
                "The context window is {percent}% full, past the {level}% mark. {advice}"
            ));
        }
        // Only a real drop, as after compaction, arms the warnings again.
        notes.warned = if percent < notes.warned / 2 { level } else { notes.warned.max(level) };
    }
    session.save(machine)?;
    Ok(verdict)
}
