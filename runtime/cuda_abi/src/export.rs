//! Exporting safe functions as C entry points.
#![allow(clippy::crate_in_macro_def, reason = "each library supplies `enter` and `refusal`")]

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::{Address, log};

/// What the null stream means in the entry point that this thread is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DefaultStream {
    /// The stream that all threads share, and that orders itself with blocking streams.
    Legacy,
    /// The thread's own, in the `_ptsz` and `_ptds` variants.
    PerThread,
}

thread_local! {
    static DEFAULT_STREAM: Cell<DefaultStream> = const { Cell::new(DefaultStream::Legacy) };
}

impl DefaultStream {
    /// The meaning in force.
    #[inline]
    pub fn current() -> Self {
        DEFAULT_STREAM.get()
    }

    /// Runs `body` with the per-thread meaning.
    pub fn per_thread<T>(body: impl FnOnce() -> T) -> T {
        let outer = DEFAULT_STREAM.replace(Self::PerThread);
        let result = body();
        DEFAULT_STREAM.set(outer);
        result
    }
}

/// Runs an entry point's body. A panic gives `None` and goes no further.
#[inline]
pub fn guard<T>(body: &mut dyn FnMut() -> T) -> Option<T> {
    log::start();
    panic::catch_unwind(AssertUnwindSafe(body)).ok()
}

/// Logs that an entry point is not implemented, once for each `said`.
pub fn refuse(name: &str, said: &Once) {
    log::start();
    said.call_once(|| tracing::warn!("{name} is not supported"));
}

/// The file of the loaded object that holds `address`.
pub fn file_of(address: Address) -> Option<&'static CStr> {
    // SAFETY: `Dl_info` is plain data that `dladdr` fills, and the loader owns the name.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let found = libc::dladdr(address as *const c_void, &mut info) != 0;
        (found && !info.dli_fname.is_null()).then(|| CStr::from_ptr(info.dli_fname))
    }
}

/// Defines one exported C function, with the library's symbol version if it has one.
///
/// Rust cannot give an export a version, so a versioned symbol is a jump in assembly.
#[macro_export]
macro_rules! symbol {
    ($name:ident($($parameter:ident: $type:ty),*) $(-> $result:ty)? $body:block) => {
        const _: () = {
            #[cfg_attr(not(versioned), unsafe(export_name = stringify!($name)))]
            extern "C" fn entry($($parameter: $type),*) $(-> $result)? $body

            #[cfg(versioned)]
            #[unsafe(naked)]
            extern "C" fn jump() {
                std::arch::naked_asm!(
                    concat!(".globl ", stringify!($name)),
                    concat!(".type ", stringify!($name), ",@function"),
                    concat!(".symver ", stringify!($name), ",", stringify!($name), "@@@", env!("SYMBOL_VERSION")),
                    concat!(stringify!($name), ": jmp {}"),
                    sym entry,
                );
            }
            #[cfg(versioned)]
            #[used]
            static KEEP: extern "C" fn() = jump;
        };
    };
}

/// Defines safe functions and exports each under its own name, through the library's `enter`.
///
/// `#[also(..)]` gives further names, and `#[per_thread(..)]` the names under which the null
/// stream is the thread's own. `#[only(..)]` is a `cfg` condition.
#[macro_export]
macro_rules! exports {
    ($(
        $(#[doc = $doc:literal])*
        $(#[only($condition:meta)])?
        $(#[also($($alias:ident),*)])?
        $(#[per_thread($($variant:ident),*)])?
        fn $name:ident $parameters:tt -> $result:ty $body:block
    )*) => {$(
        $(#[doc = $doc])*
        $(#[cfg($condition)])?
        #[allow(non_snake_case, clippy::too_many_arguments)]
        pub(crate) fn $name $parameters -> $result $body

        $(#[cfg($condition)])?
        const _: () = {
            $crate::exports!(@call $name $parameters);
            $crate::exports!(@export $name $parameters);
            $($($crate::exports!(@export $alias $parameters);)*)?
            $($($crate::exports!(@per_thread $variant $parameters);)*)?
        };
    )*};
    (@call $name:ident ($($parameter:ident: $type:ty),* $(,)?)) => {
        #[allow(clippy::too_many_arguments)]
        #[inline]
        fn call($($parameter: $type),*) -> u32 {
            let arguments: &[&dyn std::fmt::Debug] = &[$(&$parameter),*];
            crate::enter(stringify!($name), arguments, &mut || $name($($parameter),*))
        }
    };
    (@export $name:ident ($($parameter:ident: $type:ty),* $(,)?)) => {
        $crate::symbol!($name($($parameter: $type),*) -> u32 { call($($parameter),*) });
    };
    (@per_thread $name:ident ($($parameter:ident: $type:ty),* $(,)?)) => {
        $crate::symbol!($name($($parameter: $type),*) -> u32 {
            $crate::DefaultStream::per_thread(|| call($($parameter),*))
        });
    };
}

/// Exports entry points that log their name and return the library's `refusal(name)`.
#[macro_export]
macro_rules! refused {
    ($($name:ident)*) => {$(
        $crate::symbol!($name() -> u32 {
            static SAID: std::sync::Once = std::sync::Once::new();
            $crate::refuse(stringify!($name), &SAID);
            crate::refusal(stringify!($name))
        });
    )*};
}
