//! What a case runs with and expects, and when two outputs count as equal.

use launcher::{Launch, Reply};
use selftest::{Allowed, Check, Expected, Leeway};

use crate::selftest_launch;

/// A type that inputs and outputs are written in.
pub trait Scalar: Copy {
    /// How outputs of this type are compared and shown.
    const ELEMENT: Element;

    /// Its bytes in memory.
    fn bytes(self) -> Vec<u8>;
}

/// The size of an output's elements, and whether they are floats.
#[derive(Clone, Copy)]
pub struct Element {
    size: usize,
    float: bool,
}

macro_rules! scalars {
    ($float:literal: $($type:ty)*) => {$(
        impl Scalar for $type {
            const ELEMENT: Element = Element { size: size_of::<$type>(), float: $float };

            fn bytes(self) -> Vec<u8> {
                self.to_le_bytes().into()
            }
        }
    )*};
}
scalars!(false: u8 i8 u16 i16 u32 i32 u64 i64);
scalars!(true: f32 f64);

impl Element {
    fn as_float(self, bytes: &[u8]) -> Option<f64> {
        let single = bytes.try_into().map(f32::from_le_bytes).map(f64::from);
        single.or(bytes.try_into().map(f64::from_le_bytes)).ok().filter(|_| self.float)
    }

    fn show(self, bytes: &[u8]) -> String {
        let bits = bytes.iter().rfold(0u64, |bits, &byte| bits << 8 | u64::from(byte));
        let value = self.as_float(bytes).map_or(bits.to_string(), |value| value.to_string());
        format!("{value} ({bits:#x})")
    }
}

/// The manual's limit on the error of an approximate instruction. Under a bound, all NaNs are equal.
#[derive(Clone, Copy)]
pub enum Bound {
    /// At most this far from the expected value.
    Absolute(f64),
    /// At most this fraction of the expected value from it.
    Relative(f64),
}

impl Bound {
    fn limit(self, expected: f64) -> f64 {
        match self {
            Bound::Absolute(limit) => limit,
            Bound::Relative(fraction) => fraction * expected.abs(),
        }
    }
}

/// A launch of a conformance kernel and its expected result.
pub struct Case {
    grid: [u32; 3],
    block: [u32; 3],
    input: Vec<u8>,
    element: Element,
    expected: Vec<u8>,
    bound: Option<Bound>,
    lines: Vec<String>,
    pub(crate) error: Option<&'static str>,
}

impl Case {
    /// One thread, no input, and this output.
    pub fn expecting<T: Scalar>(output: &[T]) -> Case {
        Case {
            grid: [1; 3],
            block: [1; 3],
            input: Vec::new(),
            element: T::ELEMENT,
            expected: output.iter().flat_map(|value| value.bytes()).collect(),
            bound: None,
            lines: Vec::new(),
            error: None,
        }
    }

    /// One block in which each thread writes `N` values, at `N` times its index.
    pub fn threads<T: Scalar, const N: usize>(count: u32, each: impl Fn(u32) -> [T; N]) -> Case {
        Case::expecting(&(0..count).flat_map(each).collect::<Vec<_>>()).shape([1; 3], [count, 1, 1])
    }

    /// With this grid of these blocks.
    pub fn shape(self, grid: [u32; 3], block: [u32; 3]) -> Case {
        Case { grid, block, ..self }
    }

    /// With this input.
    pub fn input<T: Scalar>(self, input: &[T]) -> Case {
        Case { input: input.iter().flat_map(|value| value.bytes()).collect(), ..self }
    }

    /// Outputs may be this far off.
    pub fn within(self, bound: Bound) -> Case {
        Case { bound: Some(bound), ..self }
    }

    /// The kernel prints these lines, in any order.
    pub fn printing(self, lines: impl IntoIterator<Item = String>) -> Case {
        Case { lines: lines.into_iter().collect(), ..self }
    }

