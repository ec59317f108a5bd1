//! `ctrl quality`, with shell scripts as the projects' tools. `real_quality.rs` runs the real ones.

mod support;

#[test]
fn cases() {
    support::cases("quality");
}
