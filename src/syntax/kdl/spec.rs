//! The shape that a node must have, as data.

use crate::syntax::document::Value;

/// No upper limit on the number of arguments.
pub(crate) const MANY: usize = usize::MAX;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Type {
    Text,
    Flag,
    /// Zero or more.
    Number,
    Choice(&'static [&'static str]),
    Any,
}

impl Type {
    pub(crate) fn admits(self, value: &Value) -> bool {
        match self {
            Self::Text => value.is_string(),
            Self::Flag => value.is_boolean(),
            Self::Number => value.as_f64().is_some_and(|number| number >= 0.0),
            Self::Choice(words) => words.iter().any(|word| value == word),
            Self::Any => true,
        }
    }

    pub(crate) fn describe(self) -> String {
        match self {
            Self::Text => "text in quotes".to_owned(),
            Self::Flag => "#true or #false".to_owned(),
            Self::Number => "a number, zero or more".to_owned(),
            Self::Choice(words) => format!("one of {}", words.join(", ")),
            Self::Any => "a value".to_owned(),
        }
    }
}

type Props = &'static [(&'static str, Type)];

/// What every node that claims something takes.
const RESOURCE_PROPS: Props = &[
    ("id", Type::Text),
    ("after", Type::Text),
    ("on-edit", Type::Choice(&["conflict", "overwrite", "keep"])),
    ("override", Type::Flag),
    ("if", Type::Text),
];

#[derive(Clone, Copy, Debug)]
pub(crate) enum Children {
    Listed(&'static [Spec]),
    /// Whatever may stand at the top of the file.
    TopLevel,
    /// Not checked, for tables whose names are data.
    Free,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Spec {
    pub name: &'static str,
    /// A right use of the node, shown as the hint for a wrong one.
    pub example: &'static str,
    pub(crate) least_args: usize,
    pub(crate) most_args: usize,
    pub(crate) arg_type: Type,
    props: Props,
    shared_props: Props,
    /// Of each group, exactly one property must be given.
    pub(crate) required: &'static [&'static [&'static str]],
    pub(crate) children: Children,
}

impl Spec {
    /// A node with no arguments, properties or children.
    pub const fn new(name: &'static str, example: &'static str) -> Self {
        Self {
            name,
            example,
            least_args: 0,
            most_args: 0,
            arg_type: Type::Text,
            props: &[],
            shared_props: &[],
            required: &[],
            children: Children::Listed(&[]),
        }
    }

    /// Takes this many arguments: text, unless [`Self::arg_type`] says otherwise.
    pub const fn args(self, least_args: usize, most_args: usize) -> Self {
        Self { least_args, most_args, ..self }
    }

    pub const fn arg_type(self, arg_type: Type) -> Self {
        Self { arg_type, ..self }
    }

    pub const fn props(self, props: Props) -> Self {
        Self { props, ..self }
    }

    /// Needs exactly one property of each group.
    pub const fn requires(self, required: &'static [&'static [&'static str]]) -> Self {
        Self { required, ..self }
    }

    /// Also takes `id`, `after`, `on-edit`, `override` and `if`.
    pub const fn resource(self) -> Self {
        Self { shared_props: RESOURCE_PROPS, ..self }
    }

    pub const fn children(self, children: &'static [Spec]) -> Self {
        Self { children: Children::Listed(children), ..self }
    }

    /// Takes any children, unchecked.
    pub const fn free_children(self) -> Self {
        Self { children: Children::Free, ..self }
    }

    pub(crate) const fn top_level_children(self) -> Self {
        Self { children: Children::TopLevel, ..self }
    }

    pub(crate) fn known_props(&self) -> impl Iterator<Item = &(&'static str, Type)> {
        self.props.iter().chain(self.shared_props)
    }
}
