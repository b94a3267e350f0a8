//! What all functions of one kernel share: its variables, and its own helpers in memory.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;

use inkwell::values::FunctionValue;
use ptx_parser::tree::{FunctionId, GlobalId, Problem, Variable};
use ptx_parser::{Space, address_symbol};
use rustc_hash::FxHashMap;

use crate::Linkage;
use crate::flow::Kernel;
use crate::ir::{Ir, Memory, Val};
use crate::passes::{early_end, provenance};

pub struct Shared<'a, 'k> {
    pub ir: &'a Ir<'a>,
    pub kernel: &'k Kernel<'k>,
    pub linkage: Linkage,
    pub has_windows: bool,
    pub has_products: bool,
    /// Whether its waves must look out for others that have ended early.
    pub may_end_early: bool,
    pub functions: FxHashMap<FunctionId, FunctionValue<'a>>,
    /// What the entry runs in its own place when the block's rows are not whole warps.
    pub general: Option<FunctionValue<'a>>,
    pub undefined: RefCell<BTreeSet<String>>,
    variables: Vec<OnceCell<Val<'a>>>,
    helpers: RefCell<FxHashMap<&'static str, Val<'a>>>,
}

impl<'a, 'k> Shared<'a, 'k> {
    pub fn new(ir: &'a Ir<'a>, kernel: &'k Kernel<'k>, linkage: Linkage) -> Self {
        Shared {
            ir,
            kernel,
            linkage,
            has_windows: provenance::has_windows(kernel),
            has_products: super::has_products(&kernel.entry),
            may_end_early: linkage == Linkage::Patched && early_end::may_end_early(kernel),
            functions: FxHashMap::default(),
            general: None,
            undefined: RefCell::default(),
            variables: vec![OnceCell::new(); kernel.variables.len()],
            helpers: RefCell::default(),
        }
    }

    /// The most threads that a block of this kernel can have.
    pub fn most_threads(&self) -> u32 {
        let bounds = self.kernel.bounds;
        let required =
            bounds.required_block.map(|block| block.into_iter().fold(1, u32::saturating_mul));
        required.or(bounds.max_threads).unwrap_or(1024).min(1024)
    }

    /// Memory for the translation's own use: uninitialised in LDS, zeroed elsewhere.
    pub fn helper(&self, name: &'static str, bytes: u64, memory: Memory) -> Val<'a> {
        let (ir, ty) = (self.ir, self.ir.bytes(bytes));
        let initial = if memory == Memory::Lds { ir.poison(ty) } else { ir.zero(ty) };
        *self
            .helpers
            .borrow_mut()
            .entry(name)
            .or_insert_with(|| ir.private_global(name, initial, memory, bytes.min(8)))
    }

    /// All `.extern .shared` arrays start here.
    pub fn dynamic_shared(&self) -> Val<'a> {
        let arrays =
            self.kernel.variables.iter().filter(|it| it.space == Space::Shared && it.is_extern);
        *self
            .helpers
            .borrow_mut()
            .entry("dynamic")
            .or_insert_with(|| self.ir.dynamic_lds(arrays.map(|it| it.align).fold(16, u64::max)))
    }

    /// A place in the code object that the runtime fills in.
    pub fn slot(&self, name: &str) -> Val<'a> {
        let ir = self.ir;
        let slot = ir.exported_global(&address_symbol(name), ir.int(64), Memory::Constant, 8);
        // Not zero, so that the slot has bytes in the file.
        slot.set_initializer(&ir.constant(64, u64::MAX).raw);
        ir.val(slot.as_pointer_value())
    }

    /// Reads the address that the runtime wrote into the code object.
    pub fn patched_address(&self, name: &str, memory: Memory) -> Val<'a> {
        self.ir.load_invariant(self.slot(name), 64).as_pointer(memory)
    }

    /// A fact about the machine that the runtime supplies. Without the runtime it is `usual`.
    pub fn supplied(&self, name: &str, usual: u64) -> Val<'a> {
        match self.linkage {
            Linkage::Patched => self.ir.load_invariant(self.slot(name), 64),
            _ => self.ir.constant(64, usual),
        }
    }

    /// The address of a variable, computed where the builder stands.
    pub fn variable(&self, id: GlobalId) -> Val<'a> {
        let ir = self.ir;
        let Variable { name, space, size, align, is_extern, initial, .. } =
            &self.kernel.variables[id.index()];
        let memory = if *space == Space::Const { Memory::Constant } else { Memory::Global };
        let is_of_module = id.index() < self.kernel.module.variables.len();
        if *is_extern && *space != Space::Shared {
            self.undefined.borrow_mut().insert(name.clone());
        }
        if is_of_module && *space != Space::Shared && self.linkage == Linkage::Patched {
            return self.patched_address(name, memory);
        }
        *self.variables[id.index()].get_or_init(|| match space {
            Space::Shared if *is_extern => self.dynamic_shared(),
            Space::Shared => {
                // More alignment than PTX asks for lets neighbouring accesses merge.
                let align = (*align).max(1 << size.trailing_zeros().min(4));
                ir.private_global(name, ir.poison(ir.bytes(*size)), Memory::Lds, align)
            }
            _ if is_of_module => {
                ir.val(ir.exported_global(name, ir.bytes(0), memory, *align).as_pointer_value())
            }
            _ => {
                let rest = ir.bytes(size - initial.len() as u64).const_zero();
                let contents = ir
                    .context
                    .const_struct(&[ir.context.const_string(initial, false).into(), rest], true);
                ir.private_global(name, ir.val(contents), memory, *align)
            }
        })
    }

    /// Refuses a kernel whose variables the target has no room for.
    pub fn check_fit(&self) -> Result<(), Problem> {
        let (target, entry) = (self.ir.target, &self.kernel.entry);
        let used = self
            .kernel
            .variables
            .iter()
            .zip(&self.variables)
            .filter(|(it, used)| it.space == Space::Shared && used.get().is_some());
        let shared: u64 = used.map(|(it, _)| it.size).sum();
        let local =
            entry.variables.iter().filter(|it| it.space == Space::Local).map(|it| it.size).sum();
        // A wave's scratch memory is at most 8 MiB before gfx12, less one allocation unit.
        let scratch = if target.generation() >= 12 { (64 << 20) - 256 } else { (8 << 20) - 1024 }
            / u64::from(target.wave_size());
        for (space, needed, available) in
            [(".shared", shared, u64::from(target.lds_bytes)), (".local", local, scratch)]
        {
            if needed > available {
                let message = format!(
                    "the kernel needs {needed} bytes of `{space}` memory, and {} has {available}",
                    target.name
                );
                return Err(Problem::unsupported(entry.span, message));
            }
        }
        Ok(())
    }
}
