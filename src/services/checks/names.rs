//! What a tool is for, and how it reports, with the words that a manifest uses for them.

/// An enum, and the name of each of its variants.
macro_rules! named {
    ($(#[$about:meta])* $type:ident { $($variant:ident = $name:literal,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        pub(crate) enum $type {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl $type {
            pub const NAMES: &[&str] = &[$($name),*];

            pub fn name(self) -> &'static str {
                Self::NAMES[self as usize]
            }
        }
    };
}
pub(crate) use named;

/// The variant of a [`named`] enum that has this name.
pub(crate) fn by_name<T: serde::de::DeserializeOwned>(name: &str) -> Option<T> {
    serde_json::from_value(name.into()).ok()
}

named! {
    /// The first two change files, and the others measure.
    Role {
        Rewrite = "rewrite",
        Fix = "fix",
        Format = "format",
        Compile = "compile",
        Types = "types",
        Lint = "lint",
        Cognitive = "cognitive",
        Cyclomatic = "cyclomatic",
        FunctionSize = "function-size",
        Tests = "tests",
        Coverage = "coverage",
        Duplication = "duplication",
        DeadCode = "dead-code",
        Dependencies = "dependencies",
        Security = "security",
        Mutation = "mutation",
    }
}

impl Role {
    /// Whether each finding is a function that is over a limit.
    pub fn is_per_function(self) -> bool {
        matches!(self, Self::Cognitive | Self::Cyclomatic | Self::FunctionSize)
    }
}

named! {
    Format {
        ExitCode = "exit-code",
        Lines = "lines",
        Diff = "diff",
        Sarif = "sarif",
        Cargo = "cargo-json",
        Eslint = "eslint-json",
        Ruff = "ruff-json",
        Bandit = "bandit-json",
        Deptry = "deptry-json",
        Knip = "knip-json",
        Lcov = "lcov",
        GoCover = "go-coverprofile",
        Istanbul = "istanbul-json",
        CoveragePy = "coveragepy-json",
        Jscpd = "jscpd-json",
        Stryker = "stryker-json",
        CargoMutants = "cargo-mutants-json",
    }
}

impl Format {
    /// Whether a report in this format holds what `role` needs.
    pub fn serves(self, role: Role) -> bool {
        match self {
            Self::Lcov | Self::GoCover | Self::Istanbul | Self::CoveragePy => role == Role::Coverage,
            Self::Stryker | Self::CargoMutants => role == Role::Mutation,
            Self::Jscpd => role == Role::Duplication,
            Self::Diff => role == Role::Format,
            Self::ExitCode => !matches!(role, Role::Coverage | Role::Mutation),
            _ => !matches!(role, Role::Coverage | Role::Mutation | Role::Duplication),
        }
    }
}
