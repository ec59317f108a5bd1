use super::*;

const WANTS: Needs = Needs::Wants { variant: 0, source: SourceUse::Serves, is_worded: false };

fn own(slot: usize) -> Read {
    Read { slot, is_own: true, fit: Fit::Good, is_shadowed: false, is_merged: false }
}

fn foreign(slot: usize) -> Read {
    Read { is_own: false, ..own(slot) }
}

fn client(needs: Needs, reads: impl IntoIterator<Item = Read>) -> PlacedClient {
    PlacedClient { needs, reads: reads.into_iter().collect(), can_do_without: false }
}

/// The slots that are written, once each client that wants the item is seen to get the right one, once.
#[track_caller]
fn written(clients: &[PlacedClient], source: Option<usize>) -> Vec<usize> {
    let count = clients.iter().flat_map(|client| &client.reads).map(|read| read.slot + 1).max().unwrap();
    let mut slots: Vec<_> = (0..count).map(|slot| (Some(slot) == source).then_some(Filled::Source)).collect();
    for (at, seen) in solve(clients, &mut slots).iter().enumerate() {
        assert_eq!(seen.via.is_some(), variant(&clients[at]).is_some(), "client {at}");
        assert_eq!((seen.again, seen.wrong), (None, None), "client {at}");
    }
    (0..count).filter(|&slot| matches!(slots[slot], Some(Filled::By(_)))).collect()
}

#[test]
fn one_shared_copy_serves_in_place_of_private_ones() {
    assert_eq!(written(&[client(WANTS, [own(1), own(0)]), client(WANTS, [own(2), own(0)])], None), [0]);
}

#[test]
fn a_client_that_reads_the_source_gets_no_copy() {
    assert_eq!(written(&[client(WANTS, [own(1), foreign(0)]), client(WANTS, [own(2)])], Some(0)), [2]);
}

#[test]
fn nothing_is_written_where_an_excluded_client_looks() {
    assert_eq!(written(&[client(WANTS, [own(0), own(1)]), client(Needs::Refuses, [own(0)])], None), [1]);
}

#[test]
fn a_private_copy_hides_the_variant_of_another_client() {
    let other = Needs::Wants { variant: 1, source: SourceUse::Differs, is_worded: false };
    let clients =
        [client(WANTS, [own(0)]), client(other, [own(1), Read { is_shadowed: true, ..foreign(0) }])];
    assert_eq!(written(&clients, None), [0, 1]);
}

#[test]
fn every_pair_of_a_thousand_clients_gets_its_folder() {
    let clients: Vec<_> = (0..1000).map(|at| client(WANTS, [own(at / 2)])).collect();
    assert_eq!(written(&clients, None), Vec::from_iter(0..500));
}

#[test]
fn a_chain_of_shared_folders_is_filled_at_every_second_link() {
    let clients: Vec<_> = (0..200).map(|at| client(WANTS, [own(at), own(at + 1)])).collect();
    assert_eq!(written(&clients, None), Vec::from_iter((1..200).step_by(2)));
}

#[test]
fn no_number_of_saved_files_is_worth_a_leak() {
    let mut clients: Vec<_> = (0..200).map(|at| client(WANTS, [own(0), own(1 + at / 2)])).collect();
    assert_eq!(written(&clients, None), [0]);
    clients.push(client(Needs::Refuses, [foreign(0)]));
    assert_eq!(written(&clients, None), Vec::from_iter(1..=100));
}

#[test]
fn no_number_of_second_copies_is_worth_a_client_without_one() {
    let mut clients = vec![client(WANTS, [own(0)])];
    clients.extend((0..50).map(|_| client(WANTS, [foreign(0), foreign(1)])));
    let seen = solve(&clients, &mut [None, Some(Filled::Source)]);
    assert!(seen[0].via.is_some() && seen[1..].iter().all(|seen| seen.again.is_some()));
}
