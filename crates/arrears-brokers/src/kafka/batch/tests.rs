//! `PROPTEST_CASES` lengthens the fuzzing.

use std::io::Write;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;

/// Offsets 5 to 7 with 6 compacted away, stamped at 1,000 and 999 ms. The second has a key, a value and a header.
const RECORDS: &[u8] = b"\x0c\0\0\0\x01\x01\0\x18\0\x01\x04\x02k\x02v\x02\x02h\x02x";

/// Each codec's number, with Snappy a second time as Java frames it.
const CODECS: [u8; 6] = [0, 1, 2, 3, 4, 2];

fn compressed(way: usize, records: &[u8]) -> Vec<u8> {
    match way {
        0 => records.to_vec(),
        1 => {
            let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            encoder.write_all(records).and_then(|()| encoder.finish()).unwrap()
        }
        2 => snap::raw::Encoder::new().compress_vec(records).unwrap(),
        3 => {
            let mut encoder = lz4_flex::frame::FrameEncoder::new(Vec::new());
            encoder.write_all(records).unwrap();
            encoder.finish().unwrap()
        }
        4 => zstd::bulk::compress(records, 1).unwrap(),
        _ => {
            let block = compressed(2, records);
            [b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01".as_slice(), &(block.len() as u32).to_be_bytes(), &block].concat()
        }
    }
}

fn header(way: usize) -> Vec<u8> {
    let mut header = vec![0; HEADER_BYTES];
    for (position, byte) in [(7, 5), (MAGIC_AT, 2), (22, CODECS[way]), (26, 2), (33, 3), (34, 232), (60, 2)] {
        header[position] = byte;
    }
    header
}

/// A batch with the right length and checksum.
fn sealed(header: &[u8], body: &[u8]) -> Vec<u8> {
    let mut batch = [header, body].concat();
    let (length, checksum) = (batch.len() - PREFIX_BYTES, crc_fast::crc32_iscsi(&batch[CHECKSUM_AT + 4..]));
    batch[8..PREFIX_BYTES].copy_from_slice(&(length as u32).to_be_bytes());
    batch[CHECKSUM_AT..][..4].copy_from_slice(&checksum.to_be_bytes());
    batch
}

fn example(way: usize) -> Vec<u8> {
    sealed(&header(way), &compressed(way, RECORDS))
}

/// Each record's offset, stamp and number of headers.
fn walk(data: &[u8]) -> Result<Vec<(i64, Micros, usize)>, Unknown> {
    let mut found = Vec::new();
    for batch in batches(data) {
        let (batch, before) = (batch?, found.len());
        batch.verify()?;
        batch.next_sequence();
        for record in batch.records(&mut Vec::new())? {
            let (record, mut headers) = (record?, Vec::new());
            record.open(Some(&mut headers))?;
            assert!((batch.start..batch.end).contains(&record.offset));
            found.push((record.offset, record.stamp, headers.len()));
        }
        assert_eq!(found.len() - before, batch.count as usize);
    }
    Ok(found)
}

#[test]
fn a_cut_off_last_batch_is_left_out_in_every_codec() {
    for batch in (0..CODECS.len()).map(example) {
        for cut in batch.len()..2 * batch.len() {
            assert_eq!(walk(&batch.repeat(2)[..cut]).unwrap(), [(5, 1_000_000, 0), (7, 999_000, 1)]);
        }
    }
}

#[test]
fn an_old_message_format_is_named() {
    let mut data = example(0);
    data[MAGIC_AT] = 1;
    assert!(walk(&data).unwrap_err().reason.contains("format 1"));
}

/// Bytes to write over others: any one, or a vast or negative number as a varint or at a fixed width.
fn damage() -> impl Strategy<Value = Vec<(Index, Vec<u8>)>> {
    let numbers = [(0xff, 4, 0x0f), (0xfe, 4, 0x07), (0xfe, 9, 0x01), (0xff, 9, 0x01), (0x80, 11, 0x80)];
    let varints = numbers.map(|(first, more, last)| [vec![first], vec![0xff; more - 1], vec![last]].concat());
    let fixed = [i64::MAX, i64::MIN, -1, i32::MAX.into()].map(|number| number.to_be_bytes().to_vec());
    let vast = select([varints.as_slice(), &fixed, &[i32::MAX.to_be_bytes().to_vec()]].concat());
    prop::collection::vec((any::<Index>(), prop_oneof![any::<u8>().prop_map(|byte| vec![byte]), vast]), 0..3)
}

fn damaged(mut data: Vec<u8>, damage: &[(Index, Vec<u8>)], may_grow: bool) -> Vec<u8> {
    for (place, bytes) in damage {
        let (place, length) = (place.index(data.len()), data.len());
        data.splice(place..length.min(place + if may_grow { 1 } else { bytes.len() }), bytes.iter().copied());
        data.truncate(if may_grow { usize::MAX } else { length });
    }
    data
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4_000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn damage_under_a_sound_checksum_never_panics_or_invents_records(
        way in 0..CODECS.len(), layer in 0..4, damage in damage(), may_grow: bool,
    ) {
        let at = |wanted, data, may_grow| if layer == wanted { damaged(data, &damage, may_grow) } else { data };
        let body = at(1, compressed(way, &at(0, RECORDS.to_vec(), may_grow)), may_grow);
        let batch = at(3, sealed(&at(2, header(way), false), &body), may_grow);
        prop_assert!(walk(&batch).map_or(0, |records| records.len()) <= 2);
        prop_assert_eq!(walk(&example(way)).map(|records| records.len()), Ok(2), "a decoder was left in a bad state");
    }
}
