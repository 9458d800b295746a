//! The primitive encodings of Avro and Protobuf. Each reader gives `None` where the data runs out or makes no sense.

#[inline(always)]
pub fn unzigzag(bits: u64) -> i64 {
    (bits >> 1) as i64 ^ -((bits & 1) as i64)
}

#[derive(Clone, Copy)]
pub struct Cursor<'b>(pub &'b [u8]);

impl<'b> Cursor<'b> {
    #[inline(always)]
    pub fn long(&mut self) -> Option<i64> {
        self.varint().map(unzigzag)
    }

    #[inline(always)]
    pub fn varint(&mut self) -> Option<u64> {
        if let [byte @ ..0x80, rest @ ..] = self.0 {
            self.0 = rest;
            return Some((*byte).into());
        }
        // Up to eight bytes in one word, since a loop would be mispredicted whenever the length varies.
        let word = self.0.first_chunk().map_or(u64::MAX, |&word| u64::from_le_bytes(word));
        let last_bytes = !word & 0x8080_8080_8080_8080;
        if last_bytes != 0 {
            self.0 = &self.0[last_bytes.trailing_zeros() as usize / 8 + 1..];
            let sevens = word & (last_bytes ^ (last_bytes - 1));
            let fourteens = sevens & 0x007f_007f_007f_007f | (sevens & 0x7f00_7f00_7f00_7f00) >> 1;
            let halves = fourteens & 0x0000_3fff_0000_3fff | (fourteens & 0x3fff_0000_3fff_0000) >> 2;
            return Some(halves & 0x0fff_ffff | (halves >> 32) << 28);
        }
        let mut number = 0;
        for (index, &byte) in self.0.iter().take(10).enumerate() {
            number |= u64::from(byte & 0x7f) << (7 * index);
            if byte < 0x80 {
                self.0 = &self.0[index + 1..];
                return Some(number);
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
