//! The options of a load or a link. Those that are not named here tune NVIDIA's compiler and change
//! no result.

use std::time::{Duration, Instant};

use cuda_abi::{Address, Error, In, Out, Result};

use super::logs::Logs;
use crate::launch::MAX_THREADS;
use crate::unsupported;

const CU_JIT_MAX_REGISTERS: u32 = 0;
const CU_JIT_THREADS_PER_BLOCK: u32 = 1;
const CU_JIT_WALL_TIME: u32 = 2;
const CU_JIT_INFO_LOG_BUFFER: u32 = 3;
const CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES: u32 = 4;
const CU_JIT_ERROR_LOG_BUFFER: u32 = 5;
const CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES: u32 = 6;
const CU_JIT_GLOBAL_SYMBOL_COUNT: u32 = 19;
const CU_JIT_MAX_THREADS_PER_BLOCK: u32 = 32;
const CU_JIT_OVERRIDE_DIRECTIVE_VALUES: u32 = 33;
const CU_JIT_NUM_OPTIONS: u32 = 36;

#[derive(Default)]
pub struct Options {
    pub logs: Logs,
    pub max_registers: Option<u32>,
    /// Each option, with the address of its value in the program's array.
    places: Vec<(u32, Address)>,
    spent: Duration,
}

impl Options {
    pub fn read(count: u32, names: In<u32>, values: Out<Address>) -> Result<Self> {
        let mut options = Self::default();
        let (mut sets_threads, mut overrides) = (false, false);
        for (index, &name) in names.slice(count as usize)?.iter().enumerate() {
            let (value, logs) = (values.at(index).get()?, &mut options.logs);
            let number = value as u32;
            match name {
                CU_JIT_MAX_REGISTERS => options.max_registers = (number != 0).then_some(number),
                CU_JIT_THREADS_PER_BLOCK => {
                    // Kernels are compiled for the largest block that their PTX allows.
                    values.at(index).set(number.min(MAX_THREADS) as usize)?;
                    sets_threads = true;
                }
                CU_JIT_MAX_THREADS_PER_BLOCK => sets_threads = true,
                CU_JIT_OVERRIDE_DIRECTIVE_VALUES => overrides = number != 0,
                CU_JIT_INFO_LOG_BUFFER => logs.info.address = value,
                CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES => logs.info.capacity = number as usize,
                CU_JIT_ERROR_LOG_BUFFER => logs.errors.address = value,
                CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES => logs.errors.capacity = number as usize,
                CU_JIT_GLOBAL_SYMBOL_COUNT if number != 0 => {
                    return Err(unsupported("binding device symbols to host addresses"));
                }
                _ => Error::INVALID_VALUE.when(name >= CU_JIT_NUM_OPTIONS)?,
            }
            options.places.push((name, values.at(index).address()));
        }
        if sets_threads && overrides {
            return Err(unsupported("overriding the block size that the PTX names"));
        }
        options.logs.info.flush();
        options.logs.errors.flush();
        Ok(options)
    }

    /// Runs a load or a step of a link, and then writes the options that are also results.
    pub fn during<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let start = Instant::now();
        let result = work(self);
        self.spent += start.elapsed();
        for &(name, place) in &self.places {
            let value = match name {
                CU_JIT_WALL_TIME => (self.spent.as_secs_f32() * 1e3).to_bits() as usize,
                CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES => self.logs.info.flush(),
                CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES => self.logs.errors.flush(),
                _ => continue,
            };
            // SAFETY: a program that uses these must keep the array until the load or link is over.
            unsafe { Out::from_address(place) }.set(value)?;
        }
        result
    }
}
