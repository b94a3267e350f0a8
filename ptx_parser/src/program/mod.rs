//! One or more PTX files, indexed and linked by name.

mod data;
mod index;
mod reach;
mod unit;

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::check::header;
use crate::syntax::{self, Linkage};
use crate::tree::Problem;
use crate::{Diagnostic, DiagnosticKind, Source, Span};
pub use data::{DataVariable, Relocation};
use index::{Index, Item, Kind};
pub use unit::Unit;

/// Functions that a module may declare `.extern` and leave to the driver.
pub const SYSTEM_CALLS: &[&str] = &[
    "vprintf",
    "malloc",
    "free",
    "__assertfail",
    "__cxa_pure_virtual",
    "cudaCGGetIntrinsicHandle",
    "cudaCGSynchronize",
];

/// A kernel's parameter.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// Its offset in the argument buffer.
    pub offset: usize,
    /// Its size in bytes.
    pub size: usize,
}

/// What a launch must know about a kernel.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Signature {
    /// The parameters in order.
    pub params: Vec<Parameter>,
    /// `.maxntid`, multiplied out.
    pub max_threads: Option<u32>,
    /// `.reqntid`.
    pub required_block: Option<[u32; 3]>,
}

#[derive(Debug)]
struct File {
    source: Source,
    index: Index,
    /// What each name means in this file.
    names: FxHashMap<String, SymbolId>,
}

type SymbolId = usize;

/// A function or variable after linking: the item that defines it, or failing that declares it.
#[derive(Debug)]
struct Symbol {
    /// Its name in the source, or `name.N` if it is private to file N and the name is taken.
    name: String,
    file: usize,
    item: usize,
    declared: OnceLock<Result<data::Declared, Diagnostic>>,
}

/// PTX files linked as one module. Making one costs a scan of the text, not a parse.
#[derive(Debug)]
pub struct Program {
    files: Vec<File>,
    symbols: Vec<Symbol>,
    by_name: FxHashMap<String, SymbolId>,
    address_taken: OnceLock<Result<Vec<SymbolId>, Diagnostic>>,
}

impl Item {
    fn is_definition(&self) -> bool {
        match self.kind {
            Kind::Variable => self.linkage != Linkage::Extern,
            _ => self.body.is_some(),
        }
    }

    /// Of several items with one name, the greatest wins.
    fn rank(&self) -> (bool, Linkage) {
        (self.is_definition(), self.linkage)
    }
}

impl File {
    fn text(&self, span: Span) -> &str {
        &self.source.text[span.range()]
    }

    fn locate(&self, problem: &Problem) -> Diagnostic {
        Diagnostic::locate(problem, &self.source.name, &self.source.text, 1)
    }

    fn defined_twice(&self, item: &Item) -> Diagnostic {
        self.locate(&Problem::invalid(item.name_span, format!("`{}` is defined twice", item.name)))
    }

    /// For each name in the file, in order of appearance, the item that says most about it.
    fn best_items(&self) -> Result<Vec<usize>, Diagnostic> {
        let items = &self.index.items;
        let mut best: Vec<usize> = Vec::new();
        let mut position: FxHashMap<&str, usize> = FxHashMap::default();
        for (at, item) in
            items.iter().enumerate().filter(|(_, item)| !matches!(item.kind, Kind::Alias(_)))
        {
            let slot = *position.entry(&item.name).or_insert(best.len());
            match best.get(slot).map(|known| &items[*known]) {
                None => best.push(at),
                Some(known) if known.is_definition() && item.is_definition() => {
                    return Err(self.defined_twice(item));
                }
                Some(_) if item.is_definition() => best[slot] = at,
                Some(_) => {}
            }
        }
        Ok(best)
    }
}

