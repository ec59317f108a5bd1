//! Holds back what a third-party source would make a client or a shell run, until `ctrl trust`.

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::diagnostic::{Diagnostic, Origin};
use crate::base::style::one_line;
use crate::base::{codes, limits, paths};
use crate::clients::formats::native::PLUGIN_FOLDER;
use crate::clients::{NeedsTrust, client_folder, embedded};
use crate::engine::fanout;
use crate::engine::model::{Claim, Data, Desired, DesiredValue, Part};
use crate::engine::resource::Lowering;
use crate::engine::source::git::Mount;
use crate::syntax::kdl::Node;
use crate::syntax::markdown::frontmatter;

/// Settings that neither run anything nor widen what the agent may do. Any other might.
const HARMLESS: &[&[&str]] = &[
    &["$schema"],
    &["alwaysThinkingEnabled"],
    &["attribution"],
    &["cleanupPeriodDays"],
    &["effortLevel"],
    &["includeCoAuthoredBy"],
    &["language"],
    &["model"],
    &["model_reasoning_effort"],
    &["outputStyle"],
    &["permissions", "ask"],
    &["permissions", "deny"],
    &["theme"],
];
/// Keys of a skill's or agent's frontmatter that start programs.
const ACTIVE_FRONTMATTER: [&str; 3] = ["hooks", "mcpServers", super::own_fields::KEY];
/// Where clients load code from without being told to.
const ACTIVE_FOLDERS: [&str; 6] = ["plugin", "plugins", "extensions", "tool", "tools", "policies"];

pub(crate) fn is_harmless(key: &[impl AsRef<str>]) -> bool {
    let starts_with =
        |harmless: &&[&str]| key.iter().map(AsRef::as_ref).take(harmless.len()).eq(harmless.iter().copied());
    HARMLESS.iter().any(starts_with)
}

/// The part of a Markdown file's frontmatter that starts programs, if any.
pub(crate) fn active_frontmatter(text: &str) -> Option<String> {
    let head = frontmatter::parse(text).ok()?;
    let active = head.fields.iter().filter(|field| ACTIVE_FRONTMATTER.contains(&&*field.key));
    let words: Vec<_> = active.flat_map(|field| text[field.span.clone()].split_whitespace()).collect();
    (!words.is_empty()).then(|| words.join(" "))
}

/// How `ctrl trust` lists what a source asks to do.
pub(super) fn request(mount: &Mount, what: &str) -> String {
    format!("@{}: {what}", mount.name)
}

/// Whether a source may do `what`, which `definition` spells out in full. If not, it warns.
pub(crate) fn allows(
    mount: &Mount,
    what: &str,
    definition: &str,
    origin: &Origin,
    cx: &mut Lowering,
) -> bool {
    allows_in(mount, &mount.tree.top, what, definition, origin, cx)
}

/// As [`allows`], for something that can name only the files in `folder`.
pub(super) fn allows_in(
    mount: &Mount,
    folder: &Utf8Path,
    what: &str,
    definition: &str,
    origin: &Origin,
    cx: &mut Lowering,
) -> bool {
    let what = request(mount, what);
    let allowed = cx.sources.reader.remotes.allows_in(mount, folder, &what, definition);
    let Some(is_allowed) = cx.attempt(origin, allowed) else { return false };
    if is_allowed {
        return true;
    }
    let warning = Diagnostic::warning(codes::TRUST_NEEDED, format!("skipped until trusted: {what}"));
    let hint = format!("read it, then run `ctrl trust {}`", mount.name);
    cx.report(warning.hint(hint).details([definition.to_owned()]).at(origin));
    false
}

/// Takes back those claims of a node that come from a source and are not trusted.
pub(crate) fn screen_claims(node: &Node, cx: &mut Lowering) {
    let remotes = &cx.sources.reader.remotes;
    if !remotes.is_in_use() {
        return;
    }
    let author = remotes.mount_of(&node.origin.file.path);
    // A job is trusted as one thing, and not file by file.
    if let Some(mount) = author.as_ref().filter(|_| node.name == crate::engine::resource::schedule::SPEC.name)
    {
        let what = one_line(node.written());
        if !cx.claims().is_empty() && !allows(mount, &what, node.written(), &node.origin, cx) {
            cx.claims().clear();
        }
        return;
    }
    let mut places = None;
    for claim in std::mem::take(cx.claims()) {
        let read = match &claim.desired {
            Desired::File(crate::engine::model::Content { data: Data::Disk(path), .. })
            | Desired::Link(path) => Some(path),
            _ => claim.made_from.iter().find(|path| remotes.top_of(path).is_some()),
        };
        let Some(mount) = author.clone().or_else(|| remotes.mount_of(read?)) else {
            cx.claims().push(claim);
            continue;
        };
        if matches!(claim.desired, Desired::Link(_)) {
            let message =
                "you cannot link to a git source, since it is kept in the cache, which may be deleted";
            let problem =
                Diagnostic::error(codes::SOURCE_KIND, message).hint("copy it with `file` or `tree`");
            return cx.report(problem.at(&node.origin));
        }
        let places = places.get_or_insert_with(|| Places::of_clients(cx));
        let concern = places.concern(&claim, author.is_some(), cx);
        if concern.is_none_or(|(what, definition)| allows(&mount, &what, &definition, &node.origin, cx)) {
            cx.claims().push(claim);
        }
    }
}

