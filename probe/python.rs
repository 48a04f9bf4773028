//! CPython's C API, looked up in the running process.

use core::cell::UnsafeCell;
use core::ffi::{CStr, c_char, c_int, c_void};
use core::mem::{MaybeUninit, transmute_copy};

use crate::frames::Layout;

/// The address of a `PyObject`; zero is null.
pub type Object = usize;
/// The address of a `PyThreadState`.
pub type Thread = usize;
pub type TraceHook = unsafe extern "C" fn(Object, Object, c_int, Object) -> c_int;

/// `PyMemAllocatorEx`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Allocator {
    pub context: usize,
    pub malloc: unsafe extern "C" fn(usize, usize) -> usize,
    pub calloc: unsafe extern "C" fn(usize, usize, usize) -> usize,
    pub realloc: unsafe extern "C" fn(usize, usize, usize) -> usize,
    pub free: unsafe extern "C" fn(usize, usize),
}

pub struct Api {
    pub layout: Layout,
    pub code_type: Object,
    none: Object,
    pub build_value: unsafe extern "C" fn(*const c_char, ...) -> Object,
    pub call_function: unsafe extern "C" fn(Object, *const c_char, ...) -> Object,
    pub create_module: unsafe extern "C" fn(*mut c_void, c_int) -> Object,
    pub decrement: unsafe extern "C" fn(Object),
    pub first_thread: unsafe extern "C" fn(usize) -> Thread,
    pub get_allocator: unsafe extern "C" fn(c_int, *mut Allocator),
    pub increment: unsafe extern "C" fn(Object),
    pub line_at_offset: unsafe extern "C" fn(Object, c_int) -> c_int,
    /// The calling thread's state, whether or not it holds the GIL; zero for a thread that Python does not know.
    pub own_thread: extern "C" fn() -> Thread,
    pub parse_arguments: unsafe extern "C" fn(Object, *const c_char, ...) -> c_int,
    /// The state of the thread that holds the GIL, which must be the caller.
    pub running_thread: extern "C" fn() -> Thread,
    pub set_allocator: unsafe extern "C" fn(c_int, *const Allocator),
    pub set_trace: unsafe extern "C" fn(Option<TraceHook>, Object),
    pub swap_thread: unsafe extern "C" fn(Thread) -> Thread,
}

struct Slot(UnsafeCell<MaybeUninit<Api>>);

// SAFETY: it is written once, while the module is imported and before anything can read it.
unsafe impl Sync for Slot {}

static API: Slot = Slot(UnsafeCell::new(MaybeUninit::uninit()));

#[inline]
pub fn api() -> &'static Api {
    // SAFETY: every hook and function of the probe is reached only through its module, which exists after `load`.
    unsafe { (*API.0.get()).assume_init_ref() }
}

unsafe extern "C" {
    fn dlsym(library: usize, name: *const c_char) -> usize;
}

/// # Safety
/// `T` is the type of the symbol's address.
unsafe fn symbol<T>(name: &CStr) -> Option<T> {
    // SAFETY: zero searches the whole process, and the caller vouches for the type.
    unsafe {
        let address = dlsym(0, name.as_ptr());
        (address != 0).then(|| transmute_copy(&address))
    }
}

/// Finds the API, or gives `None` in an interpreter that the probe does not know.
///
/// # Safety
/// Nothing else of the probe runs meanwhile.
pub unsafe fn load() -> Option<()> {
    // SAFETY: each field's type is the signature that the symbol has in every supported version.
    unsafe {
        let version = CStr::from_ptr(symbol::<extern "C" fn() -> *const c_char>(c"Py_GetVersion")?());
        let minor = version.to_str().ok()?.strip_prefix("3.")?.split('.').next()?.parse().ok()?;
        (*API.0.get()).write(Api {
            layout: Layout::of(minor)?,
            code_type: symbol(c"PyCode_Type")?,
            none: symbol(c"_Py_NoneStruct")?,
            build_value: symbol(c"Py_BuildValue")?,
            call_function: symbol(c"PyObject_CallFunction")?,
            create_module: symbol(c"PyModule_Create2")?,
            decrement: symbol(c"Py_DecRef")?,
            first_thread: symbol(c"PyInterpreterState_ThreadHead")?,
            get_allocator: symbol(c"PyMem_GetAllocator")?,
            increment: symbol(c"Py_IncRef")?,
            line_at_offset: symbol(c"PyCode_Addr2Line")?,
            own_thread: symbol(c"PyGILState_GetThisThreadState")?,
            parse_arguments: symbol(c"PyArg_ParseTuple")?,
            running_thread: symbol(c"PyThreadState_GetUnchecked").or_else(|| symbol(c"_PyThreadState_UncheckedGet"))?,
            set_allocator: symbol(c"PyMem_SetAllocator")?,
            set_trace: symbol(c"PyEval_SetTrace")?,
            swap_thread: symbol(c"PyThreadState_Swap")?,
        });
    }
    Some(())
}

/// A new reference to `None`.
///
/// # Safety
/// The caller holds the GIL.
pub unsafe fn none() -> Object {
    // SAFETY: `None` is never freed.
    unsafe { (api().increment)(api().none) };
    api().none
}
