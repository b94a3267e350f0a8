//! A kernel and all that it calls, decoded, with its variables laid out.

use std::ops::Range;

use ptx_parser::tree::{Module, Problem, Prototype, Variable};
use ptx_parser::{Diagnostic, DiagnosticKind, Program, Signature, Source, Space, Unit};
use rustc_hash::FxHashMap;

use crate::code::{Callee, Function};
use crate::memory::{Allocation, DYNAMIC_SHARED, Extents, Storage};

/// What in a kernel makes its results depend on more than its inputs.
#[derive(Clone, Copy, Default)]
pub struct Latitude {
    /// It reads what other threads may be writing: atomics, and volatile or relaxed loads.
    pub thread_order: bool,
    /// It uses something that the interpreter and a GPU do not share, such as a clock.
    pub machine: Option<&'static str>,
}

/// The addresses of variables that outlive a call.
#[derive(Default)]
pub struct Layout {
    pub shared: Extents<String>,
    /// The `.global` and `.const` variables that are declared inside functions.
    pub statics: Vec<(Storage, Allocation)>,
    pub constants: Vec<Range<u64>>,
    /// For each variable of the module, if it is defined.
    pub addresses: Vec<Option<u64>>,
    pub latitude: Latitude,
}

impl Layout {
    /// Makes room for a variable that is not the host's to allocate.
    pub fn place(&mut self, variable: &Variable) -> u64 {
        let name = crate::report::demangle(&variable.name);
        match variable.space {
            Space::Shared if variable.is_extern => DYNAMIC_SHARED,
            Space::Shared => self.shared.append(name, variable.size),
            _ => {
                let storage = Storage::new(variable.size + variable.align);
                let base = storage.address().next_multiple_of(variable.align);
                storage.write((base - storage.address()) as usize, &variable.initial);
                let allocation = Allocation::new(base, variable.size, format!("variable `{name}`"));
                // SAFETY: the storage is kept beside it.
                self.statics.push((storage, unsafe { allocation.in_place() }));
                self.note_constant(variable, base);
                if variable.space == Space::Global {
                    self.latitude.machine = Some("a `.global` variable of its own");
                }
                base
            }
        }
    }

    fn note_constant(&mut self, variable: &Variable, base: u64) {
        if variable.space == Space::Const {
            self.constants.push(base..base + variable.size);
        }
    }
}

/// A kernel that is ready to run.
pub struct Kernel {
    pub(crate) name: String,
    pub(crate) unit: Unit,
    pub(crate) signature: Signature,
    /// In the unit's order; empty for those that have no body.
    pub(crate) functions: Vec<Function>,
    pub(crate) entry: usize,
    /// What indirect calls can reach, by address.
    pub(crate) targets: FxHashMap<u64, (Callee, Prototype)>,
    pub(crate) layout: Layout,
}

impl Kernel {
    /// Decodes the kernel `name`. `address_of` places the program's `.global` and `.const` variables.
    pub fn new(
        program: &Program,
        name: &str,
        address_of: &dyn Fn(&str) -> Option<u64>,
    ) -> Result<Kernel, Diagnostic> {
        let (mut unit, signature) = (program.unit(&[name])?, program.signature(name)?);
        let system = Source::new("system.ptx", include_bytes!("system.ptx").into());
        Program::new(vec![system])?.supply(&mut unit)?;
        let module = unit.check();
        let mut layout = Layout::default();
        for variable in &module.variables {
            let address = match variable.space {
                Space::Shared => Some(layout.place(variable)),
                _ => address_of(&variable.name).inspect(|&at| layout.note_constant(variable, at)),
            };
            layout.addresses.push(address);
        }
        let entry = module.functions.iter().position(|function| function.name == name);
        let entry = entry.ok_or_else(|| Diagnostic::new(DiagnosticKind::Undefined, name))?;
        let decode = |index: usize| match &module.functions[index].code {
            None => Ok(Function::default()),
            Some(Err(problem)) => Err(problem.clone()),
            Some(Ok(code)) => crate::decode::function(
                &module,
                code,
                (index == entry).then_some(&signature),
                &mut layout,
            ),
        };
        let functions: Result<_, Problem> = (0..module.functions.len()).map(decode).collect();
        let functions = functions.map_err(|problem| unit.diagnose(&problem))?;
        if layout.shared.next_address() > DYNAMIC_SHARED {
            let message = format!("`{name}` has too much shared memory");
            return Err(Diagnostic::new(DiagnosticKind::Unsupported, message));
        }
        let targets = indirect_targets(&module);
        Ok(Kernel { name: name.into(), unit, signature, functions, entry, targets, layout })
    }

    /// Its parameters and launch bounds.
    pub fn signature(&self) -> &Signature {
        &self.signature
    }
}

fn indirect_targets(module: &Module) -> FxHashMap<u64, (Callee, Prototype)> {
    let targets = module.functions.iter().enumerate().filter(|(_, it)| it.is_indirect_target);
    targets
        .filter_map(|(index, function)| {
            let callee = crate::decode::callee(module, index)?;
            Some((function.address?, (callee, function.prototype.clone()?)))
        })
        .collect()
}
