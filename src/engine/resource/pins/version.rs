//! Versions of package managers, and the ranges in which projects declare them.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version([u32; 3]);

pub(super) const fn version(major: u32, minor: u32, patch: u32) -> Version {
    Version([major, minor, patch])
}

pub(super) const FIRST: Version = Version([0; 3]);
const BEYOND: Version = Version([u32::MAX; 3]);

impl Version {
    /// The numbers that `text` starts with, and how many there are: two in `v1.2.x`.
    fn prefix(text: &str) -> Option<(Self, usize)> {
        let text = text.trim_start_matches('v');
        let digits = text.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
        let numbers: Vec<u32> = digits.split('.').map_while(|number| number.parse().ok()).take(3).collect();
        let padded = std::array::from_fn(|index| numbers.get(index).copied().unwrap_or(0));
        (!numbers.is_empty()).then_some((Self(padded), numbers.len()))
    }

    /// What `tool --version` printed, as `1.2.3`, `tool 1.2 (…)` or `The Tool 1.2.3`. A shim may print lines of its own.
    pub(crate) fn printed(tool: &str, output: &str) -> Option<Self> {
        let with = |least: usize, word| Self::prefix(word).filter(|(_, count)| *count >= least);
        let leading = output
            .lines()
            .rev()
            .find_map(|line| with(2, line.trim().trim_start_matches(tool).split_whitespace().next()?));
        let (version, _) = leading.or_else(|| output.split_whitespace().find_map(|word| with(3, word)))?;
        Some(version)
    }

    pub(crate) fn major(self) -> u32 {
        self.0[0]
    }

    /// The first version that differs in the first `count` numbers.
    fn after(self, count: usize) -> Self {
        let mut numbers = self.0;
        numbers[count..].fill(0);
        numbers[count - 1] = numbers[count - 1].saturating_add(1);
        Self(numbers)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.0;
        write!(f, "{major}.{minor}.{patch}")
    }
}

/// From `least`, up to but without `below`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Versions {
    pub least: Version,
    pub below: Version,
}

pub(super) const fn between(least: Version, below: Version) -> Versions {
    Versions { least, below }
}

impl Versions {
    pub(super) const NONE: Self = between(FIRST, FIRST);
    /// Later than every version in the table of tools.
    pub(super) const NEWEST: Self = between(version(u32::MAX, 0, 0), BEYOND);
    pub(super) const ALL: Self = between(FIRST, BEYOND);

    pub(super) fn only(version: Version) -> Self {
        between(version, version.after(3))
    }

    pub(super) fn overlap(self, other: Self) -> bool {
        self.least.max(other.least) < self.below.min(other.below)
    }

    /// The span of a range as npm or PEP 440 writes it. `None` if it rules out no version, as `latest` does.
    pub(super) fn parse(range: &str) -> Option<Self> {
        let alternatives = range.split("||").map(Self::alternative);
        let span = alternatives.reduce(|a, b| between(a.least.min(b.least), a.below.max(b.below)))?;
        (span != Self::ALL && span.least < span.below).then_some(span)
    }

    fn alternative(text: &str) -> Self {
        let text = text.split_once(" - ").map_or(text.to_owned(), |(from, to)| format!(">={from} <={to}"));
        let (mut span, mut operator) = (Self::ALL, String::new());
        for word in text.split([' ', ',']) {
            let operand = word.trim_start_matches(['<', '>', '=', '!', '~', '^']);
            operator += &word[..word.len() - operand.len()];
            if !operand.is_empty() {
                let bound = Self::comparison(&std::mem::take(&mut operator), operand).unwrap_or(Self::ALL);
                span = between(span.least.max(bound.least), span.below.min(bound.below));
            }
        }
        span
    }

    fn comparison(operator: &str, operand: &str) -> Option<Self> {
        let (version, count) = Version::prefix(operand)?;
        let fixed = match operator {
            // npm and PEP 440 disagree on `>1.2`, so take the wider reading.
            ">" => return Some(between(version.after(3), BEYOND)),
            ">=" => return Some(between(version, BEYOND)),
            "<" => return Some(between(FIRST, version)),
            "<=" => return Some(between(FIRST, version.after(count))),
            "" | "=" | "==" | "===" => count,
            "^" => version.0.iter().position(|number| *number > 0).map_or(count, |index| index + 1),
            "~" => count.min(2),
            "~=" => count.max(2) - 1,
            _ => return None,
        };
        Some(between(version, version.after(fixed)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_of_npm_and_python() {
        let spelled = |range| {
            Versions::parse(range).map_or("any".to_owned(), |span| match span.below {
                BEYOND => format!("{}..", span.least),
                below => format!("{}..{below}", span.least),
            })
        };
        for (range, expected) in [
            ("9.15.9+sha512.0a1b", "9.15.9..9.15.10"),
            ("4.0.0-rc.53", "4.0.0..4.0.1"),
            ("9.x", "9.0.0..10.0.0"),
            ("^10.16.1", "10.16.1..11.0.0"),
            ("^0.9.2", "0.9.2..0.10.0"),
            ("~4.9.1", "4.9.1..4.10.0"),
            (">= 9 < 11", "9.0.0..11.0.0"),
            ("^8 || >=10", "8.0.0.."),
            ("8 - 9", "8.0.0..10.0.0"),
            ("==0.8.*", "0.8.0..0.9.0"),
            ("~=0.9.17", "0.9.17..0.10.0"),
            (">=0.5, !=0.6.1, <0.9", "0.5.0..0.9.0"),
            (">0.9.16", "0.9.17.."),
            ("*", "any"),
            ("please-use-pnpm", "any"),
            ("99999999999", "any"),
            ("", "any"),
        ] {
            assert_eq!(spelled(range), expected, "{range}");
        }
    }

    #[test]
    fn what_tools_print() {
        for (tool, output, expected) in [
            ("uv", "uv 0.9.16 (a1b2 2025-12-06)\n", Some(version(0, 9, 16))),
            ("pip", "pip 26.1 from /lib/python3.11/pip (python 3.11)\r\n", Some(version(26, 1, 0))),
            ("pnpm", "Now using node v22.1.0\n10.34.10\n\n", Some(version(10, 34, 10))),
            ("npm", "404 not found", None),
        ] {
            assert_eq!(Version::printed(tool, output), expected, "{output}");
        }
    }
}
