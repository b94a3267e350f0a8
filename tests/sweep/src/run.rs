//! Runs forms on emulated GPUs, many to a kernel, and compares each result with the model.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::LazyLock;
use std::{env, fs};

use conformance::{Gpu, Launch, Reply, Request, assert_valid, code_object, recorded};
use fastrand::Rng;
use test_support::{EMULATED_TARGETS, announce, scratch};

use crate::form::{Form, Operands, Type, register_type};
use crate::{header, inputs};

const BLOCK: usize = 128;
const QUICK_FORMS: usize = 600;
const QUICK_ROWS: usize = 2048;
const FULL_ROWS: usize = 16_384;
pub const FULL_NARROW_ROWS: usize = 65_536 + 2048;
const UNIFORM_ROWS: usize = 256;
const FORMS_PER_KERNEL: usize = 24;
/// Bounds the memory that a module's outputs take.
const RESULTS_PER_MODULE: usize = 4 << 20;

/// The same instruction compiles differently by its surroundings.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Setting {
    /// Among random others, so that rounding and flushing modes are mixed.
    Mixed,
    /// Among forms with the same modifiers, so that those decide the kernel's mode.
    Alike,
    /// With every operand but the first a constant.
    Constant,
    /// With operands that a whole wave shares, so that scalar instructions are used.
    Uniform,
}

struct Kernel {
    forms: Vec<Form>,
    rows: Vec<Operands>,
    setting: Setting,
}

fn is_full() -> bool {
    env::var("CARMINE_SWEEP").is_ok_and(|depth| depth == "full")
}

/// Each target twice: as it is, and with the emulator's approximate instructions at their worst.
fn gpus() -> &'static [[Gpu; 2]] {
    static GPUS: LazyLock<Vec<[Gpu; 2]>> = LazyLock::new(|| {
        let usual = if is_full() { EMULATED_TARGETS.join(",") } else { "gfx1100,gfx942".into() };
        let stress = &[("CARMINE_EMULATOR_STRESS", "1")];
        let both = |target| [Gpu::emulated(target, &[]), Gpu::emulated(target, stress)];
        env::var("CARMINE_TEST_TARGETS").unwrap_or(usual).split(',').map(both).collect()
    });
    &GPUS
}

/// Sweeps a family: a seeded slice of it, or all of it with `CARMINE_SWEEP=full`.
/// `CARMINE_SWEEP_ONLY=TEXT` keeps the forms that contain that text.
pub fn sweep(family: &str, mut forms: Vec<Form>) {
    let only = env::var("CARMINE_SWEEP_ONLY").unwrap_or_default();
    forms.retain(|form| form.text.contains(&only));
    let mut rng = Rng::with_seed(1);
    let (folder, total) = (scratch(&format!("sweep-{family}")), forms.len());
    let (mut failures, mut results) = (BTreeMap::new(), 0);
    for setting in [Setting::Mixed, Setting::Alike, Setting::Constant, Setting::Uniform] {
        rng.shuffle(&mut forms);
        let share = if setting == Setting::Mixed { QUICK_FORMS } else { QUICK_FORMS / 4 };
        let chosen = if is_full() { &forms } else { &forms[..share.min(total)] };
        for (index, kernels) in modules(chosen, setting, &mut rng).enumerate() {
            let name = format!("{family}-{setting:?}-{index}");
            let ptx = module_text(&kernels);
            fs::write(folder.join(format!("{name}.ptx")), &ptx).unwrap();
            run_module(&name, &ptx, &kernels, &mut failures);
            results += kernels.iter().map(Kernel::results).sum::<usize>();
        }
    }
    let lines: Vec<_> =
        failures.iter().map(|(form, failure)| format!("{form} {failure}")).collect();
    assert!(
        lines.is_empty(),
        "{}\n{} failures; the PTX is in {}",
        lines.join("\n"),
        lines.len(),
        folder.display()
    );
    if is_full() {
        announce(&format!("{family}: {total} forms, {results} results on each GPU"));
    }
}

