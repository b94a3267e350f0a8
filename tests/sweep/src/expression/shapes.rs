//! Random expressions in the shapes that the back end has patterns for. Steps drawn from all forms
//! hardly ever fall into them.

use fastrand::Rng;

use super::Reader;
use crate::form::Form;

impl Reader {
    /// The expression of a seed: masks, a carry chain, a merge of bytes, a converted product, or logic.
    pub fn shape(&self, seed: u64) -> Form {
        let shapes = [masks, carry_chain, byte_merge, converted_product, logic];
        let mut writer = Writer { rng: Rng::with_seed(seed), text: String::new() };
        let inputs = shapes[seed as usize % shapes.len()](&mut writer);
        self.read(&format!("{inputs}: {}", writer.text))
    }
}

struct Writer {
    rng: Rng,
    text: String,
}

impl Writer {
    /// Writes statements, with one alternative of each `<one|other>`.
    fn say(&mut self, pattern: &str) {
        let mut rest = pattern;
        while let Some((before, choice)) = rest.split_once('<') {
            let (choices, after) = choice.split_once('>').unwrap();
            self.text += before;
            self.text += self.rng.choice(choices.split('|').collect::<Vec<_>>()).unwrap();
            rest = after;
        }
        self.text += rest;
        self.text += "; ";
    }

    /// Writes one of the patterns, with `#` for `register` and `@` for `source`.
    fn one_of(&mut self, patterns: &[&str], register: &str, source: &str) {
        let pattern = self.rng.choice(patterns).unwrap();
        self.say(&pattern.replace('#', register).replace('@', source));
    }
}

/// Ways to make a word that is known to be narrow, or to have known bits.
const NARROWINGS: [&str; 9] = [
    "and.b32 #, @, <0xff|0xffff|0x7fffff|0xffffff|0xffffff|0x1ffffff|0xff00|0xffff00|31|1>",
    "shr.<u|s>32 #, @, <7|8|9|16|24|31>",
    "bfe.<u|s>32 #, @, <0|0|4|8|16>, <8|16|23|24|25>",
    "cvt.<u16|s16|s8|u8>.u32 h, @; cvt.<u32.u16|s32.s16|s32.s8> #, h",
    "or.b32 #, @, <1|0xff|0x80000000|0xff000000|0xffff0000>",
    "min.u32 #, @, <255|0xffff|0xffffff>",
    "max.s32 #, @, <0|-128|-32768>; min.s32 #, #, <127|255|32767>",
    "shl.b32 #, @, <8|16|24>",
    "add.u32 #, @, 0",
];

fn masks(out: &mut Writer) -> &'static str {
    out.one_of(&NARROWINGS, "x", "a");
    let source = ["b", "b", "a"][out.rng.usize(..3)];
    out.one_of(&NARROWINGS, "y", source);
    let uses = [
        "mad.wide.<u|s>32 r, x, y, e",
        "mul.wide.<u|s>32 r, x, y; <add.u|sub.u|or.b>64 r, <r, e|e, r>",
        "<mad.lo|mad.hi|mad24.lo|mad24.hi|sad>.<u|s>32 r, x, y, c",
        "<mul.hi|div|rem>.<u|s>32 r, x, y",
        "cvt.<u64.u32|s64.s32> x, x; cvt.<u64.u32|s64.s32> y, y; <div|rem|mul.lo|mul.hi>.<u|s>64 r, x, y",
        "mov.b64 w, {x, y}; cvt.<u64.u32|s64.s32> x, x; <add.u|or.b|xor.b|mul.lo.u>64 r, w, x",
        "cvt.rn.f32.<u|s>32 r, x",
        "<shl.b|shr.u|shr.s>32 r, c, x; <and|or|xor>.b32 r, r, y",
        "shf.<l|r>.<wrap|clamp>.b32 r, x, y, <c|0|1|8|16|24>",
        "<min|max>.<u|s>32 r, x, y; <min|max>.<u|s>32 r, r, <c|x|255>",
    ];
    out.one_of(&uses, "", "");
    "u32 u32 u32 u64"
}

