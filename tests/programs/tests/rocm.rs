//! AMD's own loader and libraries, from the ROCm that `cargo xtask rocm` unpacks.
#![allow(clippy::unwrap_used, reason = "test helpers")]

use std::fs;
use std::path::{Path, PathBuf};

use jit::{Jit, parallel_map};
use programs::source;
use ptx_parser::{Program, Source};
use test_support::{
    EMULATED_TARGETS, NEWEST_ROCM, Rocm, announce, command, emulated_under, product, scratch,
    succeed, toolchain,
};

fn targets() -> Vec<String> {
    let chosen = std::env::var("CARMINE_TEST_TARGETS").unwrap_or(EMULATED_TARGETS.join(","));
    chosen.split(',').map(String::from).collect()
}

/// Builds `rocm/NAME.c` with these libraries of `rocm`, whose C library is newer than the linker's.
fn build(name: &str, rocm: &Rocm, libraries: &[&str], options: &[&str]) -> PathBuf {
    let program = scratch(&format!("rocm-{name}")).join(name);
    let mut compiler = command("cc");
    compiler.args(["-O1", "-Wl,--allow-shlib-undefined", "-I"]).arg(toolchain("rocm/include"));
    compiler.arg(source(&format!("rocm/{name}.c"))).args(options).arg("-o").arg(&program);
    succeed(compiler.args(libraries.iter().map(|library| rocm.libraries().join(library))));
    program
}

/// Lays out in `folder` what the kernel driver would say of a machine with one GPU.
fn write_topology(folder: &Path, target: &str) {
    let (major, rest) = target["gfx".len()..].split_at(target.len() - "gfx".len() - 2);
    let (major, rest) = (major.parse::<u32>().unwrap(), u32::from_str_radix(rest, 16).unwrap());
    let version = major * 10_000 + rest / 16 * 100 + rest % 16;
    let wave = if major == 9 { 64 } else { 32 };
    let gpu = format!(
        "simd_count 32 mem_banks_count 1 io_links_count 1 simd_id_base 2147487744 \
         max_waves_per_simd 8 lds_size_in_kb 64 wave_front_size {wave} array_count 2 \
         simd_arrays_per_engine 1 cu_per_simd_array 4 simd_per_cu 4 max_slots_scratch_cu 32 \
         gfx_target_version {version} vendor_id 4098 device_id 29772 drm_render_minor 128 \
         num_cp_queues 8 num_xcc 1 fw_version 4000 capability 8192\n"
    );
    let memory = |heap| format!("heap_type {heap} size_in_bytes {}\n", 4u64 << 30);
    let link = |from, to| format!("type 2 node_from {from} node_to {to} weight 20 flags 1\n");
    for (file, text) in [
        ("generation_id", "1\n".into()),
        ("system_properties", "platform_id 0\n".into()),
        ("nodes/0/gpu_id", "0\n".into()),
        ("nodes/0/properties", "cpu_cores_count 1 mem_banks_count 1 io_links_count 1\n".into()),
        ("nodes/0/mem_banks/0/properties", memory(0)),
        ("nodes/0/io_links/0/properties", link(0, 1)),
        ("nodes/1/gpu_id", "2\n".into()),
        ("nodes/1/properties", gpu),
        ("nodes/1/mem_banks/0/properties", memory(1)),
        ("nodes/1/io_links/0/properties", link(1, 0)),
    ] {
        let file = folder.join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        // The driver writes a name and its value on each line.
        let words: Vec<_> = text.split_whitespace().collect();
        let lines: String = words.chunks(2).map(|pair| pair.join(" ") + "\n").collect();
        fs::write(file, lines).unwrap();
    }
}

/// The conformance kernels that link, each with its name.
fn conformance_kernels() -> Vec<(String, Program)> {
    let list = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let files = list(install::checkout().join("tests/ptx")).flat_map(|family| list(family.path()));
    let kernel = |path: PathBuf| {
        let name = path.file_name()?.to_str()?.strip_suffix(".ptx")?.to_owned();
        let program = Program::new(vec![Source::new(&name, fs::read(&path).ok()?)]).ok()?;
        let is_case = name != "extern_func" && program.kernels().any(|kernel| kernel == name);
        is_case.then_some((name, program))
    };
    files.filter_map(|file| kernel(file.path())).collect()
}

#[test]
#[ignore = "`cargo xtask rocm` runs it"]
fn rocr_loads_our_code_objects() {
    product();
    let (rocm, jit) = (Rocm::version(NEWEST_ROCM), Jit::new(None).unwrap());
    let model = build("model", &rocm, &[], &["-shared", "-fPIC", "-pthread"]);
    let loader = build("load", &rocm, &["libhsa-runtime64.so.1"], &[]);
    let kernels = conformance_kernels();
    assert!(kernels.len() > 150);
    for target in targets() {
        let folder = scratch(&format!("rocr-{target}"));
        write_topology(&folder, &target);
        let mut load = command(rocm.loader());
        load.args(rocm.loader_options()).arg(&loader).current_dir(&folder);
        load.env("HSA_MODEL_LIB", &model).env("HSA_MODEL_TOPOLOGY", &folder);
        let mut add = |file: String, kernel: &str, code: &[u8]| {
            fs::write(folder.join(&file), code).unwrap();
            load.arg(file).arg(kernel);
        };
        let offline = |(name, program): &(String, Program), target: &str| {
            jit.pool().code_object(program, &[name], target.parse().unwrap()).unwrap()
        };
        let compiled = parallel_map(2, &kernels, |kernel @ (name, program)| {
            let for_runtime = jit.kernel(program, name, target.parse().unwrap()).unwrap();
            [("offline", offline(kernel, &target)), ("runtime", for_runtime.code)]
        });
        for ((name, _), forms) in kernels.iter().zip(compiled) {
            forms.iter().for_each(|(form, code)| add(format!("{name}.{form}"), name, code));
        }
        // Shows that the loader does look.
        add("foreign".into(), &kernels[0].0, &offline(&kernels[0], "gfx906"));
        let refused = succeed(load.env("HSA_ENABLE_SDMA", "0"));
        assert_eq!(refused, "refused foreign\n", "{target}");
        announce(&format!("ROCr loaded {} code objects for {target}", 2 * kernels.len()));
    }
}

#[test]
#[ignore = "`cargo xtask rocm` runs it"]
fn rocblas_multiplies_on_the_emulator() {
    let rocm = Rocm::version(NEWEST_ROCM);
    let program = build("blas", &rocm, &["librocblas.so.5", "libamdhip64.so.7"], &[]);
    for target in targets() {
        succeed(&mut emulated_under(Some(&rocm), &program, &target));
        announce(&format!("rocBLAS is right on the emulated {target}"));
    }
}
