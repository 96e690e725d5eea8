//! What `mr-run` forgives, Hadoop does not, and a submission cannot repair.

use std::sync::Arc;

use itertools::Itertools;

use crate::error::{About, Result};
use crate::io::codec::Codec;
use crate::io::content::Content;
use crate::io::file::InputFile;
use crate::io::input::Input;
use crate::io::peek::Peek;
use crate::job::plan::{Difference, LocalPlan};
use crate::record::blocks::ReadOptions;
use crate::record::decode::{self, Decoding};
use crate::record::scan::LineEnd;
use crate::record::{Context, Records};

/// Each obstacle comes with its remedy. `mapped` is the mapper's output for `files`, with its blank lines.
pub fn find<'a>(
    plan: &LocalPlan,
    files: impl Iterator<Item = &'a Arc<InputFile>>,
    mapped: &Records,
) -> Result<Vec<String>> {
    let refusals = plan.differences.iter().filter_map(|difference| match difference {
        Difference::Refused(reason) => Some(reason.clone()),
        Difference::Repaired(..) => None,
    });
    let mut obstacles = refusals.collect_vec();

    // Only for our own mapper is the input read otherwise than by Hadoop's rules.
    let has_own_mapper = plan.input.decoding != Decoding::Hadoop;
    let has_blank_line = mapped.iter().any(|record| record.key.is_empty() && record.value.is_empty());
    if plan.steps.skips_blank_lines && !has_own_mapper && has_blank_line {
        obstacles.push(
            "the mapper writes blank lines, which Hadoop would pass on as empty keys; leave them out, as `grep .` does"
                .to_owned(),
        );
    }
    for file in files {
        let misreading = match wrong_suffix(file) {
            None if has_own_mapper => wrong_lines(plan, file)?,
            found => found,
        };
        if let Some(misreading) = misreading {
            obstacles.push(format!("{} {misreading}", file.name().display()));
            break;
        }
    }
    Ok(obstacles)
}

/// Hadoop knows a codec only by its exact suffix.
fn wrong_suffix(file: &InputFile) -> Option<String> {
    let name = file.path.as_os_str().as_encoded_bytes();
    let assumed = Codec::ALL.into_iter().find(|codec| name.ends_with(codec.suffix().as_bytes()));
    match (file.content, assumed) {
        (Content::Compressed(Codec::Xz), _) => {
            Some("is compressed by xz, which Hadoop reads only with a plug-in; use another codec".to_owned())
        }
        (Content::Compressed(codec), _) if assumed != Some(codec) => Some(format!(
            "is compressed by {}, but Hadoop goes by the suffix and would misread it; give it the suffix {}",
            codec.name(),
            codec.suffix()
        )),
        (Content::Text, Some(codec)) if file.length > 0 => {
            Some(format!("is not compressed, but Hadoop goes by the suffix; rename it without {}", codec.suffix()))
        }
        _ => None,
    }
}

/// A submission has Hadoop end the lines for our mapper at every LF byte, and nowhere else.
fn wrong_lines(plan: &LocalPlan, file: &Arc<InputFile>) -> Result<Option<String>> {
    if !plan.input.keeps_cr {
        return Ok(None);
    }
    let (context, name) = (Context::default(), file.name().display());
    let mut start = Peek::new(Input::Whole(file.clone()).open(&context).about(&name)?);
    if decode::encoding_of(&mut start, plan.input.decoding).is_some_and(|(encoding, _)| !encoding.is_ascii_compatible())
    {
        let remedy = "convert it with `iconv -f utf-16 -t utf-8`";
        return Ok(Some(format!("is UTF-16, whose lines Hadoop cuts in the wrong places; {remedy}")));
    }
    let options = ReadOptions { line_end: LineEnd::Newline, ..ReadOptions::default() };
    let text = decode::open(Input::Whole(file.clone()), &options, &context).about(&name)?;
    Ok(text.ends_in_cr.then(|| "has CR line ends; add -D textinputformat.record.delimiter=$'\\r'".to_owned()))
}
