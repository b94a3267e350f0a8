//! The options of a load or a link. Most tune NVIDIA's compiler and change no result; we heed the
//! log buffers, and refuse those that would change what a program means.

use std::fmt::Display;
use std::time::Instant;

use cuda_abi::{Address, Error, In, Out, Result};
use ptx_parser::{Diagnostic, DiagnosticKind};

use crate::unsupported;

const CU_JIT_WALL_TIME: u32 = 2;
const CU_JIT_INFO_LOG_BUFFER: u32 = 3;
const CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES: u32 = 4;
const CU_JIT_ERROR_LOG_BUFFER: u32 = 5;
const CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES: u32 = 6;
const CU_JIT_GLOBAL_SYMBOL_COUNT: u32 = 19;
const CU_JIT_NUM_OPTIONS: u32 = 36;

#[derive(Default)]
struct Buffer {
    address: Address,
    capacity: usize,
    text: String,
}

impl Buffer {
    fn add(&mut self, message: impl Display) {
        self.text += &format!("{message}\n");
        self.flush();
    }

    /// Returns how many bytes the buffer holds. Giving no buffer, or an empty one, is allowed.
    fn flush(&self) -> usize {
        // SAFETY: the reference has the program keep the buffer until the load or link is over.
        let buffer = unsafe { Out::from_address(self.address) };
        buffer.set_text(self.capacity, self.text.as_bytes()).unwrap_or(0)
    }
}

/// Where messages go, besides standard error.
#[derive(Default)]
pub struct Logs {
    info: Buffer,
    errors: Buffer,
}

impl Logs {
    pub fn from_options(count: u32, options: In<u32>, values: Out<Address>) -> Result<Self> {
        let mut logs = Self::default();
        for (index, &option) in options.slice(count as usize)?.iter().enumerate() {
            let value = values.at(index).get()?;
            match option {
                CU_JIT_INFO_LOG_BUFFER => logs.info.address = value,
                CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES => logs.info.capacity = value as u32 as usize,
                CU_JIT_ERROR_LOG_BUFFER => logs.errors.address = value,
                CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES => logs.errors.capacity = value as u32 as usize,
                CU_JIT_GLOBAL_SYMBOL_COUNT if value as u32 != 0 => {
                    return Err(unsupported("binding device symbols to host addresses"));
                }
                _ => Error::INVALID_VALUE.when(option >= CU_JIT_NUM_OPTIONS)?,
            }
        }
        logs.info.flush();
        logs.errors.flush();
        Ok(logs)
    }

    /// Runs a load, and then writes the values of the options that are also results.
    pub fn during<T>(
        count: u32,
        options: In<u32>,
        values: Out<Address>,
        load: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (mut logs, start) = (Self::from_options(count, options, values)?, Instant::now());
        let result = load(&mut logs);
        for (index, &option) in options.slice(count as usize)?.iter().enumerate() {
            values.at(index).set(match option {
                CU_JIT_WALL_TIME => (start.elapsed().as_secs_f32() * 1e3).to_bits() as usize,
                CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES => logs.info.flush(),
                CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES => logs.errors.flush(),
                _ => continue,
            })?;
        }
        result
    }

    pub fn wants_errors(&self) -> bool {
        self.errors.address != 0 && self.errors.capacity != 0
    }

    pub fn inform(&mut self, message: impl Display) {
        self.info.add(message);
    }

    /// Puts a message in the error buffer only.
    pub fn warn(&mut self, message: impl Display) {
        self.errors.add(message);
    }

    pub fn fail(&mut self, error: Error, message: impl Display) -> Error {
        self.warn(&message);
        error.because(message)
    }

    pub fn reject(&mut self, diagnostic: &Diagnostic) -> Error {
        self.fail(code_of(diagnostic), diagnostic)
    }
}

pub fn code_of(diagnostic: &Diagnostic) -> Error {
    match diagnostic.kind {
        DiagnosticKind::Unsupported => Error::NOT_SUPPORTED,
        DiagnosticKind::Invalid | DiagnosticKind::Undefined => Error::INVALID_PTX,
    }
}