/// Where the clients keep their files.
#[derive(Default)]
struct Places {
    /// A source's own nodes may write text in these without trust.
    folders: Vec<Utf8PathBuf>,
    /// Those of clients that were not run, of which it is not known what else they load. Only Markdown needs no trust.
    markdown_folders: Vec<Utf8PathBuf>,
    /// Those of defined clients, which could be anywhere. They only add to what needs trust.
    defined_folders: Vec<Utf8PathBuf>,
    /// The documents that hold hooks, servers and permissions.
    settings: Vec<Utf8PathBuf>,
}

impl Places {
    fn of_clients(cx: &Lowering) -> Self {
        let mut places = Self::default();
        for client in embedded::all().chain(cx.defined_clients().iter().cloned()) {
            for kind in fanout::Kind::all() {
                for (_, written) in client.paths(kind, cx.scope.is_project) {
                    if kind.needs_trust() == NeedsTrust::Always {
                        places.settings.extend(cx.place(written).ok());
                    } else if client.is_defined {
                        places.defined_folders.extend(cx.place(client_folder(written)).ok());
                    } else if client.checked().is_some() {
                        places.folders.extend(cx.place(client_folder(written)).ok());
                    } else {
                        places.markdown_folders.extend(cx.place(client_folder(written)).ok());
                        let skills = written.strip_suffix("/*").filter(|_| kind == fanout::Kind::Skill);
                        places.folders.extend(skills.and_then(|folder| cx.place(folder).ok()));
                    }
                }
            }
        }
        places
    }

    /// What is to be trusted about a claim, in short and in full.
    fn concern(&self, claim: &Claim, is_authored: bool, cx: &Lowering) -> Option<(String, String)> {
        let path = cx.scope.display_path(&claim.path);
        let folded = |path: &Utf8Path| Utf8PathBuf::from(path.as_str().to_lowercase());
        let below =
            |folders: &[Utf8PathBuf]| folders.iter().find_map(|folder| paths::below(&claim.path, folder));
        let (known, unknown) = (below(&self.folders), below(&self.markdown_folders));
        let is_markdown = matches!(claim.path.extension(), Some("md" | "mdc"));
        let is_outside = is_authored && known.is_none() && !(is_markdown && unknown.is_some());
        let inside = known.or(unknown).or_else(|| below(&self.defined_folders));
        let top =
            inside.and_then(|rest| Utf8Path::new(rest).iter().next()).unwrap_or_default().to_lowercase();
        let is_setting = self.settings.iter().any(|file| folded(file) == folded(&claim.path))
            || ACTIVE_FOLDERS.contains(&&*top)
            // This makes a skill's folder a plugin, with hooks and servers.
            || folded(&claim.path).iter().any(|name| name == PLUGIN_FOLDER)
            // Clients read more documents at their top than ctrl writes.
            || [".json", ".jsonc", ".toml", ".env"].iter().any(|ending| top.ends_with(ending));
        match &claim.desired {
            Desired::Part(part) if is_setting && is_harmless(&part.key) && only_adds(part) => None,
            Desired::Part(part) if is_setting || is_outside => {
                let value = match &part.holds {
                    DesiredValue::Value(value)
                    | DesiredValue::Member(value)
                    | DesiredValue::Container(value) => value.to_string(),
                    DesiredValue::Nothing => "unset".to_owned(),
                };
                Some((format!("{path}: {} {value}", part.key.join(".")), value))
            }
            desired if is_setting || is_outside => {
                // A whole document may name scripts, as a key does.
                let text = if is_setting { text_of(desired).unwrap_or_default() } else { String::new() };
                Some((format!("write {path}"), format!("{} {text}", desired.digest())))
            }
            desired if inside.is_some() && claim.path.extension() == Some("md") => {
                active_frontmatter(&text_of(desired)?).map(|active| (format!("{path}: {active}"), active))
            }
            _ => None,
        }
    }
}

/// Replacing or unsetting a list of denials is no harmless setting.
fn only_adds(part: &Part) -> bool {
    match &part.holds {
        DesiredValue::Value(_) => part.key[0] != "permissions",
        DesiredValue::Nothing => false,
        DesiredValue::Member(_) | DesiredValue::Container(_) => true,
    }
}

fn text_of(desired: &Desired) -> Option<String> {
    let Desired::File(content) = desired else { return None };
    Some(crate::base::digest::plain_text(&String::from_utf8_lossy(
        &content.data.read(limits::TEXT_BYTES).ok()?,
    )))
}
