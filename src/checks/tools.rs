//! The tools that ctrl knows, and the signs that a project uses one.

use camino::Utf8Path;

use crate::paths;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// Rewrites files.
    Format,
    Types,
}

pub(super) enum Sign {
    /// Any of these space-separated files.
    File(&'static str),
    /// A file and text in it.
    Text(&'static str, &'static str),
    /// A JSON pointer into `package.json`.
    Package(&'static str),
}

pub(super) struct Tool {
    pub name: &'static str,
    pub purpose: Purpose,
    /// Tools with one role are alternatives: a file gets the nearest, and of those the first.
    pub role: &'static str,
    extensions: &'static str,
    signs: &'static [Sign],
    /// Space-separated, with [`FILES`] and [`RUST_EDITION`] filled in.
    pub command: &'static str,
}

pub(super) const FILES: &str = "{files}";
pub(super) const RUST_EDITION: &str = "{edition}";

const MAX_CONFIG: u64 = 1024 * 1024;
const TYPESCRIPT: &str = "ts tsx mts cts";

const fn formatter(
    name: &'static str,
    extensions: &'static str,
    signs: &'static [Sign],
    command: &'static str,
) -> Tool {
    Tool { name, purpose: Purpose::Format, role: "format", extensions, signs, command }
}

const fn type_checker(
    name: &'static str,
    extensions: &'static str,
    signs: &'static [Sign],
    command: &'static str,
) -> Tool {
    Tool { name, purpose: Purpose::Types, role: "types", extensions, signs, command }
}

pub(super) const TOOLS: &[Tool] = &[
    formatter(
        "biome",
        "js jsx mjs cjs ts tsx mts cts json jsonc css",
        &[Sign::File("biome.json biome.jsonc")],
        "biome format --write --no-errors-on-unmatched {files}",
    ),
    formatter(
        "prettier",
        "js jsx mjs cjs ts tsx mts cts json jsonc css scss less html vue md mdx yaml yml",
        &[
            Sign::File(
                ".prettierrc .prettierrc.json .prettierrc.yaml .prettierrc.yml .prettierrc.toml .prettierrc.js \
                 .prettierrc.cjs .prettierrc.mjs prettier.config.js prettier.config.cjs prettier.config.mjs prettier.config.ts",
            ),
            Sign::Package("/prettier"),
            Sign::Package("/devDependencies/prettier"),
        ],
        "prettier --write --log-level warn {files}",
    ),
    Tool {
        role: "fix",
        ..formatter(
            "eslint",
            "js jsx mjs cjs ts tsx mts cts",
            &[Sign::File(
                "eslint.config.js eslint.config.mjs eslint.config.cjs eslint.config.ts .eslintrc .eslintrc.json .eslintrc.js .eslintrc.cjs",
            )],
            "eslint --fix {files}",
        )
    },
    formatter("black", "py pyi", &[Sign::Text("pyproject.toml", "[tool.black")], "black --quiet {files}"),
    formatter(
        "ruff",
        "py pyi",
        &[Sign::File("ruff.toml .ruff.toml"), Sign::Text("pyproject.toml", "[tool.ruff")],
        "ruff format --force-exclude {files}",
    ),
    // `cargo fmt` would rewrite the whole crate.
    formatter(
        "rustfmt",
        "rs",
        &[Sign::File("Cargo.toml")],
        "rustfmt --edition {edition} --config skip_children=true {files}",
    ),
    formatter("gofmt", "go", &[Sign::File("go.mod")], "gofmt -w {files}"),
    formatter(
        "pint",
        "php",
        &[Sign::File("pint.json"), Sign::Text("composer.json", "laravel/pint")],
        "pint {files}",
    ),
    type_checker(
        "npm run typecheck",
        TYPESCRIPT,
        &[Sign::Package("/scripts/typecheck")],
        "npm run --silent typecheck",
    ),
    type_checker("tsc", TYPESCRIPT, &[Sign::File("tsconfig.json")], "tsc --noEmit --pretty false"),
    type_checker(
        "mypy",
        "py pyi",
        &[
            Sign::File("mypy.ini .mypy.ini"),
            Sign::Text("pyproject.toml", "[tool.mypy"),
            Sign::Text("setup.cfg", "[mypy"),
        ],
        "mypy {files}",
    ),
    type_checker(
        "pyright",
        "py pyi",
        &[Sign::File("pyrightconfig.json"), Sign::Text("pyproject.toml", "[tool.pyright")],
        "pyright {files}",
    ),
    type_checker(
        "cargo check",
        "rs",
        &[Sign::File("Cargo.toml")],
        "cargo check --quiet --all-targets --message-format short",
    ),
    type_checker("go vet", "go", &[Sign::File("go.mod")], "go vet ./..."),
    type_checker(
        "phpstan",
        "php",
        &[Sign::File("phpstan.neon phpstan.neon.dist")],
        "phpstan analyse --no-progress {files}",
    ),
];

pub(super) fn read_config(file: &Utf8Path) -> Option<String> {
    let bytes = paths::read_limited(file, MAX_CONFIG).ok()??;
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}

impl Tool {
    pub fn handles(&self, file: &Utf8Path) -> bool {
        file.extension()
            .is_some_and(|found| self.extensions.split(' ').any(|known| known.eq_ignore_ascii_case(found)))
    }

    pub fn takes_files(&self) -> bool {
        self.command.contains(FILES)
    }

    pub fn is_configured_in(&self, folder: &Utf8Path) -> bool {
        self.signs.iter().any(|sign| match sign {
            Sign::File(names) => names.split(' ').any(|name| folder.join(name).is_file()),
            Sign::Text(name, text) => {
                read_config(&folder.join(name)).is_some_and(|config| config.contains(text))
            }
            Sign::Package(pointer) => read_config(&folder.join("package.json"))
                .and_then(|text| serde_json::from_str::<serde_json::Value>(&text).ok())
                .is_some_and(|package| package.pointer(pointer).is_some()),
        })
    }
}
