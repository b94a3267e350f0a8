//! A module's `.global` and `.const` variables. HIP cannot link one code object to another, so
//! they are ordinary allocations, and each kernel is given their addresses.

use std::sync::Arc;

use cuda_abi::{Address, Error, Result};
use ptx_parser::DataVariable;
use rustc_hash::FxHashMap;

use super::image::Image;
use crate::context::Context;
use crate::hip;
use crate::memory::{self, Allocation, Kind, watched};

/// Variables start on this boundary at least, as allocations do on CUDA.
const ALIGNMENT: u64 = 16;

/// One allocation that holds several variables.
pub struct Block {
    memory: Arc<Allocation>,
    /// The address and size of each.
    places: FxHashMap<String, (Address, usize)>,
}

impl Drop for Block {
    fn drop(&mut self) {
        memory::hide(self.memory.base);
    }
}

fn is_zero(variable: &DataVariable) -> bool {
    variable.bytes.is_empty() && variable.relocations.is_empty()
}

impl Block {
    /// Those with an initial value come first, so that one copy sets them all.
    fn allocate(
        context: &Context,
        all: &[DataVariable],
        managed: bool,
    ) -> Result<Option<Arc<Self>>> {
        let mut variables: Vec<_> =
            all.iter().filter(|variable| variable.managed == managed).collect();
        variables.sort_by_key(|variable| (is_zero(variable), variable.size));
        let room = |v: &&DataVariable| {
            (watched::with_red_zone(v.size as usize) as u64).saturating_add(v.align.max(ALIGNMENT))
        };
        let size = variables.iter().map(room).fold(0, u64::saturating_add) as usize;
        if variables.is_empty() {
            return Ok(None);
        }
        let memory = Allocation::new(context, Kind::Variables { managed }, size)?;
        let mut next = memory.base;
        let mut place = |variable: &DataVariable| {
            let address = next.next_multiple_of(variable.align.max(ALIGNMENT) as usize);
            next = address + watched::with_red_zone(variable.size as usize).max(1);
            (variable.name.clone(), (address, variable.size as usize))
        };
        let places = variables.into_iter().map(&mut place).collect();
        watched::note_variables(&memory, &places);
        Ok(Some(Arc::new(Self { memory, places })))
    }

    fn initialise(&self, all: &[DataVariable], addresses: &Variables, stream: hip::Raw) -> Result {
        let Allocation { base, size, .. } = *self.memory;
        let mut bytes = Vec::new();
        let mut write = |at: usize, value: &[u8]| {
            bytes.resize(bytes.len().max(at + value.len()), 0);
            bytes[at..at + value.len()].copy_from_slice(value);
        };
        for variable in all.iter().filter(|variable| !is_zero(variable)) {
            let Some(&(address, _)) = self.places.get(&variable.name) else { continue };
            write(address - base, &variable.bytes);
            for relocation in &variable.relocations {
                let target = addresses.address_of(&relocation.variable)?;
                let value = (target as u64).wrapping_add_signed(relocation.addend).to_le_bytes();
                let part = relocation.byte.map_or(&value[..], |byte| &value[byte as usize..][..1]);
                write(address - base + relocation.offset as usize, part);
            }
        }
        hip::call!(hipMemsetD8Async(base, 0, size, stream))?;
        hip::call!(hipStreamSynchronize(stream))?;
        let source = bytes.as_ptr() as Address;
        hip::call!(hipMemcpyAsync(base, source, bytes.len(), hip::hipMemcpyDefault, stream))?;
        hip::call!(hipStreamSynchronize(stream))
    }
}

/// The variables of one module.
pub struct Variables([Option<Arc<Block>>; 2]);

impl Variables {
    pub fn create(context: &Context, image: &Image) -> Result<Arc<Self>> {
        let all = image.variables()?;
        let mut shared = image.managed.lock();
        let new_managed =
            if shared.is_none() { Block::allocate(context, all, true)? } else { None };
        let own = Block::allocate(context, all, false)?;
        let variables = Self([own.clone(), shared.clone().or(new_managed.clone())]);
        for block in own.iter().chain(&new_managed) {
            block.initialise(all, &variables, context.device.own_stream()?)?;
        }
        shared.clone_from(&variables.0[1]);
        Ok(Arc::new(variables))
    }

    /// A variable's address and size.
    pub fn find(&self, name: &str) -> Option<(Address, usize)> {
        self.0.iter().flatten().find_map(|block| block.places.get(name).copied())
    }

    /// The address of a variable that the PTX refers to.
    pub fn address_of(&self, name: &str) -> Result<Address> {
        let undefined = || Error::INVALID_PTX.because(format_args!("undefined variable `{name}`"));
        Ok(self.find(name).ok_or_else(undefined)?.0)
    }
}
