//! The metadata note: what each kernel uses, and its arguments.

use std::fmt::{self, Write};

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Map, Value};
use targets::TargetId;

const KERNELS: &str = "amdhsa.kernels";

/// All notes of a code object as one: it has a note for each object that was linked.
#[derive(Default)]
pub struct Metadata {
    document: Map<String, Value>,
    kernels: Vec<Kernel>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Kernel {
    #[serde(rename = ".name")]
    name: String,
    #[serde(rename = ".vgpr_count")]
    vgprs: u32,
    #[serde(rename = ".sgpr_count")]
    sgprs: u32,
    #[serde(rename = ".vgpr_spill_count")]
    spilled_vgprs: u32,
    #[serde(rename = ".sgpr_spill_count")]
    spilled_sgprs: u32,
    #[serde(rename = ".group_segment_fixed_size")]
    pub lds_bytes: u64,
    #[serde(rename = ".private_segment_fixed_size")]
    scratch_bytes: u64,
    #[serde(rename = ".uses_dynamic_stack")]
    dynamic_stack: bool,
    #[serde(rename = ".wavefront_size")]
    wave_size: u32,
    #[serde(rename = ".max_flat_workgroup_size")]
    pub max_threads: Option<u32>,
    #[serde(rename = ".reqd_workgroup_size")]
    pub required_block: Option<[u32; 3]>,
    #[serde(rename = ".args")]
    arguments: Vec<Argument>,
}

#[derive(Deserialize)]
struct Argument {
    #[serde(rename = ".size")]
    size: usize,
    #[serde(rename = ".value_kind")]
    kind: String,
}

impl Metadata {
    pub fn add(&mut self, note: &[u8]) -> Result<()> {
        let mut document: Map<String, Value> = rmp_serde::from_slice(note)?;
        let kernels = document.remove(KERNELS).unwrap_or(Value::Array(Vec::new()));
        self.kernels.extend(Vec::<Kernel>::deserialize(&kernels)?);
        self.document.extend(document);
        let all = self.document.entry(KERNELS).or_insert(Value::Array(Vec::new()));
        if let (Value::Array(all), Value::Array(kernels)) = (all, kernels) {
            all.extend(kernels);
        }
        Ok(())
    }

    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }

    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.kernels.iter().map(|kernel| &*kernel.name)
    }

    /// Writes the `.amdgpu_metadata` block.
    pub fn list(&self, out: &mut String) -> fmt::Result {
        if self.document.is_empty() {
            return Ok(());
        }
        write!(out, "\n\t.amdgpu_metadata\n---")?;
        yaml(&Value::Object(self.document.clone()), 0, out)?;
        writeln!(out, "\n...\n\t.end_amdgpu_metadata")
    }
}

/// Block style, with each string tagged where YAML might take it for a number or a truth value.
fn yaml(value: &Value, depth: usize, out: &mut String) -> fmt::Result {
    let indent = "  ".repeat(depth);
    match value {
        Value::Object(map) if !map.is_empty() => map.iter().try_for_each(|(key, value)| {
            write!(out, "\n{indent}{}:", Value::from(&**key))?;
            yaml(value, depth + 1, out)
        }),
        Value::Array(items) if !items.is_empty() => items.iter().try_for_each(|item| {
            write!(out, "\n{indent}-")?;
            yaml(item, depth + 1, out)
        }),
        Value::String(_) => write!(out, " !str {value}"),
        _ => write!(out, " {value}"),
    }
}

impl Kernel {
    /// The sizes of the arguments that a launch gives; HIP fills in the hidden ones.
    pub fn parameter_sizes(&self) -> Vec<usize> {
        let given = self.arguments.iter().filter(|argument| !argument.kind.starts_with("hidden_"));
        given.map(|argument| argument.size).collect()
    }

    /// Comment lines for the top of its listing.
    pub fn summary(&self, target: TargetId) -> String {
        let Kernel { vgprs, sgprs, spilled_vgprs, spilled_sgprs, lds_bytes, scratch_bytes, .. } =
            *self;
        let stack = if self.dynamic_stack { ", and a dynamic stack" } else { "" };
        // A wave64 on a wave32 target takes two registers for each that it names.
        let width = (self.wave_size / target.wave_size()).max(1);
        let waves = target.waves_per_simd(vgprs.saturating_mul(width), sgprs);
        format!(
            "//   registers: {vgprs} VGPRs, {sgprs} SGPRs; spilled: {spilled_vgprs} VGPRs, {spilled_sgprs} SGPRs\n\
             //   LDS: {lds_bytes} bytes a block, besides dynamic shared memory\n\
             //   scratch: {scratch_bytes} bytes a thread{stack}\n\
             //   occupancy: {waves} of {} waves a SIMD, by registers",
            target.waves_per_simd(0, 0),
        )
    }
}
