//! The tools that ctrl knows.

use camino::Utf8Path;

use super::Format as Report;
use super::Role::{self, *};
use super::language::{JAVASCRIPT, Language, PYTHON, PYTHON_MANIFESTS, has_extension};
use super::signs::Indicator::{self, *};

pub(super) struct Tool {
    pub name: &'static str,
    /// For each role a file gets the nearest configured tool, and of those the first in the table.
    pub roles: &'static [Role],
    extensions: &'static str,
    pub signs: &'static [Indicator],
    /// Split as a shell would. `docs/quality.md` lists the placeholders.
    pub command: &'static str,
    pub format: Report,
    /// Without one, the report is what it prints.
    pub report: Option<&'static str>,
    /// What it prints when it has nothing to do and so writes no report, and the report that this stands for.
    pub when_idle: Option<(&'static str, &'static str)>,
    pub hollow: Option<EmptyRunCheck>,
    /// A second program that must be installed.
    pub needs: Option<&'static str>,
    pub variable: Option<(&'static str, &'static str)>,
    /// A file to put in the scratch folder, and its text.
    pub settings: Option<(&'static str, &'static str)>,
    /// Where the project has told the tool what to look at, what takes the place of a part of the command.
    pub scopes: &'static [(Indicator, &'static str, &'static str)],
    /// For a test runner: the words by which an entry point is known to run it.
    pub calls: &'static [&'static str],
    /// Words with which such a call runs only some of the tests, or none.
    pub narrowing: &'static str,
    /// A variable that lists where to import from, and that gets the tool's folder first.
    pub import_path: Option<&'static str>,
}

/// Tells by its output that a tool succeeded without checking anything, and says so.
pub(super) type EmptyRunCheck = (fn(&str) -> bool, &'static str);

/// A folder named `test` or `lint` is enough for this.
const NOT_MADE: EmptyRunCheck = (
    |output| output.starts_with("make") && output.ends_with("' is up to date.") && !output.contains('\n'),
    "make ran nothing; list the target under .PHONY",
);

const fn tool(
    name: &'static str,
    roles: &'static [Role],
    extensions: &'static str,
    signs: &'static [Indicator],
    command: &'static str,
) -> Tool {
    let format = Report::ExitCode;
    Tool {
        name,
        roles,
        extensions,
        signs,
        command,
        format,
        report: None,
        when_idle: None,
        hollow: None,
        needs: None,
        variable: None,
        settings: None,
        scopes: &[],
        calls: &[],
        narrowing: "",
        import_path: None,
    }
}

impl Tool {
    const fn prints(self, format: Report) -> Self {
        Self { format, ..self }
    }

    const fn writes(self, format: Report, file: &'static str) -> Self {
        Self { format, report: Some(file), ..self }
    }

    const fn when_idle(self, phrase: &'static str, report: &'static str) -> Self {
        Self { when_idle: Some((phrase, report)), ..self }
    }

    const fn hollow(self, hollow: EmptyRunCheck) -> Self {
        Self { hollow: Some(hollow), ..self }
    }

    const fn needs(self, program: &'static str) -> Self {
        Self { needs: Some(program), ..self }
    }

    const fn variable(self, name: &'static str, value: &'static str) -> Self {
        Self { variable: Some((name, value)), ..self }
    }

    const fn settings(self, file: &'static str, text: &'static str) -> Self {
        Self { settings: Some((file, text)), ..self }
    }

    const fn scopes(self, scopes: &'static [(Indicator, &'static str, &'static str)]) -> Self {
        Self { scopes, ..self }
    }

    const fn called(self, calls: &'static [&'static str]) -> Self {
        Self { calls, ..self }
    }

    const fn narrowed_by(self, narrowing: &'static str) -> Self {
        Self { narrowing, ..self }
    }

    /// As `python -m` does, but without a guess at which Python has the tool.
    const fn imports_from_its_folder(self) -> Self {
        Self { import_path: Some("PYTHONPATH"), ..self }
    }

    pub fn handles(&self, file: &Utf8Path) -> bool {
        if self.extensions == SOURCE {
            Language::of(file).is_some()
        } else {
            has_extension(file, self.extensions)
        }
    }

    /// Whether it counts in a folder that has no file of its languages.
    pub fn needs_no_source(&self) -> bool {
        self.extensions == SOURCE || matches!(self.signs, [Script(_)])
    }

    /// Whether it is the project's own entry point, which may run anything.
    pub fn is_script(&self) -> bool {
        matches!(self.signs, [Target(..) | Script(_)])
    }
}

