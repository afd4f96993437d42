//! Sixteen bytes compared at once. Each comparison gives one bit per byte, the first byte lowest.

pub(super) const BLOCK_BYTES: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Block(pub [u8; BLOCK_BYTES]);

impl Block {
    #[inline(always)]
    pub fn equal_to_byte(self, byte: u8) -> u32 {
        self.equal_to(Self([byte; BLOCK_BYTES]))
    }

    /// Bytes beyond ASCII count as negative, so they are below every limit.
    #[inline(always)]
    pub fn below_byte(self, limit: u8) -> u32 {
        self.below(Self([limit; BLOCK_BYTES]))
    }
}

// The compiler does not find these instructions by itself.
#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code, reason = "intrinsics are unsafe to call even where every processor has them")]
mod sse2 {
    use std::arch::x86_64::{
        __m128i, _mm_cmpeq_epi8, _mm_cmplt_epi8, _mm_loadu_si128, _mm_movemask_epi8,
    };

    use super::Block;

    impl Block {
        #[inline(always)]
        pub fn equal_to(self, other: Self) -> u32 {
            // SAFETY: every x86-64 processor has SSE2.
            unsafe { _mm_movemask_epi8(_mm_cmpeq_epi8(self.load(), other.load())) }.cast_unsigned()
        }

        #[inline(always)]
        pub(super) fn below(self, other: Self) -> u32 {
            // SAFETY: every x86-64 processor has SSE2.
            unsafe { _mm_movemask_epi8(_mm_cmplt_epi8(self.load(), other.load())) }.cast_unsigned()
        }

        #[inline(always)]
        fn load(self) -> __m128i {
            // SAFETY: this reads exactly the array's sixteen bytes, and needs no alignment.
            unsafe { _mm_loadu_si128(self.0.as_ptr().cast()) }
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
impl Block {
    #[inline(always)]
    pub fn equal_to(self, other: Self) -> u32 {
        bits(|index| self.0[index] == other.0[index])
    }

    #[inline(always)]
    fn below(self, other: Self) -> u32 {
        bits(|index| self.0[index].cast_signed() < other.0[index].cast_signed())
    }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn bits(is_set: impl Fn(usize) -> bool) -> u32 {
    (0..BLOCK_BYTES).fold(0, |bits, index| bits | u32::from(is_set(index)) << index)
}
