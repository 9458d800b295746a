//! Decompression of a batch's records, under a cap.

use std::cell::RefCell;
use std::io::{self, Read};

use bytes::Buf;
use zstd::zstd_safe::{DCtx, ResetDirective};

/// The most that one batch may grow to. Producers cap theirs near 1 MB by default.
const DECOMPRESSED_BYTES: usize = 128 << 20;

/// The start of Snappy as the Java client frames it. Two version numbers follow.
const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";
const XERIAL_HEADER_BYTES: usize = 16;

thread_local! {
    /// Making one takes longer than decompressing a batch does.
    static ZSTD: RefCell<DCtx<'static>> = RefCell::default();
}

/// Returns the plain form of `data`, which is either `data` itself or the contents of `buffer`.
pub(super) fn decompress<'a>(codec: i16, data: &'a [u8], buffer: &'a mut Vec<u8>) -> io::Result<&'a [u8]> {
    buffer.clear();
    match codec {
        0 => return Ok(data),
        1 => read_capped(flate2::bufread::MultiGzDecoder::new(data), buffer)?,
        2 => snappy(data, buffer)?,
        3 => read_capped(lz4_flex::frame::FrameDecoder::new(data), buffer)?,
        4 => ZSTD.with_borrow_mut(|context| {
            // The last batch may have left it in the middle of a frame.
            context.reset(ResetDirective::SessionOnly).map_err(|_| io::Error::other("zstd cannot be reset"))?;
            read_capped(zstd::Decoder::with_context(data, context), buffer)
        })?,
        _ => return Err(io::Error::other(format!("compression type {codec} is unknown"))),
    }
    Ok(buffer)
}

fn read_capped(mut decoder: impl Read, buffer: &mut Vec<u8>) -> io::Result<()> {
    let size = (&mut decoder).take(DECOMPRESSED_BYTES as u64).read_to_end(buffer)?;
    // One more byte in the buffer would double it.
    check_size(size + if size == DECOMPRESSED_BYTES { decoder.read(&mut [0])? } else { 0 })
}

fn check_size(size: usize) -> io::Result<()> {
    if size > DECOMPRESSED_BYTES {
        return Err(io::Error::other(format!("it grows past {} MiB", DECOMPRESSED_BYTES >> 20)));
    }
    Ok(())
}

fn snappy(data: &[u8], buffer: &mut Vec<u8>) -> io::Result<()> {
    if !data.starts_with(XERIAL_MAGIC) {
        return snappy_block(data, buffer);
    }
    let mut rest = data.get(XERIAL_HEADER_BYTES..).unwrap_or_default();
    while !rest.is_empty() {
        let length = rest.try_get_u32()? as usize;
        snappy_block(rest.split_off(..length).ok_or(io::ErrorKind::UnexpectedEof)?, buffer)?;
    }
    Ok(())
}

fn snappy_block(block: &[u8], buffer: &mut Vec<u8>) -> io::Result<()> {
    let start = buffer.len();
    let end = start + snap::raw::decompress_len(block)?;
    check_size(end)?;
    buffer.try_reserve(end - start)?;
    buffer.resize(end, 0);
    snap::raw::Decoder::new().decompress(block, &mut buffer[start..])?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn snappy_without_the_java_framing_is_read() {
        let block = snap::raw::Encoder::new().compress_vec(b"records").unwrap();
        assert_eq!(decompress(2, &block, &mut Vec::new()).unwrap(), b"records");
    }

    #[test]
    fn a_batch_that_grows_past_the_cap_is_refused() {
        let zstd = zstd::encode_all(io::repeat(0).take(1 << 20), 1).unwrap().repeat(129);
        let snappy_claiming_a_gigabyte = vec![0x80, 0x80, 0x80, 0x80, 0x04];
        for (codec, data) in [(4, zstd), (2, snappy_claiming_a_gigabyte)] {
            assert_eq!(decompress(codec, &data, &mut Vec::new()).unwrap_err().to_string(), "it grows past 128 MiB");
        }
    }
}