/// The test runner of this name.
pub(super) fn suite(name: &str) -> Option<&'static Tool> {
    TOOLS.iter().find(|tool| tool.name == name && tool.roles.contains(&Tests))
}

/// Every language.
const SOURCE: &str = "*";
const TYPESCRIPT: &str = "ts tsx mts cts";
const BIOME_FILES: &str = "js jsx mjs cjs ts tsx mts cts json jsonc css";
const PRETTIER_FILES: &str =
    "js jsx mjs cjs ts tsx mts cts json jsonc css scss less html vue md mdx yaml yml";
const REPORT: &str = "{scratch}/report";

const BIOME: &[Indicator] = &[File("biome.json biome.jsonc")];
const PRETTIER: &[Indicator] = &[
    File(
        ".prettierrc .prettierrc.json .prettierrc.yaml .prettierrc.yml .prettierrc.toml .prettierrc.js \
         .prettierrc.cjs .prettierrc.mjs prettier.config.js prettier.config.cjs prettier.config.mjs prettier.config.ts",
    ),
    Package("prettier"),
];
const ESLINT: &[Indicator] = &[File(
    "eslint.config.js eslint.config.mjs eslint.config.cjs eslint.config.ts .eslintrc .eslintrc.json .eslintrc.js .eslintrc.cjs",
)];
const BLACK: &[Indicator] = &[Text("pyproject.toml", "[tool.black")];
const RUFF: &[Indicator] = &[File("ruff.toml .ruff.toml"), Text("pyproject.toml", "[tool.ruff")];
const CARGO: &[Indicator] = &[File("Cargo.toml")];
const GO: &[Indicator] = &[File("go.mod")];
const PINT: &[Indicator] = &[File("pint.json"), Text("composer.json", "laravel/pint")];

pub(super) const MAKEFILES: &str = "GNUmakefile makefile Makefile";
pub(super) const JUSTFILES: &str = "justfile Justfile .justfile";
/// Sessions of tox and nox that run no tests.
macro_rules! or_idle_session {
    ($words:literal) => {
        concat!($words, " lint style docs typing mypy flake8")
    };
}

/// Files that are named beat these tools' own settings.
const MYPY_SCOPES: &[(Indicator, &str, &str)] = &[
    (Setting("pyproject.toml", "[tool.mypy]", "files packages modules"), "{files}", ""),
    (Setting("mypy.ini .mypy.ini setup.cfg", "[mypy]", "files packages modules"), "{files}", ""),
    (Setting("pyproject.toml", "[tool.mypy]", "exclude"), "{files}", "."),
    (Setting("mypy.ini .mypy.ini setup.cfg", "[mypy]", "exclude"), "{files}", "."),
];
const COVERAGE_SCOPES: &[(Indicator, &str, &str)] = &[
    (Setting("pyproject.toml", "[tool.coverage.run]", "source source_pkgs include"), "--cov=.", "--cov"),
    (Setting(".coveragerc", "[run]", "source source_pkgs include"), "--cov=.", "--cov"),
    (Setting("setup.cfg tox.ini", "[coverage:run]", "source source_pkgs include"), "--cov=.", "--cov"),
];
const BANDIT_SCOPES: &[(Indicator, &str, &str)] = &[
    (File(".bandit"), "{files}", "--ini .bandit {files}"),
    (Text("pyproject.toml", "[tool.bandit"), "{files}", "--configfile pyproject.toml {files}"),
];

macro_rules! make {
    ($target:literal, $role:ident) => {
        tool(
            concat!("make ", $target),
            &[$role],
            SOURCE,
            &[Target(MAKEFILES, $target)],
            concat!("make ", $target),
        )
        .hollow(NOT_MADE)
    };
}

macro_rules! script {
    ($name:literal, $role:ident, $files:ident) => {
        tool(
            concat!("npm run ", $name),
            &[$role],
            $files,
            &[Script($name)],
            concat!("npm run --silent ", $name),
        )
    };
}

