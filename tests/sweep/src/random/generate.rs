//! Makes a program from a seed.

use fastrand::Rng;

use super::{
    Access, BLOCKS, Condition, EXIT, Program, REGISTERS, Register, SPACES, STATE_BYTES, Statement,
    Style, THREADS, WIDTHS,
};
use crate::form::{Form, Kind, PRED, Type};
use crate::{inputs, model};

const DEEPEST: usize = 3;

/// The families' forms that have one right result, whatever stands around them.
pub fn usable_forms() -> Vec<Vec<Form>> {
    let tests = model::compare().into_iter().filter(|form| form.output == PRED).collect();
    let mut families = vec![
        tests,
        model::integer(),
        model::integer(),
        model::bits(),
        model::float(),
        model::compare(),
        model::convert(),
        model::video(),
    ];
    families.iter_mut().for_each(|forms| forms.retain(|form| form.sm <= 89 && !form.fusible));
    families
}

pub fn program(seed: u64, forms: &[Vec<Form>]) -> Program {
    let mut generator =
        Generator { rng: Rng::with_seed(seed), forms, next_id: 0, enclosing: Vec::new() };
    let mut body = Vec::new();
    for _ in 0..3 {
        body.extend(generator.block(8));
        let (register, shuffle) = (generator.register(32), generator.rng.bool());
        if generator.rng.bool() {
            body.push(Statement::Exchange {
                register,
                distance: generator.rng.usize(1..32),
                shuffle,
            });
        }
    }
    let mut input = generator.input();
    let styles = [Style::DeviceLibraries, Style::JumpTables, Style::Locks];
    let style = styles.get(generator.rng.usize(..10)).copied().unwrap_or(Style::Plain);
    let block = BLOCKS[generator.rng.usize(..BLOCKS.len())];
    input.truncate(block.iter().product::<u32>() as usize * STATE_BYTES);
    let has_exits = generator.rng.u8(..3) == 0;
    for _ in 0..if has_exits { generator.rng.u8(1..3) } else { 0 } {
        generator.add_exit(&mut body);
    }
    Program { input, body, style, block, has_exits }
}

struct Generator<'a> {
    rng: Rng,
    forms: &'a [Vec<Form>],
    next_id: usize,
    /// The labels around the current place, and whether each is a loop's.
    enclosing: Vec<(usize, bool)>,
}

impl Generator<'_> {
    /// Each slot has integers or floats, and some are the same for all threads.
    fn input(&mut self) -> Vec<u8> {
        let mut state = vec![0u64; THREADS * STATE_BYTES / 8];
        for slot in 0..STATE_BYTES / 8 {
            let bits = WIDTHS.get(slot / REGISTERS).copied().unwrap_or(64);
            let kind = match (bits, self.rng.bool()) {
                (1, _) => Kind::Predicate,
                (_, class) => Type::named(&format!("{}{bits}", if class { 'u' } else { 'f' })).kind,
            };
            let (specials, run) =
                (inputs::specials(kind), [1, 1, 1, 32, THREADS][self.rng.usize(..5)]);
            for threads in state.chunks_mut(run * STATE_BYTES / 8) {
                let value = inputs::random(&mut self.rng, kind, &specials);
                threads.chunks_mut(STATE_BYTES / 8).for_each(|thread| thread[slot] = value);
            }
        }
        state.iter().flat_map(|value| value.to_le_bytes()).collect()
    }

    /// At any depth.
    fn add_exit(&mut self, block: &mut Vec<Statement>) {
        let at = self.rng.usize(..block.len());
        match &mut block[at] {
            Statement::If { then: inner, .. } | Statement::Loop { body: inner, .. } => {
                self.add_exit(inner)
            }
            _ => block.insert(
                at,
                Statement::Leave { condition: self.condition(), label: EXIT, next_round: false },
            ),
        }
    }

    fn id(&mut self) -> usize {
        self.next_id += 1;
        self.next_id
    }

    fn register(&mut self, bits: u32) -> Register {
        let class = WIDTHS.iter().position(|&width| width == bits).unwrap();
        Register(class * REGISTERS + self.rng.usize(..REGISTERS))
    }

    fn condition(&mut self) -> Condition {
        Condition(self.register(1), self.rng.bool())
    }

    fn block(&mut self, longest: usize) -> Vec<Statement> {
        (0..self.rng.usize(1..=longest)).map(|_| self.statement()).collect()
    }

    fn nested(&mut self, label: usize, is_loop: bool) -> Vec<Statement> {
        self.enclosing.push((label, is_loop));
        let block = self.block(5);
        self.enclosing.pop();
        block
    }

    fn statement(&mut self) -> Statement {
        let (depth, label) = (self.enclosing.len(), self.id());
        match self.rng.u32(..20) {
            0 | 1 if depth < DEEPEST => {
                let (condition, then) = (self.condition(), self.nested(label, false));
                let otherwise =
                    if self.rng.bool() { self.nested(label, false) } else { Vec::new() };
                Statement::If { label, condition, then, otherwise }
            }
            2 | 3 if depth < DEEPEST => {
                Statement::Loop { label, count: self.register(32), body: self.nested(label, true) }
            }
            4 | 5 if depth > 0 => {
                let (label, is_loop) = self.enclosing[self.rng.usize(..depth)];
                Statement::Leave {
                    condition: self.condition(),
                    label,
                    next_round: is_loop && self.rng.bool(),
                }
            }
            6..=8 => Statement::Guarded(self.condition(), Box::new(self.simple())),
            _ => self.simple(),
        }
    }

    fn simple(&mut self) -> Statement {
        match self.rng.u32(..8) {
            0 => Statement::Load { access: self.access(), signed: self.rng.bool() },
            1 => Statement::Store(self.access()),
            _ => {
                let family = &self.forms[self.rng.usize(..self.forms.len())];
                let form = family[self.rng.usize(..family.len())].clone();
                let operands =
                    form.inputs.iter().map(|ty| self.register(ty.register_bits())).collect();
                Statement::Compute {
                    id: self.id(),
                    result: self.register(form.output.register_bits()),
                    operands,
                    form,
                }
            }
        }
    }

    fn access(&mut self) -> Access {
        let bits = WIDTHS[self.rng.usize(1..WIDTHS.len())];
        Access {
            space: self.rng.usize(..SPACES.len()),
            generic: self.rng.bool(),
            bytes: (1 << self.rng.u32(..4)).min(bits as usize / 8),
            index: self.register(32),
            value: self.register(bits),
        }
    }
}
