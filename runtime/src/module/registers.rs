//! Limits on registers. A link compiles nothing, so its output must carry them to the load: each
//! PTX file ends with a comment line for each of its kernels that has one.

use rustc_hash::FxHashMap;

const NOTE: &str = "// CU_JIT_MAX_REGISTERS ";

/// Notes a kernel's limit at the end of `text`.
pub fn note(text: &mut Vec<u8>, kernel: &str, limit: u32) {
    text.extend(format!("\n{NOTE}{limit} {kernel}").bytes());
}

#[derive(Default)]
pub struct Limits {
    noted: FxHashMap<String, u32>,
    others: Option<u32>,
}

impl Limits {
    /// As with code that has been compiled, a kernel keeps the first limit that it was given.
    pub fn read(files: &[Vec<u8>], others: Option<u32>) -> Self {
        let parse = |line: &[u8]| {
            let (limit, kernel) = str::from_utf8(line).ok()?.strip_prefix(NOTE)?.split_once(' ')?;
            Some((kernel.to_owned(), limit.parse().ok()?))
        };
        let notes =
            files.iter().flat_map(|text| text.rsplit(|&byte| byte == b'\n').map_while(parse));
        Self { noted: notes.collect(), others }
    }

    pub fn of(&self, kernel: &str) -> Option<u32> {
        self.noted.get(kernel).copied().or(self.others)
    }
}
