//! Tells the loader where the pinned LLVM is: beside the command in a release tree, else in the checkout.

fn main() {
    let release = format!("$ORIGIN/../{}/rocm/lib", install::PRIVATE_DIR);
    let checkout = install::checkout().join(".toolchain/rocm/lib");
    println!("cargo::rustc-link-arg=-Wl,-rpath,{release}:{}", checkout.display());
    // The cache tells one build of the compiler from another by this id.
    println!("cargo::rustc-link-arg=-Wl,--build-id=sha1");
    println!("cargo::rerun-if-changed=build.rs");
}
