//! Makes the dynamic loader open Carmine's libraries in place of others, through `LD_AUDIT`.
//!
//! `LD_LIBRARY_PATH` loses to an RPATH, and `LD_PRELOAD` to a `dlopen` by path, which is how Python
//! wheels load NVIDIA's libraries. An audit library sees every name before the loader looks for it.
//!
//! `carmine run` sets `CARMINE_REDIRECT` to a list of `NAME=PATH`, separated by colons. An empty
//! `PATH` hides the library from programs that probe for it, but not from those that link it.
//!
//! It also sees each object before that runs, which is when a static CUDA runtime is replaced, and
//! NVIDIA's run-time compilers are made to give PTX.

mod compilers;
mod dispatch;
mod object;
mod static_runtime;

use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::LazyLock;

const LA_SER_ORIG: u32 = 1;
const DT_NEEDED: i64 = 1;
const DT_STRTAB: i64 = 5;

/// What a hidden library is replaced by: one that is always there, and has none of its symbols.
const EMPTY_LIBRARY: &CStr = c"libdl.so.2";

static RULES: LazyLock<Vec<(String, CString)>> = LazyLock::new(|| {
    let rule = |rule: &[u8]| {
        let (name, path) = rule.split_at(rule.iter().position(|&byte| byte == b'=')?);
        Some((String::from_utf8_lossy(name).into(), CString::new(&path[1..]).ok()?))
    };
    let list = std::env::var_os("CARMINE_REDIRECT").unwrap_or_default();
    list.as_bytes().split(|&byte| byte == b':').filter_map(rule).collect()
});

/// The start of the loader's record of a loaded object.
#[repr(C)]
pub struct LinkMap {
    base: usize,
    name: *const c_char,
    dynamic: *const (i64, usize),
}

impl LinkMap {
    /// Whether the object lists `library` as a dependency.
    unsafe fn needs(&self, library: &CStr) -> bool {
        // SAFETY: the dynamic section ends with a zero tag, and its offsets are into its strings.
        unsafe {
            let entries = || (0..).map(|at| *self.dynamic.add(at)).take_while(|entry| entry.0 != 0);
            let Some((_, strings)) = entries().find(|entry| entry.0 == DT_STRTAB) else {
                return false;
            };
            // The loader relocates this entry only if it may write to the section.
            let strings = if strings < self.base { self.base + strings } else { strings };
            entries()
                .any(|(tag, at)| tag == DT_NEEDED && CStr::from_ptr((strings + at) as _) == library)
        }
    }
}

/// The replacement for `libx.so.1`, also by a path, as `libx.so.1.2.3`, or as a wheel's `libx-HASH.so.1`.
fn replacement(request: &CStr) -> Option<&'static CStr> {
    let path = Path::new(OsStr::from_bytes(request.to_bytes()));
    // A link such as `lib/libcudart.so` tells its version only by where it leads.
    let real = path.canonicalize().ok().filter(|_| request.to_bytes().contains(&b'/'));
    let file = real.as_deref().unwrap_or(path).file_name()?.to_str()?;
    let (stem, version) = file.split_at(file.find(".so")?);
    let is_hash = |text: &str| text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let stem = stem.rsplit_once('-').filter(|(_, end)| is_hash(end)).map_or(stem, |(stem, _)| stem);
    let matches = |name: &str| {
        let Some(wanted) = name.strip_prefix(stem) else { return false };
        let rest = version.strip_prefix(wanted).filter(|_| wanted.starts_with(".so"));
        rest.is_some_and(|rest| rest.is_empty() || (rest.starts_with('.') && wanted != ".so"))
    };
    RULES.iter().find(|(name, _)| matches(name)).map(|(_, path)| path.as_c_str())
}

/// Agrees to the loader's version of the audit interface.
#[unsafe(no_mangle)]
pub extern "C" fn la_version(version: u32) -> u32 {
    version
}

/// Gives the name to look for in place of `name`.
///
/// # Safety
/// Only the loader calls this, with a C string and the cookie of the object that asks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn la_objsearch(
    name: *const c_char,
    asker: *const *const LinkMap,
    stage: u32,
) -> *const c_char {
    if stage != LA_SER_ORIG {
        return name;
    }
    // SAFETY: the loader's promise. A cookie that nobody has changed points to the object's record.
    unsafe {
        let request = CStr::from_ptr(name);
        match replacement(request) {
            Some(path) if !path.is_empty() => path.as_ptr(),
            Some(_) if !(**asker).needs(request) => EMPTY_LIBRARY.as_ptr(),
            _ => name,
        }
    }
}

/// Sees an object that has just been mapped. Gives no wish to see its symbols bound.
///
/// # Safety
/// Only the loader calls this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn la_objopen(object: &LinkMap, _namespace: i64, _cookie: *mut usize) -> u32 {
    // SAFETY: the loader's promise. The auxiliary vector's name is a C string too.
    unsafe {
        let path = match CStr::from_ptr(object.name) {
            name if !name.is_empty() => name,
            // The program has no name. If the loader was run as a command, it is not `exe` either.
            _ if libc::getauxval(libc::AT_BASE) == 0 => {
                CStr::from_ptr(libc::getauxval(libc::AT_EXECFN) as _)
            }
            _ => c"/proc/self/exe",
        };
        let path = Path::new(OsStr::from_bytes(path.to_bytes()));
        if let Some(object) = object::Object::open(path, object.base, object.dynamic as usize) {
            static_runtime::replace(&object);
            compilers::redirect(&object);
        }
    }
    0
}
