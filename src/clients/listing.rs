//! The room that a client has for the list of skills that it shows its model.

use super::properties::{number, text, word_list};
use crate::syntax::kdl::Type::{Flag, Number, Text};
use crate::syntax::kdl::{Node, Spec};

pub(super) const SPEC: Spec = Spec::new("listing", "listing characters=15000 entry=94")
    .props(&[
        ("characters", Number),
        ("own", Number),
        ("entry", Number),
        ("bare-entry", Number),
        ("names", Number),
        ("longest", Number),
        ("shortens", Flag),
        ("bare", Flag),
        ("in", Text),
        ("scaled-by", Text),
        ("usual-scale", Number),
        ("bare-unless-false", Text),
    ])
    .requires(&[&["characters", "bare"]]);

/// All sizes are in characters.
pub(crate) struct ListingRoom {
    pub characters: usize,
    /// What the client's own skills take of that, with their descriptions.
    pub own: usize,
    /// What an entry takes beside its name and description.
    pub entry: usize,
    /// The same for one with no description. `None` if such an entry takes no room.
    pub bare_entry: Option<usize>,
    /// How often an entry has the name.
    pub names: usize,
    /// The most that it shows of a description.
    pub longest: usize,
    /// Whether it shortens all long descriptions, where others drop whole ones.
    pub shortens: bool,
    /// Whether it never shows a description.
    pub is_bare: bool,
    /// The settings file that holds the keys below, in a project and in the home.
    pub settings: Vec<String>,
    /// The dotted key of a number that the room grows with, and that number's usual value.
    pub scale: Option<(String, f64)>,
    /// The dotted key of a setting that must be false for any description to be shown.
    pub bare_unless_false: Option<String>,
}

impl ListingRoom {
    pub(super) fn read(node: &Node) -> Self {
        let usual =
            node.prop("usual-scale").and_then(|usual| usual.value.as_f64()).filter(|usual| *usual > 0.0);
        Self {
            characters: number(node, "characters").unwrap_or(usize::MAX),
            own: number(node, "own").unwrap_or_default(),
            entry: number(node, "entry").unwrap_or_default(),
            bare_entry: number(node, "bare-entry"),
            names: number(node, "names").unwrap_or(1),
            longest: number(node, "longest").unwrap_or(usize::MAX),
            shortens: node.flag("shortens"),
            is_bare: node.flag("bare"),
            settings: word_list(node, "in"),
            scale: text(node, "scaled-by").zip(usual),
            bare_unless_false: text(node, "bare-unless-false"),
        }
    }
}
