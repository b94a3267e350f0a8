//! Short expressions against the model.

use sweep::{Reader, Vocabulary};

/// `CARMINE_CHAINS=FROM..TO` picks other seeds, here and for the shapes.
#[test]
fn expressions_compute_what_their_steps_say() {
    let (seeds, vocabulary) = (sweep::seeds("CARMINE_CHAINS", 0..400), Vocabulary::default());
    sweep::sweep_all("chains", seeds.map(|seed| vocabulary.chain(seed)).collect());
}

#[test]
fn shapes_that_the_back_end_has_patterns_for_compute_what_their_steps_say() {
    let (seeds, reader) = (sweep::seeds("CARMINE_CHAINS", 0..400), Reader::default());
    sweep::sweep_all("shapes", seeds.map(|seed| reader.shape(seed)).collect());
}

#[test]
fn wrong_code_that_was_reported_of_llvm_does_not_reach_us() {
    let lines = include_str!("../reported.txt").lines();
    let (reader, lines) =
        (Reader::default(), lines.filter(|it| it.starts_with(char::is_alphabetic)));
    // Four of each, since only a quarter are tried with constant and with uniform operands.
    sweep::sweep_all("reported", lines.flat_map(|line| vec![reader.read(line); 4]).collect());
}
