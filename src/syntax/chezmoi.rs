//! The names in a chezmoi source, whose prefixes say what is made of a file or folder.

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Becomes {
    #[default]
    Copy,
    /// A copy, where there is no file yet.
    Created,
    Link,
    Script,
    /// The script edits the file.
    Modified,
    Removed,
}

/// The prefixes that each kind of file may have after its own, in their order.
const FILES: [(&str, Becomes, &[&str]); 6] = [
    ("create_", Becomes::Created, &["encrypted_", "private_", "readonly_", "empty_", "executable_"]),
    ("modify_", Becomes::Modified, &["encrypted_", "private_", "readonly_", "executable_"]),
    ("remove_", Becomes::Removed, &[]),
    ("run_", Becomes::Script, &["once_", "onchange_", "before_", "after_"]),
    ("symlink_", Becomes::Link, &[]),
    ("", Becomes::Copy, &["encrypted_", "private_", "readonly_", "empty_", "executable_"]),
];
const FOLDERS: [&str; 5] = ["remove_", "external_", "exact_", "private_", "readonly_"];

#[derive(Clone, Default)]
pub(crate) struct Name {
    /// What it is called in the home.
    pub target: String,
    pub becomes: Becomes,
    pub is_template: bool,
    prefixes: Vec<&'static str>,
}

impl Name {
    fn with_prefixes(mut rest: &str, becomes: Becomes, allowed: &[&'static str]) -> Self {
        let mut prefixes = Vec::new();
        for prefix in allowed {
            if let Some(after) = rest.strip_prefix(prefix) {
                prefixes.push(*prefix);
                rest = after;
            }
        }
        let target = match rest.strip_prefix("dot_") {
            Some(after) => format!(".{after}"),
            None => rest.strip_prefix("literal_").unwrap_or(rest).to_owned(),
        };
        Self { target, becomes, is_template: false, prefixes }
    }

    pub fn of_folder(name: &str) -> Self {
        Self::with_prefixes(name, Becomes::Copy, &FOLDERS)
    }

    pub fn of_file(name: &str) -> Self {
        let is_template = name.ends_with(".tmpl");
        let name = name.strip_suffix(".tmpl").unwrap_or(name);
        let name = name.strip_suffix(".literal").unwrap_or(name);
        let read = |(prefix, becomes, allowed): &(&str, Becomes, &[&'static str])| {
            Some(Self::with_prefixes(name.strip_prefix(prefix)?, *becomes, allowed))
        };
        let mut read = Self { is_template, ..FILES.iter().find_map(read).unwrap_or_default() };
        if read.has("encrypted_") {
            read.target = read.target.trim_end_matches(".age").trim_end_matches(".asc").to_owned();
            read.target = read.target.trim_end_matches(".tmpl").to_owned();
        }
        read
    }

    pub fn has(&self, prefix: &str) -> bool {
        self.prefixes.contains(&prefix)
    }

    /// Whether the file's bytes are those of its target.
    pub fn is_copy(&self) -> bool {
        matches!(self.becomes, Becomes::Copy | Becomes::Created)
            && !self.is_template
            && !self.has("encrypted_")
    }

    /// Whether the name leads anywhere but to an entry of its folder.
    pub fn is_unusable(&self) -> bool {
        ["", ".", ".."].contains(&self.target.as_str())
    }

    /// A file's permissions.
    pub fn bits(&self, umask: u32) -> u32 {
        let without = |prefix, bits| if self.has(prefix) { bits } else { 0 };
        let all = if self.has("executable_") { 0o777 } else { 0o666 };
        all & !(umask | without("private_", 0o077) | without("readonly_", 0o222))
    }

    /// Whether more than the execute bit is prescribed.
    pub fn has_exact_mode(&self) -> bool {
        self.has("private_") || self.has("readonly_")
    }
}

/// The patterns, relative to its child `name`, that a glob of a folder comes to.
pub(crate) fn inside(pattern: &str, name: &str) -> Vec<String> {
    let (first, rest) = pattern.split_once('/').unwrap_or((pattern, ""));
    if first == "**" {
        return std::iter::once(pattern.to_owned()).chain(inside(rest, name)).collect();
    }
    let is_match = || globset::Glob::new(first).is_ok_and(|glob| glob.compile_matcher().is_match(name));
    Vec::from_iter((!rest.is_empty() && (first == name || is_match())).then(|| rest.to_owned()))
}
