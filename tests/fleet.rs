//! Sources, adopting and syncing, with real git and local remotes.

mod support;

#[test]
fn sources() {
    support::cases("fleet/sources");
}

#[test]
fn adopting() {
    support::cases("fleet/adopting");
}

#[test]
fn machines() {
    support::cases("fleet/machines");
}