impl Program {
    /// Indexes and links `sources`.
    pub fn new(sources: Vec<Source>) -> Result<Program, Diagnostic> {
        let mut program = Program {
            files: Vec::new(),
            symbols: Vec::new(),
            by_name: FxHashMap::default(),
            address_taken: OnceLock::new(),
        };
        for source in sources {
            let index = index::index(&source.text)
                .map_err(|problem| Diagnostic::locate(&problem, &source.name, &source.text, 1))?;
            program.files.push(File { source, index, names: FxHashMap::default() });
        }
        let best: Vec<_> = program.files.iter().map(File::best_items).collect::<Result<_, _>>()?;
        // Shared names go first, so that it is the private ones that are renamed.
        for private in [false, true] {
            for (file, items) in best.iter().enumerate() {
                for &item in items {
                    if private
                        == (program.files[file].index.items[item].rank()
                            == (true, Linkage::Internal))
                    {
                        program.link(file, item, private)?;
                    }
                }
            }
        }
        program.symbols_in_file_order();
        program.resolve_aliases()?;
        Ok(program)
    }

    fn link(&mut self, file: usize, at: usize, private: bool) -> Result<(), Diagnostic> {
        let item = &self.files[file].index.items[at];
        let symbol = |name| Symbol { name, file, item: at, declared: OnceLock::new() };
        let id = match self.by_name.get(&item.name) {
            Some(&id) if !private => {
                let known = self.item(id);
                if known.rank() == (true, Linkage::Visible) && item.rank() == known.rank() {
                    return Err(self.files[file].defined_twice(item));
                }
                let candidate = symbol(item.name.clone());
                let is_larger_common = known.linkage == Linkage::Common
                    && item.linkage == Linkage::Common
                    && self.declared(&candidate)?.weight()
                        > self.declared(&self.symbols[id])?.weight();
                if item.rank() > known.rank() || is_larger_common {
                    self.symbols[id] = candidate;
                }
                id
            }
            taken => {
                let name = if taken.is_some() {
                    format!("{}.{file}", item.name)
                } else {
                    item.name.clone()
                };
                self.by_name.insert(name.clone(), self.symbols.len());
                self.symbols.push(symbol(name));
                self.symbols.len() - 1
            }
        };
        let name = item.name.clone();
        self.files[file].names.insert(name, id);
        Ok(())
    }

    fn symbols_in_file_order(&mut self) {
        let mut sorted: Vec<_> =
            std::mem::take(&mut self.symbols).into_iter().enumerate().collect();
        sorted.sort_by_key(|(_, symbol)| (symbol.file, symbol.item));
        let mut new_id = vec![0; sorted.len()];
        for (new, (old, symbol)) in sorted.into_iter().enumerate() {
            new_id[old] = new;
            self.symbols.push(symbol);
        }
        let tables = self.files.iter_mut().map(|file| &mut file.names).chain([&mut self.by_name]);
        tables.flat_map(|table| table.values_mut()).for_each(|id| *id = new_id[*id]);
    }

    fn resolve_aliases(&mut self) -> Result<(), Diagnostic> {
        let mut replacements = FxHashMap::default();
        for file in &self.files {
            for item in &file.index.items {
                let Kind::Alias(target) = item.kind else { continue };
                let function = |span| {
                    let found = file
                        .names
                        .get(file.text(span))
                        .filter(|id| self.item(**id).kind == Kind::Function);
                    found.ok_or_else(|| {
                        file.locate(&Problem::invalid(span, "this is not a declared function"))
                    })
                };
                replacements.insert(*function(item.name_span)?, *function(target)?);
            }
        }
        for id in self.files.iter_mut().flat_map(|file| file.names.values_mut()) {
            *id = *replacements.get(id).unwrap_or(id);
        }
        Ok(())
    }

    fn item(&self, id: SymbolId) -> &Item {
        let symbol = &self.symbols[id];
        &self.files[symbol.file].index.items[symbol.item]
    }

    fn file(&self, id: SymbolId) -> &File {
        &self.files[self.symbols[id].file]
    }

    fn ids(&self) -> std::ops::Range<SymbolId> {
        0..self.symbols.len()
    }

    fn is_kernel(&self, id: SymbolId) -> bool {
        self.item(id).kind == Kind::Kernel && self.item(id).is_definition()
    }

