//! The general way to keep every value of a group: in order, and on disk if they outgrow memory.

use crate::aggregate::buffer::GroupBuffer;
use crate::aggregate::column::{Settings, Written};
use crate::aggregate::partial::WordWriter;
use crate::error::Result;

/// Byte strings, each with a number of occurrences. Its state is a count and an item, for each item.
#[derive(Default)]
pub struct Bag {
    /// A record's value is its count; empty for one.
    buffer: GroupBuffer,
    pub total: u64,
    /// Once a state is being written: the items that it still lacks, the next one last.
    unwritten: Vec<(Vec<u8>, u64)>,
}

impl Bag {
    pub fn heap_size(&self) -> usize {
        size_of::<Self>() + self.buffer.heap_size()
    }

    #[inline]
    pub fn add(
        &mut self,
        count: u64,
        settings: &Settings,
        write_item: impl FnOnce(&mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        self.total = self.total.saturating_add(count);
        self.buffer.push(write_item, &count.to_le_bytes()[..if count == 1 { 0 } else { 8 }], settings.overflow.as_ref())
    }

    /// Empties the bag into `visit`: each distinct item in byte order, with its count.
    pub fn drain(&mut self, mut visit: impl FnMut(&[u8], u64)) -> Result<()> {
        let mut item = Vec::new();
        let mut count = 0u64;
        self.buffer.read(|record| {
            if count == 0 || record.key != item {
                if count > 0 {
                    visit(&item, std::mem::take(&mut count));
                }
                record.key.clone_into(&mut item);
            }
            count = count.saturating_add(record.value.try_into().map_or(1, u64::from_le_bytes));
            Ok(())
        })?;
        if count > 0 {
            visit(&item, count);
        }
        self.buffer.clear();
        self.total = 0;
        Ok(())
    }

    pub fn write_state(
        &mut self,
        out: &mut WordWriter,
        write_item: impl Fn(&mut WordWriter, &[u8]),
    ) -> Result<Written> {
        let mut unwritten = std::mem::take(&mut self.unwritten);
        let mut write = |item: &[u8], count| {
            let fits = out.has_room();
            if fits {
                out.count(count);
                write_item(out, item);
            }
            fits
        };
        if unwritten.is_empty() {
            self.drain(|item, count| unwritten.extend((!write(item, count)).then(|| (item.to_vec(), count))))?;
            unwritten.reverse();
        }
        while unwritten.pop_if(|(item, count)| write(item, *count)).is_some() {}
        self.unwritten = unwritten;
        Ok(if self.unwritten.is_empty() { Written::All } else { Written::Part })
    }
}
