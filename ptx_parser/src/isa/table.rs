//! Every instruction, in the manual's order.
//!
//! A form is `modifiers : operands`.
//!
//! Modifiers are groups of alternatives, `a|b`. `?` makes a group optional and `$name` stands for
//! a set from [`SETS`]. Types must be written in the order of their groups; the rest in any order.
//!
//! | operand | meaning |
//! |---|---|
//! | `0` to `3`, `u32` | a value of the instruction's nth type, or of the type named |
//! | `w0` | a value twice as wide as the first type |
//! | `>0` | written, not read |
//! | `?0` | optional |
//! | `>0\|pred` | a destination that may have a predicate joined to it |
//! | `0~` | may be in a wider register |
//! | `0*` | a vector if a modifier such as `.v4` says so |
//! | `0%` | may be a vector whose elements together have the type's width |
//! | `0.` | may have a byte or half-word selector |
//! | `0{}` | a matrix fragment, whose length the shape decides |
//! | `[]`, `#`, `label` | an address; an integer constant; a branch target or a list of them |

/// Named sets of modifiers. A set may hold several groups.
pub const SETS: &[(&str, &str)] = &[
    ("int", "u16|u32|u64|s16|s32|s64"),
    ("anyint", "u8|u16|u32|u64|s8|s16|s32|s64"),
    ("bits", "b16|b32|b64"),
    ("word", "u32|s32"),
    ("long", "u32|s32|u64|s64"),
    ("plain", "b16|b32|b64|u16|u32|u64|s16|s32|s64|f32|f64"),
    ("memory", "b8|b16|b32|b64|b128|u8|u16|u32|u64|s8|s16|s32|s64|f32|f64"),
    ("half", "f16|f16x2"),
    ("brain", "bf16|bf16x2"),
    ("smallx2", "e4m3x2|e5m2x2|e2m3x2|e3m2x2|e2m1x2"),
    ("rnd", "rn|rz|rm|rp"),
    ("irnd", "rni|rzi|rmi|rpi"),
    ("order", "eq|ne|lt|le|gt|ge"),
    ("uorder", "eq|ne|lt|le|gt|ge|lo|ls|hi|hs"),
    ("forder", "eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan"),
    ("logic", "and|or|xor"),
    ("shared", "shared|shared::cta|shared::cluster"),
    ("scope", "cta|cluster|gpu|sys"),
    (
        "evict",
        "?L1::evict_normal|L1::evict_unchanged|L1::evict_first|L1::evict_last|L1::no_allocate ?L2::evict_normal|L2::evict_first|L2::evict_last ?L2::cache_hint",
    ),
    ("prefetch", "?L2::64B|L2::128B|L2::256B"),
    (
        "priority",
        "L2::evict_last|L2::evict_normal|L2::evict_first|L2::evict_unchanged ?L2::evict_first|L2::evict_unchanged",
    ),
    (
        "atom",
        "?relaxed|acquire|release|acq_rel ?cta|cluster|gpu|sys ?global|shared|shared::cta|shared::cluster ?L2::cache_hint",
    ),
    (
        "red",
        "?relaxed|release ?cta|cluster|gpu|sys ?global|shared|shared::cta|shared::cluster ?L2::cache_hint",
    ),
    ("mbarrier", "?relaxed|release|acquire ?cta|cluster ?shared|shared::cta|shared::cluster b64"),
    ("video", "u32|s32 u32|s32 u32|s32"),
    ("second", "add|min|max"),
    ("warp", "sync aligned"),
    ("wmma", "sync ?aligned row|col"),
    ("tile", "m16n16k16|m8n32k16|m32n8k16"),
    ("fragments", "?global|shared|shared::cta"),
];

