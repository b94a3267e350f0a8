//! The types that arguments are written in.

use std::fmt::{Debug, Write};
use std::io;
use std::str::FromStr;

use half::f16;
use npyz::{AutoSerialize, Deserialize, NpyFile, WriteOptions, WriterBuilder};

/// A type, and how to turn its values into bytes and back.
#[derive(Debug)]
pub struct Element {
    pub name: &'static str,
    pub size: usize,
    /// NumPy's code for it, without the byte order.
    pub npy_code: &'static str,
    pub parse: fn(&str) -> Option<Vec<u8>>,
    pub show: fn(&[u8], &mut String) -> std::fmt::Result,
    pub from_npy: fn(NpyFile<&[u8]>) -> io::Result<Vec<u8>>,
    pub to_npy: fn(&[u8], &[u64]) -> io::Result<Vec<u8>>,
}

trait Number: Copy + FromStr + Debug + AutoSerialize + Deserialize {
    fn bytes(self) -> impl IntoIterator<Item = u8>;
    fn all(bytes: &[u8]) -> impl Iterator<Item = Self>;
}

impl Number for bool {
    fn bytes(self) -> impl IntoIterator<Item = u8> {
        [self.into()]
    }

    fn all(bytes: &[u8]) -> impl Iterator<Item = Self> {
        bytes.iter().map(|&byte| byte != 0)
    }
}

/// Rust's parsers take a number that is too large for a float as infinity.
fn parse<T: Number>(text: &str) -> Option<Vec<u8>> {
    let value = text.parse::<T>().ok()?;
    let overflowed = format!("{value:?}").ends_with("inf") && text.contains(char::is_numeric);
    (!overflowed).then(|| value.bytes().into_iter().collect())
}

macro_rules! elements {
    ($($type:ident $code:literal)*) => {
        $(impl Number for $type {
            fn bytes(self) -> impl IntoIterator<Item = u8> {
                self.to_le_bytes()
            }

            fn all(bytes: &[u8]) -> impl Iterator<Item = Self> {
                bytes.as_chunks().0.iter().copied().map(Self::from_le_bytes)
            }
        })*

        pub static ELEMENTS: &[Element] = &[$(Element::of::<$type>(stringify!($type), $code),)* Element::of::<bool>("bool", "b1")];
    };
}

elements!(u8 "u1" u16 "u2" u32 "u4" u64 "u8" i8 "i1" i16 "i2" i32 "i4" i64 "i8" f16 "f2" f32 "f4" f64 "f8");

impl Element {
    const fn of<T: Number>(name: &'static str, npy_code: &'static str) -> Element {
        Element {
            name,
            npy_code,
            size: size_of::<T>(),
            parse: parse::<T>,
            show: |bytes, out| T::all(bytes).try_for_each(|value| write!(out, " {value:?}")),
            from_npy: |file| {
                let values =
                    file.data::<T>().map_err(io::Error::other)?.collect::<io::Result<Vec<_>>>()?;
                Ok(values.into_iter().flat_map(T::bytes).collect())
            },
            to_npy: |bytes, shape| {
                let mut file = Vec::new();
                let mut writer = WriteOptions::<T>::new()
                    .default_dtype()
                    .shape(shape)
                    .writer(&mut file)
                    .begin_nd()?;
                writer.extend(T::all(bytes))?;
                writer.finish()?;
                Ok(file)
            },
        }
    }

    /// All their names, for a message.
    pub fn names() -> String {
        ELEMENTS.iter().map(|element| element.name).collect::<Vec<_>>().join(", ")
    }

    /// By its name here, or PTX's: `s32` is `i32`.
    pub fn named(name: &str) -> Option<&'static Element> {
        ELEMENTS
            .iter()
            .find(|element| element.name == name || element.name.replace('i', "s") == name)
    }
}
