//! Short random expressions against the model.

/// `CARMINE_CHAINS=FROM..TO` picks other seeds.
#[test]
fn expressions_compute_what_their_steps_say() {
    let (seeds, vocabulary) =
        (sweep::seeds("CARMINE_CHAINS", 0..400), sweep::Vocabulary::default());
    sweep::sweep_all("chains", seeds.map(|seed| vocabulary.chain(seed)).collect());
}
