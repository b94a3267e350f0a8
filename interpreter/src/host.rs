//! A program with memory of its own, for running kernels with no driver around them.

use std::sync::Arc;

use ptx_parser::{Diagnostic, Program};
use rustc_hash::FxHashMap;

use crate::memory::Storage;
use crate::{Allocation, Heap, Kernel, Launch, Memory, Outcome, Written};

/// CUDA's alignment of allocations. As much again lies free behind each.
const ALIGNMENT: u64 = 256;

/// A loaded program, and the buffers that its kernels work on.
pub struct Host {
    program: Program,
    variables: FxHashMap<String, u64>,
    storage: Vec<Storage>,
    allocations: Vec<Allocation>,
    heap: Heap,
}

impl Host {
    /// Allocates and initialises the program's variables.
    pub fn load(program: Program) -> Result<Host, Diagnostic> {
        let data = program.variables()?;
        let (variables, storage, allocations) = Default::default();
        let mut host =
            Host { program, variables, storage, allocations, heap: Heap::new(Heap::USUAL_SIZE) };
        for variable in &data {
            let name = format!("variable `{}`", crate::demangle(&variable.name));
            let base = host.reserve(variable.size, variable.align, name).base;
            host.write(base, &variable.bytes);
            host.variables.insert(variable.name.clone(), base);
        }
        for variable in &data {
            for relocation in &variable.relocations {
                let target =
                    host.variables[&relocation.variable].wrapping_add_signed(relocation.addend);
                let bytes = relocation.byte.map_or(0..8, |byte| byte.into()..usize::from(byte) + 1);
                host.write(
                    host.variables[&variable.name] + relocation.offset,
                    &target.to_le_bytes()[bytes],
                );
            }
        }
        Ok(host)
    }

    fn reserve(&mut self, size: u64, align: u64, name: String) -> &mut Allocation {
        let align = align.max(ALIGNMENT);
        let storage = Storage::new(size + 2 * align);
        let allocation = Allocation::new(storage.address().next_multiple_of(align), size, name);
        self.storage.push(storage);
        // SAFETY: the storage lives as long as the allocation.
        self.allocations.push_mut(unsafe { allocation.in_place() })
    }

    /// The address of a new buffer with these contents.
    pub fn upload(&mut self, bytes: &[u8]) -> u64 {
        let base = self.reserve(bytes.len() as u64, 1, "buffer".into()).base;
        self.write(base, bytes);
        base
    }

    /// The address of a new buffer that nothing has written.
    pub fn allocate(&mut self, size: u64) -> u64 {
        let allocation = self.reserve(size, 1, "buffer".into());
        allocation.written = Some(Arc::new(Written::new(size)));
        allocation.base
    }

    fn find(&self, base: u64) -> Option<(&Storage, &Allocation)> {
        let holds = |(_, it): &(_, &Allocation)| (it.base..=it.base + it.size).contains(&base);
        self.storage.iter().zip(&self.allocations).find(holds)
    }

    fn write(&self, address: u64, bytes: &[u8]) {
        if let Some((storage, _)) = self.find(address) {
            storage.write((address - storage.address()) as usize, bytes);
        }
    }

    /// The contents of a buffer from `address` on; empty if there is no buffer there.
    pub fn download(&self, address: u64) -> Vec<u8> {
        self.find(address).map_or_else(Vec::new, |(storage, allocation)| {
            let start = (address - storage.address()) as usize;
            storage.read(start..start + (allocation.base + allocation.size - address) as usize)
        })
    }

    /// The program.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// Decodes one of its kernels.
    pub fn kernel(&self, name: &str) -> Result<Kernel, Diagnostic> {
        Kernel::new(&self.program, name, &|variable| self.variables.get(variable).copied())
    }

    /// Runs a kernel that came from [`Host::kernel`].
    pub fn run(&self, kernel: &Kernel, launch: &Launch) -> Outcome {
        let read = |_, _: &mut [u8]| Err("all memory is the host's own".into());
        kernel
            .run(launch, &Memory { allocations: &self.allocations, read: &read, heap: &self.heap })
    }
}