/// Puts forms with the same operand types in kernels, and kernels for one architecture in modules.
fn modules(
    forms: &[Form],
    setting: Setting,
    rng: &mut Rng,
) -> impl Iterator<Item = Vec<Kernel>> + use<> {
    let mut groups = BTreeMap::<_, Vec<Form>>::new();
    for form in forms.iter().filter(|form| setting != Setting::Constant || form.inputs.len() > 1) {
        let form = match setting {
            Setting::Constant => form.with_constants(constants(&form.inputs, rng)),
            _ => form.clone(),
        };
        let modes = [".ftz", ".rz", ".rm", ".rp"]
            .map(|mode| setting == Setting::Alike && form.text.contains(mode));
        groups.entry((form.sm, form.inputs.clone(), modes)).or_default().push(form);
    }
    let kernels = groups.into_values().flat_map(move |forms| {
        let rows = inputs::rows(&forms[0].inputs, row_count(&forms[0].inputs, setting));
        let rows = if setting == Setting::Uniform {
            rows.into_iter().step_by(QUICK_ROWS / UNIFORM_ROWS).collect()
        } else {
            rows
        };
        let kernel = |forms: &[Form]| Kernel { forms: forms.into(), rows: rows.clone(), setting };
        forms.chunks(FORMS_PER_KERNEL).map(kernel).collect::<Vec<_>>()
    });
    let mut kernels = kernels.peekable();
    std::iter::from_fn(move || {
        let mut module = vec![kernels.next()?];
        let (sm, mut size) = (module[0].forms[0].sm, 0);
        while let Some(kernel) =
            kernels.next_if(|next| next.forms[0].sm == sm && size < RESULTS_PER_MODULE)
        {
            size += kernel.results();
            module.push(kernel);
        }
        Some(module)
    })
}

fn row_count(types: &[Type], setting: Setting) -> usize {
    match setting {
        Setting::Mixed if is_full() && types.iter().copied().any(inputs::is_narrow) => {
            FULL_NARROW_ROWS
        }
        Setting::Mixed if is_full() => FULL_ROWS,
        Setting::Constant => QUICK_ROWS / 4,
        _ => QUICK_ROWS,
    }
}

fn constants(types: &[Type], rng: &mut Rng) -> Operands {
    let rows = inputs::rows(types, QUICK_ROWS);
    rows[rng.usize(..rows.len())]
}

impl Kernel {
    fn results(&self) -> usize {
        self.forms.len() * self.rows.len()
    }

    /// A thread's 64-bit output slots: one for each form, and its cell of global memory.
    fn slots(&self) -> usize {
        self.forms.len() + 1
    }

    fn launch(&self, index: usize) -> Launch {
        let block = if self.setting == Setting::Uniform { 1 } else { BLOCK };
        Launch {
            kernel: format!("sweep{index}"),
            grid: [(self.rows.len() / block) as u32, 1, 1],
            block: [block as u32, 1, 1],
            input: self
                .rows
                .as_flattened()
                .iter()
                .flat_map(|operand| operand.to_le_bytes())
                .collect::<Vec<_>>()
                .into(),
            output_size: self.slots() * self.rows.len() * 8,
        }
    }

