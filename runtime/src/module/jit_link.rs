//! nvJitLink's functions, on our own linker, so that the result holds PTX. `carmine run` points the
//! names in NVIDIA's library at these.

use cuda_abi::{Address, Error, In, Out, Result, Text, exports};

use super::link::{
    Link, State, cuLinkAddData_v2, cuLinkAddFile_v2, cuLinkComplete, cuLinkCreate_v2, cuLinkDestroy,
};
use crate::driver::cuInit;
use crate::handle::Handle;

/// Values of `nvJitLinkResult`.
const UNRECOGNIZED_OPTION: Error = Error(1);
const MISSING_ARCH: Error = Error(2);
const INVALID_INPUT: Error = Error(3);
const PTX_COMPILE: Error = Error(4);
const INTERNAL: Error = Error(6);

/// The options that tune NVIDIA's compilers, or concern LTO IR alone.
const HINTS: &str = "-time -verbose -lto -ptx -O -g -lineinfo -ftz= -prec-div= -prec-sqrt= -fma= \
    -kernels-used= -variables-used= -optimize-unused-variables -Xptxas= -Xnvvm= -split-compile \
    -jump-table-density= -no-cache -device-stack-protector";
const NO_LTO: &str = "LTO IR is not supported; compile without -dlto, so that the inputs are PTX";

fn from_driver(error: Error) -> Error {
    match error {
        Error::INVALID_PTX | Error::NOT_SUPPORTED => PTX_COMPILE,
        Error::NO_DEVICE | Error::UNKNOWN => INTERNAL,
        _ => INVALID_INPUT,
    }
}

fn with<T>(link: Handle<Link>, action: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
    action(&mut link.get().map_err(from_driver)?.0.lock())
}

/// The driver's number for a type of input. It tells the others apart by their contents.
fn input_type(link: Handle<Link>, given: u32) -> Result<u32> {
    const LTO_IR: u32 = 3;
    const LIBRARY: u32 = 6;
    const ANY: u32 = 10;
    match given {
        LTO_IR => with(link, |it| Err(it.options.logs.fail(INVALID_INPUT, NO_LTO))),
        LIBRARY => Ok(super::link::CU_JIT_INPUT_LIBRARY),
        1..LIBRARY | ANY => Ok(0),
        _ => Err(INVALID_INPUT),
    }
}

type Part = fn(&State) -> Result<Vec<u8>>;

const CUBIN: Part = |it| INVALID_INPUT.when(it.output.is_empty()).map(|()| it.output.clone());
const ERRORS: Part = |it| Ok([it.options.logs.errors.text.as_bytes(), &[0]].concat());
const NOTES: Part = |it| Ok([it.options.logs.info.text.as_bytes(), &[0]].concat());

fn give_size(link: Handle<Link>, part: Part, size: Out<usize>) -> Result {
    size.set(with(link, |it| part(it))?.len()).map_err(from_driver)
}

fn give(link: Handle<Link>, part: Part, out: Out<u8>) -> Result {
    out.set_all(usize::MAX, with(link, |it| part(it))?).map_err(from_driver)
}

exports!(
    fn carmine_nvJitLinkCreate(link: Out<Handle<Link>>, count: u32, options: In<Text>) -> Result {
        let (mut has_arch, mut registers) = (false, None);
        for option in options.slice(count as usize).map_err(from_driver)? {
            let option = option.symbol().map_err(from_driver)?;
            match option.split_once('=') {
                Some(("-arch", _)) => has_arch = true,
                Some(("-maxrregcount", limit)) => {
                    registers = Some(limit.parse().map_err(|_| UNRECOGNIZED_OPTION)?)
                }
                _ => {
                    UNRECOGNIZED_OPTION.when(!HINTS.split(' ').any(|it| option.starts_with(it)))?
                }
            }
        }
        MISSING_ARCH.when(!has_arch)?;
        let created = cuInit(0).and_then(|()| cuLinkCreate_v2(0, In::NULL, Out::NULL, link));
        with(created.and_then(|()| link.get()).map_err(from_driver)?, |it| {
            it.options.max_registers = registers.filter(|&limit| limit != 0);
            Ok(())
        })
    }

    fn carmine_nvJitLinkDestroy(link: Out<Handle<Link>>) -> Result {
        link.get()
            .and_then(cuLinkDestroy)
            .and_then(|()| link.set(Handle::NULL))
            .map_err(from_driver)
    }

    fn carmine_nvJitLinkAddData(
        link: Handle<Link>,
        kind: u32,
        data: In<u8>,
        size: usize,
        name: Text,
    ) -> Result {
        cuLinkAddData_v2(link, input_type(link, kind)?, data, size, name, 0, In::NULL, Out::NULL)
            .map_err(from_driver)
    }

    fn carmine_nvJitLinkAddFile(link: Handle<Link>, kind: u32, path: Text) -> Result {
        cuLinkAddFile_v2(link, input_type(link, kind)?, path, 0, In::NULL, Out::NULL)
            .map_err(from_driver)
    }

    fn carmine_nvJitLinkComplete(link: Handle<Link>) -> Result {
        let mut cubin: Address = 0;
        // SAFETY: the place outlives the call.
        let cubin = unsafe { Out::from_address(&raw mut cubin as Address) };
        cuLinkComplete(link, cubin, Out::NULL).map_err(from_driver)
    }

    fn carmine_nvJitLinkGetLinkedCubinSize(link: Handle<Link>, size: Out<usize>) -> Result {
        give_size(link, CUBIN, size)
    }

    fn carmine_nvJitLinkGetLinkedCubin(link: Handle<Link>, cubin: Out<u8>) -> Result {
        give(link, CUBIN, cubin)
    }

    /// NVIDIA's gives PTX only from LTO IR.
    #[also(
        carmine_nvJitLinkGetLinkedPtxSize,
        carmine_nvJitLinkGetLinkedLTOIR,
        carmine_nvJitLinkGetLinkedLTOIRSize
    )]
    fn carmine_nvJitLinkGetLinkedPtx(link: Handle<Link>, _out: Address) -> Result {
        with(link, |it| Err(it.options.logs.fail(INVALID_INPUT, NO_LTO)))
    }

    fn carmine_nvJitLinkGetErrorLogSize(link: Handle<Link>, size: Out<usize>) -> Result {
        give_size(link, ERRORS, size)
    }

    fn carmine_nvJitLinkGetErrorLog(link: Handle<Link>, log: Out<u8>) -> Result {
        give(link, ERRORS, log)
    }

    fn carmine_nvJitLinkGetInfoLogSize(link: Handle<Link>, size: Out<usize>) -> Result {
        give_size(link, NOTES, size)
    }

    fn carmine_nvJitLinkGetInfoLog(link: Handle<Link>, log: Out<u8>) -> Result {
        give(link, NOTES, log)
    }
);
