//! One round through comgr: inputs of one kind in, one output or a log out.

use std::ffi::CString;
use std::ptr;

use targets::TargetId;

use crate::Error;
use crate::ffi::{Action, Api, DataKind, Owned, check};

impl Action {
    /// What it is called in errors, and the kinds of its input and output.
    pub fn describe(self) -> (&'static str, DataKind, DataKind) {
        match self {
            Action::BitcodeToRelocatable => {
                ("code generation", DataKind::Bitcode, DataKind::Relocatable)
            }
            Action::BitcodeToAssembly => ("code generation", DataKind::Bitcode, DataKind::Source),
            Action::LinkExecutable => ("linking", DataKind::Relocatable, DataKind::Executable),
            Action::Assemble => ("assembling", DataKind::Source, DataKind::Relocatable),
        }
    }

    /// The file name of an input, whose extension tells the compiler driver what it is.
    pub fn input_name(self, index: usize) -> String {
        match self {
            Action::BitcodeToRelocatable | Action::BitcodeToAssembly => format!("input{index}.bc"),
            Action::LinkExecutable => format!("input{index}.o"),
            Action::Assemble => format!("input{index}.s"),
        }
    }
}

pub fn run(
    api: &Api,
    action: Action,
    target: TargetId,
    options: &[String],
    inputs: &[&[u8]],
) -> Result<Vec<u8>, Error> {
    let (step, input_kind, output_kind) = action.describe();
    let options =
        options.iter().map(|option| CString::new(&**option)).collect::<Result<Vec<_>, _>>()?;
    let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    let isa = CString::new(target.isa_name())?;
    // SAFETY: each handle is paired with its own release function, and comgr copies what it is given.
    unsafe {
        let new_set = || Owned::new(|set| (api.create_data_set)(set), api.destroy_data_set);
        let (input_set, output_set) = (new_set()?, new_set()?);
        for (index, bytes) in inputs.iter().enumerate() {
            let data = Owned::new(|data| (api.create_data)(input_kind, data), api.release_data)?;
            let name = CString::new(action.input_name(index))?;
            check((api.set_data)(data.handle, bytes.len(), bytes.as_ptr()))?;
            check((api.set_data_name)(data.handle, name.as_ptr()))?;
            check((api.data_set_add)(input_set.handle, data.handle))?;
        }
        let info = Owned::new(|info| (api.create_action_info)(info), api.destroy_action_info)?;
        check((api.action_info_set_isa_name)(info.handle, isa.as_ptr()))?;
        check((api.action_info_set_option_list)(info.handle, options.as_ptr(), options.len()))?;
        check((api.action_info_set_logging)(info.handle, true))?;
        if (api.do_action)(action, info.handle, input_set.handle, output_set.handle) != 0 {
            crate::check_temporary_folder()?;
            return Err(Error::failed(step, &first(api, &output_set, DataKind::Log)?));
        }
        first(api, &output_set, output_kind)
    }
}

/// The bytes of a set's first item of a kind.
fn first(api: &Api, set: &Owned, kind: DataKind) -> Result<Vec<u8>, Error> {
    // SAFETY: the set is alive, and the buffer has the size that comgr asked for.
    unsafe {
        let get = |data| (api.action_data_get_data)(set.handle, kind, 0, data);
        let data = Owned::new(get, api.release_data)?;
        let mut size = 0;
        check((api.get_data)(data.handle, &mut size, ptr::null_mut()))?;
        let mut bytes = vec![0; size];
        check((api.get_data)(data.handle, &mut size, bytes.as_mut_ptr()))?;
        Ok(bytes)
    }
}
