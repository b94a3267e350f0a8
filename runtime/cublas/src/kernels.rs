//! Specialising, loading and launching the kernels, and the operands that they take.
//!
//! A kernel takes its matrices as six words each, and then single words. All are 8 bytes.

use std::collections::BTreeMap;
use std::ffi::CString;

use cuda_abi::client::{cuLaunchKernel, cuLibraryGetKernel, load_library, ready};
use cuda_abi::{Address, In, call};
use parking_lot::Mutex;

use crate::handle::State;
use crate::status::{Result, Status, require};

const CUBLAS_OP_N: u32 = 0;
const CUBLAS_OP_C: u32 = 2;
const MAX_GRID: usize = 65535;

/// Exports one body under several names, each with its own element type.
macro_rules! for_each_type {
    ($(#[each($element:ident: $($name:ident = $type:ident),*)] fn $family:ident $parameters:tt $body:block)*) => {
        cuda_abi::exports!($($(
            fn $name $parameters -> Result {
                let $element = Type::$type;
                $body
            }
        )*)*);
    };
}
pub(crate) use for_each_type;

/// An element type, with its `cudaDataType` number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Type {
    F32 = 0,
    F64 = 1,
    F16 = 2,
    S8 = 3,
    S32 = 10,
    Bf16 = 14,
}

impl Type {
    pub fn from_number(number: u32) -> Option<Self> {
        [Self::F32, Self::F64, Self::F16, Self::S8, Self::S32, Self::Bf16]
            .into_iter()
            .find(|&t| t as u32 == number)
    }

    pub fn size(self) -> i64 {
        match self {
            Self::S8 => 1,
            Self::F16 | Self::Bf16 => 2,
            Self::F32 | Self::S32 => 4,
            Self::F64 => 8,
        }
    }

    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// PTX that loads a value of this type from `[%at]` into `%value`, of type `sum`.
    fn load(self, sum: Self) -> String {
        match self {
            Self::F16 | Self::Bf16 => {
                format!("ld.global.b16 %narrow, [%at]; cvt.f32.{} %value, %narrow;", self.name())
            }
            Self::S8 if sum == Self::F32 => {
                "ld.global.s8 %narrow, [%at]; cvt.rn.f32.s16 %value, %narrow;".into()
            }
            _ => format!("ld.global.{} %value, [%at];", self.name()),
        }
    }

    /// PTX that stores `%value` to `[%at]` as this type.
    fn store(self) -> String {
        match self {
            Self::F16 | Self::Bf16 => {
                format!("cvt.rn.{}.f32 %narrow, %value; st.global.b16 [%at], %narrow;", self.name())
            }
            _ => format!("st.global.{} [%at], %value;", self.name()),
        }
    }
}

/// The types of one specialisation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Types {
    pub input: Type,
    pub output: Type,
    /// Of alpha and beta.
    pub scalar: Type,
}

impl Types {
    pub fn all(element: Type) -> Self {
        Self { input: element, output: element, scalar: element }
    }

    /// What sums are kept in. Halves are summed as floats.
    fn sum(self) -> Type {
        if self.scalar == Type::F16 { Type::F32 } else { self.scalar }
    }

    fn specialise(self, template: &str) -> String {
        let sum = self.sum();
        [
            ("$LOAD_INPUT", self.input.load(sum)),
            ("$LOAD_OUTPUT", self.output.load(sum)),
            ("$LOAD_SCALAR", self.scalar.load(sum)),
            ("$STORE_OUTPUT", self.output.store()),
            ("$MAD", if sum == Type::S32 { "mad.lo" } else { "fma.rn" }.into()),
            ("$SUM", sum.name()),
            ("$ZERO", if sum == Type::S32 { "0" } else { "0.0" }.into()),
        ]
        .into_iter()
        .fold(template.into(), |text: String, (name, value)| text.replace(name, &value))
    }

    /// A scalar as a kernel takes it: its value as a sum's bits, and its device address or 0.
    pub fn scalar_words(self, state: &State, scalar: In<u8>) -> Result<[i64; 2]> {
        require(!scalar.is_null())?;
        Ok(match self.scalar {
            _ if state.scalars_on_device() => [0, scalar.address() as i64],
            Type::F64 => [scalar.cast().get()?, 0],
            Type::F16 => [scalar.cast::<half::f16>().get()?.to_f32().to_bits().into(), 0],
            _ => [scalar.cast::<u32>().get()?.into(), 0],
        })
    }
}

