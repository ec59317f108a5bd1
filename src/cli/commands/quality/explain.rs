//! `ctrl quality explain`

use anstyle::Style;

use crate::base::style::{ACCENT, FAINT, STRONG, columns, paint, strip_control};
use crate::cli::reply::{Outcome, Reply};
use crate::evidence::quality::{Configured, Project, Setting};

/// Show each rule's level and limit, and the file that set it
#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// Only this rule, in full
    rule: Option<String>,
}

/// A setting's name, its value in words, where that is from, and whether it is the shipped one.
type Shown<'a> = (&'static str, String, &'a str, bool);

fn shown<'a, T>(name: &'static str, setting: &'a Setting<T>, spell: impl Fn(&T) -> String) -> Shown<'a> {
    (name, spell(&setting.value), &setting.from, setting.is_shipped())
}

fn settings(rule: &Configured) -> Vec<Shown<'_>> {
    let bound = if rule.is_minimum() { "at least" } else { "at most" };
    let mut settings = vec![
        shown("profile", &rule.profile, |profile| profile.name().to_owned()),
        shown("level", &rule.level, |level| level.name().to_owned()),
        shown("required", &rule.required, |required| {
            if *required { "required" } else { "optional" }.to_owned()
        }),
    ];
    settings.extend(rule.limit.iter().map(|limit| shown("limit", limit, |limit| format!("{bound} {limit}"))));
    settings
}

pub(super) fn run(args: &Args, project: &Project) -> Outcome {
    let policy = &project.policy;
    let plain = Style::new();
    if let Some(id) = &args.rule {
        let rule = policy.rule(id)?;
        let cells = |(name, value, from, _): Shown| {
            [(plain, name.to_owned()), (STRONG, value), (FAINT, from.to_owned())]
        };
        let lines = columns("  ", &settings(rule).into_iter().map(cells).collect::<Vec<_>>());
        return Ok(Reply::report(format!("{}: {}\n{}", paint(STRONG, id), rule.about, lines.concat()))
            .field("rules", [rule]));
    }
    let cells = |rule: &Configured| {
        let settings = settings(rule);
        let value =
            |index: usize| (plain, settings.get(index).map(|setting| setting.1.clone()).unwrap_or_default());
        let set: Vec<_> = settings
            .iter()
            .filter(|setting| !setting.3)
            .map(|(name, _, from, _)| format!("{name} from {from}"))
            .collect();
        let origin = if set.is_empty() { (FAINT, rule.level.from.clone()) } else { (ACCENT, set.join(", ")) };
        [(STRONG, rule.id.to_owned()), value(0), value(1), value(3), origin]
    };
    let text = format!(
        "The default profile is {} ({}). A tool may take {} s ({}).\n{}",
        policy.profile.value.name(),
        strip_control(&policy.profile.from),
        policy.timeout.value,
        strip_control(&policy.timeout.from),
        columns("  ", &policy.rules.iter().map(cells).collect::<Vec<_>>()).concat()
    );
    Ok(Reply::report(text)
        .field("profile", &policy.profile)
        .field("timeout", &policy.timeout)
        .field("rules", &policy.rules))
}
