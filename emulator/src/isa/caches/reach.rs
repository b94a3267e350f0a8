//! What each generation's coherence bits mean.

use crate::isa::syntax::Instruction;

/// The first level that may answer an access.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Near,
    Far,
    Memory,
}

impl Reach {
    /// Whether it has a scope beyond the compute unit's caches. Only CDNA 3 and RDNA 4 mark that
    /// on stores and on cache control.
    pub fn is_coherent(instruction: &Instruction) -> bool {
        instruction.flag("sc1") || instruction.modifier("scope").is_some_and(|it| it != "SCOPE_CU")
    }

    pub fn of_load(instruction: &Instruction) -> Reach {
        let needs_dlc = instruction.machine.generation == 10 && !instruction.flag("dlc");
        match instruction.flag("glc") {
            true if needs_dlc => Reach::Far,
            true => Reach::Memory,
            false if Reach::is_coherent(instruction) => Reach::Memory,
            false if instruction.flag("nt") => Reach::Far,
            false => Reach::Near,
        }
    }

    pub fn of_store(instruction: &Instruction) -> Reach {
        if Reach::is_coherent(instruction) { Reach::Memory } else { Reach::Near }
    }
}
