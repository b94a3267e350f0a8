//! NVML's queries of devices and memory. `libnvidia-ml.so.1` is another name of this library.
//!
//! NVML numbers all of the machine's GPUs, whatever `CUDA_VISIBLE_DEVICES` says. Counting them does
//! not start the driver, since programs do that before they fork.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use cuda_abi::{Error, Out, Text};
use jit::settings;
use targets::TargetId;

use crate::device::{Device, parse_pci_address};
use crate::{driver, hip};

const NVML_SUCCESS: u32 = 0;
const NVML_ERROR_UNINITIALIZED: u32 = 1;
const NVML_ERROR_INVALID_ARGUMENT: u32 = 2;
pub const NVML_ERROR_NOT_SUPPORTED: u32 = 3;
const NVML_ERROR_NO_PERMISSION: u32 = 4;
const NVML_ERROR_NOT_FOUND: u32 = 6;
const NVML_ERROR_INSUFFICIENT_SIZE: u32 = 7;
const NVML_ERROR_DRIVER_NOT_LOADED: u32 = 9;
const NVML_ERROR_ARGUMENT_VERSION_MISMATCH: u32 = 25;
const NVML_ERROR_UNKNOWN: u32 = 999;

/// With these, HIP numbers the GPUs in a way that a program cannot know of.
const AMD_SELECTORS: [&str; 3] =
    ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"];

/// The calls of `nvmlInit` that no `nvmlShutdown` has ended.
static USERS: AtomicU32 = AtomicU32::new(0);

struct Failure(u32);
type Result<T = ()> = std::result::Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let is_argument = error == Error::INVALID_VALUE;
        Self(if is_argument { NVML_ERROR_INVALID_ARGUMENT } else { NVML_ERROR_UNKNOWN })
    }
}

fn require(condition: bool, otherwise: u32) -> Result {
    if condition { Ok(()) } else { Err(Failure(otherwise)) }
}

fn start() -> Result {
    let models = settings::gpu_models();
    let is_usable = !models.is_empty()
        && models.iter().all(|model| model.parse::<TargetId>().is_ok())
        && AMD_SELECTORS.iter().all(|name| std::env::var_os(name).is_none());
    require(is_usable, NVML_ERROR_DRIVER_NOT_LOADED)?;
    USERS.fetch_add(1, Relaxed);
    Ok(())
}

/// A GPU's index plus one, so that no handle is null.
#[repr(transparent)]
#[derive(Clone, Copy)]
struct Gpu(usize);

impl Gpu {
    fn count() -> Result<usize> {
        require(USERS.load(Relaxed) > 0, NVML_ERROR_UNINITIALIZED)?;
        Ok(settings::gpu_models().len())
    }

    fn index(self) -> Result<usize> {
        require((1..=Self::count()?).contains(&self.0), NVML_ERROR_INVALID_ARGUMENT)
            .map(|()| self.0 - 1)
    }

    /// The driver's device. Nothing can be asked of one that is hidden from it.
    fn device(self) -> Result<&'static Device> {
        let index = self.index()?;
        let number = match std::env::var("CUDA_VISIBLE_DEVICES") {
            Ok(list) => {
                let mut visible =
                    list.split(',').map_while(|item| item.trim().parse::<usize>().ok());
                visible.position(|it| it == index).ok_or(Failure(NVML_ERROR_NO_PERMISSION))?
            }
            Err(_) => index,
        };
        driver::cuInit(0)?;
        Ok(Device::of_hip(number as i32)?)
    }

    fn find(is_wanted: impl Fn(Self) -> Result<bool>) -> Result<Self> {
        let mut all = (1..=Self::count()?).map(Self);
        all.find(|&gpu| is_wanted(gpu).unwrap_or(false)).ok_or(Failure(NVML_ERROR_NOT_FOUND))
    }

    fn uuid(self) -> Result<String> {
        let digits = format!("{:032x}", u128::from_be_bytes(self.device()?.uuid()));
        Ok(format!(
            "GPU-{}",
            [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &digits[part]).join("-")
        ))
    }

    /// Its total, free and used bytes.
    fn memory(self) -> Result<[u64; 3]> {
        self.device()?.select()?;
        let mut total = 0;
        let free: usize = hip::call!(hipMemGetInfo(_, &raw mut total))?;
        Ok([total, free, total.saturating_sub(free)].map(|bytes| bytes as u64))
    }
}

fn give_text(out: Out<u8>, capacity: u32, text: &[u8]) -> Result {
    require(text.len() < capacity as usize, NVML_ERROR_INSUFFICIENT_SIZE)?;
    Ok(out.set_text(capacity as usize, text).map(drop)?)
}

/// `nvmlMemory_v2_t`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Memory {
    version: u32,
    total: u64,
    reserved: u64,
    free: u64,
    used: u64,
}

