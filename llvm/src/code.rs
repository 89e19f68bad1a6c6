//! Machine code, and the memory that it lies in.
//!
//! Invariant: [`Code`] owns the pages that its entry point lies in, and nothing of LLVM's.
//! LLVM's own structures are many times the size of the code, and are freed once it is made.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::io::Write;
use std::rc::Rc;

use inkwell::memory_manager::McjitMemoryManager;
use memmap2::{Mmap, MmapMut};

type EntryPoint = unsafe extern "C" fn(*mut u8, i64) -> i64;

/// A compiled function.
pub struct Code {
    entry_point: EntryPoint,
    pages: Vec<Mmap>,
}

impl Code {
    /// # Safety
    /// The function's loads, stores and calls must be valid for these arguments.
    pub unsafe fn run(&self, frame: *mut u8, count: i64) -> i64 {
        // SAFETY: the pages live as long as `self`, and the caller vouches for the rest.
        unsafe { (self.entry_point)(frame, count) }
    }

    /// With `WIMBLE_PERF_MAP` set, lists the function where `perf` looks for the names of generated code.
    pub(crate) fn describe_to_perf(&self, name: &str) {
        if std::env::var_os("WIMBLE_PERF_MAP").is_none() {
            return;
        }
        let path = format!("/tmp/perf-{}.map", std::process::id());
        let Ok(mut file) = std::fs::File::options().append(true).create(true).open(path) else { return };
        let start = self.entry_point as *const u8;
        for pages in self.pages.iter().filter(|pages| pages.as_ptr_range().contains(&start)) {
            _ = file.write_all(format!("{:x} {:x} [compiled] {name}\n", pages.as_ptr().addr(), pages.len()).as_bytes());
        }
    }
}

/// The memory that LLVM has asked for, each with whether it holds code.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sections(Rc<RefCell<Vec<(MmapMut, bool)>>>);

impl Sections {
    fn allocate(&self, size: usize, is_code: bool) -> *mut u8 {
        let Ok(mut pages) = MmapMut::map_anon(size.max(1)) else { return std::ptr::null_mut() };
        let start = pages.as_mut_ptr();
        self.0.borrow_mut().push((pages, is_code));
        start
    }

    /// Takes the sections away from LLVM.
    ///
    /// # Safety
    /// LLVM must have put a function of the IR's signature at `address`, and be done with the sections.
    pub unsafe fn seal(&self, address: usize) -> std::io::Result<Code> {
        let protect =
            |(pages, is_code): (MmapMut, bool)| if is_code { pages.make_exec() } else { pages.make_read_only() };
        let pages = self.0.take().into_iter().map(protect).collect::<Result<_, _>>()?;
        // SAFETY: the caller vouches for the address.
        Ok(Code { entry_point: unsafe { std::mem::transmute::<usize, EntryPoint>(address) }, pages })
    }
}

impl McjitMemoryManager for Sections {
    fn allocate_code_section(&mut self, size: usize, _alignment: u32, _id: u32, _name: &str) -> *mut u8 {
        self.allocate(size, true)
    }

    fn allocate_data_section(
        &mut self,
        size: usize,
        _alignment: u32,
        _id: u32,
        _name: &str,
        _constant: bool,
    ) -> *mut u8 {
        self.allocate(size, false)
    }

    fn finalize_memory(&mut self) -> Result<(), String> {
        Ok(())
    }

    fn destroy(&mut self) {}
}
