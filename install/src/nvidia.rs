//! NVIDIA's libraries that work only on its own driver, and what a user can do in their place.

use std::fmt;

/// One that Carmine has no replacement for.
#[derive(Debug)]
pub struct NvidiaLibrary {
    /// The start of its files' names.
    stem: &'static str,
    name: &'static str,
    advice: &'static str,
}

const fn row(stem: &'static str, name: &'static str, advice: &'static str) -> NvidiaLibrary {
    NvidiaLibrary { stem, name, advice }
}

static LIBRARIES: [NvidiaLibrary; 12] = [
    row(
        "libcublasLt",
        "cuBLASLt",
        "Have the program use plain cuBLAS; for PyTorch, set DISABLE_ADDMM_CUDA_LT=1",
    ),
    row("libcublas.so", "this version of cuBLAS", "Use a build of the program for CUDA 12 or 13"),
    row(
        "libcudart",
        "this version of the CUDA runtime",
        "Use a build of the program for CUDA 12 or 13",
    ),
    row(
        "libcudnn",
        "cuDNN",
        "Turn it off in the program; for PyTorch, `torch.backends.cudnn.enabled = False`",
    ),
    row("libcufft", "cuFFT", "Have the program do its FFTs on the CPU, or with VkFFT"),
    row(
        "libcurand",
        "cuRAND's host API",
        "Make the numbers on the CPU, or in a kernel with curand_kernel.h, which works",
    ),
    row(
        "libcusolver",
        "cuSOLVER",
        "Have the program solve and factorise on the CPU, or with MAGMA",
    ),
    row(
        "libcusparse",
        "cuSPARSE",
        "Have the program do its sparse products on the CPU, or on dense matrices",
    ),
    row(
        "libcutensor",
        "cuTENSOR",
        "Turn it off in the program; for CuPy, leave it out of CUPY_ACCELERATORS",
    ),
    row(
        "libnccl",
        "NCCL",
        "Use one GPU, or a back end that goes through the host, such as Gloo or MPI",
    ),
    row("libnpp", "NPP", "Have the program process its images on the CPU"),
    row("libnvjpeg", "nvJPEG", "Have the program decode its images on the CPU"),
];

impl NvidiaLibrary {
    /// The library that a file of this name belongs to.
    pub fn named(file: &str) -> Option<&'static NvidiaLibrary> {
        LIBRARIES.iter().find(|library| file.starts_with(library.stem))
    }
}

impl fmt::Display for NvidiaLibrary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let NvidiaLibrary { name, advice, .. } = self;
        write!(
            out,
            "{name} works only on NVIDIA's driver, and Carmine has no replacement. {advice}"
        )
    }
}

/// Whether the file is one of NVIDIA's compilers, which need no driver.
pub fn is_nvidia_compiler(file: &str) -> bool {
    ["libnvrtc", "libnvJitLink", "libnvvm"].iter().any(|stem| file.starts_with(stem))
}
