//! Writes a slice of the sweeps as checks of `carmine selftest`, with the model's answers.

use std::path::Path;

use conformance::{Launch, selftest_launch};
use fastrand::Rng;
use selftest::{Allowed, Check, Expected, Leeway};

use crate::form::Form;
use crate::format::Format;
use crate::kernel::{Kernel, Setting, module_text};
use crate::want::Want;
use crate::{mask, run};

/// One row in this many is kept.
const THINNING: usize = 8;

/// Saves `count` of a family's forms in the mixed setting, and a quarter as many in each other.
pub fn forms(folder: &Path, group: &str, family: &str, mut forms: Vec<Form>, count: usize) {
    let mut rng = Rng::with_seed(1);
    for setting in [Setting::Mixed, Setting::Alike, Setting::Constant, Setting::Uniform] {
        rng.shuffle(&mut forms);
        let share = if setting == Setting::Mixed { count } else { count / 4 };
        let modules = run::modules(&forms[..share.min(forms.len())], setting, &mut rng);
        for (index, mut kernels) in modules.enumerate() {
            for kernel in &mut kernels {
                let step = if setting == Setting::Constant { THINNING / 4 } else { THINNING };
                kernel.rows = kernel.rows.iter().copied().step_by(step).collect();
            }
            let launch = |(at, kernel): (usize, &Kernel)| (kernel.launch(at), expected(kernel));
            let name = format!("{family}-{setting:?}-{index}").to_lowercase();
            let launches = kernels.iter().enumerate().map(launch);
            save(folder, (group, &name), module_text(&kernels), launches, false);
        }
    }
}

pub(crate) fn save(
    folder: &Path,
    (group, name): (&str, &str),
    ptx: String,
    launches: impl Iterator<Item = (Launch, Expected)>,
    is_racy: bool,
) {
    let launches = launches.map(|(launch, output)| selftest_launch(launch, output)).collect();
    let (group, name) = (group.into(), name.into());
    Check { group, name, ptx, launches, is_racy, ..Check::default() }.save(folder).unwrap();
}

/// A slot for each form in each row, and one more for the thread's cell of memory.
fn expected(kernel: &Kernel) -> Expected {
    let (mut values, mut leeway) = (Vec::new(), Vec::new());
    for &row in &kernel.rows {
        let wants =
            kernel.forms.iter().map(|form| ((form.model)(row), form.output.register_bits()));
        for (want, bits) in wants.chain([(Want::Any, 64)]) {
            values.push(describe(&want, (values.len(), 0, bits), &mut leeway));
        }
    }
    let labels = kernel.forms.iter().map(|form| form.text.clone()).chain(["cell".into()]).collect();
    let bytes = values.into_iter().flat_map(u64::to_le_bytes).collect();
    Expected { labels, leeway, ..Expected::exactly(bytes, 8) }
}

/// Gives one value that the field may have, and notes the others.
fn describe(want: &Want, field: (usize, u32, u32), leeway: &mut Vec<Leeway>) -> u64 {
    let (element, first_bit, bits) = field;
    let ranges = match want {
        Want::Bits(value) => return value & mask(bits),
        Want::Pair(half, lanes) => {
            let low = describe(&lanes[0], (element, first_bit, *half), leeway);
            return low | describe(&lanes[1], (element, first_bit + half, *half), leeway) << half;
        }
        Want::Either(one, other) => vec![(*one, *one), (*other, *other)],
        Want::Any => vec![(0, u64::MAX)],
        Want::Nan(format) => {
            let first = first_magnitude(*format, f64::is_nan);
            [0, format.sign()].map(|sign| (sign | first, sign | (format.sign() - 1))).into()
        }
        Want::Near(near) => {
            let (low, high, may_flush) = near.interval();
            let mut ranges = between(near.format, low, high);
            ranges.extend(between(near.format, 0.0, 0.0).into_iter().filter(|_| may_flush));
            ranges
        }
    };
    let value = ranges[0].0;
    leeway.push(Leeway { element, first_bit, bits, allowed: Allowed::Patterns(ranges) });
    value
}

/// The bit patterns of the values from `low` to `high`.
fn between(format: Format, low: f64, high: f64) -> Vec<(u64, u64)> {
    let range = |(sign, low, high): (u64, f64, f64)| {
        let start = first_magnitude(format, |value| value >= low || value.is_nan());
        let end = first_magnitude(format, |value| value > high || value.is_nan());
        (start < end).then(|| (sign | start, sign | (end - 1)))
    };
    [(0, low, high), (format.sign(), -high, -low)].into_iter().filter_map(range).collect()
}

/// The first pattern with no sign from which on `holds` does. NaNs come last.
fn first_magnitude(format: Format, holds: impl Fn(f64) -> bool) -> u64 {
    let (mut low, mut high) = (0, format.sign());
    while low < high {
        let middle = low.midpoint(high);
        if holds(format.value(middle)) { high = middle } else { low = middle + 1 }
    }
    low
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::F16;
    use crate::want::Near;

    #[test]
    fn a_check_allows_what_the_model_does() {
        let near =
            |value, error| Want::Near(Near { format: F16, value, error, ftz: false, zero_bits: 0 });
        for want in [near(1.5, 0.01), near(-1e-7, 1e-6), near(65500.0, 100.0), Want::Nan(F16)] {
            let mut leeway = Vec::new();
            let value = describe(&want, (0, 0, 16), &mut leeway) as u16;
            let check = Expected { leeway, ..Expected::exactly(value.to_le_bytes().into(), 2) };
            for bits in 0..=u16::MAX {
                let is_right = check.judge(&bits.to_le_bytes()).is_ok();
                assert_eq!(is_right, want.accepts(bits.into(), 16), "{bits:#x} for {want}");
            }
        }
    }
}