    fn kernel(&self, name: &str) -> Result<SymbolId, Diagnostic> {
        let found = self.by_name.get(name).copied().filter(|id| self.is_kernel(*id));
        found.ok_or_else(|| {
            Diagnostic::new(DiagnosticKind::Undefined, format!("there is no kernel named `{name}`"))
        })
    }

    /// The names of the kernels, in the order of the files.
    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        self.ids().filter(|id| self.is_kernel(*id)).map(|id| self.symbols[id].name.as_str())
    }

    /// The highest `.version` of the files.
    pub fn version(&self) -> (u32, u32) {
        self.files.iter().map(|file| file.index.version).max().unwrap_or_default()
    }

    /// The highest `.target` of the files, such as 86.
    pub fn target_sm(&self) -> u32 {
        self.files.iter().map(|file| file.index.target_sm).max().unwrap_or_default()
    }

    /// Names that are declared but that neither a file nor the driver defines.
    pub fn undefined(&self) -> Vec<String> {
        let is_missing = |id: &SymbolId| {
            let (symbol, item) = (&self.symbols[*id], self.item(*id));
            let is_alias = self.file(*id).names.get(&item.name) != Some(id);
            let is_dynamic_shared = || {
                item.kind == Kind::Variable
                    && self
                        .declared(symbol)
                        .is_ok_and(|declared| declared.variable.space == crate::Space::Shared)
            };
            !(item.is_definition()
                || is_alias
                || SYSTEM_CALLS.contains(&symbol.name.as_str())
                || is_dynamic_shared())
        };
        self.ids().filter(is_missing).map(|id| self.symbols[id].name.clone()).collect()
    }

    /// The parameters and launch bounds of `kernel`. Only its header is parsed.
    pub fn signature(&self, kernel: &str) -> Result<Signature, Diagnostic> {
        let id = self.kernel(kernel)?;
        let (file, item) = (self.file(id), self.item(id));
        let text = format!(
            "{};",
            file.text(Span::new(item.span.start, item.body.unwrap_or(item.span.end)))
        );
        let read = || -> Result<Signature, Problem> {
            let function = unit::parse_function(&text, Span::new(0, text.len() as u32))?;
            let bounds = header::launch_bounds(&function.header, &text)?;
            let mut end = 0;
            let params =
                header::formals(&function.header.parameters, &text)?.into_iter().map(|formal| {
                    let offset = u64::next_multiple_of(end, formal.align);
                    end = offset + formal.size;
                    Parameter {
                        name: formal.name,
                        offset: offset as usize,
                        size: formal.size as usize,
                    }
                });
            Ok(Signature {
                params: params.collect(),
                max_threads: bounds.max_threads,
                required_block: bounds.required_block,
            })
        };
        read().map_err(|problem| Diagnostic::locate(&problem, &file.source.name, &text, item.line))
    }

    /// Parses and checks everything, and returns the first thing that is not PTX. What is merely
    /// unsupported is left for the kernels that reach it to report.
    pub fn validate(&self) -> Result<(), Diagnostic> {
        for file in &self.files {
            let prototypes =
                file.index.items.iter().filter(|item| !item.is_definition()).map(|item| &item.span);
            for span in file.index.others.iter().chain(prototypes) {
                syntax::parse(&file.source.text, *span).map_err(|problem| file.locate(&problem))?;
            }
        }
        let only_invalid = |diagnostic: Diagnostic| {
            if diagnostic.kind == DiagnosticKind::Invalid { Err(diagnostic) } else { Ok(()) }
        };
        self.variables().map(drop).or_else(only_invalid)?;
        // In batches, so that memory does not grow with the module.
        let functions: Vec<_> = self.ids().filter(|id| self.item(*id).body.is_some()).collect();
        for batch in functions.chunks(16) {
            let unit = self.shallow_unit(batch)?;
            for function in unit.check().functions {
                if let Some(Err(problem)) = &function.code {
                    only_invalid(unit.diagnose(problem))?;
                }
            }
        }
        Ok(())
    }
}
