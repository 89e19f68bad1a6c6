//! Parquet's `unsafe` loops, called directly and compared with plain ones.
//!
//! The modules are private to their crate, so they are compiled here again.

#![no_main]
#![allow(dead_code, unused_imports)]

#[path = "../../storage/src/lanes/mod.rs"]
mod lanes;
#[path = "../../storage/src/varint.rs"]
mod varint;
#[path = "../../storage/src/formats/parquet/vector/mod.rs"]
mod vector;

use arrow::datatypes::ArrowNativeType;
use vector::Vector;

libfuzzer_sys::fuzz_target!(init: { vector(); }, |input: &[u8]| {
    let (vector, [first, second, bytes @ ..]) = (vector(), input) else { return };
    let (first, second) = (usize::from(*first), usize::from(*second));
    snappy(vector, bytes, first);
    let (bits, entries) = (first % 25, second << (first / 25));
    match entries {
        ..=256 => codes::<u8>(vector, bytes, bits, entries),
        _ => codes::<u32>(vector, bytes, bits, entries.min(4096)),
    }
});

fn vector() -> Vector {
    Vector::detect().unwrap_or_else(|| {
        eprintln!("Nothing was fuzzed: this processor lacks AVX-512. The bulk loops of JSON and CSV need it too.");
        std::process::exit(2)
    })
}

/// A stream starts with its length, which a mutation would seldom get right.
fn snappy(vector: Vector, elements: &[u8], earlier_bytes: usize) {
    let with_len = |len: usize| [&[len as u8 | 0x80, (len >> 7) as u8 | 0x80, (len >> 14) as u8], elements].concat();
    let decompress = |stream: &[u8]| {
        let mut out = vec![0xee; earlier_bytes];
        let is_valid = vector.decompress_snappy(stream, &mut out).is_some();
        (is_valid, out.split_off(earlier_bytes))
    };
    let len = decompress(&with_len(elements.len() * 22)).1.len();
    for stream in [with_len(len), with_len(len / 2)] {
        let (is_valid, out) = decompress(&stream);
        assert_eq!(is_valid.then_some(out), snap::raw::Decoder::new().decompress_vec(&stream).ok());
    }
}

fn codes<T: ArrowNativeType>(vector: Vector, packed: &[u8], bits: usize, entries: usize) {
    let entries = Vec::from_iter((0..entries).map(T::usize_as));
    let mut out = vec![T::default(); (packed.len() * 8 / bits.max(1)).min(600)];
    let code = |row| {
        (0..bits).map(move |bit| usize::from(packed[(row * bits + bit) / 8] >> ((row * bits + bit) % 8) & 1) << bit)
    };
    let expected: Option<Vec<T>> = (0..out.len()).map(|row| entries.get(code(row).sum::<usize>()).copied()).collect();
    assert_eq!(vector.look_up(packed, bits as u8, &entries, &mut out).map(|()| out), expected);
}
