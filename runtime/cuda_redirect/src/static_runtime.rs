//! Sends the functions of a statically linked CUDA runtime to our `libcudart`, so that NVIDIA's
//! never starts. Only the process's memory changes.
//!
//! The loader cannot be asked for a library while it is telling us of another. So each function
//! becomes a jump to [`dispatch`] with a number, and the first call of a number finds the address.

use std::arch::naked_asm;
use std::ffi::{CStr, CString, OsStr};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Release};

use cuda_static::{Function, StaticRuntime};
use memmap2::Mmap;

const SONAMES: [&CStr; 2] = [c"libcudart.so.12", c"libcudart.so.13"];
const OLDEST_MAJOR: u32 = 12;
/// Each library has this many numbers.
const MOST_EXPORTS: usize = 1024;
const PAGE: usize = 4096;

/// `mov eax, NUMBER; jmp NEAR`. The shortest functions that do anything are just as long.
const ENTRY_BYTES: usize = 10;
/// `jmp [rip]`, which the address follows.
const FAR_JUMP: [u8; 6] = [0xff, 0x25, 0, 0, 0, 0];

/// A library of ours: its path, and the names that it exports, sorted.
type Library = (&'static CStr, Vec<String>);

static LIBRARIES: [OnceLock<Option<Library>>; 2] = [const { OnceLock::new() }; 2];
static TARGETS: [AtomicUsize; 2 * MOST_EXPORTS] = [const { AtomicUsize::new(0) }; _];

fn map(path: &Path) -> Option<Mmap> {
    // SAFETY: the loader maps these files too, so whoever rewrites one ends the process anyway.
    unsafe { Mmap::map(&File::open(path).ok()?) }.ok()
}

fn library(which: usize) -> Option<&'static Library> {
    let read = || {
        let path = crate::replacement(SONAMES[which])?;
        let bytes = map(Path::new(OsStr::from_bytes(path.to_bytes())))?;
        let names = cuda_static::exports(&bytes).into_iter().take(MOST_EXPORTS);
        Some((path, names.map(String::from).collect()))
    };
    LIBRARIES[which].get_or_init(read).as_ref()
}

fn give_up(message: std::fmt::Arguments) -> ! {
    _ = writeln!(io::stderr(), "carmine: {message}");
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(1) }
}

/// Replaces the runtime in the file at `path`, if it has one.
///
/// # Safety
/// An object is mapped at `base`, has its dynamic section at `dynamic`, and has not run yet.
pub unsafe fn replace(path: &Path, base: usize, dynamic: usize) {
    let Some(bytes) = map(path) else { return };
    let found = StaticRuntime::find(&bytes).filter(|it| base.wrapping_add(it.dynamic) == dynamic);
    let Some(StaticRuntime { major, functions, .. }) = found else { return };
    let which = (major - OLDEST_MAJOR) as usize;
    let Some((_, names)) = library(which) else { return };
    let number =
        |function: &Function| names.binary_search_by(|it| it.as_str().cmp(function.name)).ok();
    let long_enough = functions.iter().filter(|function| function.size >= ENTRY_BYTES);
    let ours: Vec<_> =
        long_enough.filter_map(|it| Some((it, which * MOST_EXPORTS + number(it)?))).collect();

    // A near jump does not reach this library. The largest function has room for one that does.
    let far = [&FAR_JUMP[..], &(dispatch as *const () as usize).to_le_bytes()].concat();
    let roomy = ours.iter().map(|(it, _)| it).filter(|it| it.size >= ENTRY_BYTES + far.len());
    let Some(relay) = roomy.max_by_key(|it| it.size).map(|it| it.address + ENTRY_BYTES) else {
        return;
    };
    let entry = |&(function, number): &(&Function, usize)| {
        let distance = relay.wrapping_sub(function.address + ENTRY_BYTES) as u32;
        let code = [&[0xb8][..], &(number as u32).to_le_bytes(), &[0xe9], &distance.to_le_bytes()];
        (function.address, code.concat())
    };
    for (address, code) in ours.iter().map(entry).chain([(relay, far)]) {
        // SAFETY: the symbol table puts a function of at least this size there.
        if let Err(cause) = unsafe { write_code(base + address, &code) } {
            give_up(format_args!("cannot replace the CUDA runtime in {}: {cause}", path.display()));
        }
    }
}

/// # Safety
/// `address` is in code that no thread runs.
unsafe fn write_code(address: usize, code: &[u8]) -> io::Result<()> {
    let start = address / PAGE * PAGE;
    let protect = |flags| {
        // SAFETY: the caller's promise.
        match unsafe { libc::mprotect(start as _, address + code.len() - start, flags) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    };
    protect(libc::PROT_READ | libc::PROT_WRITE)?;
    // SAFETY: the pages have just been made writable.
    unsafe { code.as_ptr().copy_to_nonoverlapping(address as *mut u8, code.len()) };
    protect(libc::PROT_READ | libc::PROT_EXEC)
}

/// Goes on to the function whose number is in `eax`, with the caller's arguments. No function of
/// the API is variadic or takes a float.
#[unsafe(naked)]
extern "C" fn dispatch() {
    naked_asm!(
        "lea r11, [rip + {targets}]",
        "mov r11, [r11 + 8 * rax]",
        "test r11, r11",
        "jnz 2f",
        // The seventh aligns the stack.
        "push rdi; push rsi; push rdx; push rcx; push r8; push r9; push rax",
        "mov edi, eax",
        "call {resolve}",
        "mov r11, rax",
        "pop rax; pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi",
        "2: jmp r11",
        targets = sym TARGETS,
        resolve = sym resolve,
    )
}

extern "C" fn resolve(number: usize) -> usize {
    let which = number / MOST_EXPORTS;
    let find = || {
        let (path, names) = library(which)?;
        let name = CString::new(names.get(number % MOST_EXPORTS)?.as_str()).ok()?;
        // SAFETY: both are C strings. This library is in a namespace of its own, unlike the program.
        unsafe {
            let handle = libc::dlmopen(libc::LM_ID_BASE, path.as_ptr(), libc::RTLD_NOW);
            (!handle.is_null()).then(|| libc::dlsym(handle, name.as_ptr()) as usize)
        }
    };
    let Some(address) = find().filter(|&address| address != 0) else {
        give_up(format_args!("cannot load {}", SONAMES[which].to_string_lossy()))
    };
    TARGETS[number].store(address, Release);
    address
}