macro_rules! instructions {
    (
        $($family:literal { $($variant:ident $name:literal [$($form:literal),* $(,)?],)* })*
        refused { $($refused:ident $refused_name:literal $feature:literal,)* }
    ) => {
        /// An operation, named by the first words of its mnemonic.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Opcode {
            $($(#[doc = concat!("`", $name, "`")] $variant,)*)*
            $(#[doc = concat!("`", $refused_name, "`")] $refused,)*
        }

        impl Opcode {
            /// Every opcode.
            pub const ALL: &[Opcode] = &[$($(Opcode::$variant,)*)* $(Opcode::$refused,)*];

            pub(crate) fn from_name(name: &str) -> Option<Opcode> {
                match name {
                    $($($name => Some(Opcode::$variant),)*)*
                    $($refused_name => Some(Opcode::$refused),)*
                    _ => None,
                }
            }

            /// The spelling.
            pub fn name(self) -> &'static str {
                match self {
                    $($(Opcode::$variant => $name,)*)*
                    $(Opcode::$refused => $refused_name,)*
                }
            }

            /// The family, or for an instruction that is refused, `Err` of the feature it needs.
            pub fn family(self) -> Result<&'static str, &'static str> {
                match self {
                    $($(Opcode::$variant => Ok($family),)*)*
                    $(Opcode::$refused => Err($feature),)*
                }
            }

            /// The forms, in the table's notation.
            pub fn notation(self) -> &'static [&'static str] {
                match self {
                    $($(Opcode::$variant => &[$($form),*],)*)*
                    _ => &[],
                }
            }
        }
    };
}

