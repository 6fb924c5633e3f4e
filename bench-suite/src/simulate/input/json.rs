//! Cutting a stream into its top-level JSON objects, within limits, however they are spaced.

use std::io::{self, BufRead, Read};

use anyhow::{Result, ensure};

const MAX_BYTES: usize = 64 << 20;
/// It has some kilobytes for each task.
const MAX_ARCHIVE_BYTES: usize = 256 << 20;
const MAX_DEPTH: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Next {
    Value,
    /// The stream ends inside a value, or inside a compressed frame.
    CutOff,
    End,
}

pub(super) struct Values<R> {
    reader: R,
    text: Vec<u8>,
    first_line: usize,
    line: usize,
    is_frame_cut: bool,
}

/// Where a scan stands within one value.
#[derive(Default)]
struct Scan {
    depth: usize,
    in_string: bool,
    is_escaped: bool,
}

impl Scan {
    /// Whether `byte` ends the value. Broken JSON ends early, for the parser to explain.
    fn ends_with(&mut self, byte: u8) -> bool {
        match byte {
            b'\n' if self.in_string || self.depth == 0 => return true,
            _ if self.is_escaped => self.is_escaped = false,
            b'\\' => self.is_escaped = self.in_string,
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => {}
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' if self.depth <= 1 => return true,
            b'}' | b']' => self.depth -= 1,
            _ => {}
        }
        self.depth > MAX_DEPTH
    }
}

impl<R: BufRead> Values<R> {
    pub(super) fn new(reader: R) -> Self {
        Self { reader, text: Vec::new(), first_line: 1, line: 1, is_frame_cut: false }
    }

    /// The value, or part of one, that [`advance`](Self::advance) found.
    pub(super) fn text(&self) -> &[u8] {
        &self.text
    }

    /// Where that value begins.
    pub(super) fn first_line(&self) -> usize {
        self.first_line
    }

    /// How far the stream has been read.
    pub(super) fn line(&self) -> usize {
        self.line
    }

    /// Skips blanks, and gives the byte that follows them.
    pub(super) fn peek(&mut self) -> Result<Option<u8>> {
        let mut skipped = 0;
        loop {
            let buffer = fill(&mut self.reader, &mut self.is_frame_cut)?;
            let blanks = buffer.iter().take_while(|byte| byte.is_ascii_whitespace()).count();
            let next = buffer.get(blanks).copied();
            self.line += line_ends(&buffer[..blanks]);
            self.reader.consume(blanks);
            if next.is_some() || blanks == 0 {
                return Ok(next);
            }
            skipped += blanks;
            ensure!(skipped <= MAX_BYTES, "more than 64 MiB of the file is blank");
        }
    }

    pub(super) fn advance(&mut self) -> Result<Next> {
        self.text.clear();
        let is_over = self.peek()?.is_none();
        self.first_line = self.line;
        if is_over && !self.is_frame_cut {
            return Ok(Next::End);
        }
        let mut scan = Scan::default();
        loop {
            let buffer = fill(&mut self.reader, &mut self.is_frame_cut)?;
            if buffer.is_empty() {
                return Ok(Next::CutOff);
            }
            let end = buffer.iter().position(|&byte| scan.ends_with(byte));
            let taken = end.map_or(buffer.len(), |end| end + 1);
            self.text.extend_from_slice(&buffer[..taken]);
            self.line += line_ends(&buffer[..taken]);
            self.reader.consume(taken);

            let (line, size) = (self.first_line, self.text.len());
            ensure!(scan.depth <= MAX_DEPTH, "line {line}: JSON may nest {MAX_DEPTH} deep at most");
            let fits = size <= MAX_BYTES || is_archive(&self.text);
            ensure!(fits, "line {line}: a plan or an event may have at most 64 MiB");
            ensure!(size <= MAX_ARCHIVE_BYTES, "an archive may have at most 256 MiB");
            if end.is_some() {
                return Ok(Next::Value);
            }
        }
    }

    /// What has not been read, behind as many blank lines as have.
    pub(super) fn into_rest(self) -> impl Read {
        io::repeat(b'\n').take(self.line as u64 - 1).chain(self.reader)
    }
}

fn fill<'a>(reader: &'a mut impl BufRead, is_frame_cut: &mut bool) -> io::Result<&'a [u8]> {
    match reader.fill_buf() {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            *is_frame_cut = true;
            Ok(&[])
        }
        filled => filled,
    }
}

fn is_archive(text: &[u8]) -> bool {
    text[1..text.len().min(100)].trim_ascii_start().starts_with(b"\"archive\"")
}

pub(super) fn line_ends(bytes: &[u8]) -> usize {
    bytes.iter().filter(|&&byte| byte == b'\n').count()
}
