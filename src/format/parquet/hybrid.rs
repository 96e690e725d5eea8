//! The encoding of levels and dictionary codes: runs of one number, and runs of numbers packed in bits.

use std::ops::Range;

use itertools::Itertools;

use super::fault::{Decoded, cut_short, damaged};
use crate::os::simd::widest;

/// A page is followed by this many spare bytes, so that any eight packed numbers can be loaded as whole words.
pub const PADDING: usize = 40;

/// A position in such runs. Each call is given the padded page that they are in.
#[derive(Clone, Debug, Default)]
pub struct Hybrid {
    /// The bytes of the runs after the current one.
    rest: Range<usize>,
    width: usize,
    run: Run,
    /// How many numbers the current run still has.
    left: usize,
}

#[derive(Clone, Copy, Debug)]
enum Run {
    Repeated(u32),
    Packed { bit: usize },
}

impl Default for Run {
    fn default() -> Self {
        Self::Repeated(0)
    }
}

/// Takes an unsigned LEB128 number off `bytes`.
pub fn varint(bytes: &mut &[u8]) -> Decoded<usize> {
    let length = bytes.iter().take(10).position(|&byte| byte < 0x80).ok_or_else(cut_short)? + 1;
    let number = bytes[..length].iter().rfold(0, |number, &byte| number << 7 | usize::from(byte & 0x7f));
    *bytes = &bytes[length..];
    Ok(number)
}

/// Appends `numbers`, each of `width` bits, as one run.
pub fn write_run(numbers: &[u32], width: u32, out: &mut Vec<u8>) {
    let repeated = numbers.iter().all_equal_value().ok();
    let mut header = if repeated.is_some() { numbers.len() << 1 } else { numbers.len().div_ceil(8) << 1 | 1 };
    while header >= 0x80 {
        out.push(header as u8 | 0x80);
        header >>= 7;
    }
    out.push(header as u8);
    if let Some(number) = repeated {
        return out.extend(&number.to_le_bytes()[..width.div_ceil(8) as usize]);
    }
    let end = out.len() + numbers.len().div_ceil(8) * width as usize;
    let (mut pending, mut bits) = (0, 0);
    for &number in numbers {
        (pending, bits) = (pending | u64::from(number) << bits, bits + width);
        if bits >= 32 {
            out.extend((pending as u32).to_le_bytes());
            (pending, bits) = (pending >> 32, bits - 32);
        }
    }
    out.extend(pending.to_le_bytes());
    out.resize(end, 0);
}

impl Hybrid {
    pub fn new(bytes: Range<usize>, width: usize) -> Decoded<Self> {
        match width {
            0 => Ok(Self::zeros()),
            1..=32 => Ok(Self { rest: bytes, width, ..Self::default() }),
            _ => Err(damaged("a code has more than 32 bits")),
        }
    }

    pub fn zeros() -> Self {
        Self { left: usize::MAX, ..Self::default() }
    }

    /// Passes over the next `count` numbers if they are one run of `number`.
    #[inline]
    pub fn skip_run_of(&mut self, page: &[u8], number: u32, count: usize) -> Decoded<bool> {
        self.fill(page)?;
        let is_run = self.left >= count && matches!(self.run, Run::Repeated(repeated) if repeated == number);
        self.left -= if is_run { count } else { 0 };
        Ok(is_run)
    }

    pub fn read(&mut self, page: &[u8], mut out: &mut [u32]) -> Decoded<()> {
        while !out.is_empty() {
            let (run, count) = self.advance(page, out.len())?;
            let (now, later) = out.split_at_mut(count);
            match run {
                Run::Repeated(number) => now.fill(number),
                Run::Packed { bit } => unpack(page, bit, self.width, now),
            }
            out = later;
        }
        Ok(())
    }

    pub fn skip(&mut self, page: &[u8], mut count: usize) -> Decoded<()> {
        while count > 0 {
            count -= self.advance(page, count)?.1;
        }
        Ok(())
    }

    /// Passes over the next `count` numbers, and tells how many of them are `wanted`.
    pub fn count(&mut self, page: &[u8], mut count: usize, wanted: u32) -> Decoded<usize> {
        let (mut found, mut numbers) = (0, [0; 256]);
        while count > 0 {
            let numbers = &mut numbers[..count.min(256)];
            if self.skip_run_of(page, wanted, numbers.len())? {
                found += numbers.len();
            } else {
                self.read(page, numbers)?;
                found += numbers.iter().filter(|&&number| number == wanted).count();
            }
            count -= numbers.len();
        }
        Ok(found)
    }

    /// Takes up to `most` numbers of one run.
    #[inline]
    fn advance(&mut self, page: &[u8], most: usize) -> Decoded<(Run, usize)> {
        self.fill(page)?;
        let (run, count) = (self.run, self.left.min(most));
        self.left -= count;
        if let Run::Packed { bit } = &mut self.run {
            *bit += count * self.width;
        }
        Ok((run, count))
    }

