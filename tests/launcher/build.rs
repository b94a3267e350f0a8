//! Links each launcher to its own vendor library alone.

fn main() {
    let toolchain = install::checkout().join(".toolchain");
    let rocm = toolchain.join("rocm/lib");
    // Only linked against: at run time the loader finds NVIDIA's `libcuda.so.1`, or ours.
    let driver_stub = toolchain.join("cuda12/targets/x86_64-linux/lib/stubs");
    println!("cargo::rustc-link-arg-bin=hip-launcher=-L{}", rocm.display());
    println!("cargo::rustc-link-arg-bin=hip-launcher=-Wl,-rpath,{}", rocm.display());
    println!("cargo::rustc-link-arg-bin=cuda-launcher=-L{}", driver_stub.display());
    println!("cargo::rerun-if-changed=build.rs");
}
