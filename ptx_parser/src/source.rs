//! Input files and places in them.

use serde::{Deserialize, Serialize};

/// One PTX file.
#[derive(Debug, Clone)]
pub struct Source {
    pub(crate) name: String,
    pub(crate) text: String,
}

impl Source {
    /// Takes a file as it was saved. A byte-order mark and the NULs that pad embedded PTX are
    /// dropped; bytes that are not UTF-8 are harmless in comments and an error elsewhere.
    pub fn new(name: impl Into<String>, bytes: Vec<u8>) -> Self {
        let mut text = String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
        text.truncate(text.trim_end_matches('\0').len());
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        Source { name: name.into(), text }
    }
}

/// A range of bytes in a file or a unit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    /// The first byte.
    pub start: u32,
    /// One past the last byte.
    pub end: u32,
}

impl Span {
    pub(crate) fn new(start: u32, end: u32) -> Self {
        Span { start, end }
    }

    pub(crate) fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}
