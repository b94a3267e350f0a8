//! Carmine's `libcuda`, called as a program would call it.

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::null;

use ::selftest::Launch;
use anyhow::{Context, Result, bail, ensure};
use install::Install;
use libloading::Library;

use crate::foreign::call;

/// Follows each buffer, to show a write past its end.
const GUARD: [u8; 64] = [0xa5; 64];

/// It starts threads, so it is never unloaded. Handles and addresses are `usize`.
pub struct Driver(&'static Library);

impl Driver {
    pub fn open(install: &Install) -> Result<Driver> {
        // SAFETY: its initialisers have no preconditions.
        let library = unsafe { Library::new(install.library_dir()?.join("libcuda.so.1")) }?;
        let driver = Driver(Box::leak(Box::new(library)));
        call!(driver, cuInit(0 => u32))?;
        call!(driver, cuCtxCreate_v2(&mut 0 => *mut usize, 0 => u32, 0 => i32))?;
        Ok(driver)
    }

    fn check(&self, function: &str, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        let mut name = null();
        // SAFETY: this is the function's signature, and it gives a static string or null.
        unsafe {
            type ErrorName = unsafe extern "C" fn(c_int, *mut *const c_char) -> u32;
            self.0.get::<ErrorName>(b"cuGetErrorName")?(status, &mut name);
            ensure!(!name.is_null(), "{function} failed with error {status}");
            bail!("{function} failed with {}", CStr::from_ptr(name).to_string_lossy())
        }
    }

    pub fn device_name(&self) -> Result<String> {
        let mut name = [0; 256];
        call!(self, cuDeviceGetName(name.as_mut_ptr() => *mut u8, 256 => i32, 0 => i32))?;
        Ok(CStr::from_bytes_until_nul(&name)?.to_string_lossy().into())
    }

    /// The module stays loaded until the process ends.
    pub fn load(&self, ptx: &str) -> Result<Module<'_>> {
        let (mut handle, ptx) = (0, CString::new(ptx)?);
        call!(self, cuModuleLoadData(&mut handle => *mut usize, ptx.as_ptr() => *const c_char))?;
        Ok(Module { driver: self, handle })
    }

    fn upload(&self, bytes: &[u8], on_host: bool) -> Result<usize> {
        let (mut address, bytes) = (0, [bytes, &GUARD].concat());
        match on_host {
            true => {
                call!(self, cuMemAllocHost_v2(&mut address => *mut usize, bytes.len() => usize))
            }
            false => call!(self, cuMemAlloc_v2(&mut address => *mut usize, bytes.len() => usize)),
        }?;
        call!(self, cuMemcpy(address => usize, bytes.as_ptr() => *const u8, bytes.len() => usize))?;
        Ok(address)
    }

    fn free(&self, address: usize, on_host: bool) -> Result<()> {
        match on_host {
            true => call!(self, cuMemFreeHost(address => usize)),
            false => call!(self, cuMemFree_v2(address => usize)),
        }
    }
}

pub struct Module<'d> {
    driver: &'d Driver,
    handle: usize,
}

impl Module<'_> {
    /// Runs a kernel to its end, and gives its output.
    pub fn run(&self, launch: &Launch) -> Result<Vec<u8>> {
        self.try_run(launch).with_context(|| format!("kernel {}", launch.kernel))
    }

    fn try_run(&self, launch: &Launch) -> Result<Vec<u8>> {
        let (driver, size, on_host) = (self.driver, launch.output.bytes.len(), launch.is_on_host);
        let (mut kernel, name) = (0, CString::new(&*launch.kernel)?);
        call!(driver, cuModuleGetFunction(&mut kernel => *mut usize, self.handle => usize, name.as_ptr() => *const c_char))?;
        let buffers =
            [driver.upload(&launch.input, on_host)?, driver.upload(&vec![0; size], on_host)?];
        let arguments = buffers.each_ref().map(std::ptr::from_ref);
        let ([gx, gy, gz], [bx, by, bz]) = (launch.grid, launch.block);
        call!(driver, cuLaunchKernel(
            kernel => usize, gx => u32, gy => u32, gz => u32, bx => u32, by => u32, bz => u32,
            launch.shared_bytes => u32, 0 => usize, arguments.as_ptr() => *const *const usize, 0 => usize
        ))?;
        call!(driver, cuCtxSynchronize())?;
        let mut output = vec![0; size + GUARD.len()];
        call!(driver, cuMemcpy(output.as_mut_ptr() => *mut u8, buffers[1] => usize, output.len() => usize))?;
        buffers.into_iter().try_for_each(|buffer| driver.free(buffer, on_host))?;
        ensure!(output.split_off(size) == GUARD, "it wrote past its output");
        Ok(output)
    }
}
