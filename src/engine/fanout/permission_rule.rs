//! What a permission rule, or a hook's `if`, is about.

use super::item::Permission;

/// The arguments that a rule may name as `Tool(argument:value)`, for the tools that have a pattern of their own.
const ARGUMENTS: [(&str, &[&str]); 5] = [
    ("Bash", &["run_in_background", "timeout", "description", "dangerouslyDisableSandbox"]),
    ("Read", &["offset", "limit", "pages"]),
    ("Edit", &["replace_all", "old_string", "new_string"]),
    ("Write", &["content"]),
    ("Skill", &["args"]),
];
/// The argument that `Tool(name)` is about.
const NAMED_BY: [(&str, &str); 2] = [("Agent", "subagent_type"), ("Skill", "skill")];

pub(crate) struct Rule<'a> {
    pub decision: &'static str,
    /// Claude's present name for it, or a glob of names.
    pub tool: String,
    pub subject: Subject<'a>,
    pub written: &'a str,
}

pub(crate) enum Subject<'a> {
    Tool,
    /// A glob for a shell command. A final ` *` also matches the bare command.
    Command(String),
    Path(PathPattern<'a>),
    Domain(String),
    /// An argument of the tool, and a glob for its value.
    Argument(&'a str, String),
    /// A form that Claude Code passes over.
    Unknown,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Anchor {
    Root,
    Home,
    Project,
}

/// A line of a gitignore file that lies in the anchor. It covers what is below a match too.
pub(crate) struct PathPattern<'a> {
    pub anchor: Anchor,
    pub at_any_depth: bool,
    /// Whether it takes files back out of the rules before it.
    pub is_exception: bool,
    /// With no anchor, and no `/` or `/**` at its end.
    pub glob: &'a str,
}

/// One character of a glob, or a run of them.
#[derive(PartialEq)]
pub(crate) enum Token<'a> {
    Literal(char),
    Star,
    AnyOne,
    /// What is between the brackets.
    Class(&'a str),
}

impl<'a> Rule<'a> {
    pub fn new(permission: &'a Permission, written: &'a str, in_project: bool) -> Self {
        let tool = match permission.tool.as_str() {
            "Task" => "Agent".to_owned(),
            server
                if server.starts_with("mcp__") && !server[5..].contains("__") && !server.ends_with('*') =>
            {
                format!("{server}__*")
            }
            tool => tool.to_owned(),
        };
        let subject = match permission.pattern.as_deref() {
            None => Subject::Tool,
            Some(pattern) => Subject::of(&tool, pattern, permission.decision, in_project),
        };
        Self { decision: permission.decision, tool, subject, written }
    }

    pub fn is_deny(&self) -> bool {
        self.decision == "deny"
    }
}

impl<'a> Subject<'a> {
    fn of(tool: &str, pattern: &'a str, decision: &str, in_project: bool) -> Self {
        let own = ARGUMENTS.iter().find(|(known, _)| *known == tool);
        let pair = pattern.split_once(':').map(|(name, value)| (name.trim(), value.trim()));
        let is_argument = |(name, value): &(&str, &str)| match own {
            // There is a program of that name too.
            Some(_) if (*name, *value) == ("timeout", "*") => false,
            Some((_, names)) => names.contains(name),
            None => *name != "domain" && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'),
        };
        if let Some((name, value)) = pair.filter(is_argument) {
            return if decision == "allow" { Self::Unknown } else { Self::Argument(name, value.to_owned()) };
        }
        match (tool, pair) {
            ("Bash", Some(("command", rest))) if rest != "*" => Self::Unknown,
            ("Bash", _) => Self::Command(
                pattern
                    .strip_suffix(":*")
                    .map_or_else(|| pattern.to_owned(), |start| format!("{} *", start.trim_end())),
            ),
            ("Read" | "Edit" | "Write" | "MultiEdit", _) => {
                Self::Path(PathPattern::new(pattern, decision, in_project))
            }
            ("WebFetch", Some(("domain", "*"))) => Self::Tool,
            ("WebFetch", Some(("domain", host))) => Self::Domain(host.trim_end_matches('.').to_lowercase()),
            _ => NAMED_BY.iter().find(|(known, _)| *known == tool).map_or(Self::Unknown, |(_, argument)| {
                Self::Argument(argument, pattern.trim_end_matches(" *").trim_end_matches(":*").to_owned())
            }),
        }
    }
}

impl<'a> PathPattern<'a> {
    fn new(pattern: &'a str, decision: &str, in_project: bool) -> Self {
        let (pattern, is_exception) = pattern.strip_prefix('!').map_or((pattern, false), |rest| (rest, true));
        let starts = [
            ("//", Anchor::Root),
            ("~/", Anchor::Home),
            // ctrl adds the spelling that makes this absolute for Claude Code too.
            ("/", if in_project { Anchor::Project } else { Anchor::Root }),
        ];
        let anchored =
            starts.iter().find_map(|(start, anchor)| Some((*anchor, pattern.strip_prefix(start)?)));
        let (anchor, whole) = anchored.unwrap_or((Anchor::Project, pattern.trim_start_matches("./")));
        let glob = whole.strip_suffix("/**").unwrap_or(whole).trim_end_matches('/');
        // To refuse or to ask, `name/**` is a folder of that name anywhere.
        let is_one_name =
            !glob.contains('/') && (["deny", "ask"].contains(&decision) || !whole.ends_with("/**"));
        match glob.strip_prefix("**/") {
            Some(glob) => Self { anchor, at_any_depth: true, is_exception, glob },
            None => Self { anchor, at_any_depth: anchored.is_none() && is_one_name, is_exception, glob },
        }
    }

    /// Whether it has a class such as `[!a]`, which git reads as "not" and Claude Code as a list.
    pub fn has_negated_class(&self) -> bool {
        tokens(self.glob).iter().any(|token| matches!(token, Token::Class(class) if class.starts_with('!')))
    }
}

/// Those of a path's glob.
pub(crate) fn tokens(glob: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut rest) = (Vec::new(), glob.chars());
    while let Some(c) = rest.next() {
        tokens.push(match c {
            '\\' => Token::Literal(rest.next().unwrap_or(c)),
            '*' => Token::Star,
            '?' => Token::AnyOne,
            '[' if let Some((class, after)) =
                rest.as_str().split_once(']').filter(|(class, _)| !class.is_empty()) =>
            {
                rest = after.chars();
                Token::Class(class)
            }
            _ => Token::Literal(c),
        });
    }
    tokens
}

/// The words that a command must start with, if that is all the glob says.
pub(crate) fn prefix(glob: &str) -> Option<&str> {
    glob.strip_suffix(" *").filter(|start| !start.contains('*'))
}
