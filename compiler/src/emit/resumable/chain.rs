//! Lays a resumable kernel out as a chain of steps, each of which a lane runs only if it is that
//! lane's next. A lane can so start anywhere, and the code is structured as it stands: LLVM takes
//! quadratic time to structure jumps into the middle of a function.

use std::ops::Range;

use crate::flow::{BlockId, End, Graph, Loop, ResumePoints, Routine};

pub enum Step {
    /// Restores the registers of a lane that stopped at the wait in this block.
    AfterWait(BlockId),
    /// The same for a lane that stopped on the way back to this head of a loop.
    AtSpin(BlockId),
    /// Blocks that are entered through the first one only. Branches among them stay branches.
    Segment(Vec<BlockId>),
}

pub struct Chain {
    /// A lane's place is an index into these.
    pub steps: Vec<Step>,
    /// The steps of each loop that holds a resume point, outer ones first, with its head.
    pub loops: Vec<(Range<usize>, BlockId)>,
    /// For each block, the step that it belongs to.
    pub step_of: Vec<usize>,
}

impl Chain {
    pub fn new(routine: &Routine, graph: &Graph, points: &ResumePoints) -> Chain {
        let mut resumes: Vec<Vec<Step>> = routine.blocks.iter().map(|_| Vec::new()).collect();
        for &block in points.waits.keys() {
            if let End::Jump(after) = routine.blocks[block].end {
                resumes[after].push(Step::AfterWait(block));
            }
        }
        points.spins.iter().for_each(|head| resumes[*head].push(Step::AtSpin(*head)));
        // Lanes stop on each way back to a spin's head, so that is no loop any more.
        let is_kept = |it: &Loop| {
            !points.spins.contains(&it.head)
                && it.blocks.iter().any(|block| !resumes[*block].is_empty())
        };
        let loops: Vec<_> = graph.loops().into_iter().filter(is_kept).collect();
        let around = |block| loops.iter().filter(move |it| it.contains(block)).map(|it| it.head);

        let mut segments: Vec<Vec<BlockId>> = Vec::new();
        let mut segment_of = vec![0; routine.blocks.len()];
        for &block in &graph.order {
            let mut sources =
                graph.predecessors[block].iter().filter(|from| !graph.is_back_edge(**from, block));
            let first = sources
                .next()
                .filter(|from| resumes[block].is_empty() && around(**from).eq(around(block)));
            match first
                .map(|from| segment_of[*from])
                .filter(|segment| sources.all(|from| segment_of[*from] == *segment))
            {
                Some(segment) => segment_of[block] = segment,
                None => {
                    segment_of[block] = segments.len();
                    segments.push(Vec::new());
                }
            }
            segments[segment_of[block]].push(block);
        }
        // This order keeps each loop in one piece.
        segments.sort_by_cached_key(|segment| {
            around(segment[0])
                .chain([segment[0]])
                .map(|block| graph.rank[block])
                .collect::<Vec<_>>()
        });

        let mut chain = Chain {
            steps: Vec::new(),
            loops: loops.iter().map(|it| (0..0, it.head)).collect(),
            step_of: segment_of,
        };
        for segment in segments {
            let (leader, start) = (segment[0], chain.steps.len());
            chain.steps.append(&mut resumes[leader]);
            segment.iter().for_each(|block| chain.step_of[*block] = chain.steps.len());
            chain.steps.push(Step::Segment(segment));
            for ((steps, head), _) in
                chain.loops.iter_mut().zip(&loops).filter(|(_, it)| it.contains(leader))
            {
                *steps = if *head == leader { start } else { steps.start }..chain.steps.len();
            }
        }
        chain
    }

    /// The step at which a lane resumes: the nearest before `block`'s own for which `is_it` holds.
    pub fn resume_step(&self, block: BlockId, is_it: impl Fn(&Step) -> bool) -> usize {
        self.steps[..self.step_of[block]].iter().rposition(is_it).unwrap_or_default()
    }
}
