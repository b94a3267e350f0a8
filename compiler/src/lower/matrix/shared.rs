//! `ldmatrix`, `stmatrix` and `movmatrix`: tiles of 8 by 8 half-words, whose rows lie in LDS at
//! addresses that other lanes hold.

use ptx_parser::Space;
use ptx_parser::isa::Mod;
use ptx_parser::tree::{Address, Base, Value};

use crate::emit::Site;
use crate::ir::{Memory, Val};

/// A word of a tile, as one lane wants it.
#[derive(Clone, Copy)]
pub struct Wanted {
    /// The first lane of the warp whose tile it is.
    pub warp: u32,
    /// Which of the row addresses.
    pub source: usize,
    /// Which matrix of the instruction that has those addresses.
    pub matrix: u32,
    pub row: u32,
    pub word: u32,
}

/// The addresses that lanes give for rows. Displacements are kept apart, so that
/// loads which differ only in those share the exchange of addresses too.
pub struct Rows<'a> {
    bases: Vec<Val<'a>>,
    offsets: Vec<u32>,
    /// What all lanes add to them.
    uniform: Option<Val<'a>>,
    /// Whether the bases may be exchanged where they are computed.
    is_early: bool,
}

impl<'a> Rows<'a> {
    pub fn new(op: Site<'a, '_>, operands: &[Value]) -> Self {
        let addresses: Vec<_> = operands
            .iter()
            .filter_map(|it| if let Value::Memory(address) = it { Some(*address) } else { None })
            .collect();
        let (emitter, is_early) = (op.emitter, op.has(Mod::Uni));
        let base = |address: &Address| match address.base {
            Base::Register(register) if is_early => emitter.register(register).as_int(),
            _ => emitter
                .pointer(
                    &Value::Memory(Address {
                        index: address.index.filter(|_| !is_early),
                        offset: 0,
                        ..*address
                    }),
                    Some(Space::Shared),
                )
                .as_int(),
        };
        let mut bases: Vec<Val<'a>> = Vec::new();
        for address in &addresses {
            let same = addresses
                .iter()
                .zip(&bases)
                .find(|(other, _)| (other.base, other.index) == (address.base, address.index));
            bases.push(same.map_or_else(|| base(address), |(_, base)| *base));
        }
        let uniform = addresses[0]
            .index
            .filter(|_| is_early)
            .map(|(index, _)| emitter.register(index).as_int());
        Rows {
            bases,
            offsets: addresses.iter().map(|address| address.offset as u32).collect(),
            uniform,
            is_early,
        }
    }

    /// The address of byte `place(..).1` of row `place(..).0` of the matrix that each lane wants.
    fn pointer(
        &self,
        wanted: &impl Fn(u32) -> Wanted,
        place: impl Fn(Wanted) -> (u32, u32),
    ) -> Val<'a> {
        let ir = self.bases[0].ir;
        let from = |lane| {
            (
                wanted(lane).warp | wanted(lane).matrix << 3 | place(wanted(lane)).0,
                wanted(lane).source,
            )
        };
        let displacement =
            |lane| self.offsets[wanted(lane).source].wrapping_add(place(wanted(lane)).1) as i32;
        let shared = (0..ir.target.wave_size()).map(displacement).min().unwrap_or(0);
        let own = if self.is_early {
            ir.gather_early(&self.bases, from)
        } else {
            ir.gather(&self.bases, from)
        };
        let own = own + ir.by_lane(|lane| displacement(lane).wrapping_sub(shared) as u32);
        self.uniform.map_or(own, |uniform| own + uniform).as_pointer(Memory::Lds).offset(shared)
    }

    fn straight(&self, wanted: &impl Fn(u32) -> Wanted) -> Val<'a> {
        self.pointer(wanted, |it| (it.row, 4 * it.word))
    }

    /// In a transposed tile, a word's halves come from two rows.
    fn crossed(&self, wanted: &impl Fn(u32) -> Wanted) -> [Val<'a>; 2] {
        [0, 1].map(|half| self.pointer(wanted, |it| (2 * it.word + half, 2 * it.row)))
    }

    /// `count` words that follow each other in a row, from the one that each lane wants.
    pub fn load(&self, wanted: impl Fn(u32) -> Wanted, count: usize) -> Vec<Val<'a>> {
        let pointer = self.straight(&wanted);
        pointer.load(pointer.ir.vector(pointer.ir.int(32), count), 4 * count as u32).elements()
    }

    /// Two lanes that want neighbouring rows of the tile need the same two words of memory. Each
    /// loads one, and they trade halves.
    pub fn load_transposed(&self, wanted: impl Fn(u32) -> Wanted) -> Val<'a> {
        let pointer = self.pointer(&wanted, |it| (2 * it.word + it.row % 2, it.row / 2 * 4));
        trade_halves(pointer.load(pointer.ir.int(32), 4), partner(&wanted, 1))
    }

    /// The even word that each lane wants, and the next. Four lanes need the same four pairs of
    /// words of memory, so each loads one pair, and they trade words and then halves.
    pub fn load_two_transposed(&self, wanted: impl Fn(u32) -> Wanted) -> [Val<'a>; 2] {
        let pointer = self.pointer(&wanted, |it| (2 * it.word + it.row % 4, it.row / 4 * 8));
        let (ir, flip) = (pointer.ir, partner(&wanted, 2));
        let words = pointer.load(ir.vector(ir.int(32), 2), 8).elements();
        let (own, other) = (0x03020100, 0x07060504);
        [
            merge(words[0], words[1], flip, [own, other]),
            merge(words[1], words[0], flip, [other, own]),
        ]
        .map(|word| trade_halves(word, partner(&wanted, 1)))
    }
}