    /// Each thread reads a row of four 64-bit slots, and writes one slot for each form.
    fn text(&self, index: usize, out: &mut String) -> std::fmt::Result {
        writeln!(out, "\n.visible .entry sweep{index}(.param .u64 input, .param .u64 output)\n{{")?;
        let (stride, cell) = (self.slots() * 8, self.forms.len() * 8);
        let row = match self.setting {
            Setting::Uniform => "mov.u32 %thread, 0;".into(),
            _ => format!("mov.u32 %thread, %tid.x; mad.lo.u32 %row, %row, {BLOCK}, %thread;"),
        };
        writeln!(
            out,
            ".reg .b64 %in, %out, %global, %shared, %local, %generic_global, %generic_shared;\n\
             .reg .b32 %row, %thread, %word; .shared .b64 cells[{BLOCK}]; .local .b64 cell;\n\
             ld.param.u64 %in, [input]; ld.param.u64 %out, [output]; mov.u32 %row, %ctaid.x; {row}\n\
             mad.wide.u32 %in, %row, 32, %in; mad.wide.u32 %out, %row, {stride}, %out;\n\
             add.u64 %global, %out, {cell}; cvta.global.u64 %generic_global, %global;\n\
             mov.u64 %shared, cells; mad.wide.u32 %shared, %thread, 8, %shared;\n\
             cvta.shared.u64 %generic_shared, %shared; mov.u64 %local, cell;"
        )?;
        let mut operands = Vec::new();
        for (place, ty) in self.forms[0].inputs.iter().enumerate() {
            let (class, register, at) =
                (register_type(ty.register_bits()), format!("%x{place}"), place * 8);
            write!(out, ".reg .{class} {register}; ")?;
            match ty.register_bits() {
                1 => writeln!(
                    out,
                    "ld.global.nc.b32 %word, [%in+{at}]; setp.ne.u32 {register}, %word, 0;"
                )?,
                _ => writeln!(out, "ld.global.nc.{class} {register}, [%in+{at}];")?,
            }
            operands.push(register);
        }
        for (place, form) in self.forms.iter().enumerate() {
            let (class, register, at) =
                (register_type(form.output.register_bits()), format!("%y{place}"), place * 8);
            write!(out, ".reg .{class} {register}; {} ", form.with(&register, &operands))?;
            match form.output.register_bits() {
                1 => writeln!(
                    out,
                    "selp.u32 %word, 1, 0, {register}; st.global.b32 [%out+{at}], %word;"
                )?,
                _ => writeln!(out, "st.global.{class} [%out+{at}], {register};")?,
            }
        }
        writeln!(out, "ret;\n}}")
    }

    /// Notes the first wrong result of each form, with how many there are.
    fn judge(&self, outputs: &[(&str, &[u8])], failures: &mut BTreeMap<String, String>) {
        for (place, form) in self.forms.iter().enumerate() {
            let (mut first, mut count) = (None, 0);
            for (index, &row) in self.rows.iter().enumerate() {
                let (want, slot) = ((form.model)(row), index * self.slots() + place);
                for (origin, output) in outputs {
                    let actual = u64::from_le_bytes(output.as_chunks().0[slot]);
                    if !want.accepts(actual, form.output.register_bits()) {
                        let operands = &row[..form.inputs.len()];
                        first.get_or_insert_with(|| {
                            format!("of {operands:x?} is {actual:#x}, not {want}, on {origin}")
                        });
                        count += 1;
                    }
                }
            }
            if let Some(first) = first {
                failures
                    .entry(form.text.clone())
                    .or_insert(format!("{first} ({:?}; {count} wrong)", self.setting));
            }
        }
    }
}

fn module_text(kernels: &[Kernel]) -> String {
    let mut text = header(kernels[0].forms[0].sm);
    kernels.iter().enumerate().for_each(|(index, kernel)| kernel.text(index, &mut text).unwrap());
    text
}

fn run_module(name: &str, ptx: &str, kernels: &[Kernel], failures: &mut BTreeMap<String, String>) {
    assert_valid(ptx);
    let launches = kernels.iter().enumerate().map(|(index, kernel)| kernel.launch(index)).collect();
    let mut request = Request { image: ptx.as_bytes().to_vec().into(), launches };
    if recorded::export(name, &request) {
        return;
    }
    // A recorded GPU that is too old for the module has an error in place of a reply.
    let recordings = recorded::replies(name, &request).into_iter();
    let mut replies: Vec<(String, Reply)> =
        recordings.filter_map(|(origin, reply)| Some((origin, reply.clone().ok()?))).collect();
    for [plain, stressed] in gpus() {
        let target = &plain.target;
        let outcome = code_object(name, ptx, target).and_then(|code| {
            request.image = code.into();
            Ok([
                (target.clone(), plain.run_code(&request)?),
                (format!("{target} under stress"), stressed.run_code(&request)?),
            ])
        });
        match outcome {
            Ok(both) => replies.extend(both),
            Err(error) => {
                failures.entry(name.into()).or_insert(format!("on {target}: {error}"));
            }
        }
    }
    for (index, kernel) in kernels.iter().enumerate() {
        let outputs: Vec<_> =
            replies.iter().map(|(origin, reply)| (&**origin, &reply.outputs[index][..])).collect();
        kernel.judge(&outputs, failures);
    }
}
