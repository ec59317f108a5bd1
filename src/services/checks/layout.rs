//! Which folders are members of a workspace, and which hold samples.

use camino::Utf8Path;

use super::project::Globs;
use super::signs::{read_config, read_value, upward};
use crate::base::paths;
use crate::syntax::document::{Format, Value};

/// Folders whose packages are samples, which need not work or be installed.
const SAMPLES: &str = "fixtures __fixtures__ testdata examples example templates playground third_party fuzz";
/// Folders whose packages are the project's own, whatever their names.
const SHELVES: &str = "packages apps services libs crates";
const MANIFESTS: &str = "package.json composer.json Cargo.toml pyproject.toml go.mod";
/// Where the members of a workspace are listed.
const MEMBERS: [(&str, Format, &str); 5] = [
    ("package.json", Format::Json, "/workspaces"),
    ("package.json", Format::Json, "/workspaces/packages"),
    ("lerna.json", Format::Json, "/packages"),
    ("Cargo.toml", Format::Toml, "/workspace/members"),
    ("pyproject.toml", Format::Toml, "/tool/uv/workspace/members"),
];

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

pub(super) fn is_package(folder: &Utf8Path) -> bool {
    MANIFESTS.split(' ').any(|file| folder.join(file).is_file())
}

pub(super) fn is_sample(folder: &Utf8Path, root: &Utf8Path) -> bool {
    let has_sample = |top| {
        paths::below(folder, top).is_some_and(|name| name.split('/').any(|part| is_among(SAMPLES, part)))
    };
    has_sample(root) && has_sample(member(folder, root))
}

/// The nearest member of a workspace at or above `folder`, or else the root.
pub(super) fn member<'a>(folder: &'a Utf8Path, root: &'a Utf8Path) -> &'a Utf8Path {
    let is_member = |package: &&Utf8Path| {
        let shelf = paths::parent(package);
        let is_shelved =
            || is_among(SHELVES, shelf.file_name().unwrap_or_default()) && paths::parent(shelf) == root;
        is_package(package)
            && (is_shelved() || upward(shelf, root).any(|workspace| lists(workspace, package)))
    };
    upward(folder, root).find(is_member).unwrap_or(root)
}

fn lists(workspace: &Utf8Path, package: &Utf8Path) -> bool {
    let mut patterns = Vec::new();
    for (file, format, pointer) in MEMBERS {
        let manifest = read_value(&workspace.join(file), format).unwrap_or_default();
        let listed = manifest.pointer(pointer).and_then(Value::as_array).into_iter().flatten();
        patterns.extend(listed.filter_map(Value::as_str).map(str::to_owned));
    }
    let text = |file| read_config(&workspace.join(file)).unwrap_or_default();
    let (pnpm, go) = (text("pnpm-workspace.yaml"), text("go.work"));
    let pnpm = pnpm.lines().skip_while(|line| !line.starts_with("packages:")).enumerate();
    let pnpm = pnpm.take_while(|(nth, line)| *nth == 0 || !line.starts_with(char::is_alphabetic));
    let lines = pnpm.map(|(_, line)| line).chain(go.lines().filter(|line| !line.contains("=>")));
    let words = lines
        .filter_map(|line| line.split('#').next()?.split("//").next())
        .flat_map(|line| line.split([' ', '\t', ',', '[', ']', '"', '\'']));
    patterns.extend(words.filter(|word| !word.is_empty()).map(str::to_owned));

    let name = paths::below(package, workspace).unwrap_or_default();
    let matches = |pattern: &str| Globs::new([pattern]).is_ok_and(|glob| glob.matches(name));
    patterns.iter().any(|pattern| matches(pattern))
        && !patterns.iter().filter_map(|pattern| pattern.strip_prefix('!')).any(matches)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_member_of_a_workspace_is_no_sample() {
        for (file, text, package, expected) in [
            ("package.json", "{}", "lib/templates", true),
            ("package.json", "{}", "packages/templates", false),
            ("package.json", r#"{"workspaces": ["./lib/*"]}"#, "lib/templates", false),
            ("package.json", r#"{"workspaces": ["lib/*"]}"#, "lib/templates/react", true),
            ("package.json", r#"{"workspaces": {"packages": ["playground"]}}"#, "playground", false),
            ("pnpm-workspace.yaml", "packages:\n  - 'examples/*' # all", "examples/a", false),
            ("pnpm-workspace.yaml", "packages: ['**', '!**/fixtures/**']", "a/fixtures/b", true),
            ("go.work", "go 1.22\nuse (\n\t./templates\n)", "templates", false),
            ("pyproject.toml", "[tool.uv.workspace]\nmembers = ['fixtures']", "fixtures", false),
        ] {
            let scratch = tempfile::tempdir().unwrap();
            let root = Utf8Path::from_path(scratch.path()).unwrap();
            std::fs::create_dir_all(root.join(package)).unwrap();
            std::fs::write(root.join(package).join("package.json"), "{}").unwrap();
            std::fs::write(root.join(file), text).unwrap();
            assert_eq!(is_sample(&root.join(package), root), expected, "{package} with {text}");
        }
    }
}
