//! cuBLAS's statuses, and its version.

use std::ffi::{CStr, c_char};
use std::fmt::Debug;

use cuda_abi::{Address, Error, Out, exports, symbol};

/// A `cublasStatus_t` other than success.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Status {
    NotInitialized = 1,
    AllocFailed = 3,
    InvalidValue = 7,
    ExecutionFailed = 13,
    InternalError = 14,
    NotSupported = 15,
}

pub type Result<T = ()> = std::result::Result<T, Status>;

/// The version of the interface: major, minor and patch.
const VERSION: [i32; 3] = if cfg!(cuda13) { [13, 2, 0] } else { [12, 9, 1] };

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        match error {
            Error::INVALID_VALUE => Self::InvalidValue,
            Error::OUT_OF_MEMORY => Self::AllocFailed,
            Error::NOT_INITIALIZED | Error::DEINITIALIZED | Error::NO_DEVICE => {
                Self::NotInitialized
            }
            _ => Self::ExecutionFailed,
        }
    }
}

/// Fails with `CUBLAS_STATUS_INVALID_VALUE` unless the arguments are `valid`.
pub fn require(valid: bool) -> Result {
    if valid { Ok(()) } else { Err(Status::InvalidValue) }
}

/// Every entry point that returns a status goes through here.
pub fn enter(name: &str, arguments: &[&dyn Debug], body: &mut dyn FnMut() -> Result) -> u32 {
    let result = cuda_abi::guard(body).unwrap_or(Err(Status::InternalError));
    tracing::trace!("{name}{arguments:x?} = {result:?}");
    result.err().map_or(0, |status| status as u32)
}

pub fn refusal(_name: &str) -> u32 {
    Status::NotSupported as u32
}

fn name(status: u32) -> &'static CStr {
    match status {
        0 => c"CUBLAS_STATUS_SUCCESS",
        1 => c"CUBLAS_STATUS_NOT_INITIALIZED",
        3 => c"CUBLAS_STATUS_ALLOC_FAILED",
        7 => c"CUBLAS_STATUS_INVALID_VALUE",
        8 => c"CUBLAS_STATUS_ARCH_MISMATCH",
        11 => c"CUBLAS_STATUS_MAPPING_ERROR",
        13 => c"CUBLAS_STATUS_EXECUTION_FAILED",
        14 => c"CUBLAS_STATUS_INTERNAL_ERROR",
        15 => c"CUBLAS_STATUS_NOT_SUPPORTED",
        16 => c"CUBLAS_STATUS_LICENSE_ERROR",
        _ => c"<unknown>",
    }
}

symbol!(cublasGetStatusName(status: u32) -> *const c_char { name(status).as_ptr() });
symbol!(cublasGetStatusString(status: u32) -> *const c_char { name(status).as_ptr() });

exports!(
    fn cublasGetVersion_v2(_handle: Address, version: Out<i32>) -> Result {
        Ok(version.set(VERSION[0] * 10000 + VERSION[1] * 100 + VERSION[2])?)
    }

    fn cublasGetProperty(part: u32, value: Out<i32>) -> Result {
        Ok(value.set(*VERSION.get(part as usize).ok_or(Status::InvalidValue)?)?)
    }
);
