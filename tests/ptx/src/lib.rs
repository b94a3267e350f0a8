//! The harness of the conformance suite: runs a kernel through HIP and through the CUDA driver API.
//!
//! `CARMINE_TEST_TARGETS=gfx942,gfx1100` narrows the emulated GPUs that cases run on, and `none`
//! leaves only the interpreter.
#![allow(clippy::panic, clippy::unwrap_used, reason = "a panic is how a test fails")]

mod answers;
mod case;
mod child;
mod export;
mod gpu;
mod interpreted;
pub mod recorded;
mod suite;

pub use answers::verdict_with;
pub use case::{Bound, Case, Scalar};
pub use export::selftest_launch;
pub use gpu::{Gpu, code_object};
pub use interpreted::{interpret, sanitize};
pub use launcher::{Launch, Reply, Request};
#[doc(hidden)]
pub use paste::paste;
pub use suite::{Conformance, assert_compiles, assert_valid};

/// Declares the tests of the kernel `NAME(input, output)` in `NAME.ptx`, beside the calling file.
///
/// `NAME_hip` runs our code object through HIP. `NAME_cuda` gives the PTX text to the CUDA driver,
/// and compares the two outputs; with no NVIDIA GPU it compares the interpreter's too.
/// `NAME_interpreter` runs it there in several orders of threads. All check the expected values.
///
/// | form | runs |
/// |---|---|
/// | `test_ptx!(add, [1u64], [2u64])` | one thread, with this input and expected output |
/// | `test_ptx!(sin, [0f32], [0f32], Bound::Absolute(1e-6))` | the same, within the manual's error bound |
/// | `test_ptx!(vote, Case::threads(64, ...))` | any [`Case`] |
/// | `test_ptx!(func_ptr)` | nothing: it must compile and link |
/// | `test_ptx!(extern_func, undefined "f")` | nothing: it must compile, and linking must name `f` |
#[macro_export]
macro_rules! test_ptx {
    ($name:ident $(, undefined $symbol:literal)?) => {
        $crate::paste! {
            #[test]
            fn [<$name _compiles>]() {
                let ptx = include_str!(concat!(stringify!($name), ".ptx"));
                $crate::assert_compiles(stringify!($name), ptx, &[$($symbol)?]);
            }
        }
    };
    ($name:ident, $input:expr, $output:expr $(, $bound:expr)?) => {
        $crate::test_ptx!($name, $crate::Case::expecting(&$output).input(&$input)$(.within($bound))?);
    };
    ($name:ident, $case:expr) => {
        $crate::paste! {
            static [<$name:upper _CASE>]: std::sync::LazyLock<$crate::Conformance> =
                std::sync::LazyLock::new(|| {
                    let ptx = include_str!(concat!(stringify!($name), ".ptx"));
                    $crate::Conformance::new(stringify!($name), ptx, $case)
                });

            #[test]
            fn [<$name _hip>]() {
                if ![<$name:upper _CASE>].export(module_path!()) {
                    [<$name:upper _CASE>].through_hip();
                }
            }

            #[test]
            fn [<$name _cuda>]() {
                [<$name:upper _CASE>].through_cuda();
            }

            #[test]
            fn [<$name _interpreter>]() {
                [<$name:upper _CASE>].on_interpreter();
            }
        }
    };
}