fn carry_chain(out: &mut Writer) -> &'static str {
    let bits = [32, 32, 64][out.rng.usize(..3)];
    let say = |out: &mut Writer, pattern: &str| out.say(&pattern.replace('#', &bits.to_string()));
    say(out, "<add.u|sub.u|mul.lo.u|xor.b># x, a, <b|1|-1>");
    say(out, "<add|sub>.cc.u# r, <c|a|x|0>, <e|b|1|-1>");
    for _ in 0..out.rng.usize(..=3) {
        let steps = [
            "<addc|subc>.cc.u# <x|r>, <x|x|r|a|0>, <0|0|-1|b|e>",
            "madc.<lo|hi>.cc.u# <x|r>, <a|x>, <b|r|3>, <x|r|0>",
            "<add|sub>.u# x, x, <r|c>",
            "shr.u# y, <b|c>, <31|32|40>; <add|sub>.u# r, x, y; setp.<lt|gt>.u# p, <r|x>, <x|y>; \
             selp.u# x, c, r, p",
            "setp.<lt|ge>.<u|s|f># p, <a|x>, <b|r>; setp.<ne|gt>.<u|f># q, c, e; \
             <not.pred p, p|and.pred p, p, q|or.pred p, p, q|xor.pred p, p, q>; \
             selp.u# y, <1|-1|0>, <0|1>, p; <add|sub|addc.cc>.u# <x|r>, <x|r>, y",
        ];
        let step = out.rng.choice(steps).unwrap();
        say(out, step);
    }
    say(out, "<addc|addc|subc>.u# y, <0|0|x|r>, <0|0|c>");
    if out.rng.bool() {
        say(out, "setp.<lt|ge|eq>.u# p, <y|x>, <x|r>; selp.u# y, <r|1|-1>, <y|0>, p");
    }
    say(out, "<xor.b|add.u># r, y, <x|r|0>");
    if bits == 32 { "u32" } else { "u64" }
}

fn byte_merge(out: &mut Writer) -> &'static str {
    let words = [
        "<shr.u|shr.s|shl.b>32 #, @, <0|8|16|24>",
        "mov.b32 <{h, _}|{_, h}>, @; <shr.s|shr.s|shr.u|shl.b>16 h, h, <8|8|15|4>; cvt.<u32.u16|s32.s16> #, h",
        "cvt.u16.u32 h, @; <abs.s16 h, h|neg.s16 h, h|max.s16 h, h, -3|add.u16 h, h, 1>; cvt.<u32.u16|s32.s16> #, h",
        "cvt.u16.u32 h, @; cvt.s16.s8 h, h; cvt.<u32.u16|s32.s16> #, h",
        "bfe.<u|s>32 #, @, <0|8|16>, <8|16>",
        "prmt.b32 #, @, c, <0x0123|0x8880|0x9910|0x4440|0x5140|0xba98|0x7531>",
        "<shr.u|shr.s>64 w, e, <8|24|32|40|56>; cvt.u32.u64 #, w",
        "shf.<l|r>.wrap.b32 #, @, c, <8|16|24>",
        "cvt.s64.s32 w, @; <shr.u|shr.s>64 w, w, <8|16|24|40>; cvt.u32.u64 #, w",
        "mov.b32 {h, _}, @; mov.b32 {_, g}, <a|b>; shr.s16 h, h, 8; <shr.s|shl.b>16 g, g, 8; mov.b32 #, {h, g}",
        "mov.b32 {h, _}, @; <div|rem|min>.s16 h, h, <256|-256|16>; cvt.<u32.u16|s32.s16> #, h",
        "<div|rem>.s32 #, @, <256|65536|0x1000000>",
    ];
    // Each part takes its own bytes. A merge has at most two sources.
    let (mut at, second) = (0, ["a", "b"][out.rng.usize(..2)]);
    while at < 4 {
        if at == 0 || out.rng.u8(..3) == 0 {
            let source = ["a", second][out.rng.usize(..2)];
            out.one_of(&words, "x", source);
        }
        let width = [1, 1, 1, 2, 3][out.rng.usize(..5)].min(4 - at);
        let (from, place) = (out.rng.u32(..=4 - width), crate::mask(8 * width) << (8 * at));
        let shift = if from > at { "shr.<u|s>" } else { "shl.b" };
        out.say(&format!("{shift}32 y, x, {}; and.b32 y, y, {place:#x}", 8 * from.abs_diff(at)));
        out.say(if at == 0 { "add.u32 r, y, 0" } else { "<or.b|or.b|add.u|xor.b>32 r, r, y" });
        at += width;
    }
    let uses = ["add.u32 r, r, 0", "mov.b32 {_, h}, r; mov.b32 {g, _}, x; mov.b32 r, {h, g}"];
    out.one_of(&uses, "", "");
    "u32 u32 u32 u64"
}

