//! Writes a program as PTX.

use std::fmt;

use super::{
    Access, Condition, EXIT, MEMORY_BYTES, Program, REGISTERS, Register, SPACES, STATE_BYTES,
    Statement, Style, THREADS, WIDTHS,
};
use crate::form::register_type;

const MEMORY_OFFSET: usize = REGISTERS * WIDTHS.len() * 8;

impl fmt::Display for Register {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "%v{}", self.0)
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "@{}{}", if self.1 { "" } else { "!" }, self.0)
    }
}

pub fn kernel(name: &str, program: &Program) -> String {
    let (mut start, mut end) = (String::new(), String::new());
    for register in (0..REGISTERS * WIDTHS.len()).map(Register) {
        let (class, at) = (register_type(register.bits()), register.0 * 8);
        start += &format!(".reg .{class} {register}; ");
        if register.bits() == 1 {
            start +=
                &format!("ld.global.b32 %word, [%in+{at}]; setp.ne.u32 {register}, %word, 0;\n");
            end +=
                &format!("selp.u32 %word, 1, 0, {register}; st.global.b32 [%out+{at}], %word;\n");
        } else {
            start += &format!("ld.global.{class} {register}, [%in+{at}];\n");
            end += &format!("st.global.{class} [%out+{at}], {register};\n");
        }
    }
    for (index, space) in SPACES.iter().enumerate() {
        for offset in (0..MEMORY_BYTES).step_by(8) {
            let at = MEMORY_OFFSET + index * MEMORY_BYTES + offset;
            start += &format!(
                "ld.global.b64 %long, [%in+{at}]; st.{space}.b64 [%{space}+{offset}], %long;\n"
            );
            end += &format!(
                "ld.{space}.b64 %long, [%{space}+{offset}]; st.global.b64 [%out+{at}], %long;\n"
            );
        }
    }
    if program.style == Style::Locks {
        start += ".shared .u32 lock; st.shared.u32 [lock], 0; bar.sync 0;\n";
    }
    if program.style == Style::DeviceLibraries {
        end += &format!(
            "{{ .reg .f32 x; setp.eq.u32 %test, %thread, {THREADS}; @%test ld.global.f32 x, [%in]; \
             tanh.approx.f32 x, x; @%test st.global.f32 [%out], x; }}\n"
        );
    }
    let thread = match program.block {
        [_, 1, 1] => "mov.u32 %thread, %tid.x;",
        _ => "mov.u32 %thread, %tid.z; mov.u32 %word, %ntid.y; mov.u32 %other, %tid.y; mad.lo.u32 %thread, %thread, %word, %other;
              mov.u32 %word, %ntid.x; mov.u32 %other, %tid.x; mad.lo.u32 %thread, %thread, %word, %other;",
    };
    let may_lack_partner = program.has_exits || !program.threads().is_multiple_of(32);
    let body = program.body.iter().map(|one| match *one {
        Statement::Exchange { register, distance, shuffle } => {
            exchange(register, distance, shuffle, may_lack_partner)
        }
        _ => statement(one, None, program.style) + "\n",
    });
    format!(
        "\n.visible .entry {name}(.param .u64 input, .param .u64 output)\n{{\n\
         .reg .b64 %in, %out, %global, %shared, %local, %long; .reg .b32 %thread, %word, %other; .reg .pred %test;\n\
         .shared .align 8 .b8 tile[{}]; .shared .u32 mail[{THREADS}]; .local .align 8 .b8 frame[{MEMORY_BYTES}];\n\
         ld.param.u64 %in, [input]; ld.param.u64 %out, [output]; {thread}\n\
         mad.wide.u32 %in, %thread, {STATE_BYTES}, %in; mad.wide.u32 %out, %thread, {STATE_BYTES}, %out;\n\
         add.u64 %global, %out, {MEMORY_OFFSET}; mov.u64 %local, frame;\n\
         mov.u64 %shared, tile; mad.wide.u32 %shared, %thread, {MEMORY_BYTES}, %shared;\n\
         {start}\n{}\nend{EXIT}:\n{end}ret;\n}}\n",
        THREADS * MEMORY_BYTES,
        body.collect::<String>(),
    )
}

fn block(statements: &[Statement], style: Style) -> String {
    statements.iter().map(|one| statement(one, None, style) + "\n").collect()
}

fn nested(statements: &[Statement], style: Style) -> String {
    let lock = "{ again: atom.acquire.cta.shared.exch.b32 %word, [lock], 1; \
        setp.ne.u32 %test, %word, 0; @%test bra again; st.release.cta.shared.u32 [lock], 0; }\n";
    format!("{}{}", if style == Style::Locks { lock } else { "" }, block(statements, style))
}

