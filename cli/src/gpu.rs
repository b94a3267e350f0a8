//! Which GPU a command is for when `--arch` does not say.

use std::env;
use std::ffi::{CStr, c_int};

use anyhow::{Context, Result, ensure};
use install::Install;
use libloading::Library;
use targets::TargetId;

use crate::Usage;

/// HIP's `hipDeviceProp_tR0600`, which is the same in HIP 6 and 7.
#[repr(C, align(8))]
struct DeviceProperties {
    before: [u8; 1160],
    gcn_arch_name: [u8; 256],
    after: [u8; 56],
}

/// The target chosen, else the one detected.
pub fn chosen_or_detected(chosen: Option<TargetId>) -> Result<TargetId> {
    let advice = "no AMD GPU was found; name a target, as in `--arch gfx1100` (`carmine targets` lists them)";
    match chosen {
        Some(target) => Ok(target),
        None => Ok(detect()?.ok_or(Usage(advice.into()))?),
    }
}

/// The `gcnArchName` of HIP's first GPU: the emulated one if `CARMINE_EMULATE` is set.
pub fn detect() -> Result<Option<TargetId>> {
    let install = Install::locate()?;
    let libraries = match env::var("CARMINE_EMULATE").ok().filter(|target| !target.is_empty()) {
        Some(target) => {
            target.parse::<TargetId>().context("CARMINE_EMULATE")?;
            vec![install.emulator()?, install.pinned_hip()?]
        }
        None if install::has_amd_gpu() => vec![install.hip()?],
        None => return Ok(None),
    };
    let mut hip = None;
    for path in libraries {
        // SAFETY: their initialisers have no preconditions. They start threads, so they stay loaded.
        hip = Some(&*Box::leak(Box::new(unsafe { Library::new(path) }?)));
    }
    hip.map(arch_name).transpose()
}

fn arch_name(hip: &Library) -> Result<TargetId> {
    let mut properties = DeviceProperties { before: [0; _], gcn_arch_name: [0; _], after: [0; _] };
    // SAFETY: this is the function's signature, and the struct has the size that it writes.
    let status = unsafe {
        type Get = unsafe extern "C" fn(*mut DeviceProperties, c_int) -> c_int;
        hip.get::<Get>(b"hipGetDevicePropertiesR0600")?(&mut properties, 0)
    };
    ensure!(status == 0, "HIP cannot use the GPU (error {status}); `carmine doctor` may say why");
    Ok(CStr::from_bytes_until_nul(&properties.gcn_arch_name)?.to_str()?.parse()?)
}
