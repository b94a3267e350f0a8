//! What the runtime writes into a code object before it loads it, besides the addresses of the
//! module's variables and of [`FAULT_VARIABLE`](crate::FAULT_VARIABLE). A slot is named through
//! [`address_symbol`](crate::address_symbol).

/// The slot for the address of a word of device memory that is not zero once a kernel has trapped.
pub const STOP: &str = "__carmine_stop";

/// The symbol of a second entry point, which ends the wave if the [`STOP`] word is set and else
/// goes on to the kernel. The runtime makes a kernel start there once its context may trap.
pub const GUARD: &str = "__carmine_guard";

/// The guard's words that stand for the two halves of the [`STOP`] word's address.
pub const GUARD_STOP: [u32; 2] = [0x5109_0000, 0x5109_0001];

/// Likewise for the distance to the kernel, from the instruction that holds the first of them.
pub const GUARD_DISTANCE: [u32; 2] = [0x5109_0002, 0x5109_0003];

/// The scalar registers that the guard needs. It uses none that a kernel starts with.
pub const GUARD_REGISTERS: u32 = 25;

/// The slot for the address of a table with a byte for each page, modulo [`PAGE_TABLE_ENTRIES`]. The
/// byte is not zero if a page there may be in the host's memory, or another GPU's.
pub const REMOTE_PAGES: &str = "__carmine_remote_pages";

/// The logarithm of the size of those pages.
pub const PAGE_BITS: u32 = 12;

/// The size of that table. Pages that are 64 GiB apart share a byte.
pub const PAGE_TABLE_ENTRIES: u32 = 1 << 24;

/// The slot for the nanoseconds in 2³² ticks of the GPU's steady counter.
pub const TICK: &str = "__carmine_tick";

/// The slot for 1 if kernels can call the host, as `printf` does, and else 0.
pub const HOST_CALLS: &str = "__carmine_host_calls";

/// A slot that is never read. It marks a kernel that is right only in blocks whose rows are whole warps.
pub const WHOLE_ROWS: &str = "__carmine_whole_rows";
