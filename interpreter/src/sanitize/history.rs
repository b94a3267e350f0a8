//! The latest accesses to each word of memory. Forgetting one can hide a race, but never invents one.

use super::Order;
use crate::memory::Scope;

const WORD: usize = 4;
const REMEMBERED: usize = 4;

/// One access to one word.
#[derive(Clone, Copy, Default)]
pub struct Stamp {
    pub block: u32,
    /// 0 where there is no access.
    pub time: u32,
    /// Where its instruction starts in the unit's text.
    pub site: u32,
    pub thread: u16,
    /// A bit for each byte of the word.
    bytes: u8,
    flags: u8,
}

const WRITES: u8 = 1;
const STRONG_IN_BLOCK: u8 = 2;
const STRONG_IN_DEVICE: u8 = 4;
/// Several threads have written the same value, so a reader need not be ordered after each.
const REPEATED: u8 = 8;

impl Stamp {
    pub fn new(order: &Order, thread: u32, site: u32, writes: bool, scope: Option<Scope>) -> Stamp {
        let (block, time) = order.present();
        let strength = match scope {
            None => 0,
            Some(Scope::Block) => STRONG_IN_BLOCK,
            Some(Scope::Device) => STRONG_IN_BLOCK | STRONG_IN_DEVICE,
        };
        Stamp {
            block,
            time,
            site,
            thread: thread as u16,
            bytes: 0,
            flags: strength | u8::from(writes),
        }
    }

    pub fn writes(self) -> bool {
        self.flags & WRITES != 0
    }

    pub fn is_strong(self) -> bool {
        self.flags & STRONG_IN_BLOCK != 0
    }

    /// Whether the two race unless something orders them.
    #[inline]
    fn conflicts_with(self, later: Stamp) -> bool {
        let needed = if self.block == later.block { STRONG_IN_BLOCK } else { STRONG_IN_DEVICE };
        (later.writes() || self.flags & (WRITES | REPEATED) == WRITES)
            && self.flags & later.flags & needed == 0
    }

    /// Whether all that would race with `self` would race with a `later` access too.
    #[inline]
    fn is_subsumed_by(self, later: Stamp) -> bool {
        let stronger = later.flags & !self.flags & (STRONG_IN_BLOCK | STRONG_IN_DEVICE);
        self.bytes & !later.bytes == 0 && (later.writes() || !self.writes()) && stronger == 0
    }
}

#[derive(Default)]
pub struct History(Vec<[Stamp; REMEMBERED]>);

impl History {
    /// Makes room for `size` bytes.
    #[inline]
    pub fn cover(&mut self, size: usize) {
        self.0.resize(size.div_ceil(WORD), Default::default());
    }

    /// Records an access, and gives an earlier one that races with it. A write that `is_silent`
    /// changed nothing, and so harms no earlier access. `is_news` may rule out an earlier access
    /// before the search for its order.
    pub fn record(
        &mut self,
        (offset, size): (usize, usize),
        mut access: Stamp,
        is_silent: bool,
        order: &Order,
        is_news: &mut dyn FnMut(Stamp) -> bool,
    ) -> Option<Stamp> {
        access.bytes = ((1 << size.min(WORD)) - 1) << (offset % WORD);
        let mut race = None;
        for word in &mut self.0[offset / WORD..(offset + size).div_ceil(WORD)] {
            let mut access = access;
            for earlier in word.iter_mut().filter(move |earlier| earlier.bytes & access.bytes != 0)
            {
                if order.plainly_precedes(*earlier, access.thread) {
                    if earlier.is_subsumed_by(access) {
                        *earlier = Stamp::default();
                    }
                } else if is_silent {
                    if earlier.writes() && !order.causally_precedes(*earlier, access.thread) {
                        earlier.flags |= REPEATED;
                        access.flags |= REPEATED;
                    }
                } else if race.is_none()
                    && earlier.conflicts_with(access)
                    && is_news(*earlier)
                    && !order.causally_precedes(*earlier, access.thread)
                {
                    race = Some(*earlier);
                }
            }
            // A free place goes first, then a read. Among equals, threads take turns.
            let turn = usize::from(access.thread) + access.block as usize;
            let worth =
                |&at: &usize| (word[at].time != 0, word[at].writes(), (at + turn) % REMEMBERED);
            word[(0..REMEMBERED).min_by_key(worth).unwrap_or_default()] = access;
        }
        race
    }
}
