//! Parsing TOML within a bound on memory.

use anyhow::{Result, anyhow, ensure};
use toml::Spanned;
use toml::de::DeTable;
use toml_parser::Source;
use toml_parser::lexer::TokenKind;

/// What the parser is allowed, and what it takes for the parts of a file, as measured. A table
/// costs that much however small it is, so 16 MiB of them would take several gigabytes.
const MAX_MEMORY: usize = 800 << 20;
const TABLE_MEMORY: usize = 1200;
const ARRAY_MEMORY: usize = 260;
const TOKEN_MEMORY: usize = 90;

pub(super) struct TomlText {
    text: String,
    size: usize,
}

impl TomlText {
    pub(super) const MAX_BYTES: usize = 16 << 20;

    pub(super) fn new(bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n").replace('\r', "\n");
        // Pasting from a web page turns spaces into no-break spaces.
        Self { text: text.replace('\u{a0}', " "), size: bytes.len() }
    }

    pub(super) fn has_line_with_key(&self, key: &str) -> bool {
        self.text.lines().any(|it| it.trim_start().trim_start_matches(['"', '\'']).starts_with(key))
    }

    pub(super) fn parse(&self) -> Result<Spanned<DeTable<'_>>> {
        ensure!(self.size <= Self::MAX_BYTES, "a job file may have at most 16 MiB");
        ensure!(
            self.memory() <= MAX_MEMORY,
            "the job file has too many tables and values: reading it would take over 800 MiB"
        );
        DeTable::parse(&self.text).map_err(|error| self.explain(&error))
    }

    pub(super) fn explain(&self, error: &toml::de::Error) -> anyhow::Error {
        let start = error.span().unwrap_or_default().start;
        let line = 1 + self.text.bytes().take(start).filter(|&byte| byte == b'\n').count();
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
            is_line_start = token.kind() == TokenKind::Newline
                || is_line_start && token.kind() == TokenKind::Whitespace;
        }
        memory
    }
}