/// The bit of the lane number that goes with `row_bit` of the row that a lane wants.
fn partner(wanted: &impl Fn(u32) -> Wanted, row_bit: u32) -> u32 {
    [1, 2, 4].into_iter().find(|flip| wanted(*flip).row == wanted(0).row ^ row_bit).unwrap_or(8)
}

/// Bytes of `own` and of `theirs` as lane `lane ^ flip` has it. The first selector is for the
/// lanes in which that bit is clear.
fn merge<'a>(own: Val<'a>, theirs: Val<'a>, flip: u32, [lower, upper]: [u32; 2]) -> Val<'a> {
    let ir = own.ir;
    let selector = ir.at_entry(|| (ir.wave_lane() & flip).eq(0).select(ir.u32(lower), upper));
    // From gfx11 on, the first operand can come from another lane for free.
    ir.permute_bytes(ir.swizzle(theirs, 31, 0, flip), own, selector)
}

/// The lower of two lanes gets the low halves of both their words, and the upper the high halves.
fn trade_halves(word: Val, flip: u32) -> Val {
    merge(word, word, flip, [0x05040100, 0x03020706])
}

fn own_word(matrix: u32) -> impl Fn(u32) -> Wanted {
    move |lane| Wanted { warp: lane & 32, source: 0, matrix, row: lane >> 2 & 7, word: lane & 3 }
}

pub fn load(op: Site) {
    let rows = Rows::new(op, op.operands[1].value.elements());
    let matrices = 0..op.operands[0].value.elements().len() as u32;
    let tiles: Vec<_> = matrices
        .map(|at| {
            if op.has(Mod::Trans) {
                rows.load_transposed(own_word(at))
            } else {
                rows.load(own_word(at), 1)[0]
            }
        })
        .collect();
    op.set_vector(0, tiles);
}

pub fn store(op: Site) {
    let rows = Rows::new(op, op.operands[0].value.elements());
    for (tile, at) in op.vector(1).into_iter().zip(0..) {
        if op.has(Mod::Trans) {
            rows.crossed(&own_word(at))
                .into_iter()
                .zip(tile.split(2))
                .for_each(|(pointer, half)| pointer.store(half, 2));
        } else {
            rows.straight(&own_word(at)).store(tile, 4);
        }
    }
}

pub fn transpose(tile: Val) -> Val {
    let ir = tile.ir;
    let [low, high] = [0, 1].map(|half| {
        ir.gather(&[tile], |lane| (lane & 32 | (2 * (lane & 3) + half) << 2 | lane >> 3 & 3, 0))
    });
    ir.permute_bytes(high, low, (ir.lane() & 4).eq(0).select(ir.u32(0x05040100), 0x07060302))
}
