//! Calling a library that is opened at run time.

/// Declares functions that return a status. Each is found on first use by the module's `lookup`,
/// once for each meaning of the null stream, and its status is read by the module's `check`.
#[macro_export]
macro_rules! imports {
    ($(fn $name:ident($($parameter:ident: $type:ty),* $(,)?);)*) => {$(
        #[allow(missing_docs, non_snake_case, clippy::missing_safety_doc, clippy::too_many_arguments)]
        #[inline]
        pub unsafe fn $name($($parameter: $type),*) -> $crate::Result {
            use std::sync::OnceLock;
            static FOUND: [OnceLock<$crate::Result<usize>>; 2] = [OnceLock::new(), OnceLock::new()];
            let variant = $crate::DefaultStream::current();
            let address = (*FOUND[variant as usize].get_or_init(|| lookup(stringify!($name), variant)))?;
            // SAFETY: a test checks the signature against the header. The arguments are the caller's care.
            check(stringify!($name), unsafe {
                std::mem::transmute::<usize, unsafe extern "C" fn($($type),*) -> u32>(address)($($parameter),*)
            })
        }
    )*};
}

/// Calls a function of [`imports!`]. A first argument of `_` is where the result goes, and that is
/// returned.
///
/// This is where our libraries trust themselves: each pointer that they pass is to a local, or was
/// given by the program for the same purpose.
#[macro_export]
macro_rules! call {
    ($($function:ident)::+ (_ $(, $argument:expr)* $(,)?)) => {{
        let mut result = Default::default();
        $crate::call!($($function)::+(&raw mut result $(, $argument)*)).map(|()| result)
    }};
    ($($function:ident)::+ ($($argument:expr),* $(,)?)) => {{
        // SAFETY: see above.
        #[allow(clippy::macro_metavars_in_unsafe)]
        unsafe { $($function)::+($($argument),*) }
    }};
}
