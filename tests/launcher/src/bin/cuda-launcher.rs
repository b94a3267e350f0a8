//! Runs PTX through cuda-driver-sys, on whichever `libcuda.so.1` the loader finds.
//!
//! `cuda-launcher record REQUESTS OUT` runs a folder of requests on an NVIDIA GPU and saves the outputs.
#![allow(clippy::print_stderr, reason = "a command-line program")]

use std::ffi::{CStr, CString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::ptr::null_mut;
use std::{env, fs};

use anyhow::{Result, bail, ensure};
use cuda_driver_sys::*;
use launcher::{DYNAMIC_SHARED_BYTES, Driver, Launch, Printed, Recorded, Recording};

macro_rules! call {
    ($function:ident($($argument:expr),*)) => {{
        // SAFETY: every pointer passed is a live local or slice of the size given, or the driver's own.
        let status = unsafe { $function($($argument),*) };
        ensure!(status == CUresult::CUDA_SUCCESS, "{}: {status:?}", stringify!($function));
    }};
}

struct Cuda(CUdevice);

impl Cuda {
    fn new() -> Result<Cuda> {
        let (mut device, mut context) = (0, null_mut());
        call!(cuInit(0));
        call!(cuDeviceGet(&mut device, 0));
        call!(cuCtxCreate_v2(&mut context, 0, device));
        Ok(Cuda(device))
    }
}

impl Driver for Cuda {
    type Module = CUmodule;

    fn device_name(&self) -> Result<String> {
        let mut name = [0u8; 256];
        call!(cuDeviceGetName(name.as_mut_ptr().cast(), 256, self.0));
        Ok(CStr::from_bytes_until_nul(&name)?.to_string_lossy().into())
    }

    fn load(&self, image: &[u8]) -> Result<CUmodule> {
        let mut module = null_mut();
        call!(cuModuleLoadData(&mut module, image.as_ptr().cast()));
        Ok(module)
    }

    fn unload(&self, module: CUmodule) -> Result<()> {
        call!(cuModuleUnload(module));
        Ok(())
    }

    fn upload(&self, bytes: &[u8], on_host: bool) -> Result<u64> {
        let mut address = 0;
        match on_host {
            true => call!(cuMemAllocHost_v2((&raw mut address).cast(), bytes.len())),
            false => call!(cuMemAlloc_v2(&mut address, bytes.len())),
        }
        call!(cuMemcpyHtoD_v2(address, bytes.as_ptr().cast(), bytes.len()));
        Ok(address)
    }

    fn download(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        call!(cuMemcpyDtoH_v2(bytes.as_mut_ptr().cast(), address, bytes.len()));
        Ok(())
    }

    fn free(&self, address: u64, on_host: bool) -> Result<()> {
        match on_host {
            true => call!(cuMemFreeHost(address as _)),
            false => call!(cuMemFree_v2(address)),
        }
        Ok(())
    }

    fn launch(&self, module: &CUmodule, launch: &Launch, mut pointers: [u64; 2]) -> Result<()> {
        let (mut kernel, name) = (null_mut(), CString::new(&*launch.kernel)?);
        call!(cuModuleGetFunction(&mut kernel, *module, name.as_ptr()));
        let mut parameters = pointers.each_mut().map(|pointer| std::ptr::from_mut(pointer).cast());
        let ([gx, gy, gz], [bx, by, bz]) = (launch.grid, launch.block);
        let (shared, parameters, none) =
            (DYNAMIC_SHARED_BYTES, parameters.as_mut_ptr(), null_mut());
        call!(cuLaunchKernel(kernel, gx, gy, gz, bx, by, bz, shared, null_mut(), parameters, none));
        call!(cuCtxSynchronize());
        Ok(())
    }
}

fn record(requests: &Path, out: &Path) -> Result<()> {
    let gpu = Cuda::new()?.device_name()?;
    let nvidia =
        ["NVIDIA", "Tesla", "Quadro", "GeForce"].iter().any(|brand| gpu.starts_with(brand));
    ensure!(nvidia, "recordings come only from NVIDIA's GPUs, and this is `{gpu}`");
    let mut version = 0;
    call!(cuDriverGetVersion(&mut version));
    let release = fs::read_to_string("/sys/module/nvidia/version").unwrap_or_default();
    let driver = format!("CUDA {}.{} {release}", version / 1000, version % 1000 / 10).trim().into();
    let mut recording = Recording { gpu, driver, replies: Default::default() };
    for entry in fs::read_dir(requests)? {
        let entry = entry?;
        let (name, reply) = (entry.file_name().to_string_lossy().into(), in_child(&entry.path())?);
        if let Err(error) = &reply {
            eprintln!("{name}: {error}");
        }
        recording.replies.insert(name, reply);
    }
    recording.save(out)
}

/// Each request gets a process, since a kernel that traps spoils the one that it ran in.
fn in_child(request: &Path) -> Result<Recorded> {
    let mut child = Command::new(env::current_exe()?);
    let output = child.arg("one").arg(request).stdin(Stdio::null()).output()?;
    Ok(match output.status.success() {
        true => Ok(rmp_serde::from_slice(&output.stdout)?),
        false => Err(String::from_utf8_lossy(&output.stderr).trim().into()),
    })
}

fn main() -> Result<()> {
    match &env::args_os().skip(1).map(PathBuf::from).collect::<Vec<_>>()[..] {
        [] => launcher::serve(&Cuda::new()?),
        [verb, requests, out] if verb == "record" => record(requests, out),
        [verb, request] if verb == "one" => {
            let (mut printed, mut out) = Printed::capture()?;
            let reply = printed.run(&Cuda::new()?, &rmp_serde::from_slice(&fs::read(request)?)?)?;
            Ok(rmp_serde::encode::write(&mut out, &reply)?)
        }
        _ => bail!("usage: cuda-launcher record REQUESTS OUT"),
    }
}
