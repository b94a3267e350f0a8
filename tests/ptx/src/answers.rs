//! Runs a case with a chosen code generator, and with an answer to one of its faults switched off.

use std::fs;

use launcher::Request;
use test_support::carmine;

use crate::{Case, Gpu};

/// One host thread runs the blocks in their order, so a stale value is certain.
const EXACT: [(&str, &str); 2] =
    [("CARMINE_EMULATOR_THREADS", "1"), ("CARMINE_EMULATOR_PATIENCE", "1")];

/// How the case fares on an emulated `target`, when it is compiled with these `settings`.
/// With `allows_sgpr_hazard`, LLVM 19 can be tried on RDNA 4 for its other faults.
pub fn verdict_with(
    settings: &[(&str, &str)],
    allows_sgpr_hazard: bool,
    (name, ptx, case): (&str, &str, &Case),
    target: &str,
) -> Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("case.ptx"), ptx).unwrap();
    let mut compile = carmine();
    compile.current_dir(&folder).envs(settings.iter().copied());
    compile.args(["compile", "case.ptx", "--arch", target, "-o", "case.hsaco"]);
    let compiled = compile.output().unwrap();
    if !compiled.status.success() {
        return Err(String::from_utf8_lossy(&compiled.stderr).into());
    }
    let image = fs::read(folder.path().join("case.hsaco")).unwrap().into();
    let gpu = match allows_sgpr_hazard {
        true => Gpu::emulated(
            target,
            const { &[EXACT[0], EXACT[1], ("CARMINE_EMULATOR_ALLOW", "sgpr-hazard")] },
        ),
        false => Gpu::emulated(target, &EXACT),
    };
    case.judge(&gpu.run_code(&Request { image, launches: vec![case.launch(name)] })?)
}
