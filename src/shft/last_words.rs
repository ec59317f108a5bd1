//! What the end of an agent's output says of why it ended.

use regex_automata::meta::Regex;
use regex_automata::util::syntax;

/// The prompt asks for it.
pub(super) const NOT_FINISHED: &str = "<promise>NOT FINISHED</promise>";

/// The usual ways to say so without the tag. The agent's own failing counts, and not that of the code.
const GAVE_UP: &str = r"(?mx)
    (?: \b (?:i|we) (?:'m|'ve|\ am|\ was|\ were|\ have)? \  | (?:^|[.:!]\ ) (?:sorry,?\ )? )
    (?: (?: could\ ?n[o']t | can(?:\ ?not|'t) | did\ ?n[o']t | (?:n[o']t|wasn't|haven't|unable|failed) (?:\ been)? (?:\ able)? (?:\ to)? )
        \ (?:(?:fully|quite|yet)\ )? (?: finish | complete\b | completed | (?:resolve|implement)\ (?:this|the)\ (?:issue|task)\b )
      | (?:gave|give|giving)\ up | ran\ out\ of\ (?:time|turns|budget) )
    | \b (?:work|task|implementation)\ (?:is|remains)\ (?:still\ )? (?:unfinished|incomplete|not\ (?:finished|complete|done))
    | \b (?:is|was)\ only\ partial(?:ly)?\ (?:implemented|done|complete) | \b i(?:'m|\ am)\ (?:blocked|stuck)\b";

/// A request that is too large is the issue's own trouble.
const TOO_LARGE: &str = "too long|context (length|window)";
/// The errors that only a person can put right.
const REFUSED: &str = r"(?x) credit\ balance | insufficient.(quota|credit|balance|funds) | current\ quota | out\ of\ credit
    | billing\ (details|hard\ limit) | payment\ required | (invalid|incorrect)\W*(x-)?api.?key | api\ key\ not\ valid | authentication.(error|failed)
    | run\ /login | selected\ model | model.not.found | (error|status|http|code)\W{0,4}40[12]\b";
const BUSY: &str = r"(?x) (rate|usage).?limit(ed\b|.?(error|exceeded|reached)) | your\ usage\ limit | hit\ your\ limit | too\ many\ requests | overloaded | resource.?exhausted
    | api\ error | (error|status|http|code)\W{0,4}(429|5\d\d)\b | service\ unavailable | bad\ gateway | internal\ server\ error
    | connection\ (error|refused|reset) | econn(refused|reset) | enotfound | etimedout | fetch\ failed
    | (unable\ to|cannot)\ connect | stream\ disconnected";

/// The model's service failed, so the attempt says nothing of the issue.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Outage {
    Passing,
    Lasting,
}

fn matches(pattern: &str, text: &str) -> bool {
    let ascii = syntax::Config::new().unicode(false).utf8(false);
    let text = text.to_lowercase().replace('’', "'").replace(['*', '`'], "");
    Regex::builder().syntax(ascii).build(pattern).is_ok_and(|regex| regex.is_match(&text))
}

pub(super) fn admit_unfinished_work(words: &str) -> bool {
    words.contains(NOT_FINISHED) || matches(GAVE_UP, words)
}

/// `error` is what an agent printed as it failed.
pub(super) fn outage(error: &str) -> Option<Outage> {
    let kinds = [(TOO_LARGE, None), (REFUSED, Some(Outage::Lasting)), (BUSY, Some(Outage::Passing))];
    kinds.into_iter().find(|(pattern, _)| matches(pattern, error))?.1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_that_gives_up_is_told_from_one_that_mended_a_failure() {
        for words in [
            NOT_FINISHED,
            "I could not finish: the schema is missing.",
            "Added the parser. I wasn’t able to complete the export.",
            "I can't finish this without a key",
            "I cannot complete it",
            "I was unable to resolve the issue.",
            "I have not finished the docs",
            "Step 1 is done.\n**Could not finish** step 2.",
            "I ran out of time.",
            "This is only partially implemented: the export is missing.",
            "The work is incomplete.",
        ] {
            assert!(admit_unfinished_work(words), "{words}");
        }
        for words in [
            "Done. All tests pass.",
            "I couldn't do it with a regex, so I wrote a small parser.",
            "Fixed the bug where an upload could not finish.",
            "I did not change the public API, and I didn't fix the unrelated typo.",
            "Users were unable to complete checkout; now they can.",
            "I could not completely rule out a race, so I added a lock.",
        ] {
            assert!(!admit_unfinished_work(words), "{words}");
        }
    }

    #[test]
    fn an_empty_balance_lasts_and_a_busy_service_passes() {
        for (error, expected) in [
            ("API Error: 400 Your credit balance is too low", Some(Outage::Lasting)),
            ("429: You exceeded your current quota", Some(Outage::Lasting)),
            ("Invalid API key · Please run /login", Some(Outage::Lasting)),
            ("API Error: 529 Overloaded", Some(Outage::Passing)),
            ("unexpected status 502 Bad Gateway", Some(Outage::Passing)),
            ("API Error: 400 Prompt is too long", None),
            ("TypeError in src/billing.js:3, at /login", None),
            ("Added the rate limiter, but its test fails", None),
            ("Segmentation fault after 502 steps", None),
        ] {
            assert_eq!(outage(error), expected, "{error}");
        }
    }
}
