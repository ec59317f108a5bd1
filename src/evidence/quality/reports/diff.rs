//! The unified diff with which a formatter says what it would change.

use std::ops::Range;

/// Each run of changed lines, numbered as the file is now.
pub(super) fn rewrites(text: &str) -> Option<Vec<(String, Range<usize>)>> {
    let side = |word: &str| {
        let (start, count) = word.get(1..)?.split_once(',').unwrap_or((word.get(1..)?, "1"));
        start.parse::<usize>().ok().zip(count.parse::<usize>().ok())
    };
    let (mut runs, mut file) = (Vec::<(String, Range<usize>)>::new(), None);
    let mut lines = text.lines().filter(|line| !line.starts_with('\\'));
    while let Some(line) = lines.next() {
        if let Some(name) = line.strip_prefix("+++ ") {
            file = name.split('\t').next();
        }
        let Some(mut sides) = line.strip_prefix("@@ ").map(|rest| rest.split(' ')) else { continue };
        let ((mut at, mut old), (_, mut new)) = (side(sides.next()?)?, side(sides.next()?)?);
        let mut is_in_run = false;
        while old > 0 || new > 0 {
            let mark = lines.next()?.chars().next();
            let is_change = matches!(mark, Some('-' | '+'));
            if is_change && !is_in_run {
                runs.push((file?.to_owned(), at..at));
            }
            is_in_run = is_change;
            if mark != Some('+') {
                (at, old) = (at.checked_add(1)?, old.checked_sub(1)?);
            }
            match mark {
                Some('-') => runs.last_mut()?.1.end = at,
                _ => new = new.checked_sub(1)?,
            }
        }
    }
    (text.trim().is_empty() || !runs.is_empty()).then_some(runs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_are_numbered_as_the_file_is_and_a_cut_diff_is_refused() {
        let diff = "--- a.orig\n+++ a\t2020\n@@ -3,5 +3,5 @@\n x\n-y\n-z\n+++ b\n x\n+w\n x\n\\ No newline\n";
        assert_eq!(rewrites(diff), Some(vec![("a".to_owned(), 4..6), ("a".to_owned(), 7..7)]));
        assert_eq!((rewrites(""), rewrites(&diff[..45]), rewrites("a.go")), (Some(Vec::new()), None, None));
    }
}
