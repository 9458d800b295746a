//! Compression around a whole file, or around an Avro block.

use std::io;

use crate::files::Bytes;

const XZ_MEMORY_KB: u32 = 128 << 10;

#[derive(Debug, Clone, Copy)]
pub enum Codec {
    Gzip,
    Deflate,
    Zstd,
    Bzip2,
    Xz,
}

impl Codec {
    pub fn by_magic(magic: &[u8]) -> Option<Self> {
        match magic {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, ..] => Some(Self::Bzip2),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            _ => None,
        }
    }

    pub fn decoder(self, bytes: Bytes<'_>) -> io::Result<Bytes<'_>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(bytes)),
            Self::Deflate => Box::new(flate2::read::DeflateDecoder::new(bytes)),
            Self::Zstd => Box::new(zstd::Decoder::new(bytes)?),
            Self::Bzip2 => Box::new(bzip2::read::MultiBzDecoder::new(bytes)),
            Self::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(io::BufReader::new(bytes), true, XZ_MEMORY_KB)),
        })
    }
}
