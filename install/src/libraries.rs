//! The shared libraries that Carmine builds.

/// A `cdylib` package of the workspace.
#[derive(Debug)]
pub struct Library {
    /// The cargo package.
    pub package: &'static str,
    /// The file that cargo writes.
    pub built_as: &'static str,
    /// The name that the dynamic loader looks for.
    pub soname: &'static str,
    /// Further names, such as the one for `-l` at link time.
    pub aliases: &'static [&'static str],
}

/// What makes the dynamic loader prefer our libraries, for `LD_AUDIT`.
pub const REDIRECTOR: Library = Library {
    package: "cuda_redirect",
    built_as: "libcuda_redirect.so",
    soname: "libcarmine_redirect.so",
    aliases: &[],
};

/// The libraries that stand in for NVIDIA's, and the one that puts them in their place.
pub static DROP_IN_LIBRARIES: &[Library] = &[
    Library {
        package: "runtime",
        built_as: "libcuda.so",
        soname: "libcuda.so.1",
        aliases: &["libcuda.so", "libnvidia-ml.so.1", "libnvidia-ml.so"],
    },
    Library {
        package: "cudart12",
        built_as: "libcudart12.so",
        soname: "libcudart.so.12",
        aliases: &["libcudart.so"],
    },
    Library {
        package: "cudart13",
        built_as: "libcudart13.so",
        soname: "libcudart.so.13",
        aliases: &[],
    },
    Library {
        package: "cublas12",
        built_as: "libcublas12.so",
        soname: "libcublas.so.12",
        aliases: &["libcublas.so"],
    },
    Library {
        package: "cublas13",
        built_as: "libcublas13.so",
        soname: "libcublas.so.13",
        aliases: &[],
    },
    REDIRECTOR,
];

/// The software GPU, which stands in for AMD's HSA library.
pub static EMULATOR: Library = Library {
    package: "emulator",
    built_as: "libemulator.so",
    soname: "libhsa-runtime64.so.1",
    aliases: &[],
};
