//! Finds the cheapest way to make many small choices, where each cost depends on only a few of them.
//!
//! The choices are eliminated one at a time: the costs that involve one are replaced by a table of its best
//! total for each setting of the other choices in them. That is exact, and grows with the number of clients
//! and not with the number of combinations, since a client reads few places.

/// The largest table that is worked out. Past it, a choice is made with only its own costs in view.
const MOST_ROWS: usize = 1 << 14;

pub(super) type Cost = u64;

/// A fault of one of these sizes outweighs any number of smaller ones, however many clients there are.
pub(super) const MISSING: Cost = 1 << 44;
pub(super) const WRONG: Cost = 1 << 26;

/// A part of the total, and the choices that it depends on.
struct Term {
    choices: Vec<usize>,
    value: Value,
}

enum Value {
    /// The caller's term of this number.
    Given(usize),
    /// By the picks of the term's choices, of which the first changes fastest.
    Table(Vec<Cost>),
}

struct Search<'a, F> {
    options: &'a [usize],
    picks: Vec<usize>,
    cost: F,
}

/// Picks one of `options[choice]` options for each choice, so that the sum of all terms is least.
///
/// `terms` lists the choices that each term depends on, and `cost` gives a term's value for some picks.
/// Among equals, early options win.
pub(super) fn cheapest(
    options: &[usize],
    terms: &[Vec<usize>],
    cost: impl FnMut(usize, &[usize]) -> Cost,
) -> Vec<usize> {
    let mut search = Search { options, picks: vec![0; options.len()], cost };
    let given = |at: usize| Term { choices: terms[at].clone(), value: Value::Given(at) };
    let mut involving = vec![Vec::new(); options.len()];
    for (at, choices) in terms.iter().enumerate() {
        choices.iter().for_each(|&choice| involving[choice].push(at));
    }
    let mut order: Vec<_> = (0..options.len()).collect();
    if search.rows(&order) > MOST_ROWS {
        // A place that everyone reads goes last, or its table would span all the others.
        order.sort_by_key(|&choice| involving[choice].len());
    }
    let mut turn = vec![0; order.len()];
    order.iter().enumerate().for_each(|(at, &choice)| turn[choice] = at);

    // Each term waits for the first of its choices to be eliminated.
    let mut waiting: Vec<Vec<Term>> = order.iter().map(|_| Vec::new()).collect();
    let file = |waiting: &mut [Vec<Term>], term: Term| {
        if let Some(first) = term.choices.iter().map(|&choice| turn[choice]).min() {
            waiting[first].push(term);
        }
    };
    (0..terms.len()).for_each(|at| file(&mut waiting, given(at)));
    let mut is_exact = true;
    for (at, &choice) in order.iter().enumerate() {
        match search.eliminate(choice, &waiting[at]) {
            Some(term) => file(&mut waiting, term),
            None => is_exact = false,
        }
    }
    for (at, &choice) in order.iter().enumerate().rev() {
        search.settle(choice, &waiting[at]);
    }
    // What was left out of the tables is made up for by changing single picks, for as long as that helps.
    while !std::mem::replace(&mut is_exact, true) {
        for &choice in &order {
            let own: Vec<_> = involving[choice].iter().copied().map(given).collect();
            is_exact &= search.sum(&own) == search.settle(choice, &own);
        }
    }
    search.picks
}

impl<F: FnMut(usize, &[usize]) -> Cost> Search<'_, F> {
    fn rows(&self, choices: &[usize]) -> usize {
        choices.iter().fold(1, |rows, &choice| rows.saturating_mul(self.options[choice]))
    }

    fn sum(&mut self, terms: &[Term]) -> Cost {
        let value = |term: &Term| match &term.value {
            Value::Given(at) => (self.cost)(*at, &self.picks),
            Value::Table(table) => {
                let step = |row, &choice: &usize| row * self.options[choice] + self.picks[choice];
                table[term.choices.iter().rev().fold(0, step)]
            }
        };
        terms.iter().map(value).sum()
    }

    /// Gives `choice` its best option, with the other picks as they are, and returns what `terms` then cost.
    fn settle(&mut self, choice: usize, terms: &[Term]) -> Cost {
        let mut best = (Cost::MAX, 0);
        for pick in 0..self.options[choice] {
            self.picks[choice] = pick;
            best = best.min((self.sum(terms), pick));
        }
        self.picks[choice] = best.1;
        best.0
    }

    /// One term that stands for `terms` with `choice` at its best. `None` if its table would be too large.
    fn eliminate(&mut self, choice: usize, terms: &[Term]) -> Option<Term> {
        let mut others: Vec<_> = terms.iter().flat_map(|term| &term.choices).copied().collect();
        others.retain(|other| *other != choice);
        others.sort_unstable();
        others.dedup();
        // A term without choices is the same for all picks, and need not be worked out.
        let rows = if others.is_empty() { 0 } else { self.rows(&others) };
        if rows > MOST_ROWS {
            return None;
        }
        let mut table = Vec::with_capacity(rows);
        for mut row in 0..rows {
            for &other in &others {
                self.picks[other] = row % self.options[other];
                row /= self.options[other];
            }
            table.push(self.settle(choice, terms));
        }
        Some(Term { choices: others, value: Value::Table(table) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_trying_every_combination() {
        let mut random = fastrand::Rng::with_seed(18);
        for _ in 0..300 {
            let options: Vec<_> = (0..random.usize(1..7)).map(|_| random.usize(1..4)).collect();
            let terms: Vec<Vec<_>> = (0..random.usize(0..8))
                .map(|_| (0..options.len()).filter(|_| random.usize(0..3) == 0).collect())
                .collect();
            let seed = random.u64(..);
            let cost = |term: usize, picks: &[usize]| {
                let row = terms[term].iter().fold(term, |row, &choice| row * 5 + picks[choice]);
                fastrand::Rng::with_seed(seed ^ row as u64).u64(0..4)
            };
            let combination = |mut rest: usize| {
                let mut picks = Vec::new();
                for count in &options {
                    picks.push(rest % count);
                    rest /= count;
                }
                picks
            };
            let total = |picks: &Vec<usize>| (0..terms.len()).map(|term| cost(term, picks)).sum::<Cost>();
            let best = (0..options.iter().product()).map(combination).min_by_key(total);
            assert_eq!(Some(cheapest(&options, &terms, cost)), best, "{options:?} {terms:?}");
        }
    }

    #[test]
    fn the_work_grows_with_the_number_of_terms() {
        // Each choice should differ from the next, and all terms involve one more choice.
        let evaluations = |count: usize| {
            let terms: Vec<_> = (1..count).map(|at| vec![0, at, at + 1]).collect();
            let mut evaluations = 0;
            let picks = cheapest(&vec![2; count + 1], &terms, |term, picks| {
                evaluations += 1;
                Cost::from(picks[term + 1] == picks[term + 2]) + Cost::from(picks[0] == 0)
            });
            assert!(picks[0] == 1 && picks[1..].windows(2).all(|pair| pair[0] != pair[1]), "{picks:?}");
            evaluations
        };
        assert!(evaluations(1000) <= 11 * evaluations(100));
    }

    #[test]
    fn choices_that_all_depend_on_each_other_are_still_made_well() {
        let all: Vec<_> = (0..40).collect();
        let cost = |term: usize, picks: &[usize]| Cost::from(picks[term] != term % 3);
        let picks = cheapest(&[3; 40], &vec![all.clone(); 40], cost);
        assert_eq!(picks, all.iter().map(|choice| choice % 3).collect::<Vec<_>>());
    }
}