    #[inline]
    fn fill(&mut self, page: &[u8]) -> Decoded<()> {
        while self.left == 0 {
            let mut bytes = &page[self.rest.clone()];
            let header = varint(&mut bytes)?;
            let start = self.rest.end - bytes.len();
            if header & 1 == 1 {
                // Some writers leave out the padding of the last group.
                let length = (header >> 1).saturating_mul(self.width).min(bytes.len());
                (self.run, self.left) = (Run::Packed { bit: start * 8 }, length * 8 / self.width);
                self.rest.start = start + length;
            } else {
                let number = bytes.get(..self.width.div_ceil(8)).ok_or_else(cut_short)?;
                self.run = Run::Repeated(number.iter().rfold(0, |number, &byte| number << 8 | u32::from(byte)));
                self.left = header >> 1;
                self.rest.start = start + number.len();
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn number_at(bytes: &[u8], bit: usize, width: usize) -> u32 {
    let word = bytes[bit / 8..].first_chunk().copied().map_or(0, u64::from_le_bytes);
    (word >> (bit % 8) & ((1 << width) - 1)) as u32
}

fn unpack(page: &[u8], bit: usize, width: usize, out: &mut [u32]) {
    let one_by_one = |bit: usize, out: &mut [u32]| {
        out.iter_mut().enumerate().for_each(|(index, number)| *number = number_at(page, bit + index * width, width));
    };
    let unaligned = (0..out.len()).position(|index| (bit + index * width).is_multiple_of(8)).unwrap_or(out.len());
    let (head, body) = out.split_at_mut(unaligned);
    let (groups, tail) = body.as_chunks_mut::<8>();
    one_by_one(bit, head);
    let bit = bit + head.len() * width;
    macro_rules! by_width {
        ($($known:literal)*) => {
            match width {
                ..=8 => unpack_narrow_groups(&page[bit / 8..], width, groups),
                $($known => unpack_groups::<$known>(&page[bit / 8..], groups),)*
                _ => one_by_one(bit, groups.as_flattened_mut()),
            }
        };
    }
    by_width!(9 10 11 12 13 14 15 16 17 18);
    one_by_one(bit + groups.len() * 8 * width, tail);
}

/// Four numbers fit in half a word, so a vector takes a whole group out of two halves.
fn unpack_narrow_groups(bytes: &[u8], width: usize, groups: &mut [[u32; 8]]) {
    widest(
        #[inline(always)]
        move |_| {
            let shifts: [u32; 8] = std::array::from_fn(|place| (place % 4 * width) as u32);
            for (index, group) in groups.iter_mut().enumerate() {
                let word = u64::from_le_bytes(*bytes[index * width..].first_chunk().expect("a page is padded"));
                let halves = [word as u32, (word >> (4 * width)) as u32];
                *group = std::array::from_fn(|place| halves[place / 4] >> shifts[place] & ((1 << width) - 1));
            }
        },
    );
}

/// With the width known, each number takes one load, one shift and one mask.
fn unpack_groups<const WIDTH: usize>(bytes: &[u8], groups: &mut [[u32; 8]]) {
    for (index, group) in groups.iter_mut().enumerate() {
        let window = &bytes[index * WIDTH..][..PADDING];
        *group = std::array::from_fn(|place| number_at(window, place * WIDTH, WIDTH));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_written_run_reads_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for (width, count, is_repeated) in itertools::iproduct!(1..=32, [1, 7, 8, 9, 700], [false, true]) {
            let mut numbers: Vec<_> = (0..count).map(|_| random.u32(..) >> (32 - width)).collect();
            if is_repeated {
                numbers = numbers[..1].repeat(count);
            }
            let (mut page, mut read) = (Vec::new(), vec![0; count]);
            write_run(&numbers, width, &mut page);
            let mut runs = Hybrid::new(0..page.len(), width as usize).unwrap();
            page.extend([0; PADDING]);
            runs.read(&page, &mut read).unwrap();
            assert_eq!(read, numbers);
        }
    }

    #[test]
    fn packed_numbers_of_every_width_are_read_from_any_place() {
        let mut random = fastrand::Rng::with_seed(1);
        for (width, skipped) in itertools::iproduct!(1..=32, 0..9) {
            let numbers: Vec<_> = (0..40).map(|_| random.u32(..) >> (32 - width)).collect();
            let mut page = vec![0; 1 + 5 * width + PADDING];
            page[0] = 5 << 1 | 1;
            for bit in 0..40 * width {
                page[1 + bit / 8] |= ((numbers[bit / width] >> (bit % width) & 1) as u8) << (bit % 8);
            }
            let (mut runs, mut read) = (Hybrid::new(0..1 + 5 * width, width).unwrap(), vec![0; 40 - skipped]);
            runs.skip(&page, skipped).unwrap();
            runs.read(&page, &mut read).unwrap();
            assert_eq!(read, numbers[skipped..]);
            assert!(runs.skip(&page, 1).is_err());
        }
    }
}
