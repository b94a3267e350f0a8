//! Turns cases into the checks of `carmine selftest`.

use launcher::{DYNAMIC_SHARED_BYTES, Launch};
use selftest::Expected;

/// The families in which a fault may show only now and then.
const RACY: [&str; 4] = ["barrier", "memory", "quirks", "warp"];

/// A launch as a check has it.
pub fn selftest_launch(launch: Launch, output: Expected) -> selftest::Launch {
    let is_on_host = launch.is_on_host();
    let Launch { kernel, grid, block, input, .. } = launch;
    let (input, shared_bytes) = (input.into_vec(), DYNAMIC_SHARED_BYTES);
    selftest::Launch { kernel, grid, block, shared_bytes, is_on_host, input, output }
}

/// The group of the cases in a module such as `ptx::warp`, and whether they are racy.
pub fn group(module: &str) -> (&'static str, bool) {
    match module.split("::").nth(1).unwrap_or_default() {
        "quirks" => ("hazards and faults of LLVM", true),
        family if RACY.contains(&family) => ("ordering and waiting", true),
        _ => ("conformance", false),
    }
}
