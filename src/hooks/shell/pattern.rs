//! Shell patterns. A glob library would compile a regex, which takes longer than a whole guard may.

pub(in crate::hooks) fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

/// Whether `text` fits a pattern with `*`, `?` and `[…]`, in any letter case.
pub(in crate::hooks) fn fits(pattern: &str, text: &str) -> bool {
    let (pattern, text) = (pattern.as_bytes(), text.as_bytes());
    let (mut at, mut read) = (0, 0);
    // Only the last `*` ever has to take more.
    let mut retry = None;
    while read < text.len() {
        if pattern.get(at) == Some(&b'*') {
            at += 1;
            retry = Some((at, read));
        } else if let Some(length) = takes(&pattern[at..], text[read]) {
            (at, read) = (at + length, read + 1);
        } else if let Some((after_star, from)) = retry {
            (at, read) = (after_star, from + 1);
            retry = Some((at, read));
        } else {
            return false;
        }
    }
    pattern[at..].iter().all(|byte| *byte == b'*')
}

/// The length of the pattern's first piece, if that stands for `byte`.
fn takes(pattern: &[u8], byte: u8) -> Option<usize> {
    let first = *pattern.first()?;
    let end =
        (first == b'[').then(|| pattern.iter().take(64).skip(2).position(|byte| *byte == b']')).flatten();
    let Some(end) = end else { return (first == b'?' || first.eq_ignore_ascii_case(&byte)).then_some(1) };
    let is_negated = matches!(pattern[1], b'!' | b'^');
    let class = &pattern[1 + usize::from(is_negated)..end + 2];
    let in_range = class.windows(3).any(|range| range[1] == b'-' && (range[0]..=range[2]).contains(&byte));
    ((in_range || class.contains(&byte)) != is_negated).then_some(end + 3)
}

/// Whether `text` fits one of a space-separated list of patterns.
pub(in crate::hooks) fn fits_any(patterns: &str, text: &str) -> bool {
    patterns.split_ascii_whitespace().any(|pattern| fits(pattern, text))
}

#[cfg(test)]
mod tests {
    use super::fits;

    #[test]
    fn patterns_fit_as_in_a_shell() {
        for (pattern, text) in
            [("*", ""), ("a*b*c", "aXbbc"), (".[!.]*", ".git"), ("[a-c]?", "bx"), ("[", "[")]
        {
            assert!(fits(pattern, text), "{pattern}");
        }
        for (pattern, text) in [("", "a"), ("a*b", "abc"), (".[!.]*", ".."), ("[a-c]?", "dx"), ("?", "")] {
            assert!(!fits(pattern, text), "{pattern}");
        }
    }
}
