//! The loaded libLLVM, and calls into it by name.

use std::ffi::{CStr, CString, c_char, c_void};
use std::fmt::{Display, Formatter};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::path::Path;
use std::sync::OnceLock;

/// Any of LLVM's opaque objects.
pub type Handle = *mut c_void;

/// Never unloaded: LLVM calls back into this program until the process ends.
static LIBRARY: OnceLock<libloading::Library> = OnceLock::new();

pub fn load(path: &Path) -> Result<(), String> {
    // SAFETY: the user chose this library to be run, and this process exists only to run it.
    let library = unsafe { libloading::Library::new(path) }.map_err(|error| {
        std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string)
    })?;
    LIBRARY.get_or_init(|| library);
    Ok(())
}

/// # Safety
/// `F` must be the type of the function called `name`.
pub unsafe fn function<F: Copy>(name: &str) -> Result<F, String> {
    // SAFETY: the caller vouches for the type.
    let symbol =
        LIBRARY.get().and_then(|library| unsafe { library.get::<F>(name.as_bytes()) }.ok());
    symbol.map(|symbol| *symbol).ok_or_else(|| format!("the library has no {name}"))
}

/// Calls a function of the library: `call!("name", (argument => Type, ...) -> Type)`.
/// It is an error, not a crash, if the function is missing.
macro_rules! call {
    ($name:expr, ($($value:expr => $type:ty),*) $(-> $result:ty)?) => {
        // SAFETY: each use spells out the signature that LLVM's headers give, and passes only live
        // objects: the worker frees a pass manager or a context only after its last use.
        unsafe {
            $crate::llvm::worker::library::function::<unsafe extern "C" fn($($type),*) $(-> $result)?>($name)
                .map(|function| function($($value),*))
        }
    };
}
pub(super) use call;

/// Reads the field at `offset` bytes in one of LLVM's objects.
///
/// # Safety
/// `object` must be live, and have a `T` there.
pub unsafe fn read_field<T>(object: Handle, offset: usize) -> T {
    // SAFETY: the caller vouches for the field.
    unsafe { object.byte_add(offset).cast::<T>().read() }
}

pub fn c_string(text: &str) -> Result<CString, String> {
    CString::new(text).map_err(|error| error.to_string())
}

/// A string that LLVM returned.
pub fn string(pointer: *const c_char) -> String {
    if pointer.is_null() {
        return String::new();
    }
    // SAFETY: LLVM's strings end in NUL, and the worker never frees them.
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned()
}

/// LLVM's `StringRef`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct StringRef<'a> {
    data: *const u8,
    length: usize,
    lifetime: PhantomData<&'a str>,
}

impl StringRef<'_> {
    /// For a string that LLVM has returned.
    pub fn from_raw_parts(data: *const u8, length: usize) -> Self {
        Self { data, length, lifetime: PhantomData }
    }
}

impl<'a> From<&'a str> for StringRef<'a> {
    fn from(text: &'a str) -> Self {
        Self { data: text.as_ptr(), length: text.len(), lifetime: PhantomData }
    }
}

/// libstdc++'s `std::string`, with its characters on the heap so that the value can be moved.
#[repr(C)]
pub struct CppString {
    data: *mut c_char,
    length: usize,
    capacity: usize,
    unused: usize,
}

impl CppString {
    /// Copies `text` with `malloc`. The copy leaks unless LLVM takes ownership of the value.
    pub fn new(text: &CStr) -> Self {
        let length: usize = text.count_bytes();
        // SAFETY: `text` ends in NUL.
        Self { data: unsafe { libc::strdup(text.as_ptr()) }, length, capacity: length, unused: 0 }
    }
}

/// The return value of a C++ function that returns `std::unique_ptr<T>` or `Expected<T *>`.
///
/// C++ returns both through a hidden pointer. The C ABI does so for any type of over two words.
#[repr(C)]
pub struct ReturnedPointer {
    pub pointer: Handle,
    /// For an `Expected`, bit 0 of the first byte is set if `pointer` is an error.
    pub flags: [MaybeUninit<u8>; 2 * size_of::<usize>()],
}

impl Display for StringRef<'_> {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> std::fmt::Result {
        // SAFETY: a `StringRef` points to `length` bytes for its lifetime.
        let bytes: &[u8] = unsafe { std::slice::from_raw_parts(self.data, self.length) };
        formatter.write_str(&String::from_utf8_lossy(bytes))
    }
}
