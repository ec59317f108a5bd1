//! The reconciler as users meet it: a fixture and commands in, a transcript out.

mod support;

#[test]
fn home() {
    support::cases("home");
}
