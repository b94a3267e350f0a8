//! The buffers in which a program takes the messages of a load or a link.

use std::fmt::Display;

use cuda_abi::{Address, Error, Out};
use ptx_parser::{Diagnostic, DiagnosticKind};

#[derive(Default)]
pub struct Buffer {
    pub address: Address,
    pub capacity: usize,
    pub text: String,
}

impl Buffer {
    pub fn add(&mut self, message: impl Display) {
        self.text += &format!("{message}\n");
        self.flush();
    }

    /// Returns how many bytes the buffer holds. Giving no buffer, or an empty one, is allowed.
    pub fn flush(&self) -> usize {
        // SAFETY: the reference has the program keep the buffer until the load or link is over.
        let buffer = unsafe { Out::from_address(self.address) };
        buffer.set_text(self.capacity, self.text.as_bytes()).unwrap_or(0)
    }

    pub fn is_given(&self) -> bool {
        self.address != 0 && self.capacity != 0
    }
}

/// Where messages go, besides standard error.
#[derive(Default)]
pub struct Logs {
    pub info: Buffer,
    pub errors: Buffer,
}

impl Logs {
    pub fn fail(&mut self, error: Error, message: impl Display) -> Error {
        self.errors.add(&message);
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
