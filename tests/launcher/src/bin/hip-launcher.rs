//! Runs code objects through hip-runtime-sys.

use std::ffi::{CStr, CString};
use std::ptr::null_mut;

use anyhow::{Result, ensure};
use hip_runtime_sys::*;
use launcher::{DYNAMIC_SHARED_BYTES, Driver, Launch};

macro_rules! call {
    ($function:ident($($argument:expr),*)) => {{
        // SAFETY: every pointer passed is a live local or slice of the size given, or HIP's own.
        let status = unsafe { $function($($argument),*) };
        ensure!(status == hipError_t::hipSuccess, "{}: {status:?}", stringify!($function));
    }};
}

struct Hip;

impl Driver for Hip {
    type Module = hipModule_t;

    fn device_name(&self) -> Result<String> {
        let mut name = [0u8; 256];
        call!(hipDeviceGetName(name.as_mut_ptr().cast(), 256, 0));
        Ok(CStr::from_bytes_until_nul(&name)?.to_string_lossy().into())
    }

    fn load(&self, image: &[u8]) -> Result<hipModule_t> {
        let mut module = null_mut();
        call!(hipModuleLoadData(&mut module, image.as_ptr().cast()));
        Ok(module)
    }

    fn unload(&self, module: hipModule_t) -> Result<()> {
        call!(hipModuleUnload(module));
        Ok(())
    }

    fn upload(&self, bytes: &[u8], on_host: bool) -> Result<u64> {
        let mut address = null_mut();
        match on_host {
            true => call!(hipHostMalloc(&mut address, bytes.len(), hipHostMallocCoherent)),
            false => call!(hipMalloc(&mut address, bytes.len())),
        }
        call!(hipMemcpy(
            address,
            bytes.as_ptr().cast(),
            bytes.len(),
            hipMemcpyKind::hipMemcpyDefault
        ));
        Ok(address as u64)
    }

    fn download(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        call!(hipMemcpy(
            bytes.as_mut_ptr().cast(),
            address as _,
            bytes.len(),
            hipMemcpyKind::hipMemcpyDefault
        ));
        Ok(())
    }

    fn free(&self, address: u64, on_host: bool) -> Result<()> {
        match on_host {
            true => call!(hipHostFree(address as _)),
            false => call!(hipFree(address as _)),
        }
        Ok(())
    }

    fn launch(&self, module: &hipModule_t, launch: &Launch, mut pointers: [u64; 2]) -> Result<()> {
        let (mut kernel, name) = (null_mut(), CString::new(&*launch.kernel)?);
        call!(hipModuleGetFunction(&mut kernel, *module, name.as_ptr()));
        let mut parameters = pointers.each_mut().map(|pointer| std::ptr::from_mut(pointer).cast());
        let ([gx, gy, gz], [bx, by, bz]) = (launch.grid, launch.block);
        let (shared, parameters, none) =
            (DYNAMIC_SHARED_BYTES, parameters.as_mut_ptr(), null_mut());
        call!(hipModuleLaunchKernel(
            kernel,
            gx,
            gy,
            gz,
            bx,
            by,
            bz,
            shared,
            null_mut(),
            parameters,
            none
        ));
        call!(hipDeviceSynchronize());
        Ok(())
    }
}

fn main() -> Result<()> {
    call!(hipInit(0));
    launcher::serve(&Hip)
}
