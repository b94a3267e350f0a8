//! `--sanitize`: the interpreter runs a launch in the GPU's place.

use std::io::{self, Write};
use std::sync::OnceLock;

use cuda_abi::{Address, Error, Result};
use interpreter::session::Entry;
use interpreter::{Finding, Heap, Kind, Launch, Memory, Report, Site};
use rustc_hash::FxHashMap;

use super::{Session, copy, reader, sanitizer};
use crate::context::Context;
use crate::handle::Handle;
use crate::memory::watched;
use crate::module::Function;
use crate::stream::Queue;

#[derive(Default)]
pub struct State {
    /// By context.
    heaps: FxHashMap<usize, Heap>,
    /// By function. Finding a source line takes a pass over the kernel's text.
    described: FxHashMap<(usize, Site), Report>,
}

impl Session {
    pub(super) fn sanitize(
        &self,
        state: &mut State,
        function: &Function,
        mut launch: Launch,
        queue: &Queue,
    ) -> Result {
        let (kernel, context) = (function.interpreted()?, &queue.context);
        let heap_size = context.heap_size() as u64;
        let heap = state.heaps.entry(context.handle.0).or_insert_with(|| Heap::new(heap_size));
        launch.sanitizes = true;
        let memory =
            Memory { allocations: &watched::allocations(true), read: &reader(queue), heap };
        let outcome = kernel.run(&launch, &memory);
        for page in &outcome.changes {
            copy(queue, page.address as Address, page.bytes.as_ptr() as Address, page.bytes.len())?;
        }
        print(&outcome.printed);

        let mut describe = |finding: &Finding| {
            let known = state.described.entry((function.handle.0, finding.site()));
            Report {
                count: finding.count,
                ..known.or_insert_with(|| kernel.report(&launch, finding)).clone()
            }
        };
        outcome.findings.iter().for_each(|finding| self.log.report(describe(finding)));
        if outcome.findings.iter().chain(&outcome.fault).all(|it| it.kind != Kind::NotJudged) {
            self.log.add(&Entry::Checked);
        }
        let Some(fault) = outcome.fault else { return Ok(()) };
        let report = kernel.report(&launch, &fault);
        match fault.kind {
            // The program meant these, and learns of them as it does on a GPU.
            Kind::Assertion => _ = writeln!(io::stderr(), "{}", report.message),
            Kind::Trap => tracing::info!("{report}"),
            _ => self.log.report(report),
        }
        context.faults.raise(Error(fault.kind.error_code()));
        Ok(())
    }

    /// Warns of what the program has not freed of a context that ends, or of all when it exits.
    pub fn report_leaks(&self, context: Option<Handle<Context>>) {
        let warn = |sizes: Vec<u64>, what: &str| {
            if !sizes.is_empty() {
                let (bytes, count): (u64, _) = (sizes.iter().sum(), sizes.len());
                let plural = if count == 1 { "" } else { "s" };
                self.log.report(Report::new(
                    Kind::Leak,
                    format!("leak: {bytes} bytes in {count} {what}{plural} were never freed"),
                ));
            }
        };
        warn(watched::unfreed(context), "device allocation");
        // A program may exit while another of its threads is in a launch.
        let Some(mut state) =
            (if context.is_some() { Some(self.turn.lock()) } else { self.turn.try_lock() })
        else {
            return;
        };
        let ended = state.heaps.extract_if(|&owner, _| context.is_none_or(|it| it.0 == owner));
        warn(ended.flat_map(|(_, heap)| heap.leaks()).collect(), "kernel-side `malloc` block");
    }

    /// Has leaks reported when this process exits, but not when a child that it forks does.
    pub fn watch_for_exit(&self) {
        static PROCESS: OnceLock<u32> = OnceLock::new();
        extern "C" fn at_exit() {
            let session = sanitizer().filter(|_| PROCESS.get() == Some(&std::process::id()));
            session.inspect(|session| session.report_leaks(None));
        }
        PROCESS.get_or_init(|| {
            // SAFETY: the handler calls nothing of HIP's.
            unsafe { libc::atexit(at_exit) };
            std::process::id()
        });
    }
}

/// Through C's own buffer, to stay in order with what the program prints.
fn print(text: &[u8]) {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    if !text.is_empty() {
        // SAFETY: `stdout` is C's, and the text has that length.
        unsafe {
            libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout);
            libc::fflush(stdout);
        }
    }
}
