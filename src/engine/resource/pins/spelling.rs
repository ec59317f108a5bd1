//! How each tool writes an age, and which values of the user's it reads as one.

use jiff::{Span, SpanRelativeTo, Timestamp, Unit};

use super::version::Version;
use crate::syntax::document::Value;

pub(super) const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;
pub(super) const DAY: u64 = 24 * HOUR;

#[derive(Clone, Copy)]
pub(super) enum Spelling {
    /// A number of units of this many seconds.
    Count(u64),
    /// Minutes, and from this version on also `7d`. Earlier ones read that as seven minutes.
    MinutesOrUnit(Version),
    /// `7 days`, or a date.
    Words,
    /// `P7D`, or a date.
    Iso,
}

#[derive(Clone, Copy)]
pub(super) enum Age {
    Seconds(f64),
    Before(Timestamp),
}

impl Age {
    /// Whether this age is at least `seconds` now. A fixed date that passes only grows stricter.
    pub fn is_at_least(self, seconds: u64, now: Timestamp) -> bool {
        match self {
            Self::Seconds(age) => age >= seconds as f64,
            Self::Before(cutoff) => now.duration_since(cutoff).as_secs_f64() >= seconds as f64,
        }
    }
}

impl Spelling {
    /// The value for an age of `seconds`. It rounds up, so that no tool is laxer than declared.
    pub fn write(self, seconds: u64) -> Value {
        let whole_days = seconds.is_multiple_of(DAY);
        match self {
            Self::Count(DAY) if !whole_days => (seconds as f64 / DAY as f64).into(),
            Self::Count(unit) => seconds.div_ceil(unit).into(),
            Self::MinutesOrUnit(_) => seconds.div_ceil(MINUTE).into(),
            Self::Words if whole_days => format!("{} days", seconds / DAY).into(),
            Self::Words => format!("{} hours", seconds.div_ceil(HOUR)).into(),
            Self::Iso => format!("P{}D", seconds.div_ceil(DAY)).into(),
        }
    }

    /// What `reader` makes of a value. `None` for one that only looks strict, as `7d` does to npm.
    pub fn read(self, value: &Value, reader: Version) -> Option<Age> {
        let text = value.as_str().unwrap_or_default();
        let count = |unit: u64| {
            let count = value.as_f64().or_else(|| text.parse().ok()).filter(|count| count.is_finite())?;
            Some(Age::Seconds(count * unit as f64))
        };
        let span = || {
            let total = text.parse::<Span>().ok()?.total((Unit::Second, SpanRelativeTo::days_are_24_hours()));
            total.ok().map(Age::Seconds)
        };
        let date = || text.parse().or_else(|_| format!("{text}T23:59:59Z").parse()).ok().map(Age::Before);
        let is_number = |digits: &str| digits.parse::<u32>().is_ok();
        match self {
            Self::Count(unit) => count(unit),
            Self::MinutesOrUnit(since) => {
                let has_unit = text.strip_suffix(['s', 'm', 'h', 'd', 'w']).is_some_and(is_number);
                if has_unit && reader >= since { span() } else { count(MINUTE) }
            }
            Self::Words => span().or_else(date),
            Self::Iso => {
                let is_days =
                    text.strip_prefix('P').and_then(|rest| rest.strip_suffix('D')).is_some_and(is_number);
                if is_days { span() } else { date() }
            }
        }
    }
}
