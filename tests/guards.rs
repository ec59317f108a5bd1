//! The hooks as clients call them. The commands that they judge are only ever parsed.

#![cfg(unix)]

mod support;

#[test]
fn cases() {
    support::cases("guards");
}
