//! The streams in which LZ4 and Snappy come, above all those of Spark's Java libraries.

use std::io::{self, BufRead, Cursor, ErrorKind, Read};

use lz4_flex::frame::FrameDecoder;
use twox_hash::XxHash32;

pub(super) const LZ4_MAGIC: &[u8] = b"LZ4Block";
pub(super) const SNAPPY_MAGIC: &[u8] = b"\x82SNAPPY\0";

/// The most that lz4-java allows. Spark writes 32 KiB.
const MAX_BLOCK: usize = 32 << 20;
const LZ4_CHECKSUM_SEED: u32 = 0x9747_b28c;

pub(super) struct Blocks<R> {
    packed: R,
    next_block: fn(&mut R) -> io::Result<Vec<u8>>,
    block: Cursor<Vec<u8>>,
}

impl<R: BufRead> Blocks<R> {
    pub(super) fn lz4(packed: R) -> Self {
        Self { packed, next_block: lz4_block, block: Cursor::default() }
    }

    pub(super) fn snappy(packed: R) -> Self {
        Self { packed, next_block: snappy_block, block: Cursor::default() }
    }
}

impl<R: BufRead> Read for Blocks<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.block.fill_buf()?.is_empty() && !self.packed.fill_buf()?.is_empty() {
            self.block = Cursor::new((self.next_block)(&mut self.packed)?);
        }
        self.block.read(buffer)
    }
}

/// The frames of the `lz4` command, whose decoder stops at the end of each.
pub(super) struct Frames<R: Read>(FrameDecoder<R>);

impl<R: BufRead> Frames<R> {
    pub(super) fn lz4(packed: R) -> Self {
        Self(FrameDecoder::new(packed))
    }
}

impl<R: BufRead> Read for Frames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.0.read(buffer)?;
            if length > 0 || buffer.is_empty() || self.0.get_mut().fill_buf()?.is_empty() {
                return Ok(length);
            }
        }
    }
}

/// The magic, a method, both lengths, a checksum of 28 bits, and the data.
fn lz4_block(packed: &mut impl Read) -> io::Result<Vec<u8>> {
    let (magic, [method]) = (array::<8>(packed)?, array(packed)?);
    check(magic == LZ4_MAGIC, "a block has no header")?;
    let mut number = || array(packed).map(u32::from_le_bytes);
    let (packed_length, length, checksum) = (number()?, number()? as usize, number()?);
    let data = bytes(packed, packed_length)?;
    // Each byte of LZ4 stands for 255 at most.
    check(length <= MAX_BLOCK.min(data.len().saturating_mul(255)), "a block is too long")?;
    let block = match method >> 4 {
        1 => data,
        _ => lz4_flex::block::decompress(&data, length).map_err(io::Error::other)?,
    };
    let is_intact = XxHash32::oneshot(LZ4_CHECKSUM_SEED, &block) & 0x0fff_ffff == checksum;
    check(block.is_empty() || is_intact, "a block has the wrong checksum")?;
    Ok(block)
}

/// A length and the data, or the header of a stream: the magic and two versions.
fn snappy_block(packed: &mut impl Read) -> io::Result<Vec<u8>> {
    let start = array(packed)?;
    if SNAPPY_MAGIC.starts_with(&start) {
        return array::<12>(packed).map(|_| Vec::new());
    }
    let data = bytes(packed, u32::from_be_bytes(start))?;
    check(snap::raw::decompress_len(&data)? <= MAX_BLOCK, "a block is too long")?;
    Ok(snap::raw::Decoder::new().decompress_vec(&data)?)
}

fn array<const N: usize>(packed: &mut impl Read) -> io::Result<[u8; N]> {
    let mut array = [0; N];
    packed.read_exact(&mut array).map(|()| array)
}

fn bytes(packed: &mut impl Read, length: u32) -> io::Result<Vec<u8>> {
    check(length as usize <= 2 * MAX_BLOCK, "a block is too long")?;
    let mut bytes = vec![0; length as usize];
    packed.read_exact(&mut bytes).map(|()| bytes)
}

fn check(holds: bool, flaw: &'static str) -> io::Result<()> {
    holds.then_some(()).ok_or_else(|| io::Error::new(ErrorKind::InvalidData, flaw))
}