/// Exports each body under each of its names.
macro_rules! nvml_exports {
    ($($($name:ident)|+: $parameters:tt $body:block)*) => {$($(
        nvml_exports!(@one $name $parameters $body);
    )+)*};
    (@one $name:ident ($($parameter:ident: $type:ty),*) $body:block) => {
        cuda_abi::symbol!($name($($parameter: $type),*) -> u32 {
            let result: Option<Result> = cuda_abi::guard(&mut || $body);
            result.map_or(NVML_ERROR_UNKNOWN, |it| it.map_or_else(|it| it.0, |()| NVML_SUCCESS))
        });
    };
}

nvml_exports! {
    nvmlInit | nvmlInit_v2: () { start() }
    nvmlInitWithFlags: (_flags: u32) { start() }
    nvmlShutdown: () {
        let left = USERS.fetch_update(Relaxed, Relaxed, |users| users.checked_sub(1));
        require(left.is_ok(), NVML_ERROR_UNINITIALIZED)
    }
    nvmlSystemGetCudaDriverVersion | nvmlSystemGetCudaDriverVersion_v2: (out: Out<i32>) {
        Ok(out.set(driver::version()?)?)
    }
    nvmlDeviceGetCount | nvmlDeviceGetCount_v2: (out: Out<u32>) { Ok(out.set(Gpu::count()? as u32)?) }
    nvmlDeviceGetHandleByIndex | nvmlDeviceGetHandleByIndex_v2: (index: u32, out: Out<Gpu>) {
        let gpu = Gpu(index as usize + 1);
        gpu.index()?;
        Ok(out.set(gpu)?)
    }
    nvmlDeviceGetHandleByUUID: (uuid: Text, out: Out<Gpu>) {
        let wanted = uuid.get()?.to_string_lossy();
        Ok(out.set(Gpu::find(|gpu| Ok(gpu.uuid()? == wanted))?)?)
    }
    nvmlDeviceGetHandleByPciBusId | nvmlDeviceGetHandleByPciBusId_v2: (id: Text, out: Out<Gpu>) {
        let wanted = parse_pci_address(&id.get()?.to_string_lossy()).ok_or(Error::INVALID_VALUE)?;
        Ok(out.set(Gpu::find(|gpu| Ok(gpu.device()?.pci_address()? == wanted))?)?)
    }
    nvmlDeviceGetIndex: (gpu: Gpu, out: Out<u32>) { Ok(out.set(gpu.index()? as u32)?) }
    nvmlDeviceGetUUID: (gpu: Gpu, out: Out<u8>, capacity: u32) { give_text(out, capacity, gpu.uuid()?.as_bytes()) }
    nvmlDeviceGetName: (gpu: Gpu, out: Out<u8>, capacity: u32) { give_text(out, capacity, gpu.device()?.name().to_bytes()) }
    nvmlDeviceGetCudaComputeCapability: (gpu: Gpu, major: Out<u32>, minor: Out<u32>) {
        gpu.index()?;
        let capability = settings::compute_capability().map_err(|_| Failure(NVML_ERROR_UNKNOWN))?;
        Ok(major.set(capability.0).and(minor.set(capability.1))?)
    }
    nvmlDeviceGetMemoryInfo: (gpu: Gpu, out: Out<[u64; 3]>) { Ok(out.set(gpu.memory()?)?) }
    nvmlDeviceGetMemoryInfo_v2: (gpu: Gpu, out: Out<Memory>) {
        let version = size_of::<Memory>() as u32 | 2 << 24;
        require(out.get()?.version == version, NVML_ERROR_ARGUMENT_VERSION_MISMATCH)?;
        let [total, free, used] = gpu.memory()?;
        Ok(out.set(Memory { version, total, reserved: 0, free, used })?)
    }
}

cuda_abi::symbol!(nvmlErrorString(code: u32) -> *const c_char {
    let text: &CStr = match code {
        NVML_SUCCESS => c"no error",
        NVML_ERROR_UNINITIALIZED => c"nvmlInit has not been called",
        NVML_ERROR_INVALID_ARGUMENT => c"an argument is not valid",
        NVML_ERROR_NOT_SUPPORTED => c"Carmine does not have this query",
        NVML_ERROR_NO_PERMISSION => c"CUDA_VISIBLE_DEVICES hides this GPU",
        NVML_ERROR_NOT_FOUND => c"there is no such GPU",
        NVML_ERROR_INSUFFICIENT_SIZE => c"the buffer is too small",
        NVML_ERROR_DRIVER_NOT_LOADED => c"there is no GPU, or the GPUs cannot be numbered as CUDA's are",
        NVML_ERROR_ARGUMENT_VERSION_MISMATCH => c"the structure is of another version",
        _ => c"unknown error",
    };
    text.as_ptr()
});
