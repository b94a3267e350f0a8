//! What the machine has: an AMD GPU, and a ROCm of its own.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// The oldest HIP that the runtime works with.
const OLDEST_HIP: (u32, u32) = (6, 3);

/// Whether the kernel offers an AMD GPU for compute, natively or through WSL with ROCm installed.
pub fn has_amd_gpu() -> bool {
    !amd_gpus().is_empty() || (Path::new("/dev/dxg").exists() && system_hip().is_some())
}

/// The models of the GPUs that the kernel offers, such as `gfx90a`, also those that HIP does not know.
pub fn amd_gpus() -> Vec<String> {
    let nodes = entries(Path::new("/sys/class/kfd/kfd/topology/nodes"));
    let nodes = nodes.filter(|_| Path::new("/dev/kfd").exists());
    nodes.filter_map(|node| model(&fs::read_to_string(node.join("properties")).ok()?)).collect()
}

/// The model of a node of the kernel's topology, unless it is a CPU.
fn model(properties: &str) -> Option<String> {
    let number = |name| {
        properties.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<u32>().ok())
    };
    let version = number("gfx_target_version ").unwrap_or(0);
    let name = format!("gfx{}{:x}{:x}", version / 10_000, version / 100 % 100, version % 100);
    (number("simd_count ")? != 0).then_some(name)
}

/// The major and minor version in the number that `hipRuntimeGetVersion` gives.
pub fn hip_version(number: i32) -> (u32, u32) {
    (number as u32 / 10_000_000, number as u32 / 100_000 % 100)
}

/// The HIP library that the user has named in `CARMINE_HIP`.
pub fn chosen_hip() -> Option<PathBuf> {
    env::var_os("CARMINE_HIP").filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// The system's HIP library, if it is 6.3 or newer: in `ROCM_PATH`, `HIP_PATH` or the usual places.
pub fn system_hip() -> Option<PathBuf> {
    let named = ["ROCM_PATH", "HIP_PATH"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    let usual = ["/opt/rocm", "/usr/local", "/usr"].map(PathBuf::from);
    let versioned = entries(Path::new("/opt"))
        .filter(|prefix| prefix.to_string_lossy().starts_with("/opt/rocm-"));
    let preferred = named.chain(usual).find_map(|prefix| hip_in(&prefix));
    preferred.or_else(|| versioned.filter_map(|prefix| hip_in(&prefix)).max()).map(|(_, path)| path)
}

/// The newest usable HIP under a prefix, with its version.
fn hip_in(prefix: &Path) -> Option<((u32, u32), PathBuf)> {
    let versioned = |path: PathBuf| {
        let name = path.file_name()?.to_str()?;
        let mut numbers = name.strip_prefix("libamdhip64.so.")?.split('.');
        let version = (numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?);
        (version >= OLDEST_HIP).then_some((version, path))
    };
    ["lib", "lib64", "lib/x86_64-linux-gnu"]
        .iter()
        .flat_map(|folder| entries(&prefix.join(folder)))
        .filter_map(versioned)
        .max()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_of_the_topology_names_its_gpu() {
        let node =
            |simds, version| model(&format!("simd_count {simds}\ngfx_target_version {version}\n"));
        assert_eq!(node(0, 0), None);
        assert_eq!(node(416, 90_010).unwrap(), "gfx90a");
        assert_eq!(node(8, 110_503).unwrap(), "gfx1153");
    }

    #[test]
    fn the_newest_hip_from_6_3_on_is_taken() {
        let prefix = tempfile::tempdir().unwrap();
        let lib = prefix.path().join("lib");
        fs::create_dir(&lib).unwrap();
        let add = |version: &str| {
            let path = lib.join(format!("libamdhip64.so.{version}"));
            fs::write(&path, "").unwrap();
            path
        };
        add("6");
        add("6.2.60204");
        assert_eq!(hip_in(prefix.path()), None);
        add("6.4.60401");
        let newest = add("7.0.70000");
        assert_eq!(hip_in(prefix.path()), Some(((7, 0), newest)));
    }
}
