//! What an output must be: exact bytes, but for the fields in which the manual allows several values.

use serde::{Deserialize, Serialize};

/// How many wrong elements of one output are shown.
const SHOWN: usize = 6;

/// An output, as an array of elements.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Expected {
    /// Its bytes.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// The size of an element, from 1 to 8.
    pub element_bytes: usize,
    /// What the elements are, over and over, if they have names.
    pub labels: Vec<String>,
    /// Where it may be otherwise, in the order of the elements.
    pub leeway: Vec<Leeway>,
}

/// A field of an element, with the values that are right there too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Leeway {
    /// The element's index.
    pub element: usize,
    /// The field's lowest bit.
    pub first_bit: u32,
    /// Its width, from 1 to 64.
    pub bits: u32,
    /// Its values.
    pub allowed: Allowed,
}

/// A set of values.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Allowed {
    /// Ranges of bit patterns, each with both its ends.
    Patterns(Vec<(u64, u64)>),
    /// The f32 or f64 from the first to the second. If those are NaN, any NaN.
    Floats(f64, f64),
}

impl Leeway {
    /// `actual`, with this field as in `expected` if its value is allowed.
    fn forgive(&self, actual: u64, expected: u64) -> u64 {
        let mask = u64::MAX.unbounded_shr(64u32.saturating_sub(self.bits));
        let field = actual.unbounded_shr(self.first_bit) & mask;
        let is_allowed = match self.allowed {
            Allowed::Patterns(ref ranges) => ranges.iter().any(|it| (it.0..=it.1).contains(&field)),
            Allowed::Floats(low, high) => {
                let single = f32::from_bits(field as u32).into();
                let value = if self.bits == 32 { single } else { f64::from_bits(field) };
                (low..=high).contains(&value) || low.is_nan() && value.is_nan()
            }
        };
        let mask = if is_allowed { mask.unbounded_shl(self.first_bit) } else { 0 };
        actual & !mask | expected & mask
    }
}

impl Expected {
    /// These bytes and no others.
    pub fn exactly(bytes: Vec<u8>, element_bytes: usize) -> Expected {
        Expected { bytes, element_bytes, labels: Vec::new(), leeway: Vec::new() }
    }

    fn elements(&self, bytes: &[u8]) -> Vec<u64> {
        let number = |bytes: &[u8]| bytes.iter().rfold(0, |all, &byte| all << 8 | u64::from(byte));
        bytes.chunks(self.element_bytes.clamp(1, 8)).map(number).collect()
    }

    /// How an output differs.
    pub fn judge(&self, output: &[u8]) -> Result<(), String> {
        if output.len() != self.bytes.len() {
            return Err(format!("{} bytes of output, not {}", output.len(), self.bytes.len()));
        }
        let mut wrong = Vec::new();
        let pairs = self.elements(output).into_iter().zip(self.elements(&self.bytes));
        for (index, (actual, expected)) in pairs.enumerate().filter(|(_, (a, b))| a != b) {
            let from = &self.leeway[self.leeway.partition_point(|it| it.element < index)..];
            let own = || from.iter().take_while(|it| it.element == index);
            if own().fold(actual, |value, leeway| leeway.forgive(value, expected)) != expected {
                let label = index.checked_rem(self.labels.len()).map(|at| &self.labels[at]);
                let label = label.map_or(String::new(), |label| format!(" of `{label}`"));
                let others = if own().next().is_some() { " or near it" } else { "" };
                wrong.push(format!("  [{index}]{label} is {actual:#x}, not {expected:#x}{others}"));
            }
        }
        match wrong.len() {
            0 => Ok(()),
            count => {
                Err(format!("{count} outputs differ:\n{}", wrong[..count.min(SHOWN)].join("\n")))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(leeway: (u32, u32, Allowed), expected: u32, actual: u32) -> Result<(), String> {
        let bytes = |second: u32| [7, second].map(u32::to_le_bytes).concat();
        let (first_bit, bits, allowed) = leeway;
        let leeway = vec![Leeway { element: 1, first_bit, bits, allowed }];
        let labels = vec!["first".into(), "second".into()];
        Expected { leeway, labels, ..Expected::exactly(bytes(expected), 4) }.judge(&bytes(actual))
    }

    #[test]
    fn leeway_covers_its_own_field_and_values_only() {
        let high_half = || (16, 16, Allowed::Patterns(vec![(4, 6)]));
        assert_eq!(judge(high_half(), 0x5_0001, 0x6_0001), Ok(()));
        assert!(judge(high_half(), 0x5_0001, 0x7_0001).is_err());
        assert_eq!(
            judge(high_half(), 0x5_0001, 0x6_0002).unwrap_err(),
            "1 outputs differ:\n  [1] of `second` is 0x60002, not 0x50001 or near it"
        );
    }

    #[test]
    fn a_nan_is_right_only_in_place_of_a_nan() {
        let floats = |low, high, actual: f32| {
            judge((0, 32, Allowed::Floats(low, high)), 0, actual.to_bits())
        };
        assert!(floats(1.0, 2.0, 2.0).is_ok() && floats(1.0, 2.0, 2.1).is_err());
        assert!(floats(1.0, 2.0, f32::NAN).is_err() && floats(f64::NAN, f64::NAN, 1.0).is_err());
        assert!(floats(f64::NAN, f64::NAN, f32::NAN).is_ok());
    }
}
