//! Bugs that a launch has shown.

use ptx_parser::Span;
use serde::{Deserialize, Serialize};

/// A class of bug.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// An access outside its allocation or array.
    OutOfBounds,
    /// An access to memory that has been freed.
    UseAfterFree,
    /// An address that is not a multiple of its access's size.
    Misaligned,
    /// Two accesses, one of them a write, that nothing orders.
    Race,
    /// A read of memory that nothing wrote.
    Uninitialized,
    /// A barrier that some threads go around.
    DivergentBarrier,
    /// A member mask that does not name the threads that come.
    MemberMask,
    /// Threads that will wait for ever.
    Deadlock,
    /// Recursion or `alloca` beyond the stack's limit.
    StackOverflow,
    /// Something else that the manual leaves undefined.
    Undefined,
    /// Memory that was never freed.
    Leak,
    /// The kernel ran `trap`.
    Trap,
    /// The kernel's own assertion failed.
    Assertion,
    /// The compiled kernel and the interpreted one gave different results.
    Difference,
    /// A launch could not be judged, which need be no fault of the kernel's.
    NotJudged,
}

/// How much a class of finding weighs. Only an error fails a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs, reason = "the names say it")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

/// The kind of a finding and the places of its instructions in one kernel. Repeats have the same.
pub type Site = (Kind, [u32; 2]);

impl Kind {
    pub(crate) fn severity(self) -> Severity {
        match self {
            Kind::Leak => Severity::Warning,
            Kind::NotJudged => Severity::Note,
            _ => Severity::Error,
        }
    }

    /// The `CUresult` of a launch that it stops.
    pub fn error_code(self) -> u32 {
        match self {
            Kind::OutOfBounds | Kind::UseAfterFree | Kind::StackOverflow => 700,
            Kind::Deadlock => 702,
            Kind::Assertion => 710,
            Kind::MemberMask | Kind::DivergentBarrier => 715,
            Kind::Misaligned => 716,
            _ => 719,
        }
    }
}

/// A thread's part in a finding.
#[derive(Clone, Debug)]
pub struct Event {
    pub action: String,
    pub block: u64,
    pub thread: u32,
    /// The instruction, then the calls that led to it.
    pub stack: Vec<Span>,
}

/// A bug, with the first threads that showed it. [`Kernel::report`](crate::Kernel::report) describes it.
#[derive(Clone, Debug)]
pub struct Finding {
    /// Its class.
    pub kind: Kind,
    /// How often the same instructions showed it.
    pub count: u64,
    pub(crate) message: String,
    pub(crate) events: Vec<Event>,
    /// The allocation or variable, and the place in it.
    pub(crate) memory: Option<String>,
}

impl Finding {
    pub(crate) fn new(kind: Kind, message: String, events: Vec<Event>) -> Finding {
        Finding { kind, count: 1, message, events, memory: None }
    }

    /// What it shares with the same finding in another launch.
    pub fn site(&self) -> Site {
        let place = |event: Option<&Event>| event.map_or(0, |event| event.stack[0].start);
        (self.kind, [place(self.events.first()), place(self.events.last())])
    }

    pub(crate) fn in_memory(self, memory: String) -> Finding {
        Finding { memory: Some(memory), ..self }
    }
}

/// What ends a launch early.
pub type Stop = Box<Finding>;
