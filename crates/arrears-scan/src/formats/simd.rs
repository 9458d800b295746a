//! Looking at 64 bytes of text at once, with a bit for each byte. The instructions are chosen at run time.

use fearless_simd::prelude::*;
use fearless_simd::u8x64;

pub const BLOCK: usize = 64;

#[derive(Clone, Copy)]
pub struct Block<S: Simd>(u8x64<S>);

impl<S: Simd> Block<S> {
    /// The bytes from `start` on, padded with spaces past the end.
    #[inline(always)]
    pub fn at(simd: S, text: &[u8], start: usize) -> Self {
        let rest = &text[start..];
        Self(match rest.first_chunk::<BLOCK>() {
            Some(whole) => u8x64::from_slice(simd, whole),
            None => {
                let mut padded = [b' '; BLOCK];
                padded[..rest.len()].copy_from_slice(rest);
                u8x64::from_slice(simd, &padded)
            }
        })
    }

    #[inline(always)]
    pub fn bits_of(self, byte: u8) -> u64 {
        self.0.simd_eq(byte).to_bitmask()
    }
}

/// The bytes from each opening quote up to, but not including, its closing one.
#[inline(always)]
pub fn quoted(quotes: u64, starts_quoted: bool) -> u64 {
    let parity = [1, 2, 4, 8, 16, 32].iter().fold(quotes, |parity, shift| parity ^ (parity << shift));
    if starts_quoted { !parity } else { parity }
}

/// Whether the bit for a block's last byte is set.
#[inline(always)]
pub fn ends_with(bits: u64) -> bool {
    bits >> (BLOCK - 1) == 1
}

/// The positions of the set bits, lowest first.
#[inline(always)]
pub fn positions(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}
