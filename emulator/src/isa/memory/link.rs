//! The atomics that are lost on the way to memory that is not the GPU's own.
//!
//! PCIe carries integer addition, exchange and compare-and-swap. CDNA 3 and RDNA 4 do the others in
//! their own cache if the scope is less than the system. Older GPUs also drop float atomics on
//! their own fine-grained memory. All host memory counts as fine-grained, since managed memory is
//! so wherever the kernel driver can migrate it.

use super::address::Places;
use crate::fault::Fault;
use crate::isa::Context;
use crate::isa::syntax::Instruction;
use crate::isa::wave::{WIDTH, lanes_of};
use crate::memory::Owner;
use crate::rules::Rule;

/// What an atomic needs of the memory that it works on.
#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    Nothing,
    Local,
    CoarseGrained,
}

impl Needs {
    /// `name` is such as `max_u32`.
    pub fn of(name: &str, instruction: &Instruction) -> Needs {
        let machine = instruction.machine;
        let (stem, kind) = name.rsplit_once('_').unwrap_or_default();
        let float = kind.contains('f');
        let caches_remote = machine.cdna3 || machine.generation >= 12;
        let system = instruction.flag("sc1") || instruction.modifier("scope") == Some("SCOPE_SYS");
        let carries_atomics = crate::settings::get().is_ok_and(|settings| settings.pcie_atomics);
        match stem {
            "add" | "swap" | "cmpswap" if !float && carries_atomics => Needs::Nothing,
            _ if caches_remote && !system => Needs::Nothing,
            _ if float && !caches_remote => Needs::CoarseGrained,
            _ => Needs::Local,
        }
    }

    pub fn check(
        self,
        context: &mut Context,
        half: usize,
        places: &Places,
    ) -> Result<(), Box<Fault>> {
        if self == Needs::Nothing || context.allowed.contains(Rule::HostAtomic) {
            return Ok(());
        }
        let own = context.view.device;
        for lane in lanes_of(places.global.into()) {
            let address = places.addresses[lane];
            let Some(owner) = context.view.find(address).map(|region| region.owner) else {
                continue;
            };
            let place = match owner {
                _ if owner.device().is_none() => "host memory",
                Owner::FineGrained(device) if device != own => "another GPU's fine-grained memory",
                Owner::FineGrained(_) if self == Needs::CoarseGrained => "fine-grained memory",
                _ => continue,
            };
            let how = format!(
                "the atomic at {address:#x} would be lost, since it is in {place}, where integer \
                 add, exchange and compare-and-swap are the ones that work"
            );
            return Err(Rule::HostAtomic.broken(Some(half * WIDTH + lane), &how));
        }
        Ok(())
    }
}