instructions! {
    "Arithmetic" {
        Add "add" [
            "$int|u16x2|s16x2 : >0 0 0",
            "sat s32 : >0 0 0",
            "cc $long : >0 0 0",
            "?$rnd ?ftz ?sat f32 : >0 0 0",
            "?$rnd ?ftz f32x2 : >0 0 0",
            "?$rnd f64 : >0 0 0",
            "?rn ?ftz ?sat $half : >0 0 0",
            "?rn $brain : >0 0 0",
            "?$rnd ?sat f32 f16|bf16 : >0 1 0",
        ],
        Sub "sub" [
            "$int : >0 0 0",
            "sat s32 : >0 0 0",
            "cc $long : >0 0 0",
            "?$rnd ?ftz ?sat f32 : >0 0 0",
            "?$rnd ?ftz f32x2 : >0 0 0",
            "?$rnd f64 : >0 0 0",
            "?rn ?ftz ?sat $half : >0 0 0",
            "?rn $brain : >0 0 0",
            "?$rnd ?sat f32 f16|bf16 : >0 1 0",
        ],
        Mul "mul" [
            "lo|hi $int : >0 0 0",
            "wide u16|u32|s16|s32 : >w0 0 0",
            "?$rnd ?ftz ?sat f32 : >0 0 0",
            "?$rnd ?ftz f32x2 : >0 0 0",
            "?$rnd f64 : >0 0 0",
            "?rn ?ftz ?sat $half : >0 0 0",
            "?rn $brain : >0 0 0",
        ],
        Mad "mad" [
            "lo|hi $int : >0 0 0 0",
            "wide u16|u32|s16|s32 : >w0 0 0 w0",
            "hi sat s32 : >0 0 0 0",
            "lo|hi cc $long : >0 0 0 0",
            "$rnd ?ftz ?sat f32 : >0 0 0 0",
            "$rnd f64 : >0 0 0 0",
        ],
        Fma "fma" [
            "$rnd ?ftz ?sat f32 : >0 0 0 0",
            "$rnd ?ftz f32x2 : >0 0 0 0",
            "$rnd f64 : >0 0 0 0",
            "rn ?ftz ?sat|relu $half : >0 0 0 0",
            "$rnd ?relu $brain : >0 0 0 0",
            "$rnd ?sat f32 f16|bf16 : >0 1 1 0",
        ],
        Div "div" ["$int : >0 0 0", "approx|full|$rnd ?ftz f32 : >0 0 0", "$rnd f64 : >0 0 0"],
        Abs "abs" ["s16|s32|s64|f64|$brain : >0 0", "?ftz f32|$half : >0 0"],
        Neg "neg" ["s16|s32|s64|f64|$brain : >0 0", "?ftz f32|$half : >0 0"],
        Min "min" [
            "$int|u16x2|s16x2|f64 : >0 0 0",
            "relu s32|s16x2 : >0 0 0",
            "?ftz ?NaN f32|$half : >0 0 0",
            "?ftz ?NaN xorsign abs f32|$half : >0 0 0",
            "?NaN $brain : >0 0 0",
            "?NaN xorsign abs $brain : >0 0 0",
            "?ftz ?NaN ?abs f32 : >0 0 0 0",
        ],
        Max "max" [
            "$int|u16x2|s16x2|f64 : >0 0 0",
            "relu s32|s16x2 : >0 0 0",
            "?ftz ?NaN f32|$half : >0 0 0",
            "?ftz ?NaN xorsign abs f32|$half : >0 0 0",
            "?NaN $brain : >0 0 0",
            "?NaN xorsign abs $brain : >0 0 0",
            "?ftz ?NaN ?abs f32 : >0 0 0 0",
        ],
    }
    "Integer" {
        Mul24 "mul24" ["lo|hi $word : >0 0 0"],
        Mad24 "mad24" ["lo|hi $word : >0 0 0 0", "hi sat s32 : >0 0 0 0"],
        Sad "sad" ["$int : >0 0 0 0"],
        Rem "rem" ["$int : >0 0 0"],
        Dp4a "dp4a" ["$word $word : >u32 0 1 u32"],
        Dp2a "dp2a" ["lo|hi $word $word : >u32 0 1 u32"],
        Addc "addc" ["?cc $long : >0 0 0"],
        Subc "subc" ["?cc $long : >0 0 0"],
        Madc "madc" ["lo|hi ?cc $long : >0 0 0 0"],
    }
    "Bits and logic" {
        Popc "popc" ["b32|b64 : >u32 0"],
        Clz "clz" ["b32|b64 : >u32 0"],
        Bfind "bfind" ["?shiftamt $long : >u32 0"],
        Fns "fns" ["b32 : >0 0 u32 s32"],
        Brev "brev" ["b32|b64 : >0 0"],
        Bfe "bfe" ["$long : >0 0 u32 u32"],
        Bfi "bfi" ["b32|b64 : >0 0 0 u32 u32"],
        Szext "szext" ["clamp|wrap $word : >0 0 u32"],
        Bmsk "bmsk" ["clamp|wrap b32 : >0 0 0"],
        And "and" ["pred|$bits : >0 0 0"],
        Or "or" ["pred|$bits : >0 0 0"],
        Xor "xor" ["pred|$bits : >0 0 0"],
        Not "not" ["pred|$bits : >0 0"],
        Cnot "cnot" ["$bits : >0 0"],
        Lop3 "lop3" ["b32 : >0|pred 0 0 0 #", "and|or b32 : >0|pred 0 0 0 # pred"],
        Shf "shf" ["l|r clamp|wrap b32 : >0 0 0 u32"],
        Shl "shl" ["$bits : >0 0 u32"],
        Shr "shr" ["$bits|$int : >0 0 u32"],
        Prmt "prmt" ["b32 ?f4e|b4e|rc8|ecl|ecr|rc16 : >0 0 0 0"],
    }
    "Floating point" {
        Testp "testp" ["finite|infinite|number|notanumber|normal|subnormal f32|f64 : >pred 0"],
        Copysign "copysign" ["f32|f64 : >0 0 0"],
        Rcp "rcp" ["approx|$rnd ?ftz f32 : >0 0", "$rnd ?ftz f64 : >0 0", "approx ftz f64 : >0 0"],
        Sqrt "sqrt" ["approx|$rnd ?ftz f32 : >0 0", "$rnd f64 : >0 0"],
        Rsqrt "rsqrt" ["approx ?ftz f32|f64 : >0 0"],
        Sin "sin" ["approx ?ftz f32 : >0 0"],
        Cos "cos" ["approx ?ftz f32 : >0 0"],
        Lg2 "lg2" ["approx ?ftz f32 : >0 0"],
        Ex2 "ex2" ["approx ?ftz f32 : >0 0", "approx $half : >0 0", "approx ftz $brain : >0 0"],
        Tanh "tanh" ["approx f32|$half|$brain : >0 0"],
    }
    "Comparison and selection" {
        Set "set" [
            "eq|ne ?$logic u32|s32|f32|f16|bf16 $bits : >0 1 1 ?pred",
            "$order ?$logic u32|s32|f32|f16|bf16 s16|s32|s64 : >0 1 1 ?pred",
            "$uorder ?$logic u32|s32|f32|f16|bf16 u16|u32|u64 : >0 1 1 ?pred",
            "$forder ?$logic ?ftz u32|s32|f32|f16|bf16 f32|f64 : >0 1 1 ?pred",
            "$forder ?$logic ?ftz u16|s16|u32|s32|f16|bf16 f16|bf16 : >0 1 1 ?pred",
            "$forder ?$logic ?ftz u32|s32|f16x2 f16x2 : >0 1 1 ?pred",
            "$forder ?$logic u32|s32|bf16x2 bf16x2 : >0 1 1 ?pred",
        ],
        Setp "setp" [
            "eq|ne ?$logic $bits : >pred|pred 0 0 ?pred",
            "$order ?$logic s16|s32|s64 : >pred|pred 0 0 ?pred",
            "$uorder ?$logic u16|u32|u64 : >pred|pred 0 0 ?pred",
            "$forder ?$logic ?ftz f32|$half : >pred|pred 0 0 ?pred",
            "$forder ?$logic f64|$brain : >pred|pred 0 0 ?pred",
        ],
        Selp "selp" ["$plain : >0 0 0 pred"],
        Slct "slct" ["$plain s32 : >0 0 0 1", "?ftz $plain f32 : >0 0 0 1"],
    }
    "Conversion" {
        Cvt "cvt" [
            "?sat $anyint $anyint : >0~ 1~",
            "$irnd ?ftz ?sat $anyint f16|bf16|f32|f64 : >0~ 1~",
            "$rnd ?ftz ?sat f16|bf16|f32|f64 $anyint : >0~ 1~",
            "?$irnd ?sat f16 f16 : >0~ 1~",
            "?$irnd bf16 bf16 : >0 1",
            "?$irnd ?ftz ?sat f32 f32 : >0~ 1~",
            "?$irnd ?sat f64 f64 : >0~ 1~",
            "?ftz ?sat f32|f64 f16 : >0~ 1~",
            "?ftz ?sat f64 f32 : >0~ 1~",
            "?$rnd ?ftz f32|f64|f16 bf16 : >0~ 1",
            "?$rnd bf16 f16 : >0 1~",
            "$rnd ?ftz ?sat f16|bf16 f32 : >0~ 1~",
            "$rnd ?ftz ?sat f16|bf16|f32 f64 : >0~ 1~",
            "rn|rz ?relu ?satfinite f16|bf16|tf32 f32 : >0~ 1~",
            "rna ?satfinite tf32 f32 : >0 1~",
            "rn|rz ?relu ?satfinite f16x2|bf16x2 f32 : >0~ 1~ 1~",
            "rn satfinite ?relu $smallx2 f32 : >0~ 1~ 1~",
            "rn satfinite ?relu $smallx2 f16x2|bf16x2 : >0~ 1~",
            "rn ?relu f16x2 $smallx2 : >0~ 1~",
            "rz|rp ?satfinite ue8m0x2 f32 : >0~ 1~ 1~",
            "rz|rp ?satfinite ue8m0x2 bf16x2 : >0~ 1",
            "rn bf16x2 ue8m0x2 : >0 1~",
        ],
        CvtPack "cvt.pack" ["sat u16|s16 s32 : >u32 1 1", "sat u2|s2|u4|s4|u8|s8 s32 b32 : >u32 1 1 2"],
    }
    "Data movement" {
        Mov "mov" ["$bits|b128 : >0% 0%", "pred|$int|f32|f64 : >0 0", "v2|v4 $plain : >0* 0*"],
        Ld "ld" [
            "?weak|volatile ?global|const|local|$shared|param|param::entry|param::func ?ca|cg|cs|lu|cv $evict $prefetch ?v2|v4|v8 $memory : >0~* [] ?b64",
            "global nc ?ca|cg|cs $evict $prefetch ?v2|v4|v8 $memory : >0~* [] ?b64",
            "?mmio relaxed|acquire $scope ?global|$shared $evict $prefetch ?v2|v4|v8 $memory : >0~* [] ?b64",
        ],
        Ldu "ldu" ["?global ?v2|v4 $memory : >0~* []"],
        St "st" [
            "?weak|volatile ?global|local|$shared|param|param::func ?wb|cg|cs|wt $evict ?v2|v4|v8 $memory : [] 0~* ?b64",
            "?mmio relaxed|release $scope ?global|$shared $evict ?v2|v4|v8 $memory : [] 0~* ?b64",
        ],
        Prefetch "prefetch" ["?global|local L1|L2|L2::evict_last|L2::evict_normal : []"],
        Prefetchu "prefetchu" ["L1 : []"],
        ApplyPriority "applypriority" ["?global L2::evict_normal : [] #"],
        Discard "discard" ["?global L2 : [] #"],
        CreatePolicy "createpolicy" [
            "range ?global $priority b64 : >0 [] u32 u32",
            "fractional $priority b64 : >0 ?f32",
            "cvt L2 b64 : >0 0",
        ],
        Isspacep "isspacep" ["global|const|local|$shared|param|param::entry : >pred u64"],
        Cvta "cvta" ["?to global|const|local|$shared|param|param::entry u64 : >0 0"],
        CpAsync "cp.async" [
            "ca|cg shared|shared::cta global $prefetch : [] [] # ?u32",
            "ca|cg shared|shared::cta global $prefetch : [] [] # pred",
            "ca|cg shared|shared::cta global L2::cache_hint $prefetch : [] [] # ?u32 b64",
            "ca|cg shared|shared::cta global L2::cache_hint $prefetch : [] [] # pred b64",
        ],
        CpAsyncCommitGroup "cp.async.commit_group" [":"],
        CpAsyncWaitGroup "cp.async.wait_group" [": #"],
        CpAsyncWaitAll "cp.async.wait_all" [":"],
        StackSave "stacksave" ["u32|u64 : >0"],
        StackRestore "stackrestore" ["u32|u64 : 0"],
        Alloca "alloca" ["?local u32|u64 : >0 0 ?#"],
    }
    "Control" {
        Bra "bra" ["?uni : label"],
        Brx "brx" ["idx ?uni : u32 label"],
        // The checker matches a call's operands to its callee.
        Call "call" ["?uni :"],
        Ret "ret" ["?uni :"],
        Exit "exit" [":"],
        Trap "trap" [":"],
        Brkpt "brkpt" [":"],
        Nanosleep "nanosleep" ["u32 : 0"],
        Pmevent "pmevent" ["?mask : #"],
        Griddepcontrol "griddepcontrol" ["launch_dependents|wait :"],
        Setmaxnreg "setmaxnreg" ["inc|dec $warp u32 : #"],
    }
    "Atomics and ordering" {
        Atom "atom" [
            "$atom and|or|xor|exch b32|b64 : >0 [] 0 ?b64",
            "$atom cas b16|b32|b64|b128 : >0 [] 0 0",
            "$atom exch b128 : >0 [] 0 ?b64",
            "$atom add u32|s32|u64|f32|f64 : >0 [] 0 ?b64",
            "$atom inc|dec u32 : >0 [] 0 ?b64",
            "$atom min|max $long : >0 [] 0 ?b64",
            "$atom add noftz $half|$brain : >0 [] 0 ?b64",
            "$atom add v2|v4 f32 : >0* [] 0* ?b64",
            "$atom $second noftz v2|v4|v8 $half|$brain : >0* [] 0* ?b64",
        ],
        Red "red" [
            "$red $logic b32|b64 : [] 0 ?b64",
            "$red add u32|s32|u64|f32|f64 : [] 0 ?b64",
            "$red inc|dec u32 : [] 0 ?b64",
            "$red min|max $long : [] 0 ?b64",
            "$red add noftz $half|$brain : [] 0 ?b64",
            "$red add v2|v4 f32 : [] 0* ?b64",
            "$red $second noftz v2|v4|v8 $half|$brain : [] 0* ?b64",
        ],
        Membar "membar" ["cta|gl|sys :", "proxy alias :"],
        Fence "fence" ["?sc|acq_rel|acquire|release $scope :", "proxy alias :", "proxy async ?global|$shared :"],
        MbarrierInit "mbarrier.init" ["$mbarrier : [] u32"],
        MbarrierInval "mbarrier.inval" ["$mbarrier : []"],
        MbarrierExpectTx "mbarrier.expect_tx" ["$mbarrier : [] u32"],
        MbarrierCompleteTx "mbarrier.complete_tx" ["$mbarrier : [] u32"],
        MbarrierArrive "mbarrier.arrive" ["$mbarrier : >0 [] ?u32", "noComplete|expect_tx $mbarrier : >0 [] u32"],
        MbarrierArriveDrop "mbarrier.arrive_drop" ["$mbarrier : >0 [] ?u32", "noComplete|expect_tx $mbarrier : >0 [] u32"],
        MbarrierTestWait "mbarrier.test_wait" ["$mbarrier : >pred [] 0", "parity $mbarrier : >pred [] u32"],
        MbarrierTryWait "mbarrier.try_wait" ["$mbarrier : >pred [] 0 ?u32", "parity $mbarrier : >pred [] u32 ?u32"],
        MbarrierPendingCount "mbarrier.pending_count" ["b64 : >u32 0"],
        CpAsyncMbarrierArrive "cp.async.mbarrier.arrive" ["?noinc ?shared|shared::cta b64 : []"],
    }
    "Warps and blocks" {
        Bar "bar" [
            "?cta sync : u32 ?u32",
            "?cta arrive : u32 u32",
            "?cta red popc u32 : >0 u32 ?u32 pred",
            "?cta red and|or pred : >0 u32 ?u32 pred",
        ],
        Barrier "barrier" [
            "?cta sync ?aligned : u32 ?u32",
            "?cta arrive ?aligned : u32 u32",
            "?cta red popc ?aligned u32 : >0 u32 ?u32 pred",
            "?cta red and|or ?aligned pred : >0 u32 ?u32 pred",
        ],
        BarWarp "bar.warp" ["sync : b32"],
        Shfl "shfl" ["sync up|down|bfly|idx b32 : >0|pred 0 0 0 0", "up|down|bfly|idx b32 : >0|pred 0 0 0"],
        Vote "vote" [
            "sync all|any|uni pred : >0 0 b32",
            "sync ballot b32 : >0 pred 0",
            "all|any|uni pred : >0 0",
            "ballot b32 : >0 pred",
        ],
        Match "match" ["any|all sync b32|b64 : >b32|pred 0 b32"],
        Activemask "activemask" ["b32 : >0"],
        Redux "redux" [
            "sync $second $word : >0 0 b32",
            "sync $logic b32 : >0 0 0",
            "sync min|max ?abs ?NaN f32 : >0 0 b32",
        ],
        Elect "elect" ["sync : >b32|pred b32"],
    }
    "Matrices" {
        Mma "mma" [
            "$warp m8n8k4 row|col row|col f16|f32 f16 f16 f16|f32 : >0{} 1{} 2{} 3{}",
            "$warp m16n8k8|m16n8k16 row col f16|f32 f16 f16 f16|f32 : >0{} 1{} 2{} 3{}",
            "$warp m16n8k8|m16n8k16 row col f32 bf16 bf16 f32 : >0{} 1{} 2{} 3{}",
            "$warp m16n8k4|m16n8k8 row col f32 tf32 tf32 f32 : >0{} 1{} 2{} 3{}",
            "$warp m16n8k16|m16n8k32 row col f16|f32 e4m3|e5m2 e4m3|e5m2 f16|f32 : >0{} 1{} 2{} 3{}",
            "$warp m8n8k4|m16n8k4|m16n8k8|m16n8k16 row col ?$rnd f64 f64 f64 f64 : >0{} 1{} 2{} 3{}",
            "$warp m8n8k16|m16n8k16|m16n8k32 row col ?satfinite s32 u8|s8 u8|s8 s32 : >0{} 1{} 2{} 3{}",
            "$warp m8n8k32|m16n8k32|m16n8k64 row col ?satfinite s32 u4|s4 u4|s4 s32 : >0{} 1{} 2{} 3{}",
            "$warp m8n8k128|m16n8k128|m16n8k256 row col s32 b1 b1 s32 xor|and popc : >0{} 1{} 2{} 3{}",
        ],
        WmmaLoad "wmma.load" [
            "a|b $wmma $tile $fragments f16|bf16|s8|u8 : >0{} [] ?u32",
            "c $wmma $tile $fragments f16|f32|s32 : >0{} [] ?u32",
            "a|b $wmma m16n16k8 $fragments tf32 : >0{} [] ?u32",
            "c $wmma m16n16k8 $fragments f32 : >0{} [] ?u32",
            "a|b|c $wmma m8n8k4 $fragments f64 : >0{} [] ?u32",
            "a sync ?aligned row m8n8k32 $fragments s4|u4 : >0{} [] ?u32",
            "b sync ?aligned col m8n8k32 $fragments s4|u4 : >0{} [] ?u32",
            "a sync ?aligned row m8n8k128 $fragments b1 : >0{} [] ?u32",
            "b sync ?aligned col m8n8k128 $fragments b1 : >0{} [] ?u32",
            "c $wmma m8n8k32|m8n8k128 $fragments s32 : >0{} [] ?u32",
        ],
        WmmaStore "wmma.store" [
            "d $wmma $tile $fragments f16|f32|s32 : [] 0{} ?u32",
            "d $wmma m16n16k8 $fragments f32 : [] 0{} ?u32",
            "d $wmma m8n8k4 $fragments f64 : [] 0{} ?u32",
            "d $wmma m8n8k32|m8n8k128 $fragments s32 : [] 0{} ?u32",
        ],
        WmmaMma "wmma.mma" [
            "$wmma row|col $tile f16|f32 f16|f32 : >0{} b32{} b32{} 1{}",
            "$wmma row|col $tile f32 bf16 bf16 f32 : >0{} 1{} 2{} 3{}",
            "$wmma row|col $tile s32 s8|u8 s8|u8 s32 ?satfinite : >0{} 1{} 2{} 3{}",
            "$wmma row|col m16n16k8 f32 tf32 tf32 f32 : >0{} 1{} 2{} 3{}",
            "$wmma row|col m8n8k4 ?$rnd f64 f64 f64 f64 : >0{} 1{} 2{} 3{}",
            "$warp row col m8n8k32 s32 s4|u4 s4|u4 s32 ?satfinite : >0{} 1{} 2{} 3{}",
            "xor|and popc $warp row col m8n8k128 s32 b1 b1 s32 : >0{} 1{} 2{} 3{}",
        ],
        Ldmatrix "ldmatrix" ["$warp m8n8 x1|x2|x4 ?trans ?shared|shared::cta b16 : >b32* []"],
        Stmatrix "stmatrix" ["$warp m8n8 x1|x2|x4 ?trans ?shared|shared::cta b16 : [] b32*"],
        Movmatrix "movmatrix" ["$warp m8n8 trans b16 : >b32 b32"],
    }
    "Video" {
        Vadd "vadd" ["$video ?sat ?$second : >0. 1. 2. ?0"],
        Vsub "vsub" ["$video ?sat ?$second : >0. 1. 2. ?0"],
        Vabsdiff "vabsdiff" ["$video ?sat ?$second : >0. 1. 2. ?0"],
        Vmin "vmin" ["$video ?sat ?$second : >0. 1. 2. ?0"],
        Vmax "vmax" ["$video ?sat ?$second : >0. 1. 2. ?0"],
        Vshl "vshl" ["$word $word u32 ?sat clamp|wrap ?$second : >0. 1. 2. ?0"],
        Vshr "vshr" ["$word $word u32 ?sat clamp|wrap ?$second : >0. 1. 2. ?0"],
        Vmad "vmad" ["$video ?po ?sat ?shr7|shr15 : >0 1. 2. 0."],
        Vset "vset" ["$word $word $order ?$second : >u32. 0. 1. ?u32"],
        Vadd2 "vadd2" ["$video ?sat|add : >0. 1. 2. 0"],
        Vsub2 "vsub2" ["$video ?sat|add : >0. 1. 2. 0"],
        Vavrg2 "vavrg2" ["$video ?sat|add : >0. 1. 2. 0"],
        Vabsdiff2 "vabsdiff2" ["$video ?sat|add : >0. 1. 2. 0"],
        Vmin2 "vmin2" ["$video ?sat|add : >0. 1. 2. 0"],
        Vmax2 "vmax2" ["$video ?sat|add : >0. 1. 2. 0"],
        Vset2 "vset2" ["$word $word $order ?add : >u32. 0. 1. u32"],
        Vadd4 "vadd4" ["$video ?sat|add : >0. 1. 2. 0"],
        Vsub4 "vsub4" ["$video ?sat|add : >0. 1. 2. 0"],
        Vavrg4 "vavrg4" ["$video ?sat|add : >0. 1. 2. 0"],
        Vabsdiff4 "vabsdiff4" ["$video ?sat|add : >0. 1. 2. 0"],
        Vmin4 "vmin4" ["$video ?sat|add : >0. 1. 2. 0"],
        Vmax4 "vmax4" ["$video ?sat|add : >0. 1. 2. 0"],
        Vset4 "vset4" ["$word $word $order ?add : >u32. 0. 1. u32"],
    }
    refused {
        Tex "tex" "textures",
        Tld4 "tld4" "textures",
        Txq "txq" "textures",
        Istypep "istypep" "textures",
        Suld "suld" "surfaces",
        Sust "sust" "surfaces",
        Sured "sured" "surfaces",
        Suq "suq" "surfaces",
        BarrierCluster "barrier.cluster" "thread-block clusters",
        Mapa "mapa" "thread-block clusters",
        Getctarank "getctarank" "thread-block clusters",
        ClusterLaunchControl "clusterlaunchcontrol" "thread-block clusters",
        StAsync "st.async" "thread-block clusters",
        RedAsync "red.async" "thread-block clusters",
        StBulk "st.bulk" "bulk and tensor copies",
        CpAsyncBulk "cp.async.bulk" "bulk and tensor copies",
        CpReduce "cp.reduce" "bulk and tensor copies",
        Tensormap "tensormap" "bulk and tensor copies",
        Multimem "multimem" "multicast memory",
        MmaSp "mma.sp" "sparse matrices",
        MmaSpOrdered "mma.sp::ordered_metadata" "sparse matrices",
        Wgmma "wgmma" "warp-group matrix instructions",
        Tcgen05 "tcgen05" "fifth-generation tensor cores",
    }
}
