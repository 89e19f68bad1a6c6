//! Stands in for `avx512` on other processors. `run` does no work, so no method is ever called.

use std::ops::RangeInclusive;

use super::{STRIPE_BLOCKS, Stripe};

#[derive(Clone, Copy)]
pub struct Lanes;

#[derive(Clone, Copy)]
pub struct Bytes;

#[derive(Clone, Copy)]
pub struct Mask;

pub fn run<T>(_work: impl FnOnce(Lanes) -> T) -> Option<T> {
    None
}

pub fn widest<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[rustfmt::skip]
impl Lanes {
    pub fn load(self, _: &[u8]) -> Bytes { Bytes }
    pub fn repeat(self, _: u64) -> Mask { Mask }
    pub fn classify<const N: usize>(self, _: &[Stripe], _: [RangeInclusive<u8>; N], _: &mut Vec<[Mask; N]>) {}
    pub fn within(self, _: &Stripe, _: RangeInclusive<u8>) -> Mask { Mask }
    pub fn store_positions(self, _: u64, _: bool, _: usize, _: &mut [u16]) { unreachable!() }
}

#[rustfmt::skip]
impl Mask {
    pub fn lanes(self) -> Lanes { Lanes }
    pub fn and(self, _: Self) -> Self { self }
    pub fn or(self, _: Self) -> Self { self }
    pub fn xor(self, _: Self) -> Self { self }
    pub fn any(self) -> bool { unreachable!() }
    pub fn words(self) -> [u64; STRIPE_BLOCKS] { unreachable!() }
    pub fn shift(self, _: u32, _: Self) -> Self { self }
    pub fn carrying_add(self, _: Self, _: bool) -> (Self, bool) { unreachable!() }
    pub fn between(self, _: &mut bool) -> Self { self }
    pub fn reversed(self) -> Self { self }
}

#[rustfmt::skip]
impl Bytes {
    pub fn replace(self, _: u64, _: u8) -> Self { self }
    pub fn increase(self, _: u64, _: u8) -> Self { self }
    pub fn store_marked(self, _: u64, _: &mut [u8]) { unreachable!() }
}
