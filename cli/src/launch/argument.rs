//! A kernel's arguments, as the command line gives them.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use npyz::{DType, NpyFile, Order};

use super::element::{ELEMENTS, Element};
use crate::input::Input;

#[derive(Clone)]
pub enum Argument {
    /// Passed by value. Several numbers make a struct.
    Value(Vec<u8>),
    Listed(&'static Element, Vec<u8>),
    Zeroed(&'static Element, usize),
    File(PathBuf),
}

impl FromStr for Argument {
    type Err = String;

    fn from_str(text: &str) -> Result<Argument, String> {
        if Path::new(text).extension().is_some_and(|end| end.eq_ignore_ascii_case("npy")) {
            return Ok(Argument::File(text.into()));
        }
        let (head, values) =
            text.split_once(':').map_or((text, None), |(head, values)| (head, Some(values)));
        let brackets = head.strip_suffix(']').and_then(|head| head.split_once('['));
        let (name, count) = brackets.map_or((head, None), |(name, count)| (name, Some(count)));
        let types = Element::names();
        let expected = format!(
            "expected TYPE:VALUE, TYPE[]:VALUE,..., TYPE[COUNT] or FILE.npy; the types are {types}"
        );
        let element = Element::named(name).ok_or(&*expected)?;
        let bytes = |values: &str| {
            let parse = |value: &str| {
                (element.parse)(value.trim()).ok_or(format!("`{value}` is not a value of {name}"))
            };
            values.split(',').map(parse).collect::<Result<Vec<_>, _>>().map(|all| all.concat())
        };
        match (count, values) {
            (None, Some(values)) => Ok(Argument::Value(bytes(values)?)),
            (Some(""), Some(values)) => Ok(Argument::Listed(element, bytes(values)?)),
            (Some(count), None) => {
                Ok(Argument::Zeroed(element, count.parse().map_err(|_| expected)?))
            }
            _ => Err(expected),
        }
    }
}

/// A buffer's contents.
pub struct Array {
    element: &'static Element,
    shape: Vec<u64>,
    pub bytes: Vec<u8>,
}

impl Argument {
    /// What the argument points to, unless it is a value.
    pub fn buffer(&self) -> Result<Option<Array>> {
        let flat = |element: &'static Element, bytes: Vec<u8>| Array {
            element,
            shape: vec![(bytes.len() / element.size) as u64],
            bytes,
        };
        Ok(Some(match self {
            Argument::Value(_) => return Ok(None),
            Argument::Listed(element, bytes) => flat(element, bytes.clone()),
            Argument::Zeroed(element, count) => {
                let (mut bytes, size) = (Vec::new(), count.saturating_mul(element.size));
                bytes
                    .try_reserve_exact(size)
                    .with_context(|| format!("{}[{count}]", element.name))?;
                bytes.resize(size, 0);
                flat(element, bytes)
            }
            Argument::File(path) => Array::from_npy(path)?,
        }))
    }
}

impl Array {
    fn from_npy(path: &Path) -> Result<Array> {
        let Input { name, bytes } = Input::read(path)?;
        let damaged = || format!("{name} is not a whole NumPy file");
        let file = NpyFile::new(&**bytes).with_context(damaged)?;
        let code =
            if let DType::Plain(ty) = file.dtype() { ty.to_string() } else { "records".into() };
        let element = ELEMENTS.iter().find(|element| code.get(1..) == Some(element.npy_code));
        let element = element
            .with_context(|| format!("{name} holds {code}; the types are {}", Element::names()))?;
        let shape = file.shape().to_vec();
        let in_rows =
            file.order() == Order::C || shape.iter().filter(|&&size| size > 1).count() < 2;
        ensure!(in_rows, "{name} is in Fortran order; save it with numpy.ascontiguousarray");
        Ok(Array { element, shape, bytes: (element.from_npy)(file).with_context(damaged)? })
    }

    pub fn to_npy(&self) -> Result<Vec<u8>> {
        Ok((self.element.to_npy)(&self.bytes, &self.shape)?)
    }
}

impl fmt::Display for Array {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut values = String::new();
        (self.element.show)(&self.bytes, &mut values)?;
        write!(out, "{}{:?}{values}", self.element.name, self.shape)
    }
}
