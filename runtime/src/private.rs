//! Refuses NVIDIA's private interfaces, and tells the user whose code asked for them.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_void};
use std::path::Path;

use cuda_abi::{Address, Error, Out, Result, exports, file_of};
use parking_lot::Mutex;

/// The file of the code that called into this library.
fn caller() -> Option<&'static CStr> {
    let mut frames = [std::ptr::null_mut::<c_void>(); 32];
    // SAFETY: the length is that of the array.
    unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as i32) };
    let own = file_of(caller as *const () as Address)?;
    let files = frames.iter().filter_map(|&frame| file_of(frame as Address));
    files.skip_while(|&file| file != own).find(|&file| file != own)
}

fn is_the_program(file: &CStr) -> bool {
    // SAFETY: reading the auxiliary vector has no preconditions.
    file_of(unsafe { libc::getauxval(libc::AT_PHDR) } as Address) == Some(file)
}

/// Says, once for each file, why its code cannot run.
fn explain(caller: &CStr) {
    static TOLD: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let file = caller.to_string_lossy();
    let name = Path::new(&*file).file_name().unwrap_or_default().to_string_lossy();
    // NVIDIA's compilers ask too, and do well without.
    if install::is_nvidia_compiler(&name) || !TOLD.lock().insert(file.to_string()) {
        return;
    }
    if let Some(library) = install::NvidiaLibrary::named(&name) {
        return tracing::error!("{file} cannot start: {library}");
    }
    match std::env::var_os("CARMINE_REDIRECT") {
        None => tracing::error!(
            "{file} has NVIDIA's CUDA runtime linked statically; start the program with `carmine run`"
        ),
        Some(_) => {
            tracing::error!("{file} {}. {}", cuda_static::IRREPLACEABLE, cuda_static::ADVICE)
        }
    }
    // No call of the runtime will work, and a program that checks none would print a wrong answer.
    // A library may only be looking for a GPU, in a program that does well without it.
    if is_the_program(caller) {
        // SAFETY: neither has preconditions. Exit handlers would wait for the runtime's own lock.
        unsafe {
            libc::fflush(std::ptr::null_mut());
            libc::_exit(1)
        }
    }
}

exports!(
    /// The tables are private interfaces between NVIDIA's driver and its libraries.
    fn cuGetExportTable(table: Out<Address>, _id: Address) -> Result {
        table.offer(0);
        caller().into_iter().for_each(explain);
        Err(Error::NOT_SUPPORTED)
    }
);
