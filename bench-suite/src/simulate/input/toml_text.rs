//! Parsing TOML within a bound on memory.

use std::ops::Range;

use anyhow::{Result, anyhow, ensure};
use toml::Spanned;
use toml::de::DeTable;
use toml_parser::Source;
use toml_parser::lexer::TokenKind;

use super::json::line_ends;

/// What the parser is allowed, and what it takes for the parts of a file, as measured. A table
/// costs that much however small it is, so 16 MiB of them would take several gigabytes.
const MAX_MEMORY: usize = 800 << 20;
const TABLE_MEMORY: usize = 1200;
const ARRAY_MEMORY: usize = 260;
const TOKEN_MEMORY: usize = 90;
/// The length from which a piece ends at the next table.
const PIECE_BYTES: usize = 1 << 20;

pub(super) struct TomlText {
    text: String,
    /// How many lines of the file come before it.
    lines_before: usize,
}

impl TomlText {
    pub(super) fn new(bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n").replace('\r', "\n");
        // Pasting from a web page turns spaces into no-break spaces.
        Self { text: text.replace('\u{a0}', " "), lines_before: 0 }
    }

    pub(super) fn has_line_with_key(&self, key: &str) -> bool {
        self.text.lines().any(|it| it.trim_start().trim_start_matches(['"', '\'']).starts_with(key))
    }

    /// Moves the `[[array]]` tables of a long text into pieces that can be parsed one at a time.
    pub(super) fn take_pieces(&mut self, array: &str) -> Vec<Self> {
        if self.text.len() <= PIECE_BYTES {
            return Vec::new();
        }
        let (mut rest, mut pieces, mut lines) = (String::new(), Vec::<Self>::new(), 0);
        for section in self.sections() {
            let blank = "\n".repeat(line_ends(section.as_bytes()));
            let is_padding = |it: char| "[ \t\"'".contains(it);
            let after_name = section
                .trim_start_matches(is_padding)
                .strip_prefix(array)
                .map(|it| it.trim_start_matches(is_padding));
            let is_next =
                section.starts_with("[[") && after_name.is_some_and(|it| it.starts_with(']'));
            if is_next && pieces.last().is_none_or(|piece| piece.text.len() > PIECE_BYTES) {
                pieces.push(Self { text: String::new(), lines_before: lines });
            }
            let is_own = is_next
                || section.starts_with('[') && after_name.is_some_and(|it| it.starts_with('.'));
            let (taken, left) =
                if is_own && !pieces.is_empty() { (section, &*blank) } else { (&*blank, section) };
            pieces.last_mut().into_iter().for_each(|piece| piece.text += taken);
            rest += left;
            lines += blank.len();
        }
        self.text = rest.trim_end().to_owned();
        pieces
    }

    /// The text, cut in front of each header of a table.
    fn sections(&self) -> Vec<&str> {
        let (mut starts, mut depth, mut is_line_start) = (vec![0], 0_usize, true);
        for token in Source::new(&self.text).lex() {
            match token.kind() {
                TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket => {
                    starts.extend((is_line_start && depth == 0).then_some(token.span().start()));
                    depth += 1;
                }
                TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => {
                    depth = depth.saturating_sub(1)
                }
                _ => {}
            }
            is_line_start = goes_on_at_line_start(is_line_start, token.kind());
        }
        starts.push(self.text.len());
        starts.windows(2).map(|ends| &self.text[ends[0]..ends[1]]).collect()
    }

    pub(super) fn parse(&self) -> Result<Spanned<DeTable<'_>>> {
        ensure!(
            self.memory() <= MAX_MEMORY,
            "the job file has too many tables and values: reading it would take over 800 MiB"
        );
        DeTable::parse(&self.text).map_err(|error| self.explain(&error))
    }

    pub(super) fn at(&self, span: Range<usize>) -> &str {
        &self.text[span]
    }

    pub(super) fn explain(&self, error: &toml::de::Error) -> anyhow::Error {
        let start = error.span().unwrap_or_default().start;
        let line =
            self.lines_before + 1 + line_ends(&self.text.as_bytes()[..start.min(self.text.len())]);
        anyhow!("line {line}: {}", error.message())
    }

    /// An estimate from above: a dot may be part of a number, or name a table that exists.
    fn memory(&self) -> usize {
        let (mut memory, mut is_line_start) = (0_usize, true);
        for token in Source::new(&self.text).lex() {
            let extra = match token.kind() {
                TokenKind::LeftCurlyBracket | TokenKind::Dot => TABLE_MEMORY,
                TokenKind::LeftSquareBracket if is_line_start => TABLE_MEMORY,
                TokenKind::LeftSquareBracket => ARRAY_MEMORY,
                _ => 0,
            };
            memory = memory.saturating_add(TOKEN_MEMORY + extra);
            is_line_start = goes_on_at_line_start(is_line_start, token.kind());
        }
        memory
    }
}

fn goes_on_at_line_start(was_at_start: bool, token: TokenKind) -> bool {
    token == TokenKind::Newline || was_at_start && token == TokenKind::Whitespace
}
