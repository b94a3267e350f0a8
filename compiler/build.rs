//! Tells this package's tests where the pinned LLVM is.

fn main() {
    let libraries = install::checkout().join(".toolchain/rocm/lib");
    println!("cargo::rustc-link-arg=-Wl,-rpath,{}", libraries.display());
    println!("cargo::rerun-if-changed=build.rs");
}
