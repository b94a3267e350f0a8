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

/// The libraries that stand in for NVIDIA's.
pub static DROP_IN_LIBRARIES: &[Library] = &[Library {
    package: "runtime",
    built_as: "libcuda.so",
    soname: "libcuda.so.1",
    aliases: &["libcuda.so"],
}];

/// The software GPU, which stands in for AMD's HSA library.
pub static EMULATOR: Library = Library {
    package: "emulator",
    built_as: "libemulator.so",
    soname: "libhsa-runtime64.so.1",
    aliases: &[],
};
