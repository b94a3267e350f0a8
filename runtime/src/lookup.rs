//! Finding entry points by name and version.

use std::ffi::CString;

use cuda_abi::{Address, Error, Out, Result, Text, exports, file_of};

use crate::driver;

const CU_GET_PROC_ADDRESS_LEGACY_STREAM: u64 = 1;
const CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM: u64 = 2;
const CU_GET_PROC_ADDRESS_SUCCESS: u32 = 0;
const CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND: u32 = 1;

/// A line for each function whose signature or meaning has changed: its name, then the CUDA
/// versions that brought its `_v2`, its `_v3` and so on.
const REVISIONS: &str = include_str!("../revisions.txt");

fn symbol_for(name: &str, version: i32) -> String {
    let row = REVISIONS.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    let since = row.into_iter().flat_map(str::split_whitespace).flat_map(str::parse::<i32>);
    match since.filter(|&since| since <= version).count() {
        0 => name.into(),
        revisions => format!("{name}_v{}", revisions + 1),
    }
}

fn exported(symbol: &str) -> Option<Address> {
    let own = file_of(exported as *const () as Address)?;
    let symbol = CString::new(symbol).ok()?;
    // SAFETY: both are C strings, and this library is loaded for good.
    let address = unsafe {
        libc::dlsym(
            libc::dlopen(own.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD),
            symbol.as_ptr(),
        )
    } as Address;
    // `dlsym` also searches the libraries that we depend on.
    (file_of(address) == Some(own)).then_some(address)
}

exports!(
    fn cuGetProcAddress_v2(
        name: Text,
        out: Out<Address>,
        version: i32,
        flags: u64,
        status: Out<u32>,
    ) -> Result {
        let per_thread = match flags {
            0 | CU_GET_PROC_ADDRESS_LEGACY_STREAM => false,
            CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM => true,
            _ => return Err(Error::INVALID_VALUE),
        };
        Error::INVALID_VALUE.when(version > driver::version()?)?;
        let symbol = symbol_for(&name.get()?.to_string_lossy(), version);
        let suffixes: &[&str] = if per_thread { &["_ptsz", "_ptds", ""] } else { &[""] };
        let address = suffixes.iter().find_map(|suffix| exported(&format!("{symbol}{suffix}")));
        status.offer(
            address.map_or(CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND, |_| CU_GET_PROC_ADDRESS_SUCCESS),
        );
        out.set(address.unwrap_or(0))
    }

    fn cuGetProcAddress(name: Text, out: Out<Address>, version: i32, flags: u64) -> Result {
        cuGetProcAddress_v2(name, out, version, flags, Out::NULL)?;
        Error::NOT_FOUND.when(out.get()? == 0)
    }
);
