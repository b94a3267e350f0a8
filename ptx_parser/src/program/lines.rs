//! From a place in PTX to the source that it was compiled from, by `.loc` and `.file`.

use std::fmt;
use std::path::PathBuf;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::File;
use crate::syntax::lexer::{Token, Tokens};
use crate::{Span, limits};

/// A line of a file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SourceLine {
    /// The file's name.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
}

impl fmt::Display for SourceLine {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.file, self.line)
    }
}

/// The number and name that each `.file` gives.
pub(super) type FileNames = Vec<(u32, String)>;

/// A file's number, a line and a column.
type Position = [u32; 3];

impl File {
    pub(super) fn file_names(&self) -> FileNames {
        let directive = |span: &Span| {
            let mut tokens = Tokens::new(&self.source.text, *span);
            let mut next = |is_wanted: fn(Token) -> bool| match tokens.next()? {
                Ok((_, token, _)) if is_wanted(token) => Some(tokens.slice()),
                _ => None,
            };
            next(|token| token == Token::File)?;
            let number = next(|token| matches!(token, Token::Integer(_)))?.parse().ok()?;
            // A folder may come before the name.
            let parts = std::iter::from_fn(|| next(|token| token == Token::String));
            let path: PathBuf =
                parts.map(|part| part.trim_matches('"').replace("\\\\", "\\")).collect();
            Some((number, path.to_string_lossy().into()))
        };
        self.index.others.iter().filter_map(directive).collect()
    }
}

/// The position that the next three tokens give.
fn position(tokens: &mut Tokens) -> Option<Position> {
    let mut number = || tokens.next().and_then(|_| tokens.slice().parse().ok());
    Some([number()?, number()?, number()?])
}

/// The line of the last `.loc` in `span`, then those of the calls that it is inlined into.
pub(super) fn source_lines(text: &str, span: Span, names: &FileNames) -> Vec<SourceLine> {
    let mut tokens = Tokens::new(text, span);
    let mut stacks = FxHashMap::<Position, Vec<Position>>::default();
    let (mut current, mut has_line) = (Vec::new(), false);
    while let Some(Ok((_, token, _))) = tokens.next() {
        if token == Token::Loc {
            // Line 0 is code that belongs to no line. The line before it is the best there is.
            let found = position(&mut tokens).filter(|found| found[1] != 0);
            has_line = found.is_some();
            current = found.map_or(current, |found| vec![found]);
        } else if has_line && token == Token::Word && tokens.slice() == "inlined_at" {
            let Some(caller) = position(&mut tokens) else { continue };
            current.extend(stacks.get(&caller).map_or(&[caller][..], |stack| stack));
            current.truncate(limits::NESTING);
        } else {
            continue;
        }
        stacks.extend(current.first().map(|&own| (own, current.clone())));
    }
    let named = |&[number, line, _]: &Position| {
        let (_, file) = names.iter().find(|(known, _)| *known == number)?;
        Some(SourceLine { file: file.clone(), line })
    };
    current.iter().filter_map(named).collect()
}
