//! What the hardware offers, in the terms of a 32-lane warp. On wave64 each half is one warp.

use quirks::Quirk;

use super::{Ir, Memory, Val};

/// The threads that an atomic operation or a fence synchronises with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Wave,
    Block,
    Device,
    System,
}

impl Scope {
    /// The scope and `ordering` as LLVM's text has them.
    pub fn with(self, ordering: &str) -> String {
        match self {
            Scope::Wave => format!("syncscope(\"wavefront\") {ordering}"),
            Scope::Block => format!("syncscope(\"workgroup\") {ordering}"),
            Scope::Device => format!("syncscope(\"agent\") {ordering}"),
            Scope::System => ordering.to_owned(),
        }
    }
}

const AXES: [char; 3] = ['x', 'y', 'z'];

impl<'a> Ir<'a> {
    pub fn is_wave64(&self) -> bool {
        self.target.wave_size() == 64
    }

    /// `llvm.amdgcn.<name>` with a 32-bit integer result.
    pub fn gcn(&'a self, name: &str, arguments: &[Val<'a>]) -> Val<'a> {
        self.call(&format!("llvm.amdgcn.{name}"), self.int(32), arguments)
    }

    /// `llvm.amdgcn.<name>` with no result.
    pub fn gcn_effect(&'a self, name: &str, arguments: &[Val<'a>]) {
        self.call(&format!("llvm.amdgcn.{name}"), None, arguments);
    }

    /// The address of a launch's `implicitarg`, `dispatch` or `kernarg.segment` block.
    pub fn launch_block(&'a self, name: &str) -> Val<'a> {
        self.call(&format!("llvm.amdgcn.{name}.ptr"), self.pointer(Memory::Constant), &[])
    }

    /// Loads an integer that stays the same throughout the launch.
    pub fn load_invariant(&'a self, pointer: Val<'a>, bits: u32) -> Val<'a> {
        pointer.load(self.int(bits), bits / 8).invariant()
    }

    pub fn thread_id(&'a self, axis: usize, limit: u32) -> Val<'a> {
        if limit == 1 {
            return self.u32(0);
        }
        self.gcn(&format!("workitem.id.{}", AXES[axis]), &[]).in_range(0..limit)
    }

    pub fn block_id(&'a self, axis: usize) -> Val<'a> {
        self.gcn(&format!("workgroup.id.{}", AXES[axis]), &[]).in_range(0..1 << 31)
    }

    /// The lane within the wave.
    pub fn wave_lane(&'a self) -> Val<'a> {
        let mut lane = self.gcn("mbcnt.lo", &[self.u32(u32::MAX), self.u32(0)]);
        if self.is_wave64() {
            lane = self.gcn("mbcnt.hi", &[self.u32(u32::MAX), lane]);
        }
        lane.in_range(0..self.target.wave_size())
    }

    /// The lane within the warp.
    pub fn lane(&'a self) -> Val<'a> {
        if self.is_wave64() { self.wave_lane() & 31 } else { self.wave_lane() }
    }

    /// The active lanes of the wave in which `predicate` holds.
    pub fn wave_ballot(&'a self, predicate: Val<'a>) -> Val<'a> {
        let lanes = self.target.wave_size();
        self.call(&format!("llvm.amdgcn.ballot.i{lanes}"), self.int(lanes), &[predicate])
    }

    /// The bits of a wave's mask that belong to this lane's warp.
    pub fn own_warp(&'a self, wave_mask: Val<'a>) -> Val<'a> {
        if self.is_wave64() {
            self.wave_lane().ult(32).select(wave_mask.field(0, 32), wave_mask.field(32, 32))
        } else {
            wave_mask
        }
    }

    /// The active lanes of the warp in which `predicate` holds.
    pub fn ballot(&'a self, predicate: Val<'a>) -> Val<'a> {
        self.own_warp(self.wave_ballot(predicate))
    }

    pub fn active_lanes(&'a self) -> Val<'a> {
        self.ballot(self.bool(true))
    }

    /// Whether this is the first active lane of its warp.
    pub fn is_first_active(&'a self) -> Val<'a> {
        self.active_lanes().trailing_zeros().eq(self.lane())
    }

    /// `value` as one lane of the wave has it. All lanes must name the same one.
    pub fn read_wave_lane(&'a self, value: Val<'a>, lane: Val<'a>) -> Val<'a> {
        value.intrinsic("amdgcn.readlane", &[lane])
    }

    /// A word from any lane of the wave.
    pub fn read_from_wave(&'a self, word: Val<'a>, lane: Val<'a>) -> Val<'a> {
        self.gcn("ds.bpermute", &[lane << 2, word])
    }

    /// A word from any lane of the warp.
    pub fn read_from(&'a self, word: Val<'a>, lane: Val<'a>) -> Val<'a> {
        match lane.known() {
            Some(_) if !self.is_wave64() => self.read_wave_lane(word, lane),
            Some(lane) => self.swizzle(word, 0, lane as u32, 0),
            None if self.is_wave64() => self.read_from_wave(word, self.wave_lane() & 32 | lane),
            None => self.read_from_wave(word, lane),
        }
    }

    /// A word from lane `(lane & keep | set) ^ flip` of the warp.
    pub fn swizzle(&'a self, word: Val<'a>, keep: u32, set: u32, flip: u32) -> Val<'a> {
        let source = |lane: u32| (lane & keep | set) ^ flip;
        let dpp = |control| {
            let all = self.u32(0xf);
            self.gcn(
                "update.dpp.i32",
                &[self.poison(word.ty()), word, self.u32(control), all, all, self.bool(true)],
            )
        };
        let is_rdna = self.target.generation() >= 10;
        if (0..32).all(|lane| source(lane) >> 2 == lane >> 2) {
            dpp((0..4).map(|lane| source(lane) << (2 * lane)).sum())
        } else if is_rdna && keep & !set == 31 && flip < 16 {
            dpp(0x160 + flip)
        } else if is_rdna && (0..32).all(|lane| source(lane) >> 4 != lane >> 4) {
            let picks =
                |from: u32| self.u32((0..8).map(|at| (source(from + at) & 15) << (4 * at)).sum());
            let permuted = self.gcn(
                "permlanex16.i32",
                &[
                    self.poison(word.ty()),
                    word,
                    picks(0),
                    picks(8),
                    self.bool(false),
                    self.bool(true),
                ],
            );
            if self.backend.answers(Quirk::SunkPermute) { permuted.pinned() } else { permuted }
        } else if keep & !set == 31 && flip == 8 {
            dpp(0x128)
        } else {
            self.gcn("ds.swizzle", &[word, self.u32(keep | set << 5 | flip << 10)])
        }
    }

    /// The active lanes of the warp that have the same `value` as this one.
    pub fn lanes_alike(&'a self, value: Val<'a>) -> Val<'a> {
        let active = self.wave_ballot(self.bool(true));
        if value.known().is_some() {
            return self.own_warp(active);
        }
        // The loop's test is the same in all lanes, so none leaves before the others.
        let [_, alike] = self.repeat([active, active], |[left, alike]| {
            let is_same = value.eq(self.read_wave_lane(value, left.trailing_zeros().zext(32)));
            let group = self.wave_ballot(is_same);
            let left = left & !group;
            ([left, is_same.select(group, alike)], left.ne(0))
        });
        self.own_warp(alike)
    }

    /// A constant of which LLVM knows only that all lanes share it.
    pub fn hidden_constant(&'a self, bits: u32, value: u64) -> Val<'a> {
        let constant = self.constant(bits, value);
        self.at_entry(|| self.assembly("", "=s,0", constant.ty(), &[constant], false))
    }

    /// Bytes of `high:low` picked by the bytes of `selector`.
    pub fn permute_bytes(&'a self, high: Val<'a>, low: Val<'a>, selector: Val<'a>) -> Val<'a> {
        self.gcn("perm", &[high, low, selector])
    }

    pub fn fence(&'a self, scope: Scope, ordering: &str) {
        if ordering != "acquire" && self.backend.answers(Quirk::SunkLoad) {
            self.hold_loads();
        }
        self.instruction(&format!("fence {}", scope.with(ordering)), &[]);
    }

    /// Waits for every wave of the block that has not ended.
    pub fn block_barrier(&'a self) {
        self.fence(Scope::Block, "release");
        self.gcn_effect("s.barrier", &[]);
        self.fence(Scope::Block, "acquire");
    }

    /// Replaces the integer at `pointer` with `update` of it, atomically, and returns the old one.
    pub fn update_atomically(
        &'a self,
        pointer: Val<'a>,
        bits: u32,
        scope: Scope,
        update: impl FnOnce(Val<'a>) -> Val<'a>,
    ) -> Val<'a> {
        let relaxed = scope.with("monotonic");
        let first = self.instruction(
            &format!("load atomic i{bits}, $0 {relaxed}, align {}", bits / 8),
            &[pointer],
        );
        let [old] = self.repeat([first], |[seen]| {
            let outcome = self.instruction(
                &format!("cmpxchg $0, $1, $2 {relaxed} monotonic"),
                &[pointer, seen, update(seen)],
            );
            ([outcome.member(0)], !outcome.member(1))
        });
        old
    }
}

impl<'a> Val<'a> {
    /// The same value, of which LLVM knows nothing. It costs no instruction.
    pub fn opaque(self) -> Val<'a> {
        self.ir.assembly("", "=v,0", self.ty(), &[self], false)
    }

    /// As [`Val::opaque`], and LLVM can neither move nor copy the place where it becomes available.
    pub fn pinned(self) -> Val<'a> {
        self.ir.assembly("", "=v,0", self.ty(), &[self], true)
    }
}