/// Goes to the first arm of an `If`, or on to the second.
fn choice(label: usize, condition: Condition, style: Style) -> String {
    let Condition(register, value) = condition;
    match style {
        Style::JumpTables => format!(
            "arms{label}: .branchtargets else{label}, then{label}; selp.u32 %word, {}, {}, {register}; \
             brx.idx %word, arms{label}; else{label}:",
            u8::from(value),
            u8::from(!value)
        ),
        _ => format!("{condition} bra then{label};"),
    }
}

/// The statements that put an access's address in `%long`, and the state space to name.
fn address(access: &Access) -> (String, String) {
    let (space, index, bound) = (SPACES[access.space], access.index, MEMORY_BYTES - access.bytes);
    let text = format!(
        "and.b32 %word, {index}, {bound}; cvt.u64.u32 %long, %word; add.u64 %long, %long, %{space};"
    );
    match access.generic {
        true => (format!("{text} cvta.{space}.u64 %long, %long;"), String::new()),
        false => (text, format!(".{space}")),
    }
}

fn statement(statement: &Statement, condition: Option<Condition>, style: Style) -> String {
    let guard = condition.map(|condition| format!("{condition} ")).unwrap_or_default();
    match statement {
        Statement::Compute { id, form, result, operands } => {
            let operands: Vec<_> = operands.iter().map(Register::to_string).collect();
            let mut text = form.with(&result.to_string(), &operands);
            if let Some(format) = form.output.format().filter(|_| !form.output.pair) {
                // NaNs differ in their payloads, so each becomes zero.
                let (bits, infinity, magnitude) = (result.bits(), format.infinity(), format.nan());
                text += &format!(
                    " {{ .reg .b{bits} m; and.b{bits} m, {result}, {magnitude:#x}; \
                     setp.gt.u{bits} %test, m, {infinity:#x}; @%test mov.b{bits} {result}, 0; }}"
                );
            }
            match condition {
                Some(Condition(register, value)) if text.contains('{') => {
                    format!("{} bra skip{id}; {text} skip{id}:", Condition(register, !value))
                }
                _ => guard + &text,
            }
        }
        Statement::Load { access, signed } => {
            let ((setup, space), class) = (address(access), if *signed { 's' } else { 'u' });
            format!(
                "{setup} {guard}ld{space}.{class}{} {}, [%long];",
                access.bytes * 8,
                access.value
            )
        }
        Statement::Store(access) => {
            let (setup, space) = address(access);
            format!("{setup} {guard}st{space}.b{} [%long], {};", access.bytes * 8, access.value)
        }
        Statement::Guarded(condition, inner) => self::statement(inner, Some(*condition), style),
        Statement::If { label, condition, then, otherwise } => format!(
            "{}\n{}bra end{label};\nthen{label}:\n{}end{label}:",
            choice(*label, *condition, style),
            nested(otherwise, style),
            nested(then, style)
        ),
        Statement::Loop { label, count, body } => format!(
            ".reg .b32 left{label}; and.b32 left{label}, {count}, 3;\nround{label}:\n{}next{label}:\n\
             sub.s32 left{label}, left{label}, 1; setp.ge.s32 %test, left{label}, 0; @%test bra round{label};\nend{label}:",
            nested(body, style)
        ),
        Statement::Leave { condition, label, next_round } => {
            format!("{condition} bra {}{label};", if *next_round { "next" } else { "end" })
        }
        &Statement::Exchange { register, distance, shuffle } => {
            exchange(register, distance, shuffle, false)
        }
    }
}

fn exchange(register: Register, distance: usize, shuffle: bool, may_lack_partner: bool) -> String {
    let (test, guard) = match may_lack_partner {
        false => (String::new(), ""),
        true => (
            format!(
                "vote.sync.ballot.b32 %word, 1, -1; and.b32 %other, %thread, 31; xor.b32 %other, %other, {distance}; \
                 bfe.u32 %word, %word, %other, 1; setp.ne.u32 %test, %word, 0; "
            ),
            "@%test ",
        ),
    };
    match shuffle {
        true => format!(
            "{test}shfl.sync.bfly.b32 %word, {register}, {distance}, 31, -1; {guard}mov.b32 {register}, %word;\n"
        ),
        false => format!(
            "{test}mov.u32 %word, mail; mad.lo.u32 %other, %thread, 4, %word; st.shared.u32 [%other], {register}; barrier.sync 0;\n\
             xor.b32 %other, %thread, {distance}; mad.lo.u32 %other, %other, 4, %word; \
             {guard}ld.shared.u32 {register}, [%other]; barrier.sync 0;\n"
        ),
    }
}
