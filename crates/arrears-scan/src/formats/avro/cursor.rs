//! Avro's primitive encodings. Each reader gives `None` where the data runs out or makes no sense.

pub struct Cursor<'b>(pub &'b [u8]);

impl<'b> Cursor<'b> {
    #[inline(always)]
    pub fn long(&mut self) -> Option<i64> {
        let mut zigzag = 0_u64;
        for (index, &byte) in self.0.iter().take(10).enumerate() {
            zigzag |= u64::from(byte & 0x7f) << (7 * index);
            if byte < 0x80 {
                self.0 = &self.0[index + 1..];
                return Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
            }
        }
        None
    }

    #[inline(always)]
    pub fn index(&mut self) -> Option<usize> {
        self.long()?.try_into().ok()
    }

    #[inline(always)]
    pub fn take(&mut self, length: usize) -> Option<&'b [u8]> {
        self.0.split_off(..length)
    }

    #[inline(always)]
    pub fn array<const LENGTH: usize>(&mut self) -> Option<[u8; LENGTH]> {
        self.take(LENGTH)?.try_into().ok()
    }

    #[inline(always)]
    pub fn bytes(&mut self) -> Option<&'b [u8]> {
        let length = self.index()?;
        self.take(length)
    }

    /// Has `read` take each item of an array or each entry of a map.
    pub fn each_item(&mut self, mut read: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        loop {
            let count = self.long()?;
            match count {
                0 => return Some(()),
                ..0 => drop(self.long()?),
                1.. => {}
            }
            for _ in 0..count.unsigned_abs() {
                let before = self.0.len();
                read(self)?;
                // Items of no bytes, such as nulls, could otherwise be counted for ever.
                if self.0.len() == before {
                    break;
                }
            }
        }
    }
}