fn converted_product(out: &mut Writer) -> &'static str {
    let factors = [
        "<neg|abs>.f32 #, @",
        "selp.f32 #, @, 0, 1",
        "cvt.rn.f16.f32 h, @; cvt.f32.f16 #, h",
        "mov.b32 <{h, _}|{_, h}>, e; cvt.f32.<f16|f16|bf16> #, h",
        "setp.<lt|ne|equ>.f32 p, @, <c|0x40490fdb>; selp.f32 #, <@|0xc0000000>, <0x40490fdb|0xc0800000>, p",
    ];
    out.one_of(&factors, "x", "a");
    out.one_of(&factors, "y", "b");
    let flush = ["", "", ".ftz"][out.rng.usize(..3)];
    let products = [
        "<mul|mul|add|sub>.rn#.f32 r, x, <y|y|0x3f800000|0x80000000|0|0x40000000>",
        "fma.rn#.f32 r, x, y, <c|x|0|0x80000000>",
        "mul.rn#.sat.f32 r, x, y",
        "<min|max>#.f32 r, x, <y|0|0x3f800000>; <min|max>#.f32 r, r, <c|0x3f800000|0x40800000>",
        "div.rn#.f32 r, x, y; mul.<rz|rn>#.f32 r, r, c",
    ];
    out.one_of(&products, flush, "");
    let uses = [
        "cvt.<rn|rn|rz>.<f16|f16|bf16>.f32 h, r",
        "cvt.rn.f16.f32 h, r; cvt.u32.u16 w, h",
        "neg.f32 r, r; cvt.rn.f16.f32 h, r",
        "cvt.rn<|.relu>.f16x2.f32 w, r, <x|c|r>",
        "cvt.rn.f16.f32 h, r; mov.b32 {g, _}, e; mov.b32 w, <{g, h}|{h, g}>",
        "cvt.<rzi|rni>.<s32|u32|u8|s64>.f32 w, r",
        "cvt.f64.f32 w, r; mul.rn.f64 w, w, w; cvt.rn.<f16|f32>.f64 h, w",
    ];
    out.one_of(&uses, "", "");
    "f32 f32 f32 f16x2"
}

/// Logic that uses values more than once, as patterns of three inputs must notice.
fn logic(out: &mut Writer) -> &'static str {
    let bits = ["32", "32", "16", "64"][out.rng.usize(..4)];
    out.say(&format!(
        "<and|or|xor>.b{bits} x, a, <b|c>; <and|or|xor>.b{bits} y, <a|x>, <c|-1|0x55>"
    ));
    for _ in 0..out.rng.usize(2..=5) {
        out.say(&format!("<and|or|xor>.b{bits} <x|y>, <x|y>, <x|y|a|b|c|-1>"));
    }
    out.say(&format!("<and|or|xor>.b{bits} r, x, y"));
    match bits {
        "16" => "u16",
        "32" => "u32",
        _ => "u64",
    }
}
