//! The two inner loops of decoding pages, in AVX-512. Callers have a portable way for other processors.

#[cfg(target_arch = "x86_64")]
mod codes;
#[cfg(target_arch = "x86_64")]
mod snappy;

/// Proof that the processor has the instructions.
#[derive(Clone, Copy)]
pub struct Vector(());

impl Vector {
    pub fn detect() -> Option<Self> {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx512vbmi") && is_x86_feature_detected!("avx512vl") {
            return Some(Self(()));
        }
        None
    }
}

#[cfg(not(target_arch = "x86_64"))]
#[rustfmt::skip]
impl Vector {
    pub fn look_up<T>(self, _: &[u8], _: u8, _: &[T], _: &mut [T]) -> Option<()> { unreachable!() }
    pub fn decompress_snappy(self, _: &[u8], _: &mut Vec<u8>) -> Option<()> { unreachable!() }
}