#[rustfmt::skip]
pub(super) const TOOLS: &[Tool] = &[
    // What rewrites files. Only the Stop hook runs these.
    tool("biome", &[Rewrite], BIOME_FILES, BIOME, "biome format --write --no-errors-on-unmatched {files}"),
    tool("prettier", &[Rewrite], PRETTIER_FILES, PRETTIER, "prettier --write --log-level warn {files}"),
    tool("eslint", &[Fix], JAVASCRIPT, ESLINT, "eslint --fix {files}"),
    tool("black", &[Rewrite], PYTHON, BLACK, "black --quiet --force-exclude {black-excludes} {files}"),
    tool("ruff", &[Rewrite], PYTHON, RUFF, "ruff format --force-exclude {files}"),
    // `cargo fmt` would rewrite the whole crate.
    tool("rustfmt", &[Rewrite], "rs", CARGO, "rustfmt --edition {edition} --config skip_children=true {files}"),
    tool("gofmt", &[Rewrite], "go", GO, "gofmt -w {files}"),
    tool("pint", &[Rewrite], "php", PINT, "pint {files}"),

    // The project's own entry points. One named `format` or `fmt` would rewrite files.
    make!("format-check", Format),
    make!("fmt-check", Format),
    make!("build", Compile),
    make!("typecheck", Types),
    make!("lint", Lint),
    make!("test", Tests),
    // Elsewhere this name often stands for a linter.
    tool("make check", &[Tests], "c h cc cpp hpp", &[Target(MAKEFILES, "check")], "make check")
        .hollow(NOT_MADE).called(&["make check"]),
    tool("just test", &[Tests], SOURCE, &[Target(JUSTFILES, "test")], "just test")
        .called(&["just test"]),
    script!("format:check", Format, JAVASCRIPT),
    script!("build", Compile, JAVASCRIPT),
    script!("typecheck", Types, TYPESCRIPT),
    script!("type-check", Types, TYPESCRIPT),
    script!("test:types", Types, TYPESCRIPT),
    script!("lint", Lint, JAVASCRIPT),
    script!("test", Tests, JAVASCRIPT).called(&["npm test", "npm t", "pnpm test", "yarn test", "bun run test"]),
    script!("coverage", Coverage, JAVASCRIPT).writes(Report::Lcov, "coverage/lcov.info"),
    script!("test:coverage", Coverage, JAVASCRIPT).writes(Report::Lcov, "coverage/lcov.info"),

    // JavaScript and TypeScript
    tool("biome", &[Format], BIOME_FILES, BIOME, "biome format --no-errors-on-unmatched {files}"),
    tool("prettier", &[Format], PRETTIER_FILES, PRETTIER, "prettier --check --log-level warn {files}"),
    // Such a file only refers to others, which tsc follows only with `--build`.
    tool("tsc", &[Types, Compile], TYPESCRIPT, &[Text("tsconfig.json", r#""files": []"#)], "tsc --build --pretty false"),
    tool("tsc", &[Types, Compile], TYPESCRIPT, &[File("tsconfig.json")], "tsc --noEmit --pretty false"),
    tool("eslint", &[Lint], JAVASCRIPT, ESLINT, "eslint --format json {files}")
        .prints(Report::Eslint),
    tool("biome", &[Lint], JAVASCRIPT, BIOME, "biome lint --no-errors-on-unmatched {files}"),
    tool("eslint", &[Cyclomatic, FunctionSize], JAVASCRIPT, ESLINT,
        "eslint --format json --rule 'complexity: [1, {complexity.cyclomatic}]' \
         --rule 'max-lines-per-function: [1, {size.function_loc}]' {files}").prints(Report::Eslint),
    tool("vitest", &[Coverage], JAVASCRIPT, &[Package("@vitest/coverage-v8"), Package("@vitest/coverage-istanbul")],
        "vitest run --coverage --coverage.reporter=lcovonly --coverage.reportsDirectory={scratch}/coverage")
        .writes(Report::Lcov, "{scratch}/coverage/lcov.info"),
    tool("jest", &[Coverage], JAVASCRIPT, &[Package("jest")],
        "jest --coverage --coverageReporters=lcovonly --coverageDirectory={scratch}")
        .writes(Report::Lcov, "{scratch}/lcov.info"),
    tool("c8", &[Coverage], JAVASCRIPT, &[Package("c8"), File(".c8rc .c8rc.json")],
        "c8 --all --reporter=lcovonly --reports-dir={scratch} --temp-directory={scratch}/raw npm test")
        .writes(Report::Lcov, "{scratch}/lcov.info"),
    tool("knip", &[DeadCode, Dependencies], JAVASCRIPT, &[Package("knip"), File("knip.json knip.jsonc knip.ts")],
        "knip --reporter json").prints(Report::Knip),
    tool("stryker", &[Mutation], JAVASCRIPT,
        &[File("stryker.config.json stryker.config.js stryker.config.mjs stryker.conf.json stryker.conf.js")],
        "stryker run --reporters json").writes(Report::Stryker, "reports/mutation/mutation.json"),

    // Python
    tool("black", &[Format], PYTHON, BLACK, "black --quiet --check --diff --force-exclude {black-excludes} {files}")
        .prints(Report::Diff),
    tool("ruff", &[Format], PYTHON, RUFF, "ruff format --diff --force-exclude {files}").prints(Report::Diff),
    tool("python", &[Compile], PYTHON, &[PYTHON_MANIFESTS],
        r#"python3 -I -c 'import sys; [compile(open(f, "rb").read(), f, "exec") for f in sys.argv[1:]]' {files}"#),
    tool("mypy", &[Types], PYTHON,
        &[File("mypy.ini .mypy.ini"), Text("pyproject.toml", "[tool.mypy"), Text("setup.cfg", "[mypy")],
        "mypy {files}").scopes(MYPY_SCOPES),
    tool("pyright", &[Types], PYTHON, &[File("pyrightconfig.json"), Text("pyproject.toml", "[tool.pyright")],
        "pyright"),
    tool("ruff", &[Lint], PYTHON, RUFF, "ruff check --no-fix --force-exclude --output-format json {files}")
        .prints(Report::Ruff),
    tool("ruff", &[Cyclomatic], PYTHON, RUFF,
        "ruff check --no-fix --force-exclude --output-format json --select C901 \
         --config lint.mccabe.max-complexity={complexity.cyclomatic} {files}").prints(Report::Ruff),
    tool("pytest", &[Tests], PYTHON, &[File("pytest.ini conftest.py"), Python("pytest"), Python("pytest-cov")],
        "pytest --verbosity=-1").imports_from_its_folder()
        .called(&["pytest", "py.test", "tox", "nox"]).narrowed_by(or_idle_session!("-k --collect-only --co --version")),
    // Found by its tests, which also give the folders that follow. One discovery does not leave its packages.
    tool("unittest", &[Tests], PYTHON, &[],
        r#"python3 -c 'import subprocess as s, sys; sys.exit(any([s.call([sys.executable, "-m", "unittest", "discover", "-s", d]) not in (0, 5) for d in sys.argv[1:] or ["."]]))'"#)
        .called(&["unittest", "pytest", "py.test", "nose2", "trial", "tox", "nox"]).narrowed_by(or_idle_session!("-k")),
    tool("pytest-cov", &[Coverage], PYTHON, &[Python("pytest-cov")],
        "pytest -q --cov=. --cov-branch --cov-report=lcov:{scratch}/report")
        .writes(Report::Lcov, REPORT).variable("COVERAGE_FILE", "{scratch}/data").scopes(COVERAGE_SCOPES)
        .imports_from_its_folder(),
    tool("vulture", &[DeadCode], PYTHON, &[Python("vulture")], "vulture {files}").prints(Report::Lines)
        .scopes(&[(Setting("pyproject.toml", "[tool.vulture]", "paths"), "{files}", "")]),
    tool("deptry", &[Dependencies], PYTHON, &[Python("deptry")], "deptry . --json-output {scratch}/report")
        .writes(Report::Deptry, REPORT),
    tool("bandit", &[Security], PYTHON, &[File(".bandit"), Python("bandit")],
        "bandit --quiet --format json --confidence-level high --severity-level medium {files}")
        .prints(Report::Bandit).scopes(BANDIT_SCOPES),

    // Rust
    tool("cargo fmt", &[Format], "rs", CARGO, "cargo fmt --all --check"),
    tool("cargo check", &[Types, Compile], "rs", CARGO,
        "cargo check --quiet --workspace --all-targets --message-format short"),
    // Without the cap, a denied lint in a library would hide the findings in all that depends on it.
    tool("cargo clippy", &[Lint, DeadCode], "rs", CARGO,
        "cargo clippy --quiet --workspace --all-targets --message-format json -- --cap-lints warn")
        .prints(Report::Cargo),
    tool("cargo clippy", &[Cognitive, FunctionSize], "rs", CARGO,
        "cargo clippy --quiet --workspace --all-targets --message-format json -- --cap-lints warn \
         -W clippy::cognitive_complexity -W clippy::too_many_lines")
        .prints(Report::Cargo).variable("CLIPPY_CONF_DIR", "{scratch}")
        .settings("clippy.toml",
            "cognitive-complexity-threshold = {complexity.cognitive}\ntoo-many-lines-threshold = {size.function_loc}"),
    tool("cargo test", &[Tests], "rs", CARGO, "cargo test --quiet --workspace")
        .called(&["cargo test", "cargo nextest", "cargo llvm-cov"]).narrowed_by("-p --package --no-run --doc --lib --bin --test"),
    tool("cargo llvm-cov", &[Coverage], "rs", &[Text("Makefile justfile .cargo/config.toml", "llvm-cov")],
        "cargo llvm-cov --workspace --lcov --output-path {scratch}/report")
        .writes(Report::Lcov, REPORT).needs("cargo-llvm-cov"),
    tool("cargo machete", &[Dependencies], "rs", &[Text("Cargo.toml Makefile justfile", "machete")],
        "cargo-machete"),
    tool("cargo mutants", &[Mutation], "rs", &[File(".cargo/mutants.toml")],
        "cargo mutants --workspace --output {scratch} --file={files}")
        .writes(Report::CargoMutants, "{scratch}/mutants.out/outcomes.json").needs("cargo-mutants")
        .when_idle("Found 0 mutants", r#"{"outcomes": []}"#),

    // Go
    tool("gofmt", &[Format], "go", GO, "gofmt -d {files}").prints(Report::Diff),
    tool("go vet", &[Types, Compile], "go", GO, "go vet ./..."),
    tool("golangci-lint", &[Lint], "go", &[File(".golangci.yml .golangci.yaml .golangci.toml .golangci.json")],
        "golangci-lint run --output.sarif.path {scratch}/report")
        .writes(Report::Sarif, REPORT),
    tool("go test", &[Tests], "go", GO, "go test -v ./...").called(&["go test", "gotestsum", "ginkgo"])
        .narrowed_by("-run -list"),
    tool("go test", &[Coverage], "go", GO, "go test -coverpkg=./... -coverprofile={scratch}/report ./...")
        .writes(Report::GoCover, REPORT),

    // PHP
    tool("pint", &[Format], "php", PINT, "pint --test {files}"),
    tool("phpstan", &[Types], "php", &[File("phpstan.neon phpstan.neon.dist")], "phpstan analyse --no-progress {files}")
        .scopes(&[(Text("phpstan.neon phpstan.neon.dist", "paths:"), "{files}", "")]),
    tool("phpunit", &[Tests], "php", &[File("phpunit.xml phpunit.xml.dist")], "phpunit")
        .called(&["phpunit", "pest", "artisan test", "composer test"]),

    // The tests of other languages
    tool("mvn test", &[Tests], "java kt", &[File("pom.xml")], "mvn --batch-mode test").called(&["mvn", "mvnw"])
        .narrowed_by("-DskipTests -Dmaven.test.skip -Dtest -pl"),
    tool("gradle test", &[Tests], "java kt", &[File("gradlew")], "./gradlew test").called(&["gradle", "gradlew"])
        .narrowed_by("-x --tests"),
    tool("dotnet test", &[Tests], "cs", &[Extension("sln slnx")], "dotnet test").called(&["dotnet test"]),
    tool("rspec", &[Tests], "rb", &[File(".rspec")], "bundle exec rspec").called(&["rspec", "rake spec"]),
    tool("rake test", &[Tests], "rb", &[Text("Rakefile", "TestTask")], "bundle exec rake test").called(&["rake test"]),
    tool("mix test", &[Tests], "ex exs", &[File("mix.exs")], "mix test").called(&["mix test"]),
    tool("swift test", &[Tests], "swift", &[File("Package.swift")], "swift test").called(&["swift test"]),

    // Any language
    tool("jscpd", &[Duplication], SOURCE, &[File(".jscpd.json"), Package("jscpd")],
        "jscpd --reporters json --output {scratch} {files}").writes(Report::Jscpd, "{scratch}/jscpd-report.json"),
];

/// The role that a finding belongs to by its code, in a tool that has that role.
pub(super) const ROUTES: &[(&str, Role)] = &[
    ("dead_code", DeadCode),
    ("clippy::cognitive_complexity", Cognitive),
    ("clippy::too_many_lines", FunctionSize),
    ("complexity", Cyclomatic),
    ("max-lines-per-function", FunctionSize),
    ("C901", Cyclomatic),
    ("dependencies", Dependencies),
    ("devDependencies", Dependencies),
];
