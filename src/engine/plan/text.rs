//! The text of a shared file, which may hold bytes that are not UTF-8.
//!
//! A shell's start-up file is valid in any encoding. Each such byte becomes one character of the last private-use
//! plane while the text is edited, and the same byte again afterwards.

use std::borrow::Cow;

const FIRST_STAND_IN: u32 = 0x10_FF00;

fn byte_for(character: char) -> Option<u8> {
    u8::try_from(u32::from(character).checked_sub(FIRST_STAND_IN)?).ok().filter(|byte| !byte.is_ascii())
}

fn has_stand_ins(text: &str) -> bool {
    memchr::memchr(0xF4, text.as_bytes()).is_some()
        && text.chars().any(|character| byte_for(character).is_some())
}

pub(super) fn from_bytes(bytes: Vec<u8>) -> String {
    let bytes = match String::from_utf8(bytes) {
        Ok(text) if !has_stand_ins(&text) => return text,
        Ok(text) => text.into_bytes(),
        Err(error) => error.into_bytes(),
    };
    let stand_ins = |bytes: &[u8]| -> String {
        bytes.iter().filter_map(|byte| char::from_u32(FIRST_STAND_IN + u32::from(*byte))).collect()
    };
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match byte_for(character) {
                Some(_) => text += &stand_ins(character.to_string().as_bytes()),
                None => text.push(character),
            }
        }
        text += &stand_ins(chunk.invalid());
    }
    text
}

pub(super) fn to_bytes(text: &str) -> Cow<'_, [u8]> {
    if !has_stand_ins(text) {
        return text.as_bytes().into();
    }
    let bytes = |character: char| {
        byte_for(character).map_or_else(|| character.to_string().into_bytes(), |byte| vec![byte])
    };
    text.chars().flat_map(bytes).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_come_back_as_they_were() {
        let mut rng = fastrand::Rng::with_seed(1);
        let pieces: [&[u8]; 6] =
            [b"a", b"\xE9", b"\xF4", b"\x8F\xBF", "é".as_bytes(), "\u{10FFE9}".as_bytes()];
        for _ in 0..2000 {
            let bytes: Vec<u8> =
                (0..rng.usize(..8)).flat_map(|_| pieces[rng.usize(..pieces.len())]).copied().collect();
            assert_eq!(to_bytes(&from_bytes(bytes.clone())), bytes);
        }
    }
}
