//! Pointers that a caller passes to an entry point.
//!
//! They are made only by the C caller, who promises that each is null or valid for what the
//! reference says of it. That promise is why their methods are safe. Null is an error, not a crash.

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{fmt, ptr, slice};

use crate::{Error, Result};

/// A device or host address, or any other pointer that is only passed on.
pub type Address = usize;

/// Where a result goes.
#[repr(transparent)]
pub struct Out<T>(*mut T);

/// An argument passed by reference, or an array of them.
#[repr(transparent)]
pub struct In<T>(*const T);

/// A NUL-terminated string.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Text(*const c_char);

macro_rules! pointer_basics {
    ($($name:ident),*) => {$(
        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $name<T> {}

        impl<T> fmt::Debug for $name<T> {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                write!(formatter, "{:x}", self.address())
            }
        }

        impl<T> $name<T> {
            /// The null pointer.
            pub const NULL: Self = Self(ptr::null_mut());

            /// Whether the caller gave none.
            pub fn is_null(self) -> bool {
                self.0.is_null()
            }

            /// The pointer's value.
            pub fn address(self) -> Address {
                self.0 as Address
            }

            /// The same place as another type, where the reference says that the type varies.
            pub fn cast<U>(self) -> $name<U> {
                $name(self.0.cast())
            }

            /// The element at `index` of an array. Null stays null.
            pub fn at(self, index: usize) -> Self {
                if self.is_null() { self } else { Self(self.0.wrapping_add(index)) }
            }

            /// Reads the value.
            pub fn get(self) -> Result<T> where T: Copy {
                Error::INVALID_VALUE.when(self.is_null())?;
                // SAFETY: the caller's promise.
                Ok(unsafe { self.0.read_unaligned() })
            }

            /// A pointer that reached us as a number.
            ///
            /// # Safety
            /// It is null, or valid for as long as the result is used.
            pub unsafe fn from_address(address: Address) -> Self {
                Self(address as _)
            }
        }
    )*};
}

pointer_basics!(Out, In);

impl<T> Out<T> {
    /// Writes the result.
    pub fn set(self, value: T) -> Result {
        Error::INVALID_VALUE.when(self.is_null())?;
        // SAFETY: the caller's promise.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }

    /// The same place, only to be read.
    pub fn as_input(self) -> In<T> {
        In(self.0)
    }

    /// Writes a result that the caller may decline.
    pub fn offer(self, value: T) {
        let _ = self.set(value);
    }

    /// Writes what `make` creates, but creates nothing if there is nowhere to put it.
    pub fn create(self, make: impl FnOnce() -> Result<T>) -> Result {
        Error::INVALID_VALUE.when(self.is_null())?;
        self.set(make()?)
    }

    /// Writes as many of `values` as fit in an array of `capacity`.
    pub fn set_all(self, capacity: usize, values: impl IntoIterator<Item = T>) -> Result {
        (0..capacity).zip(values).try_for_each(|(index, value)| self.at(index).set(value))
    }
}

impl Out<u8> {
    /// Writes a C string, cut to fit in `capacity` bytes. Returns its length.
    pub fn set_text(self, capacity: usize, text: &[u8]) -> Result<usize> {
        let length = text.len().min(capacity.checked_sub(1).ok_or(Error::INVALID_VALUE)?);
        self.set_all(capacity, text[..length].iter().copied().chain([0]))?;
        Ok(length)
    }
}

impl<T> In<T> {
    /// The first `count` elements. Null is fine if there are none.
    pub fn slice(&self, count: usize) -> Result<&[T]> {
        if count == 0 {
            return Ok(&[]);
        }
        let too_long = count > isize::MAX as usize / size_of::<T>();
        Error::INVALID_VALUE.when(self.is_null() || !self.0.is_aligned() || too_long)?;
        // SAFETY: the caller's promise.
        Ok(unsafe { slice::from_raw_parts(self.0, count) })
    }
}

impl Text {
    /// The string.
    pub fn get(&self) -> Result<&CStr> {
        Error::INVALID_VALUE.when(self.0.is_null())?;
        // SAFETY: the caller's promise.
        Ok(unsafe { CStr::from_ptr(self.0) })
    }

    /// The string as the name of a kernel or a variable, which is ASCII if it exists.
    pub fn symbol(&self) -> Result<&str> {
        self.get()?.to_str().map_err(|_| Error::NOT_FOUND)
    }

    /// The string as a file name.
    pub fn path(&self) -> Result<&Path> {
        Ok(Path::new(OsStr::from_bytes(self.get()?.to_bytes())))
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.get().unwrap_or_default().fmt(formatter)
    }
}
