//! Taking off layers of compression, within limits.

use std::cell::Cell;
use std::io::{self, BufReader, ErrorKind, Read};

use anyhow::{Context, Result, bail, ensure};
use zip::ZipArchive;

use super::blocks::{Blocks, Frames, LZ4_MAGIC, SNAPPY_MAGIC};
use super::parts;

const MAX_LAYERS: usize = 4;
/// An input may unpack to this much, and to so many times its size on top. Real logs shrink by
/// a factor of 10 to 50.
const ALLOWANCE: u64 = 64 << 20;
const MAX_RATIO: u64 = 250;
/// A zip file is read from its end, so it is copied first. A larger one goes to a temporary file.
const ZIP_IN_MEMORY: usize = 64 << 20;

/// What takes the unpacked content of an input.
pub(in super::super) trait Plain {
    /// One file or part. `name` is given where there are several.
    fn read(&mut self, bytes: &mut dyn Read, name: Option<&str>) -> Result<()>;

    fn warn(&mut self, warnings: Vec<String>);
}

/// Unpacks the files of one input, which share its limit.
#[derive(Default)]
pub(in super::super) struct Unpacker {
    packed: Cell<u64>,
    unpacked: Cell<u64>,
    has_layers: Cell<bool>,
    is_exhausted: Cell<bool>,
}

impl Unpacker {
    pub(in super::super) fn read(
        &self,
        file: impl Read,
        name: Option<&str>,
        plain: &mut impl Plain,
    ) -> Result<()> {
        let read = self.peel(&mut Counted(file, &self.packed), name, 0, plain);
        // The cause may have been wrapped in those of the layers above it.
        ensure!(
            !self.is_exhausted.get(),
            "it unpacks to over {MAX_RATIO} times its size: if it is a real log, unpack it first"
        );
        read
    }

    pub(in super::super) fn has_layers(&self) -> bool {
        self.has_layers.get()
    }

    fn peel(
        &self,
        bytes: &mut dyn Read,
        name: Option<&str>,
        depth: usize,
        plain: &mut impl Plain,
    ) -> Result<()> {
        ensure!(depth <= MAX_LAYERS, "a file may be packed at most {MAX_LAYERS} times over");
        let mut magic = Vec::new();
        match (&mut *bytes).take(8).read_to_end(&mut magic) {
            // A layer that is cut off says so again at its next read.
            Err(error) if error.kind() != ErrorKind::UnexpectedEof => return Err(error.into()),
            _ => {}
        }
        let mut whole = BufReader::new(magic.as_slice().chain(bytes));
        let (format, decoder): (_, Box<dyn Read>) = match &magic[..] {
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                ("zstd", Box::new(zstd::Decoder::with_buffer(whole)?))
            }
            [0x1f, 0x8b, ..] => ("gzip", Box::new(flate2::bufread::MultiGzDecoder::new(whole))),
            LZ4_MAGIC => ("lz4", Box::new(Blocks::lz4(whole))),
            [0x04, 0x22, 0x4d, 0x18, ..] => ("lz4", Box::new(Frames::lz4(whole))),
            SNAPPY_MAGIC => ("snappy", Box::new(Blocks::snappy(whole))),
            b"\xff\x06\0\0sNaP" => ("snappy", Box::new(snap::read::FrameDecoder::new(whole))),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => {
                return self.unzip(whole, depth, plain);
            }
            [b'Z', b'V', 0 | 1, ..] | [b'B', b'Z', b'h', _, b'1', ..] | [0xfd, b'7', b'z', ..] => {
                bail!("the file is compressed with lzf, bzip2 or xz: unpack it first")
            }
            _ => return plain.read(&mut whole, name),
        };
        self.peel(&mut self.layer(format, decoder), name, depth + 1, plain)
    }

    fn unzip(&self, mut bytes: impl Read, depth: usize, plain: &mut impl Plain) -> Result<()> {
        let mut copy = tempfile::spooled_tempfile(ZIP_IN_MEMORY);
        io::copy(&mut bytes, &mut copy)?;
        let mut zip = ZipArchive::new(BufReader::new(copy)).context("the zip file is damaged")?;
        let mut files = Vec::new();
        for (index, name) in zip.file_names().enumerate() {
            files.extend(Some((index, name?.into_owned())).filter(|it| !it.1.ends_with('/')));
        }
        let group = parts::only_group(&Vec::from_iter(files.iter().map(|(_, name)| name)))?;
        plain.warn(group.warnings);
        for &member in &group.members {
            let (index, name) = &files[member];
            let mut read = || {
                let mut entry = self.layer("zip", zip.by_index(*index)?);
                self.peel(&mut entry, (group.members.len() > 1).then_some(name), depth + 1, plain)
            };
            read().context(name.clone())?;
        }
        Ok(())
    }

    fn layer<R>(&self, format: &'static str, decoder: R) -> Layer<'_, R> {
        self.has_layers.set(true);
        Layer { unpacker: self, format, decoder, is_cut: false }
    }
}

struct Counted<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&length| self.1.update(|count| count + length as u64))
    }
}

/// A decoder that keeps to the limit, and whose errors name its format.
struct Layer<'a, R> {
    unpacker: &'a Unpacker,
    format: &'static str,
    decoder: R,
    is_cut: bool,
}

impl<R: Read> Read for Layer<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Unpacker { packed, unpacked, is_exhausted, .. } = self.unpacker;
        if unpacked.get() > ALLOWANCE + packed.get() * MAX_RATIO {
            is_exhausted.set(true);
            return Err(ErrorKind::FileTooLarge.into());
        }
        let read = match self.is_cut {
            true => Err(ErrorKind::UnexpectedEof.into()),
            false => Counted(&mut self.decoder, unpacked).read(buffer),
        };
        read.map_err(|error| {
            self.is_cut = error.kind() == ErrorKind::UnexpectedEof;
            let flaw = if self.is_cut { "cut off".into() } else { format!("damaged: {error}") };
            io::Error::new(error.kind(), format!("the {} data is {flaw}", self.format))
        })
    }
}
