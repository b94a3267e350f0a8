//! Calls into HIP and `libcuda`, which the command loads only when it needs them.

/// Calls a function of the library in `$owner.0`, whose parameters have the types given, and has
/// `$owner.check` judge its status.
macro_rules! call {
    ($owner:expr, $function:ident($($argument:expr => $type:ty),*)) => {{
        // SAFETY: the types are those of the library's header, and each pointer is valid for its use.
        let status = unsafe {
            $owner.0.get::<unsafe extern "C" fn($($type),*) -> std::ffi::c_int>(stringify!($function).as_bytes())?($($argument),*)
        };
        $owner.check(stringify!($function), status)
    }};
}

pub(crate) use call;
