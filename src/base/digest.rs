//! Content hashes.

use std::fmt;
use std::io::{self, Read};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Digest(pub [u8; 32]);

/// What counts as the same content.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Comparison {
    Bytes,
    /// Text is taken with LF and no BOM, because checkouts differ in these.
    Text,
}

const CHUNK: usize = 64 * 1024;
/// How many bytes are searched for a NUL, which is git's test for a binary file.
const BINARY_PROBE: usize = 8000;

impl Digest {
    /// Stands for "nothing there", which `unset` declares.
    pub const ABSENT: Self = Self([0; 32]);

    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        blake3::hash(bytes.as_ref()).into()
    }

    /// One hash of several, where their order and boundaries count.
    pub fn of_parts<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> Self {
        let mut hasher = blake3::Hasher::new();
        for part in parts {
            hasher.update(blake3::hash(part.as_ref()).as_bytes());
        }
        hasher.finalize().into()
    }

    /// Enough digits to tell apart the things of one user.
    pub fn short(&self) -> String {
        blake3::Hash::from(self.0).to_hex()[..16].to_owned()
    }
}

impl Comparison {
    pub fn of_bytes(self, bytes: &[u8]) -> Digest {
        let mut hasher = Hasher::new(self);
        hasher.update(bytes);
        hasher.finish()
    }

    /// Hashes in constant memory, and hands each piece to `sink` on the way.
    pub fn of_stream(
        self,
        mut reader: impl Read,
        mut sink: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<Digest> {
        let mut hasher = Hasher::new(self);
        let mut chunk = Vec::with_capacity(CHUNK);
        loop {
            chunk.clear();
            let count = reader.by_ref().take(CHUNK as u64).read_to_end(&mut chunk)?;
            hasher.update(&chunk);
            sink(&chunk)?;
            if count < CHUNK {
                return Ok(hasher.finish());
            }
        }
    }
}

struct Hasher {
    inner: blake3::Hasher,
    comparison: Comparison,
    started: bool,
    /// A CR ended the last chunk, and the next byte decides whether it counts.
    held_return: bool,
}

impl Hasher {
    fn new(comparison: Comparison) -> Self {
        Self { inner: blake3::Hasher::new(), comparison, started: false, held_return: false }
    }

    fn update(&mut self, mut chunk: &[u8]) {
        if !std::mem::replace(&mut self.started, true) && self.comparison == Comparison::Text {
            if is_binary(chunk) {
                self.comparison = Comparison::Bytes;
            } else {
                chunk = chunk.strip_prefix("\u{feff}".as_bytes()).unwrap_or(chunk);
            }
        }
        if self.comparison == Comparison::Text && !chunk.is_empty() {
            if self.held_return && chunk[0] != b'\n' {
                self.inner.update(b"\r");
            }
            self.held_return = chunk.ends_with(b"\r");
            chunk = &chunk[..chunk.len() - usize::from(self.held_return)];
            while let Some(at) = memchr::memmem::find(chunk, b"\r\n") {
                self.inner.update(&chunk[..at]);
                chunk = &chunk[at + 1..];
            }
        }
        self.inner.update(chunk);
    }

    fn finish(mut self) -> Digest {
        if self.held_return {
            self.inner.update(b"\r");
        }
        self.inner.finalize().into()
    }
}

pub(crate) fn is_binary(bytes: &[u8]) -> bool {
    memchr::memchr(0, &bytes[..bytes.len().min(BINARY_PROBE)]).is_some()
}

/// Whether it holds nothing but space and a BOM.
pub(crate) fn is_blank(text: &str) -> bool {
    text.trim_start_matches('\u{feff}').trim().is_empty()
}

/// The text with LF line endings and no BOM.
pub(crate) fn plain_text(text: &str) -> String {
    text.strip_prefix('\u{feff}').unwrap_or(text).replace("\r\n", "\n")
}

impl From<blake3::Hash> for Digest {
    fn from(hash: blake3::Hash) -> Self {
        Self(*hash.as_bytes())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&blake3::Hash::from(self.0).to_hex())
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.short())
    }
}

impl FromStr for Digest {
    type Err = blake3::HexError;

    fn from_str(hex: &str) -> Result<Self, Self::Err> {
        blake3::Hash::from_hex(hex).map(Self::from)
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = blake3::HexError;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        hex.parse()
    }
}

/// In hex, for where another program asks for this hash.
pub(crate) fn sha256(text: &str) -> String {
    <sha2::Sha256 as sha2::Digest>::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_hashes_as_its_plain_form_wherever_a_chunk_ends() {
        for padding in CHUNK - 8..CHUNK + 2 {
            let text = format!("\u{feff}{}\r\na\r\r\nb\rc\r", "x".repeat(padding));
            let streamed = Comparison::Text.of_stream(text.as_bytes(), |_| Ok(())).unwrap();
            assert_eq!(streamed, Digest::of(plain_text(&text)));
            assert_eq!(streamed, Comparison::Text.of_bytes(text.as_bytes()));
        }
    }

    #[test]
    fn binary_content_keeps_every_byte() {
        assert_eq!(Comparison::Text.of_bytes(b"\0\r\n"), Digest::of(b"\0\r\n"));
    }
}