    /// The kernel stops the launch, and the CUDA driver reports this error.
    pub fn failing_with(self, error: &'static str) -> Case {
        Case { error: Some(error), ..self }
    }

    pub(crate) fn launch(&self, kernel: &str) -> Launch {
        let Case { grid, block, .. } = *self;
        let input = self.input.clone().into();
        Launch { kernel: kernel.into(), grid, block, input, output_size: self.expected.len() }
    }

    /// The same for `carmine selftest`, but for the PTX.
    pub(crate) fn check(&self, kernel: &str) -> Check {
        let leeway = |(element, bytes): (usize, &[u8])| {
            let value = self.element.as_float(bytes)?;
            let limit = self.bound?.limit(value);
            let allowed = Allowed::Floats(value - limit, value + limit);
            (!value.is_infinite()).then_some(Leeway {
                element,
                first_bit: 0,
                bits: 8 * bytes.len() as u32,
                allowed,
            })
        };
        let leeway =
            self.expected.chunks(self.element.size).enumerate().filter_map(leeway).collect();
        let output =
            Expected { leeway, ..Expected::exactly(self.expected.clone(), self.element.size) };
        Check {
            name: kernel.into(),
            launches: vec![selftest_launch(self.launch(kernel), output)],
            printed: self.lines.clone(),
            error: self.error.map(String::from),
            ..Check::default()
        }
    }

    /// How a reply differs from what is expected.
    pub(crate) fn judge(&self, reply: &Reply) -> Result<(), String> {
        self.compare(&reply.outputs[0], &self.expected, 1.0)?;
        let mut printed: Vec<_> = reply.printed.lines().collect();
        let mut expected: Vec<_> = self.lines.iter().collect();
        printed.sort_unstable();
        expected.sort_unstable();
        if printed == expected {
            Ok(())
        } else {
            Err(format!("printed {printed:#?}, not {expected:#?}"))
        }
    }

    /// How two replies differ. Each may be a whole bound from the truth, on either side.
    pub(crate) fn agree(&self, one: &Reply, other: &Reply) -> Result<(), String> {
        self.compare(&one.outputs[0], &other.outputs[0], 2.0)
    }

    fn compare(&self, actual: &[u8], expected: &[u8], bounds: f64) -> Result<(), String> {
        let element = self.element;
        let close = |actual, expected| {
            let (actual, expected) = (element.as_float(actual)?, element.as_float(expected)?);
            let limit = self.bound?.limit(expected);
            Some(
                (actual - expected).abs() <= limit * bounds || actual.is_nan() && expected.is_nan(),
            )
        };
        let wrong: Vec<_> = (actual
            .chunks(element.size)
            .zip(expected.chunks(element.size))
            .enumerate())
        .filter(|&(_, (actual, expected))| {
            actual != expected && close(actual, expected) != Some(true)
        })
        .map(|(index, (actual, expected))| {
            format!("  [{index}] is {}, not {}", element.show(actual), element.show(expected))
        })
        .collect();
        match wrong.len() {
            0 => Ok(()),
            count => Err(format!("{count} outputs differ:\n{}", wrong[..count.min(8)].join("\n"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(case: &Case, output: f32) -> Result<(), String> {
        case.judge(&Reply { outputs: vec![output.bytes().into()], printed: String::new() })
    }

    #[test]
    fn only_a_declared_bound_forgives_a_difference() {
        let exact = Case::expecting(&[0f32]);
        assert_eq!(judge(&exact, 0.0), Ok(()));
        assert_eq!(
            judge(&exact, -0.0).unwrap_err(),
            "1 outputs differ:\n  [0] is -0 (0x80000000), not 0 (0x0)"
        );
        let near = Case::expecting(&[8f32]).within(Bound::Relative(0.125));
        assert_eq!(judge(&near, 9.0), Ok(()));
        assert!(judge(&near, 9.5).is_err() && judge(&near, f32::NAN).is_err());
    }
}
