//! The part of HSA's C interface that HIP imports. Numbers and layouts are those of `hsa.h` and
//! `hsa_ext_amd.h`. The caller is HIP, whose pointers are trusted.

mod agents;
mod code;
mod copies;
mod grants;
mod pools;
mod queues;
mod sharing;
mod signals;
mod virtual_memory;

use std::ffi::{c_char, c_void};
use std::num::NonZeroU32;

use targets::TargetId;

use crate::settings::{self, Settings};

/// An `hsa_status_t` other than success.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
struct Error(NonZeroU32);

/// Rust guarantees this the layout of `hsa_status_t`, with `Ok` as zero.
type Status = Result<(), Error>;

macro_rules! errors {
    ($($name:ident = $code:literal $text:literal,)*) => {
        impl Error {
            $(const $name: Error = Error(NonZeroU32::new($code).unwrap());)*
        }

        #[unsafe(no_mangle)]
        extern "C" fn hsa_status_string(status: u32, text: Out<*const c_char>) -> Status {
            text.set(match status {
                0 => c"success",
                $($code => $text,)*
                _ => c"the emulated GPU stopped a kernel",
            }.as_ptr())
        }
    };
}

errors! {
    UNSUPPORTED = 0x1000 c"not supported by the emulator",
    ARGUMENT = 0x1001 c"invalid argument",
    ALLOCATION = 0x1003 c"invalid allocation",
    AGENT = 0x1004 c"invalid agent",
    SIGNAL = 0x1006 c"invalid signal",
    RESOURCES = 0x1008 c"out of resources",
    NOT_INITIALIZED = 0x100b c"the emulator is not initialised",
    CODE_OBJECT = 0x1010 c"invalid code object",
    EXECUTABLE = 0x1011 c"invalid executable",
    SYMBOL_NAME = 0x1013 c"no such symbol",
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Error {
        match error.kind() {
            std::io::ErrorKind::InvalidInput => Error::ARGUMENT,
            _ => Error::RESOURCES,
        }
    }
}

/// A pointer through which the caller wants a result.
#[repr(transparent)]
struct Out<T>(*mut T);

impl<T> Out<T> {
    fn set(self, value: T) -> Status {
        if self.0.is_null() {
            return Err(Error::ARGUMENT);
        }
        // SAFETY: an `Out` only ever comes from the caller, who has room for the result.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }
}

/// The result of a query, whose type depends on the attribute asked for.
type Answer = Out<c_void>;

impl Answer {
    fn give<T>(self, value: T) -> Status {
        Out(self.0.cast()).set(value)
    }

    /// Gives text as a field of `length` bytes, padded with NULs.
    fn give_text(self, text: &str, length: usize) -> Status {
        let bytes = text.bytes().chain(std::iter::repeat(0)).take(length);
        bytes
            .enumerate()
            .try_for_each(|(at, byte)| Out(self.0.cast::<u8>().wrapping_add(at)).set(byte))
    }
}

/// The caller's array, whose length is another argument.
#[repr(transparent)]
struct Array<T>(*const T);

impl<T> Array<T> {
    fn of(&self, length: usize) -> &[T] {
        if self.0.is_null() {
            return &[];
        }
        // SAFETY: an `Array` only ever comes from the caller, with its length.
        unsafe { std::slice::from_raw_parts(self.0, length) }
    }
}

/// An `hsa_agent_t`: 1 is the CPU, and the GPUs follow.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
struct Agent(u64);

impl Agent {
    const CPU: Agent = Agent(1);

    fn of_device(device: usize) -> Agent {
        Agent(device as u64 + 2)
    }

    fn gpu(self) -> Result<(usize, TargetId), Error> {
        let device = self.0.wrapping_sub(2) as usize;
        Ok((device, *settings()?.devices.get(device).ok_or(Error::AGENT)?))
    }
}

fn settings() -> Result<&'static Settings, Error> {
    settings::get().map_err(|_| Error::NOT_INITIALIZED)
}

/// HIP binds every import when it is loaded, so even these must exist. No agent reports the
/// features that they belong to: images, graphics, exported handles, migrating memory, direct
/// access to files, and scratch that is held for a queue.
macro_rules! unsupported {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> Status {
            Err(Error::UNSUPPORTED)
        }
    )*};
}

unsupported! {
    hsa_amd_image_create hsa_ext_image_create hsa_ext_image_create_with_layout
    hsa_ext_image_data_get_info hsa_ext_image_destroy hsa_ext_image_export hsa_ext_image_import
    hsa_ext_sampler_create hsa_ext_sampler_create_v2 hsa_ext_sampler_destroy
    hsa_amd_interop_map_buffer hsa_amd_interop_unmap_buffer
    hsa_amd_vmem_export_shareable_handle hsa_amd_vmem_import_shareable_handle
    hsa_amd_portable_export_dmabuf hsa_amd_ais_file_read hsa_amd_ais_file_write
    hsa_amd_agent_set_async_scratch_limit
    hsa_amd_svm_attributes_get hsa_amd_svm_attributes_set hsa_amd_svm_prefetch_async
    hsa_executable_agent_global_variable_define hsa_system_get_major_extension_table
}

/// Requests that hold already: memory is coherent, packets are always timed, and queues have no
/// priorities or compute units to choose among. There is no log to turn on, and faults go to the
/// queue's callback, so there are no events of the system.
macro_rules! always_satisfied {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> Status {
            Ok(())
        }
    )*};
}

always_satisfied! {
    hsa_shut_down hsa_amd_coherency_set_type
    hsa_memory_register hsa_memory_deregister hsa_executable_freeze
    hsa_amd_profiling_async_copy_enable hsa_amd_profiling_set_profiler_enabled
    hsa_amd_queue_cu_set_mask hsa_amd_queue_set_priority
    hsa_amd_enable_logging hsa_amd_register_system_event_handler
}
