//! `first`, `last` and `list`, which follow the order of the input.

use super::allocated;
use crate::aggregate::column::{Accumulator, Settings, Written};
use crate::aggregate::operation::Function;
use crate::aggregate::partial::{WordWriter, Words};
use crate::aggregate::values::Values;
use crate::error::Result;

/// The first or the last value; empty until there is one.
#[derive(Default)]
pub struct End(Vec<u8>);

impl End {
    fn offer(&mut self, text: &[u8], settings: &Settings) {
        if !text.is_empty() && (self.0.is_empty() || settings.operation.function == Function::Last) {
            text.clone_into(&mut self.0);
        }
    }
}

impl Accumulator for End {
    #[inline]
    fn add(&mut self, values: &Values, index: usize, settings: &Settings) -> Result<()> {
        self.offer(values.texts[index], settings);
        Ok(())
    }

    fn merge(&mut self, state: &mut Words, settings: &Settings) -> Result<()> {
        let mut text = Vec::new();
        state.text(&mut text).map(|()| self.offer(&text, settings))
    }

    fn write_state(&mut self, out: &mut WordWriter) -> Result<Written> {
        out.text(&std::mem::take(&mut self.0));
        Ok(Written::All)
    }

    fn finish(&mut self, out: &mut Vec<u8>, _: &Settings) -> Result<()> {
        out.append(&mut self.0);
        Ok(())
    }

    fn heap_size(&self) -> usize {
        allocated(&self.0)
    }
}

/// The values, kept apart until the end so that a state does not depend on `--list-sep`.
#[derive(Default)]
pub struct List {
    /// Each value's `u32` length and bytes.
    values: Vec<u8>,
    /// How much of that has gone into states.
    written: usize,
}

impl List {
    fn push(&mut self, text: &[u8]) {
        if !text.is_empty() {
            self.values.extend_from_slice(&(text.len() as u32).to_le_bytes());
            self.values.extend_from_slice(text);
        }
    }

    fn pop_front(&mut self) -> Option<&[u8]> {
        let (length, rest) = self.values[self.written..].split_first_chunk()?;
        let text = &rest[..u32::from_le_bytes(*length) as usize];
        self.written += 4 + text.len();
        Some(text)
    }
}

impl Accumulator for List {
    #[inline]
    fn add(&mut self, values: &Values, index: usize, _: &Settings) -> Result<()> {
        self.push(values.texts[index]);
        Ok(())
    }

    fn merge(&mut self, state: &mut Words, _: &Settings) -> Result<()> {
        let mut text = Vec::new();
        while !state.is_empty() {
            state.text(&mut text)?;
            self.push(&text);
            text.clear();
        }
        Ok(())
    }

    fn write_state(&mut self, out: &mut WordWriter) -> Result<Written> {
        while out.has_room()
            && let Some(text) = self.pop_front()
        {
            out.text(text);
        }
        Ok(if self.written < self.values.len() { Written::Part } else { Written::All })
    }

    fn finish(&mut self, out: &mut Vec<u8>, settings: &Settings) -> Result<()> {
        let mut list = std::mem::take(self);
        let mut separator = &b""[..];
        while let Some(text) = list.pop_front() {
            out.extend_from_slice(std::mem::replace(&mut separator, settings.list_separator));
            out.extend_from_slice(text);
        }
        Ok(())
    }

    fn heap_size(&self) -> usize {
        allocated(&self.values)
    }
}
