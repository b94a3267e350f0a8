//! Compiling many kernels: batches share comgr's fixed cost, and run in parallel.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{panic, thread};

use ptx_parser::Program;

use crate::{Error, Job, KernelReport, Options, Output, Pool};

/// Bounds on a batch's bytes of PTX. They do not depend on the pool's size, so neither does the output.
const SMALLEST_BATCH: usize = 48 << 10;
const LARGEST_BATCH: usize = 512 << 10;
/// Enough batches that the last to finish is a small part of the whole.
const BATCHES_WANTED: usize = 16;

/// Maps `items` on up to `threads` threads, starting them in order, and keeps that order.
pub fn parallel_map<T: Sync, R: Send>(
    threads: usize,
    items: &[T],
    map: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let take = || {
        let index = next.fetch_add(1, Ordering::Relaxed);
        Some((index, map(items.get(index)?)))
    };
    let work = || std::iter::from_fn(take).collect::<Vec<_>>();
    let mut results = thread::scope(|scope| {
        let others: Vec<_> = (1..threads.min(items.len())).map(|_| scope.spawn(work)).collect();
        let mut results = work();
        for other in others {
            results.extend(other.join().unwrap_or_else(|payload| panic::resume_unwind(payload)));
        }
        results
    });
    results.sort_unstable_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}

impl Pool {
    /// Compiles `kernels` in parallel batches, and calls `progress` with each batch's reports.
    ///
    /// Each kernel is reported once, in the order given. Whatever goes wrong with one kernel, a
    /// crash included, is in its report and spares the others; only [`Error::Setup`] is returned.
    pub fn compile(
        &self,
        program: &Program,
        kernels: &[&str],
        options: Options,
        progress: impl Fn(&[KernelReport]) + Sync,
    ) -> Result<Vec<Output>, Error> {
        let size = |name: &&str| program.unit(&[name]).map_or(0, |unit| unit.size());
        let sizes = parallel_map(self.size(), kernels, size);
        let mut batches = split(&sizes);
        batches.sort_by_key(|batch| std::cmp::Reverse(sizes[batch.clone()].iter().sum::<usize>()));
        let mut done = parallel_map(self.size(), &batches, |batch| {
            let outputs = self.compile_batch(program, &kernels[batch.clone()], options);
            outputs.iter().flatten().for_each(|output| progress(&output.kernels));
            (batch.start, outputs)
        });
        done.sort_unstable_by_key(|&(start, _)| start);
        let outputs: Result<Vec<_>, _> = done.into_iter().map(|(_, outputs)| outputs).collect();
        Ok(outputs?.into_iter().flatten().collect())
    }

    /// Halves a batch that fails as a whole, until the kernel to blame is alone.
    fn compile_batch(
        &self,
        program: &Program,
        kernels: &[&str],
        options: Options,
    ) -> Result<Vec<Output>, Error> {
        let unit = program.unit(kernels).map_err(Error::from);
        match (unit.and_then(|unit| self.run(&Job::Kernels(unit, options))), kernels) {
            (Ok(mut output), _) => {
                output.kernels.sort_by_cached_key(|k| kernels.iter().position(|&n| n == k.name));
                Ok(vec![output])
            }
            (Err(error @ Error::Setup(_)), _) => Err(error),
            (Err(error), &[name]) => {
                let kernels = vec![KernelReport { name: name.into(), outcome: Err(error) }];
                Ok(vec![Output { kernels, bytes: Vec::new() }])
            }
            (Err(error), _) => {
                // Each try at a kernel that hangs costs the whole time limit.
                let hung = matches!(error, Error::TimedOut(_));
                let mut outputs = Vec::new();
                for part in kernels.chunks(if hung { 1 } else { kernels.len().div_ceil(2) }) {
                    outputs.extend(self.compile_batch(program, part, options)?);
                }
                Ok(outputs)
            }
        }
    }
}

/// Cuts a list of kernel sizes into runs of about equal size.
fn split(sizes: &[usize]) -> Vec<std::ops::Range<usize>> {
    let limit = (sizes.iter().sum::<usize>() / BATCHES_WANTED).clamp(SMALLEST_BATCH, LARGEST_BATCH);
    let (mut batches, mut start, mut filled) = (Vec::new(), 0, 0);
    for (index, size) in sizes.iter().enumerate() {
        filled += size;
        if filled >= limit || index + 1 == sizes.len() {
            batches.push(start..index + 1);
            (start, filled) = (index + 1, 0);
        }
    }
    batches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_cover_every_kernel_once() {
        assert!(split(&[]).is_empty());
        assert_eq!(split(&[30 << 10, 30 << 10, 100 << 10, 1, 1]), [0..2, 2..3, 3..5]);
    }

    #[test]
    fn a_parallel_map_keeps_the_order() {
        let items: Vec<u32> = (0..1000).collect();
        assert_eq!(parallel_map(4, &items, |&item| item), items);
    }
}
