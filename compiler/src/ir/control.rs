//! Blocks, branches and loops.

use inkwell::basic_block::BasicBlock;
use inkwell::values::{BasicValue, FunctionValue};

use super::{Ir, Ty, Val};

impl<'a> Ir<'a> {
    /// Starts the body of `function`. Its first block is kept for stack slots.
    pub fn begin(&self, function: FunctionValue<'a>) {
        let [slots, body] = [(); 2].map(|()| self.context.append_basic_block(function, ""));
        self.enter(slots);
        self.jump(body);
        self.enter(body);
    }

    fn function(&self) -> Option<FunctionValue<'a>> {
        self.done(
            self.builder
                .get_insert_block()
                .and_then(BasicBlock::get_parent)
                .ok_or("no function is open"),
        )
    }

    pub fn block(&self) -> BasicBlock<'a> {
        let function = self
            .function()
            .unwrap_or_else(|| self.module.add_function("", self.function_type(None, []), None));
        self.context.append_basic_block(function, "")
    }

    fn current(&self) -> BasicBlock<'a> {
        self.builder.get_insert_block().unwrap_or_else(|| self.block())
    }

    pub fn enter(&self, block: BasicBlock<'a>) {
        self.builder.position_at_end(block);
    }

    /// Runs `build` at the end of `block`, or here if that is not finished.
    pub(super) fn at_end_of<T>(
        &self,
        block: Option<BasicBlock<'a>>,
        build: impl FnOnce() -> T,
    ) -> T {
        let (here, next) = (self.current(), self.before.get());
        let end = block.and_then(BasicBlock::get_terminator).or(next);
        self.before.set(end);
        end.iter().for_each(|end| self.builder.position_before(end));
        let built = build();
        self.before.set(next);
        next.map_or_else(|| self.enter(here), |next| self.builder.position_before(&next));
        built
    }

    /// Runs `build` at the start of the function, where what it makes is visible everywhere.
    pub fn at_entry<T>(&self, build: impl FnOnce() -> T) -> T {
        self.at_end_of(self.function().and_then(FunctionValue::get_first_basic_block), build)
    }

    /// Memory for one value in the function's frame.
    pub fn slot(&'a self, ty: Ty<'a>, align: u32) -> Val<'a> {
        let slot = self.at_entry(|| self.built(self.builder.build_alloca(ty, "")));
        slot.raw.as_instruction_value().map(|alloca| self.done(alloca.set_alignment(align)));
        slot
    }

    /// Makes the load or store just built volatile.
    pub fn make_last_volatile(&self) {
        self.current().get_last_instruction().map(|access| self.done(access.set_volatile(true)));
    }

    pub fn jump(&self, to: BasicBlock<'a>) {
        self.done(self.builder.build_unconditional_branch(to));
    }

    pub fn branch(&self, condition: Val<'a>, then: BasicBlock<'a>, otherwise: BasicBlock<'a>) {
        self.done(self.builder.build_conditional_branch(
            condition.raw.into_int_value(),
            then,
            otherwise,
        ));
    }

    pub fn switch(
        &self,
        value: Val<'a>,
        cases: impl IntoIterator<Item = (u64, BasicBlock<'a>)>,
        default: BasicBlock<'a>,
    ) {
        let cases: Vec<_> = cases
            .into_iter()
            .map(|(key, block)| (value.like(key).raw.into_int_value(), block))
            .collect();
        self.done(self.builder.build_switch(value.raw.into_int_value(), default, &cases));
    }

    pub fn ret(&self, value: Option<Val<'a>>) {
        self.done(
            self.builder.build_return(value.as_ref().map(|value| &value.raw as &dyn BasicValue)),
        );
    }

    /// Runs `body` in the lanes where `condition` holds.
    pub fn when(&self, condition: Val<'a>, body: impl FnOnce()) {
        let (then, after) = (self.block(), self.block());
        self.branch(condition, then, after);
        self.enter(then);
        body();
        self.jump(after);
        self.enter(after);
    }

    /// `if condition { then } else { otherwise }`, of which a lane runs only one side.
    pub fn choose(
        &'a self,
        condition: Val<'a>,
        then: impl FnOnce() -> Val<'a>,
        otherwise: impl FnOnce() -> Val<'a>,
    ) -> Val<'a> {
        match condition.known() {
            Some(0) => return otherwise(),
            Some(_) => return then(),
            None => {}
        }
        let (first, second, after) = (self.block(), self.block(), self.block());
        self.branch(condition, first, second);
        self.enter(first);
        let (a, from_a) = (then(), self.current());
        self.jump(after);
        self.enter(second);
        let (b, from_b) = (otherwise(), self.current());
        self.jump(after);
        self.enter(after);
        let phi = self
            .builder
            .build_phi(a.ty(), "")
            .inspect(|phi| phi.add_incoming(&[(&a.raw, from_a), (&b.raw, from_b)]));
        self.built(phi.map(|phi| phi.as_basic_value()))
    }

    /// A do-while loop. `body` turns the state into the next one, and says whether to go on.
    pub fn repeat<const N: usize>(
        &'a self,
        initial: [Val<'a>; N],
        body: impl FnOnce([Val<'a>; N]) -> ([Val<'a>; N], Val<'a>),
    ) -> [Val<'a>; N] {
        let (before, head) = (self.current(), self.block());
        self.jump(head);
        self.enter(head);
        let phis = initial.map(|value| self.done(self.builder.build_phi(value.ty(), "")));
        let (next, goes_on) =
            body(phis.map(|phi| phi.map_or(self.u32(0), |phi| self.val(phi.as_basic_value()))));
        for (phi, (first, next)) in phis.iter().flatten().zip(initial.iter().zip(&next)) {
            phi.add_incoming(&[(&first.raw, before), (&next.raw, self.current())]);
        }
        let after = self.block();
        self.branch(goes_on, head, after);
        self.enter(after);
        next
    }
}
