//! `git-guard`: git commands that destroy work which git cannot bring back, or skip a project's checks.

use super::shell::{Args, Command, listed};
use super::{Event, Verdict};
use crate::diagnostic::Result;
use crate::machine::Machine;

const GLOBAL_VALUED: &str = "-C -c --git-dir --work-tree --namespace";
const MAIN_BRANCHES: &str = "main master trunk";
/// The subcommands whose hooks can refuse.
const HOOKED: &str = "commit push merge";

struct Rule {
    subcommands: &'static str,
    /// Its options that take a value.
    valued: &'static str,
    applies: fn(&Args) -> bool,
    objection: &'static str,
}

const DISCARDS: &str =
    "this would discard every uncommitted change. Use `git stash`, or name the files to restore.";

const RULES: &[Rule] = &[
    Rule {
        subcommands: "push",
        valued: "-o --push-option",
        applies: |args| {
            !args.has("-n")
                && (args.has("-f --force --mirror") || args.texts().any(|refspec| refspec.starts_with('+')))
        },
        objection: "a force push can erase other people's commits. On a branch of your own, use `--force-with-lease`.",
    },
    Rule {
        subcommands: "push",
        valued: "-o --push-option",
        applies: |args| {
            let destroys =
                |refspec: &str| refspec.starts_with(':') || args.has("-d --delete --force-with-lease");
            !args.has("-n") && args.texts().skip(1).any(|refspec| is_main(refspec) && destroys(refspec))
        },
        objection: "this would rewrite or delete the remote's main branch. Add a commit instead, with `git revert`.",
    },
    Rule {
        subcommands: "reset",
        valued: "",
        applies: |args| args.has("--hard"),
        objection: "`git reset --hard` discards uncommitted changes. Use `git reset --keep`, or `git stash` first.",
    },
    Rule {
        subcommands: "clean",
        valued: "-e --exclude",
        applies: |args| args.has("-f --force") && !args.has("-n -i"),
        objection: "`git clean` deletes untracked files for good. List them with `git clean -n`, and remove those you made.",
    },
    Rule {
        subcommands: "checkout switch",
        valued: "-b -B -c -C",
        applies: |args| {
            args.has("-f --force --discard-changes")
                || (is_whole_tree(args) && !args.has("-p --ours --theirs"))
        },
        objection: DISCARDS,
    },
    Rule {
        subcommands: "restore",
        valued: "-s --source",
        applies: |args| {
            is_whole_tree(args) && !args.has("-p") && (args.has("-W --worktree") || !args.has("-S --staged"))
        },
        objection: DISCARDS,
    },
    Rule {
        subcommands: "branch",
        valued: "",
        applies: |args| {
            (args.has("-D") || (args.has("-d --delete") && args.has("-f --force")))
                && args.texts().any(is_main)
        },
        objection: "this would delete the main branch, merged or not.",
    },
    Rule {
        subcommands: "stash",
        valued: "-m --message",
        applies: |args| args.texts().next() == Some("clear"),
        objection: "this would drop every stash, the user's too. Drop your own by name.",
    },
    Rule {
        subcommands: "reflog",
        valued: "",
        applies: |args| args.texts().next() == Some("expire") && !args.has("-n"),
        objection: "the reflog is the way back to lost commits.",
    },
    Rule {
        subcommands: "filter-branch filter-repo",
        valued: "",
        applies: |args| !args.has("--analyze"),
        objection: "this would rewrite the whole history.",
    },
    Rule {
        subcommands: HOOKED,
        valued: "-m --message -F",
        applies: |args| args.has("--no-verify"),
        objection: SKIPS_HOOKS,
    },
    Rule {
        subcommands: "commit",
        valued: "-m --message -F -C -c -u -S",
        applies: |args| args.has("-n"),
        objection: SKIPS_HOOKS,
    },
];

const SKIPS_HOOKS: &str = "this would skip the project's git hooks. Fix what they report instead.";

fn is_main(refspec: &str) -> bool {
    listed(MAIN_BRANCHES, refspec.rsplit(':').next().unwrap_or_default().trim_start_matches("refs/heads/"))
}

fn is_whole_tree(args: &Args) -> bool {
    args.texts().any(|path| listed(". ./ :/ *", path))
}

pub(super) fn judge(event: &Event, machine: &Machine) -> Result<Verdict> {
    let objection = event.commands(machine)?.iter().find_map(objection);
    Ok(objection.map(|text| format!("{text} If it must be done, ask the user to do it.")).into())
}

fn switches_hooks_off(command: &Command, global: &Args) -> bool {
    global.values("-c").any(|setting| setting.eq_ignore_ascii_case("core.hooksPath=/dev/null"))
        || command.env.iter().any(|(name, value)| listed("HUSKY LEFTHOOK", name) && value == "0")
}

fn objection(command: &Command) -> Option<&'static str> {
    if command.program != "git" {
        return None;
    }
    let (global, words) = Args::leading(&command.args, GLOBAL_VALUED);
    let (subcommand, rest) = words.split_first()?;
    if listed(HOOKED, &subcommand.text) && switches_hooks_off(command, &global) {
        return Some(SKIPS_HOOKS);
    }
    let broken = RULES.iter().filter(|rule| listed(rule.subcommands, &subcommand.text)).find(|rule| {
        let args = Args::parse(rest, rule.valued);
        !args.has("-h --help --dry-run") && (rule.applies)(&args)
    });
    broken.map(|rule| rule.objection)
}
