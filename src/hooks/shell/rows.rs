//! Whether a command fits a row of the guards' tables.

use super::pattern::{fits, fits_any};
use super::{Args, Command, listed};
use crate::engine::guard_rules::{Effect, Row, Rules};

/// The flags with which no program does anything.
const LOOKS_ONLY: &str =
    "--help -help --dry-run --dryrun --dry-run=client --dry-run=server --dry-run=true --what-if -WhatIf";

impl Command {
    /// Whether the program and its first operands are the words of `phrase`. A word may list patterns with `|`,
    /// `...` stands for any operands, and options between the words are skipped.
    pub fn starts_with(&self, phrase: &str) -> bool {
        self.says_phrase(phrase, "")
    }

    fn says_phrase(&self, phrase: &str, valued: &str) -> bool {
        let is = |choices: &str, word: &str| {
            choices
                .split('|')
                .any(|choice| choice.starts_with('-') == word.starts_with('-') && fits(choice, word))
        };
        let mut wanted = phrase.split_ascii_whitespace();
        if !wanted.next().is_some_and(|program| is(program, &self.program)) {
            return false;
        }
        let mut args = self.args.iter().map(|arg| arg.text.as_str());
        let mut skips = false;
        wanted.all(|choices| {
            if choices == "..." {
                skips = true;
                return true;
            }
            // What follows an option may be its value.
            let (skips, mut after_option) = (std::mem::take(&mut skips), false);
            while let Some(arg) = args.next() {
                if is(choices, arg) {
                    return true;
                }
                if !arg.starts_with('-') && !after_option && !skips {
                    break;
                }
                after_option = arg.starts_with('-')
                    && !arg.contains('=')
                    && !(listed(valued, arg) && args.next().is_some());
            }
            false
        })
    }

    pub fn fits(&self, row: &Row) -> bool {
        let valued = row.clause("valued");
        if !self.says_phrase(&row.command, valued) {
            return false;
        }
        let args = self.args(valued);
        let has_any = |list: &str| list.split_ascii_whitespace().any(|entry| self.has(entry, &args));
        let is_set =
            |list: &str| self.env.iter().any(|(name, value)| fits_any(list, &format!("{name}={value}")));
        row.clauses("with").all(has_any)
            && !row.clauses("without").any(has_any)
            && row.clauses("env").all(is_set)
            && row.clauses("says").all(|list| self.says(list))
    }

    /// Whether the arguments match `entry`: an option, `OPTION=PATTERN`, or a pattern for an operand.
    fn has(&self, entry: &str, args: &Args) -> bool {
        if !entry.starts_with('-') {
            return args.texts().any(|operand| fits(entry, operand));
        }
        match entry.split_once('=') {
            Some((option, pattern)) => args.values(option).any(|value| fits(pattern, value)),
            None if entry.len() == 2 || entry.starts_with("--") => args.has(entry),
            // Terraform and OpenSSL spell long options with one dash.
            None => self.args.iter().any(|arg| arg.text.split('=').next() == Some(entry)),
        }
    }

    /// Whether the arguments or the input hold one of the texts, with letter case and spaces set aside.
    fn says(&self, texts: &str) -> bool {
        let all = self.args.iter().map(|arg| arg.text.as_str()).chain(self.input.as_deref());
        let packed = all.flat_map(str::split_whitespace).collect::<String>().to_lowercase();
        texts.split_ascii_whitespace().any(|text| packed.contains(&text.to_lowercase()))
    }

    pub fn rows<'r>(&self, rules: &'r Rules, effect: Effect) -> impl Iterator<Item = &'r Row> {
        rules.about(&self.program).filter(move |row| row.effect == effect && self.fits(row))
    }

    /// The command, and the tool that it launches. Neither, if it only asks for help or a dry run.
    pub fn forms(&self) -> impl Iterator<Item = &Self> {
        let acts = !self.args.iter().any(|arg| arg.text.starts_with('-') && listed(LOOKS_ONLY, &arg.text));
        std::iter::successors(acts.then_some(self), |command| command.launched.as_deref())
    }

    /// The tool in `pnpm --filter api prisma …` or `php artisan …`.
    pub(super) fn launch(&self, rules: &Rules) -> Option<Self> {
        let valued = self.rows(rules, Effect::Launches).next()?.clause("valued");
        let is_name = |at: &usize| {
            let arg = self.args[*at].text.as_str();
            let is_value = *at > 0 && listed(valued, &self.args[at - 1].text);
            !arg.starts_with('-') && !listed("run run-script workspace", arg) && !is_value
        };
        let at = (0..self.args.len()).find(is_name)?;
        let mut tool = self.clone();
        tool.program = self.args[at].text.rsplit('/').next().unwrap_or_default().to_lowercase();
        tool.wrappers.extend(tool.args.drain(..=at).map(|arg| arg.text));
        Some(tool)
    }
}
