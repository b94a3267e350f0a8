//! The features of CUDA that Carmine lacks, in the words of those who use them.

/// Each, with parts of the names and messages that show that it is used.
const FEATURES: [(&str, &[&str]); 9] = [
    ("dynamic parallelism", &["__cudaCDP2", "__cuda_syscall_cnp", "cudaLaunchDevice"]),
    ("cooperative groups that span warps", &["%reserved_smem_offset"]),
    ("cooperative groups that span GPUs", &["cudaCG", "CooperativeKernelMultiDevice"]),
    ("thread-block clusters", &["thread-block clusters", "ActiveClusters", "ClusterSize"]),
    ("graphics interop", &["Graphics", "cuGL", "cudaGL", "EGL", "VDPAU", "External"]),
    ("textures", &["textures", "Texture", "TexObject", "TexRef"]),
    ("surfaces", &["surfaces", "Surface", "SurfObject", "SurfRef"]),
    ("CUDA arrays", &["Array", "ChannelDesc"]),
    ("green contexts", &["GreenCtx", "DevResource", "ExecutionCtx"]),
];

/// The feature behind the name of a function of CUDA's, or behind a message of the compiler's.
pub fn behind(text: &str) -> Option<&'static str> {
    let is_used = |signs: &[&str]| signs.iter().any(|sign| text.contains(sign));
    FEATURES.iter().find(|(_, signs)| is_used(signs)).map(|&(feature, _)| feature)
}

/// The feature that a kernel asks for by calling `function`, if that is in NVIDIA's device runtime.
pub fn of_device_function(function: &str) -> Option<&'static str> {
    behind(function).filter(|_| function.trim_start_matches('_').starts_with("cuda"))
}
