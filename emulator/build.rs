//! Names the library as AMD's, so that the dynamic loader takes it for the one HIP asks for.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libhsa-runtime64.so.1");
    // HIP asks for this version of each symbol, and the loader warns of a library that has none.
    let script = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("versions.map");
    println!("cargo::rustc-cdylib-link-arg=-Wl,--version-script={}", script.display());
    // Its threads outlive any `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
