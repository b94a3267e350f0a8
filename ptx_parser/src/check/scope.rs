//! Nested scopes of names, with `%r<N>` declarations kept as one entry.

use rustc_hash::FxHashMap;

/// Names bound to `T`; an inner scope hides an outer one.
pub struct Scopes<'s, T> {
    plain: FxHashMap<&'s str, Vec<Entry<T>>>,
    numbered: FxHashMap<&'s str, Vec<Entry<T>>>,
    /// For each open scope, its names and whether they are numbered.
    declared: Vec<Vec<(&'s str, bool)>>,
}

struct Entry<T> {
    depth: usize,
    count: u64,
    binding: T,
}

impl<'s, T: Copy> Scopes<'s, T> {
    pub fn new() -> Self {
        Scopes { plain: FxHashMap::default(), numbered: FxHashMap::default(), declared: Vec::new() }
    }

    pub fn depth(&self) -> usize {
        self.declared.len()
    }

    pub fn open(&mut self) {
        self.declared.push(Vec::new());
    }

    pub fn close(&mut self) {
        for (name, is_numbered) in self.declared.pop().unwrap_or_default() {
            let table = if is_numbered { &mut self.numbered } else { &mut self.plain };
            table.get_mut(name).and_then(Vec::pop);
        }
    }

    /// Binds `name`, or `name0` to `name{count - 1}`. False if this scope has the name already.
    pub fn declare(&mut self, name: &'s str, count: Option<u64>, binding: T) -> bool {
        let depth = self.depth();
        let table = if count.is_some() { &mut self.numbered } else { &mut self.plain };
        let entries = table.entry(name).or_default();
        if entries.last().is_some_and(|entry| entry.depth == depth) {
            return false;
        }
        entries.push(Entry { depth, count: count.unwrap_or(1), binding });
        self.declared[depth - 1].push((name, count.is_some()));
        true
    }

    /// The innermost binding of `name`, and its number within a numbered declaration.
    pub fn find(&self, name: &str) -> Option<(T, u32)> {
        let mut best =
            self.plain.get(name).and_then(|entries| entries.last()).map(|entry| (entry, 0));
        let digits = name.bytes().rev().take(9).take_while(u8::is_ascii_digit).count();
        for split in name.len() - digits..name.len() {
            let (prefix, number) = name.split_at(split);
            let Some(entries) = self.numbered.get(prefix) else { continue };
            let number =
                number.bytes().fold(0, |value, digit| value * 10 + u32::from(digit - b'0'));
            if let Some(entry) = entries.iter().rev().find(|entry| u64::from(number) < entry.count)
            {
                if best.is_none_or(|(known, _)| known.depth < entry.depth) {
                    best = Some((entry, number));
                }
                break;
            }
        }
        best.map(|(entry, number)| (entry.binding, number))
    }
}
