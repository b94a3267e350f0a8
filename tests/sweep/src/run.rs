//! Runs forms on emulated GPUs and the interpreter, many to a kernel, and compares each result with the model.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::{env, fs};

use conformance::{Gpu, Reply, Request, assert_valid, code_object, interpret, recorded};
use fastrand::Rng;
use test_support::{EMULATED_TARGETS, announce, scratch};

use crate::form::{Form, Operands, Type};
use crate::inputs;
use crate::kernel::{Kernel, Setting, module_text};

const QUICK_FORMS: usize = 600;
const QUICK_ROWS: usize = 2048;
const FULL_ROWS: usize = 16_384;
pub const FULL_NARROW_ROWS: usize = 65_536 + 2048;
const UNIFORM_ROWS: usize = 256;
const FORMS_PER_KERNEL: usize = 24;
/// Bounds the memory that a module's outputs take.
const RESULTS_PER_MODULE: usize = 4 << 20;

fn is_full() -> bool {
    env::var("CARMINE_SWEEP").is_ok_and(|depth| depth == "full")
}

/// Each target twice: as it is, and with the emulator's approximate instructions at their worst.
fn gpus() -> &'static [[Gpu; 2]] {
    static GPUS: LazyLock<Vec<[Gpu; 2]>> = LazyLock::new(|| {
        let usual = if is_full() { EMULATED_TARGETS.join(",") } else { "gfx1100,gfx942".into() };
        let stress = &[("CARMINE_EMULATOR_STRESS", "1")];
        let both = |target| [Gpu::emulated(target, &[]), Gpu::emulated(target, stress)];
        let targets = env::var("CARMINE_TEST_TARGETS").unwrap_or(usual);
        targets.split(',').filter(|&target| target != "none").map(both).collect()
    });
    &GPUS
}

/// Sweeps a family: a seeded slice of it, or all of it with `CARMINE_SWEEP=full`.
/// `CARMINE_SWEEP_ONLY=TEXT` keeps the forms that contain that text.
pub fn sweep(family: &str, forms: Vec<Form>) {
    sweep_some(family, forms, if is_full() { usize::MAX } else { QUICK_FORMS });
}

/// The same at any depth: every form in the mixed setting, and a quarter of them in each other.
pub fn sweep_all(family: &str, forms: Vec<Form>) {
    let count = forms.len();
    sweep_some(family, forms, count);
}

/// Takes `count` forms in the mixed setting, and a quarter as many in each other.
fn sweep_some(family: &str, mut forms: Vec<Form>, count: usize) {
    let only = env::var("CARMINE_SWEEP_ONLY").unwrap_or_default();
    forms.retain(|form| form.text.contains(&only));
    let mut rng = Rng::with_seed(1);
    let (folder, total) = (scratch(&format!("sweep-{family}")), forms.len());
    let (mut failures, mut results, mut open) = (BTreeMap::new(), 0, 0);
    for setting in [Setting::Mixed, Setting::Alike, Setting::Constant, Setting::Uniform] {
        rng.shuffle(&mut forms);
        let share = if setting == Setting::Mixed { count } else { count / 4 };
        let chosen = &forms[..share.min(total)];
        for (index, kernels) in modules(chosen, setting, &mut rng).enumerate() {
            let name = format!("{family}-{setting:?}-{index}");
            let ptx = module_text(&kernels);
            fs::write(folder.join(format!("{name}.ptx")), &ptx).unwrap();
            open += run_module(&name, &ptx, &kernels, &mut failures);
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
    let agreed = results - open;
    announce(&format!(
        "{family}: {agreed} results agree with the model, and it leaves {open} more open"
    ));
}

/// Puts forms with the same operand types in kernels, and kernels for one architecture in modules.
pub(crate) fn modules(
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

/// Gives the number of results that could have been anything, and so show nothing.
fn run_module(
    name: &str,
    ptx: &str,
    kernels: &[Kernel],
    failures: &mut BTreeMap<String, String>,
) -> usize {
    if !gpus().is_empty() {
        assert_valid(ptx);
    }
    let launches = kernels.iter().enumerate().map(|(index, kernel)| kernel.launch(index)).collect();
    let mut request = Request { image: ptx.as_bytes().to_vec().into(), launches };
    if recorded::export(name, &request) {
        return kernels.iter().map(Kernel::results).sum();
    }
    // A recorded GPU that is too old for the module has an error in place of a reply.
    let recordings = recorded::replies(name, &request).into_iter();
    let mut replies: Vec<(String, Reply)> =
        recordings.filter_map(|(origin, reply)| Some((origin, reply.clone().ok()?))).collect();
    match interpret(name, ptx, &request.launches, 0) {
        Ok(reply) => replies.push(("the interpreter".into(), reply)),
        Err(error) => {
            failures.entry(name.into()).or_insert(format!("on the interpreter: {error}"));
        }
    }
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
    let judge = |(index, kernel): (usize, &Kernel)| {
        let outputs: Vec<_> =
            replies.iter().map(|(origin, reply)| (&**origin, &reply.outputs[index][..])).collect();
        kernel.judge(&outputs, failures)
    };
    kernels.iter().enumerate().map(judge).sum()
}
