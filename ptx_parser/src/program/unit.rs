//! The unit of compiling and of caching: some kernels and all that they reach.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::lines::{FileNames, source_lines};
use crate::check::{self, Global, Mnemonics, Surroundings, header};
use crate::tree::{Function, FunctionId, GlobalId, Module, Problem, Variable};
use crate::{Diagnostic, Span, syntax};

/// Kernels and all they reach, as text that has not been parsed yet.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Unit {
    pub(super) kernels: Vec<String>,
    pub(super) text: String,
    pub(super) functions: Vec<Piece>,
    pub(super) variables: Vec<Variable>,
    /// All besides `text` that decides what the kernels do.
    linkage: String,
    /// What `.loc` refers to, for each PTX file that has `.file` directives.
    #[serde(default)]
    file_names: Vec<FileNames>,
}

/// One function's text, and what linking found out about it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Piece {
    pub name: String,
    pub span: Span,
    pub file: String,
    pub line: u32,
    pub is_defined: bool,
    /// Names in the text that are not the names of their symbols.
    pub renames: Vec<(String, String)>,
    pub address: Option<u64>,
    pub is_indirect_target: bool,
    pub refusal: Option<String>,
    /// Its place in the unit's `file_names`.
    #[serde(default)]
    pub file_names: Option<usize>,
}

pub(super) fn parse_function(text: &str, span: Span) -> Result<Box<syntax::Function>, Problem> {
    match syntax::parse(text, span)?.into_iter().next() {
        Some(syntax::Item::Function(function)) => Ok(function),
        _ => Err(Problem::invalid(span, "expected a function")),
    }
}

impl Unit {
    /// The kernels that the unit was made for.
    pub fn kernels(&self) -> &[String] {
        &self.kernels
    }

    /// The bytes that decide what the unit compiles to, wherever in whichever file they stood.
    pub fn content(&self) -> impl Iterator<Item = &[u8]> {
        [self.text.as_bytes(), self.linkage.as_bytes()].into_iter()
    }

    /// The size of its text in bytes.
    pub fn size(&self) -> usize {
        self.text.len()
    }

    /// Adds functions. A definition takes the place of a prototype that the unit had before.
    pub(super) fn add(&mut self, pieces: impl Iterator<Item = Piece>) {
        let before = self.functions.len();
        for piece in pieces {
            match self.functions[..before].iter_mut().find(|known| known.name == piece.name) {
                Some(known) if known.is_defined => {}
                Some(known) => {
                    *known = Piece {
                        address: known.address,
                        is_indirect_target: known.is_indirect_target,
                        ..piece
                    }
                }
                None => self.functions.push(piece),
            }
        }
    }

    pub(super) fn add_file_names(&mut self, names: &FileNames) -> Option<usize> {
        (!names.is_empty()).then(|| {
            self.file_names.iter().position(|known| known == names).unwrap_or_else(|| {
                self.file_names.push(names.clone());
                self.file_names.len() - 1
            })
        })
    }

    pub(super) fn describe_linkage(&mut self) {
        let functions = self
            .functions
            .iter()
            .map(|it| (&it.name, &it.renames, it.address, it.is_indirect_target, &it.refusal));
        self.linkage = format!("{:?}{:?}", functions.collect::<Vec<_>>(), self.variables);
    }

    /// Parses and checks the unit. An error in a function is kept with that function.
    pub fn check(&self) -> Module {
        let text = self.text.as_str();
        let variables = self
            .variables
            .iter()
            .zip(0..)
            .map(|(variable, id)| (variable.name.as_str(), Global::Variable(GlobalId(id))));
        let functions = self
            .functions
            .iter()
            .zip(0..)
            .map(|(piece, id)| (piece.name.as_str(), Global::Function(FunctionId(id))));
        let names: FxHashMap<&str, Global> = variables.chain(functions).collect();

        let parsed: Vec<_> =
            self.functions.iter().map(|piece| parse_function(text, piece.span)).collect();
        let prototypes: Vec<_> = parsed
            .iter()
            .map(|function| header::prototype(&function.as_ref().ok()?.header, text).ok())
            .collect();
        let mut mnemonics = Mnemonics::default();
        let checked = self.functions.iter().zip(parsed).zip(&prototypes).map(
            |((piece, parsed), prototype)| {
                let span = parsed.as_ref().map_or(piece.span, |function| function.name);
                let resolve = |name: &str| {
                    let renamed = piece.renames.iter().find(|(spelling, _)| spelling == name);
                    names.get(renamed.map_or(name, |(_, symbol)| symbol)).copied()
                };
                let outside = Surroundings {
                    names: &resolve,
                    variables: &self.variables,
                    prototypes: &prototypes,
                };
                let code = match (parsed, &piece.refusal) {
                    (Err(problem), _) => Some(Err(problem)),
                    (Ok(function), None) => function.body.as_ref().map(|body| {
                        check::function(text, &function, body, &outside, &mut mnemonics)
                    }),
                    (Ok(_), Some(refusal)) => Some(Err(Problem::unsupported(span, refusal))),
                };
                let Piece { name, address, is_indirect_target, .. } = piece;
                Function {
                    name: name.clone(),
                    span,
                    address: *address,
                    is_indirect_target: *is_indirect_target,
                    prototype: prototype.clone(),
                    code,
                }
            },
        );
        Module { functions: checked.collect(), variables: self.variables.clone() }
    }

    /// Gives a problem in this unit its file, line and source text.
    pub fn diagnose(&self, problem: &Problem) -> Diagnostic {
        let Some(piece) = self
            .functions
            .iter()
            .find(|piece| (piece.span.start..piece.span.end).contains(&problem.span.start))
        else {
            return Diagnostic::new(problem.kind, &problem.message);
        };
        let span =
            Span::new(problem.span.start - piece.span.start, problem.span.end - piece.span.start);
        let mut diagnostic = Diagnostic::locate(
            &Problem { span, ..problem.clone() },
            &piece.file,
            &self.text[piece.span.range()],
            piece.line,
        );
        let names = piece.file_names.and_then(|at| self.file_names.get(at));
        if let (Some(place), Some(names)) = (&mut diagnostic.location, names) {
            let end = self.text.floor_char_boundary(problem.span.start as usize) as u32;
            place.origin = source_lines(&self.text, Span::new(piece.span.start, end), names);
        }
        diagnostic
    }
}