/// Where each matrix of a batch is.
#[derive(Clone, Copy)]
pub enum Batch {
    /// This many elements after the one before.
    Strided(i64),
    /// The address is that of a device array of addresses.
    Listed,
}

/// A column-major matrix, or a batch of them.
#[derive(Clone, Copy)]
pub struct Matrix(pub Address, pub i32, pub Batch);

/// A matrix as a kernel walks it. The steps are in bytes, and may be negative.
#[derive(Clone, Copy)]
pub struct View {
    address: Address,
    /// From one matrix, or one entry of the list, to the next.
    batch_step: i64,
    listed: bool,
    /// From the start of a matrix to its element (0, 0).
    pub origin: i64,
    pub row_step: i64,
    pub column_step: i64,
}

impl Matrix {
    /// The view after `operation`, which has `rows` and `columns`.
    pub fn view(self, operation: u32, rows: i32, columns: i32, element: Type) -> Result<View> {
        let (Self(address, leading, batch), size) = (self, element.size());
        let stored_rows = if operation == CUBLAS_OP_N { rows } else { columns };
        require(
            operation <= CUBLAS_OP_C && rows >= 0 && columns >= 0 && leading >= stored_rows.max(1),
        )?;
        let (batch_step, listed) = match batch {
            Batch::Strided(stride) => (stride.wrapping_mul(size), false),
            Batch::Listed => (size_of::<Address>() as i64, true),
        };
        let view = View {
            address,
            batch_step,
            listed,
            origin: 0,
            row_step: size,
            column_step: i64::from(leading) * size,
        };
        Ok(if operation == CUBLAS_OP_N { view } else { view.transposed() })
    }

    pub fn plain(self, rows: i32, columns: i32, element: Type) -> Result<View> {
        self.view(CUBLAS_OP_N, rows, columns, element)
    }
}

impl View {
    pub fn transposed(self) -> Self {
        Self { row_step: self.column_step, column_step: self.row_step, ..self }
    }

    fn words(self, first: usize) -> [i64; 6] {
        let address =
            (self.address as i64).wrapping_add(self.batch_step.wrapping_mul(first as i64));
        [address, self.batch_step, self.listed.into(), self.origin, self.row_step, self.column_step]
    }
}

/// A kernel's source, and the size of its blocks.
pub struct Kernel {
    pub name: &'static str,
    pub template: &'static str,
    pub block: [u32; 2],
}

impl Kernel {
    fn handle(&self, types: Types) -> Result<Address> {
        static LOADED: Mutex<BTreeMap<(&str, Types), Address>> = Mutex::new(BTreeMap::new());
        let mut loaded = LOADED.lock();
        if let Some(&kernel) = loaded.get(&(self.name, types)) {
            return Ok(kernel);
        }
        let c_string = |text: String| CString::new(text).map_err(|_| Status::InternalError);
        let text =
            c_string(types.specialise(&[include_str!("operands.ptx"), self.template].concat()))?;
        let name = c_string(self.name.into())?;
        let kernel =
            call!(cuLibraryGetKernel(_, load_library(text.as_ptr() as Address)?, name.as_ptr()))?;
        Ok(*loaded.entry((self.name, types)).or_insert(kernel))
    }

    /// Runs `blocks` blocks for each of `count` problems. The parameters are `views`, then `words`.
    pub fn launch(
        &self,
        state: &State,
        types: Types,
        blocks: u64,
        count: i32,
        views: &[View],
        words: &[i64],
    ) -> Result {
        require(count >= 0)?;
        if blocks == 0 || count == 0 {
            return Ok(());
        }
        ready()?;
        let (kernel, [x, y]) = (self.handle(types)?, self.block);
        let blocks = u32::try_from(blocks).map_err(|_| Status::NotSupported)?;
        for first in (0..count as usize).step_by(MAX_GRID) {
            let views: Vec<_> = views.iter().map(|view| view.words(first)).collect();
            let pointers: Vec<_> = views
                .iter()
                .map(|view| view.as_ptr())
                .chain(words.iter().map(|w| w as _))
                .collect();
            let (problems, arguments) =
                ((count as usize - first).min(MAX_GRID) as u32, pointers.as_ptr() as Address);
            call!(cuLaunchKernel(
                kernel,
                blocks,
                problems,
                1,
                x,
                y,
                1,
                0,
                state.stream,
                arguments,
                0
            ))?;
        }
        Ok(())
    }
}
