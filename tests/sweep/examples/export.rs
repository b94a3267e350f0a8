//! Writes the sweeps' share of the checks of `carmine selftest`.

use sweep::{Reader, Vocabulary, export, model};

const FORMS: usize = 48;

fn main() -> Result<(), String> {
    let folder = selftest::export_folder().ok_or(format!("set {}", selftest::EXPORT_VARIABLE))?;
    macro_rules! families {
        ($($family:ident)*) => {$(
            export::forms(&folder, "instruction forms", stringify!($family), model::$family(), FORMS);
        )*};
    }
    families!(integer bits float approximate compare convert video memory);
    let (vocabulary, reader, seeds) = (Vocabulary::default(), Reader::default(), 0..FORMS as u64);
    let chains = seeds.clone().map(|seed| vocabulary.chain(seed)).collect();
    export::forms(&folder, "random expressions", "chains", chains, FORMS);
    let shapes = seeds.map(|seed| reader.shape(seed)).collect();
    export::forms(&folder, "random expressions", "shapes", shapes, FORMS);
    sweep::random::export(&folder, 0..20);
    sweep::waiting::export(&folder, 0..12);
    Ok(())
}
