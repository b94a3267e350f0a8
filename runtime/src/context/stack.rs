//! Each thread's stack of contexts.

use std::cell::{Cell, RefCell};

use cuda_abi::{Error, Out, Result, exports};

use super::Context;
use crate::driver;
use crate::handle::Handle;

thread_local! {
    /// Apart from the rest so that it has no destructor, and exit handlers can still use it.
    static TOP: Cell<Handle<Context>> = const { Cell::new(Handle::NULL) };
    static BELOW: RefCell<Vec<Handle<Context>>> = const { RefCell::new(Vec::new()) };
}

#[inline]
pub fn top() -> Handle<Context> {
    TOP.get()
}

fn pop() -> Handle<Context> {
    let next = BELOW.try_with(|below| below.borrow_mut().pop());
    TOP.replace(next.ok().flatten().unwrap_or(Handle::NULL))
}

exports!(
    fn cuCtxGetCurrent(context: Out<Handle<Context>>) -> Result {
        driver::get()?;
        context.set(top())
    }

    fn cuCtxSetCurrent(context: Handle<Context>) -> Result {
        driver::get()?;
        if context == Handle::NULL {
            pop();
        } else {
            TOP.set(context.get()?.handle);
        }
        Ok(())
    }

    #[also(cuCtxPushCurrent)]
    fn cuCtxPushCurrent_v2(context: Handle<Context>) -> Result {
        driver::get()?;
        Error::INVALID_VALUE.when(context == Handle::NULL)?;
        let covered = TOP.replace(context.get()?.handle);
        // Only a thread that is ending has no list, and it has no use for one.
        let _ = BELOW.try_with(|below| below.borrow_mut().push(covered));
        Ok(())
    }

    #[also(cuCtxPopCurrent)]
    fn cuCtxPopCurrent_v2(context: Out<Handle<Context>>) -> Result {
        driver::get()?;
        Error::INVALID_CONTEXT.when(top() == Handle::NULL)?;
        context.offer(pop());
        Ok(())
    }
);
