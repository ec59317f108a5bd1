//! The reconciler as users meet it: a fixture and commands in, a transcript out.

mod support;

#[test]
fn home() {
    support::cases("home");
}

#[test]
fn project() {
    support::cases("project");
}

#[test]
fn errors() {
    support::cases("errors");
}

#[test]
fn history() {
    support::cases("history");
}

#[test]
fn nothing_lost() {
    support::cases("nothing_lost");
}

#[test]
fn capture() {
    support::cases("capture");
}

#[test]
fn formats() {
    support::cases("formats");
}
