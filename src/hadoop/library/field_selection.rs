//! `FieldSelectionMapReduce`, with a literal separator.

use std::ops::{Range, RangeInclusive};

use bstr::ByteSlice;
use nom::Parser;
use nom::character::complete::{char, u16 as field};
use nom::combinator::{all_consuming, opt};
use nom::sequence::preceded;

use super::{Emitter, Instance, Property, Role};
use crate::error::{Error, Result, quoted};
use crate::format::{RecordTypes, WritableType};
use crate::record::Record;

#[derive(Clone)]
pub struct FieldSelection {
    role: Role,
    separator: Vec<u8>,
    /// A line's offset is not one of its fields.
    ignores_key: bool,
    /// For the key and for the value.
    choices: [Choice; 2],
    line: Vec<u8>,
    fields: Vec<Range<usize>>,
    chosen: [Vec<u8>; 2],
}

#[derive(Clone, Default)]
struct Choice {
    ranges: Vec<RangeInclusive<usize>>,
    rest_from: Option<usize>,
}

impl Choice {
    fn parse(list: &str) -> Option<Self> {
        let mut choice = Self::default();
        for item in list.split(',').filter(|item| !item.is_empty()) {
            let parsed: nom::IResult<_, _> =
                all_consuming((opt(field), opt(preceded(char('-'), opt(field))))).parse(item);
            let (first, last) = parsed.ok()?.1;
            let first = first.unwrap_or(0);
            match last.unwrap_or(Some(first)) {
                Some(last) if last < first => {}
                Some(last) => choice.ranges.push(first.into()..=last.into()),
                None => choice.rest_from = Some(first.into()),
            }
        }
        Some(choice)
    }

    fn is_empty(&self) -> bool {
        self.ranges.is_empty() && self.rest_from.is_none()
    }
}

impl FieldSelection {
    pub fn new(role: Role, property: Property, input: RecordTypes) -> Result<Self> {
        let name = format!("mapreduce.fieldsel.{}.output.key.value.fields.spec", role.stream_side().name());
        let spec = property(&name).unwrap_or_else(|| "0-:".to_owned());
        let mut lists = spec.split(':');
        let mut choice = || {
            Choice::parse(lists.next().unwrap_or("")).ok_or_else(|| {
                let form = "KEYS:VALUES with fields from 0 to 65535, such as 3,0-1:4-";
                Error::Failed(format!("{name}: {} is not of the form {form}", quoted(spec.as_bytes())))
            })
        };
        let mut choices = [Choice { rest_from: None, ..choice()? }, choice()?];
        if role == Role::Mapper && choices[0].is_empty() {
            choices.swap(0, 1);
        }
        let separator = property("mapreduce.fieldsel.data.field.separator").filter(|text| !text.is_empty());
        Ok(Self {
            role,
            separator: separator.map_or_else(|| b"\t".to_vec(), String::into_bytes),
            ignores_key: role == Role::Mapper && input == RecordTypes::LINES,
            choices,
            line: Vec::new(),
            fields: Vec::new(),
            chosen: Default::default(),
        })
    }

    pub fn gives(&self) -> RecordTypes {
        let kind = |choice: &Choice| {
            if self.role != Role::Mapper && choice.is_empty() { WritableType::Null } else { WritableType::Text }
        };
        RecordTypes { key: kind(&self.choices[0]), value: kind(&self.choices[1]) }
    }
}

impl Instance for FieldSelection {
    fn take(&mut self, record: Record, out: &mut Emitter) -> Result<()> {
        if self.gives() == RecordTypes::both(WritableType::Null) {
            return Ok(());
        }
        let Self { separator, line, fields, .. } = self;
        line.clear();
        if !self.ignores_key {
            line.extend_from_slice(record.key);
            line.extend_from_slice(separator);
        }
        line.extend_from_slice(record.value);

        fields.clear();
        let mut start = 0;
        for end in line.find_iter(separator).chain([line.len()]) {
            fields.push(start..end);
            start = end + separator.len();
        }
        while fields.pop_if(|field| field.start == field.end).is_some() {}

        for (choice, chosen) in self.choices.iter().zip(&mut self.chosen) {
            chosen.clear();
            let rest = choice.rest_from.unwrap_or(fields.len())..fields.len();
            for index in choice.ranges.iter().cloned().flatten().chain(rest) {
                chosen.extend_from_slice(&line[fields.get(index).cloned().unwrap_or_default()]);
                chosen.extend_from_slice(separator);
            }
            chosen.truncate(chosen.len().saturating_sub(separator.len()));
        }
        out.emit(&self.chosen[0], &self.chosen[1])
    }
}
