//! The part of `amd_comgr.h` (version 2) that Carmine calls.

use std::ffi::{c_char, c_int, c_void};
use std::path::Path;

use libloading::Library;

use crate::Error;

pub type Status = c_int;

/// Any of comgr's opaque objects: each is a struct of one 64-bit handle.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Handle(u64);

#[repr(C)]
#[derive(Clone, Copy)]
pub enum DataKind {
    Source = 1,
    Log = 5,
    Bitcode = 6,
    Relocatable = 7,
    Executable = 8,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub enum Action {
    BitcodeToRelocatable = 6,
    BitcodeToAssembly = 7,
    LinkExecutable = 9,
    Assemble = 10,
}

/// The numbers above are those of this major version; version 3 changed them.
const MAJOR_VERSION: usize = 2;

type ReadMemory = unsafe extern "C" fn(u64, *mut c_char, u64, *mut c_void) -> u64;
type PrintInstruction = unsafe extern "C" fn(*const c_char, *mut c_void);
type PrintAddress = unsafe extern "C" fn(u64, *mut c_void);

macro_rules! api {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        /// The entry points, without their `amd_comgr_` prefix.
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Api {
            fn resolve(library: &Library) -> Result<Api, libloading::Error> {
                // SAFETY: the signatures are those of the header.
                unsafe {
                    Ok(Api {
                        $($name: *library.get(concat!("amd_comgr_", stringify!($name)).as_bytes())?,)*
                    })
                }
            }
        }
    };
}

api! {
    get_version(*mut usize, *mut usize);
    create_data(DataKind, *mut Handle) -> Status;
    release_data(Handle) -> Status;
    set_data(Handle, usize, *const u8) -> Status;
    set_data_name(Handle, *const c_char) -> Status;
    get_data(Handle, *mut usize, *mut u8) -> Status;
    create_data_set(*mut Handle) -> Status;
    destroy_data_set(Handle) -> Status;
    data_set_add(Handle, Handle) -> Status;
    action_data_get_data(Handle, DataKind, usize, *mut Handle) -> Status;
    create_action_info(*mut Handle) -> Status;
    destroy_action_info(Handle) -> Status;
    action_info_set_isa_name(Handle, *const c_char) -> Status;
    action_info_set_option_list(Handle, *const *const c_char, usize) -> Status;
    action_info_set_logging(Handle, bool) -> Status;
    do_action(Action, Handle, Handle, Handle) -> Status;
    create_disassembly_info(*const c_char, ReadMemory, PrintInstruction, PrintAddress, *mut Handle) -> Status;
    destroy_disassembly_info(Handle) -> Status;
    disassemble_instruction(Handle, u64, *mut c_void, *mut u64) -> Status;
}

impl Api {
    /// Loads the library for the rest of the process's life: LLVM does not survive being unloaded.
    pub fn open(path: &Path) -> Result<(&'static Api, (usize, usize)), Error> {
        let failed = |error: libloading::Error| Error::Load(error.to_string());
        // SAFETY: comgr's initialisers have no preconditions.
        let library = Box::leak(Box::new(unsafe { Library::new(path) }.map_err(failed)?));
        let api = Api::resolve(library).map_err(failed)?;
        let (mut major, mut minor) = (0, 0);
        // SAFETY: both pointers are valid for a write.
        unsafe { (api.get_version)(&mut major, &mut minor) };
        if major != MAJOR_VERSION {
            let path = path.display();
            return Err(Error::Load(format!("{path} is version {major}, not {MAJOR_VERSION}")));
        }
        Ok((Box::leak(Box::new(api)), (major, minor)))
    }
}

/// A handle that is released when dropped.
pub struct Owned {
    pub handle: Handle,
    release: unsafe extern "C" fn(Handle) -> Status,
}

impl Owned {
    /// Takes the handle that `create` writes.
    ///
    /// # Safety
    /// `release` must be the function that frees what `create` makes.
    pub unsafe fn new(
        create: impl FnOnce(*mut Handle) -> Status,
        release: unsafe extern "C" fn(Handle) -> Status,
    ) -> Result<Owned, Error> {
        let mut handle = Handle::default();
        check(create(&mut handle))?;
        Ok(Owned { handle, release })
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: promised to `new`.
        unsafe { (self.release)(self.handle) };
    }
}

pub fn check(status: Status) -> Result<(), Error> {
    if status == 0 { Ok(()) } else { Err(Error::Status(status)) }
}
