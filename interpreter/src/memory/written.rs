//! Which bytes of an allocation have ever been written.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::Storage;
use crate::word::mask;

/// A bit for each byte of an allocation. Offsets beyond its end are ignored.
pub struct Written(Storage);

impl Written {
    /// For `size` bytes, of which none is written.
    pub fn new(size: u64) -> Written {
        Written(Storage::new(size.div_ceil(8)))
    }

    /// Each word that has bits of `range`, with those bits.
    #[inline]
    fn words(&self, range: Range<u64>) -> impl Iterator<Item = (&AtomicU64, u64)> {
        let first = range.start / 64;
        let words = self.0.words().get(first as usize..).unwrap_or_default();
        (first..range.end.div_ceil(64)).zip(words).map(move |(index, word)| {
            let below = |offset: u64| mask(offset.saturating_sub(index * 64).min(64) as u32);
            (word, below(range.end) & !below(range.start))
        })
    }

    /// Records that these bytes are written, or that they are no longer.
    #[inline]
    pub fn set(&self, range: Range<u64>, is_written: bool) {
        for (word, bits) in self.words(range) {
            match (word.load(Relaxed) & bits, is_written) {
                (now, true) if now != bits => drop(word.fetch_or(bits, Relaxed)),
                (1.., false) => drop(word.fetch_and(!bits, Relaxed)),
                _ => {}
            }
        }
    }

    /// Whether any of these bytes is written.
    #[inline]
    pub fn any(&self, range: Range<u64>) -> bool {
        self.words(range).any(|(word, bits)| word.load(Relaxed) & bits != 0)
    }

    /// The runs of bytes in `range` that are not written.
    pub fn gaps(&self, range: Range<u64>) -> Vec<Range<u64>> {
        let mut gaps: Vec<Range<u64>> = Vec::new();
        for ((word, bits), index) in self.words(range.clone()).zip(range.start / 64..) {
            let mut missing = bits & !word.load(Relaxed);
            while missing != 0 {
                let low = missing.trailing_zeros();
                let high = low + (missing >> low).trailing_ones();
                let gap = index * 64 + u64::from(low)..index * 64 + u64::from(high);
                match gaps.last_mut().filter(|last| last.end == gap.start) {
                    Some(last) => last.end = gap.end,
                    None => gaps.push(gap),
                }
                missing &= !mask(high);
            }
        }
        gaps
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_are_what_was_not_set() {
        let written = Written::new(300);
        written.set(3..200, true);
        written.set(60..130, false);
        assert_eq!(written.gaps(1..300), [1..3, 60..130, 200..300]);
        assert!(written.any(129..131) && !written.any(60..130) && !written.any(900..904));
    }
}
