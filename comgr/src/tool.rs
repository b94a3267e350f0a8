//! Runs one of LLVM's programs as a filter.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use crate::Error;
use crate::ffi::Action;

/// Its standard output, given `input` on standard input. LLVM reads all of that before it writes.
pub fn run(mut command: Command, action: Action, input: &[u8]) -> Result<Vec<u8>, Error> {
    // A worker that is stopped for taking too long must not leave the program running.
    let end_with_parent = || {
        // SAFETY: this request takes one number.
        unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
        Ok(())
    };
    // SAFETY: one system call is safe between `fork` and `exec`.
    unsafe { command.pre_exec(end_with_parent) };
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut filter = || -> io::Result<_> {
        let mut child = command.spawn()?;
        // If it stops reading, its status and its messages say why.
        let _ = child.stdin.take().map(|mut pipe| pipe.write_all(input));
        child.wait_with_output()
    };
    let output =
        filter().map_err(|cause| Error::Clang { path: command.get_program().into(), cause })?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let log = match output.stderr.is_empty() {
        true => output.status.to_string(),
        false => String::from_utf8_lossy(&output.stderr).replace("<stdin>", crate::ASSEMBLY_NAME),
    };
    Err(Error::failed(action.describe().0, log.as_bytes()))
}
