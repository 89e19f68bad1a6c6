//! Stands in for `avx512` on other processors. `run` does no work, so no method is ever called.

#[derive(Clone, Copy)]
pub struct Lanes;

#[derive(Clone, Copy)]
pub struct Bytes;

pub fn run<T>(_work: impl FnOnce(Lanes) -> T) -> Option<T> {
    None
}

pub fn widest<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[rustfmt::skip]
impl Lanes {
    pub fn load(self, _: &[u8]) -> Bytes { unreachable!() }
    pub fn between(self, _: u64, _: u64) -> u64 { unreachable!() }
    pub fn store_positions(self, _: u64, _: usize, _: &mut [u16]) { unreachable!() }
}

#[rustfmt::skip]
impl Bytes {
    pub fn equal(self, _: u8) -> u64 { unreachable!() }
    pub fn within(self, _: u8, _: u8) -> u64 { unreachable!() }
    pub fn replace(self, _: u64, _: u8) -> Self { self }
    pub fn increase(self, _: u64, _: u8) -> Self { self }
    pub fn store_marked(self, _: u64, _: &mut [u8]) { unreachable!() }
}
