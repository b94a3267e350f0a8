//! A file's `.version`, `.target` and `.address_size`.

use super::index::Index;
use crate::tree::Problem;
use crate::{Span, syntax};

pub fn read(text: &str, index: &mut Index) -> Result<(), Problem> {
    let mut address_size = 32;
    let is_preamble = |span: &&Span| {
        [".version", ".target", ".address_size"]
            .iter()
            .any(|word| text[span.range()].starts_with(word))
    };
    for span in index.others.iter().filter(is_preamble) {
        for item in syntax::parse(text, *span)? {
            match item {
                syntax::Item::Version(span) => {
                    let parts = text[span.range()].split_once('.');
                    let version = parts.and_then(|(major, minor)| {
                        Some((major.parse().ok()?, minor.parse().ok()?))
                    });
                    index.version = version.ok_or_else(|| {
                        Problem::invalid(span, "a version is written `major.minor`")
                    })?;
                }
                syntax::Item::Target(names) => {
                    for name in names {
                        let target = &text[name.range()];
                        let sm = target.strip_prefix("sm_").or(target.strip_prefix("compute_"));
                        match (
                            sm.and_then(|sm| sm.trim_end_matches(['a', 'f']).parse().ok()),
                            target,
                        ) {
                            (Some(sm), _) => index.target_sm = index.target_sm.max(sm),
                            (
                                None,
                                "debug"
                                | "texmode_unified"
                                | "texmode_independent"
                                | "map_f64_to_f32",
                            ) => {}
                            _ => {
                                return Err(Problem::invalid(
                                    name,
                                    format!("unknown target `{target}`"),
                                ));
                            }
                        }
                    }
                }
                syntax::Item::AddressSize(bits) => address_size = bits,
                _ => {}
            }
        }
    }
    index.refusal = match index.target_sm {
        0 => return Err(Problem::invalid(index.others[0], "`.target` must follow `.version`")),
        1..20 => Some("targets before `sm_20` are not supported: their floating point differs"),
        _ if address_size != 64 => {
            Some("`.address_size 32` is not supported; a module must say `.address_size 64`")
        }
        _ => None,
    };
    Ok(())
}
