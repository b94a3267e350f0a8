//! Tallies of executed instructions.

#[derive(Clone, Copy)]
pub enum Class {
    Scalar,
    Vector,
    Matrix,
    ScalarMemory,
    Global,
    Flat,
    Scratch,
    Lds,
    /// Branches, calls, barriers and the end of the program.
    Control,
    /// Waits, cache control and hints.
    Wait,
}

impl Class {
    /// With their names in the statistics.
    pub const ALL: [(Class, &str); 10] = [
        (Class::Scalar, "scalar"),
        (Class::Vector, "vector"),
        (Class::Matrix, "matrix"),
        (Class::ScalarMemory, "scalar_memory"),
        (Class::Global, "global"),
        (Class::Flat, "flat"),
        (Class::Scratch, "scratch"),
        (Class::Lds, "lds"),
        (Class::Control, "control"),
        (Class::Wait, "wait"),
    ];
}

#[derive(Default)]
pub struct Counts {
    by_class: [u64; Class::ALL.len()],
    /// Of single numbers, by matrix instructions.
    pub multiply_adds: u64,
    /// One more than the highest numbered scalar register that was named.
    pub sgprs: u16,
}

impl Counts {
    pub fn of(&self, class: Class) -> u64 {
        self.by_class[class as usize]
    }

    pub fn total(&self) -> u64 {
        self.by_class.iter().sum()
    }

    pub fn record(&mut self, class: Class) {
        self.by_class[class as usize] += 1;
    }

    #[inline]
    pub fn add(&mut self, other: &Counts) {
        for (sum, count) in self.by_class.iter_mut().zip(other.by_class) {
            *sum += count;
        }
        self.multiply_adds += other.multiply_adds;
        self.sgprs = self.sgprs.max(other.sgprs);
    }
}
