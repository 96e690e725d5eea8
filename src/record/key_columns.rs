//! Numbers the keys of a batch of columns. Codes and small whole numbers lead straight to a key's number.

use std::borrow::Cow;

use itertools::Itertools;

use super::columns::{Cells, OwnedCells, decoded, joined, rows_where};
use super::key_table::{ABSENT, KeyTable};
use crate::decimal::{Scale, Uniform};
use crate::os::simd::are_below;

/// More combinations than this would take longer to forget than they save.
const MOST_COMBINATIONS: usize = 1 << 20;
/// Texts are read as numbers while they make no more combinations than this, and so many again for each key so far.
const COMBINATIONS_OF_TEXTS: [usize; 2] = [1 << 14, 8];

/// Goes with one [`KeyTable`], and remembers the number that it has given to each combination of codes.
#[derive(Default)]
pub struct KeyColumns {
    codings: Vec<Coding>,
    numbers: Vec<u32>,
    /// The combinations that the last batch would have needed, if they were too many.
    refused: usize,
    /// Where keys are put together.
    bytes: Vec<u8>,
}

/// What the codes of one column stand for.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Coding {
    /// Without one, a code is a whole number itself.
    dictionary: Option<u64>,
    codes: usize,
}

impl Coding {
    /// A column of numbers keeps its `last` coding while they fit.
    fn of(cells: Cells, last: Option<&Self>) -> Option<Self> {
        let bits = match cells {
            Cells::Coded(_, it) => return Some(Self { dictionary: Some(it.id()), codes: it.codes() }),
            Cells::Numbers(all) => all.iter().fold(0, |bits, it| bits | it.units as u64 | u64::from(it.scale) << 32),
            Cells::Uniform(units, Scale::Exactly(0)) => units.iter().fold(0, |bits, &units| bits | units as u64),
            Cells::Uniform(..) | Cells::Constant(_) | Cells::Texts(_) => return None,
        };
        let needed = (u32::try_from(bits).ok()? as usize + 1).next_power_of_two();
        let had = last.filter(|last| last.dictionary.is_none()).map_or(0, |last| last.codes);
        Some(Self { dictionary: None, codes: needed.max(had) })
    }
}

/// The same `keys` with numbers in place of texts, if all texts are whole numbers.
fn as_numbers<'k>(keys: &[Cells<'k>]) -> Option<Vec<OwnedCells<'k>>> {
    let convert = |&cells| match cells {
        Cells::Texts(texts) => Uniform::of_texts(texts).map(|it| OwnedCells::Uniform(it.units, it.scale)),
        _ => Some(OwnedCells::Borrowed(cells)),
    };
    // A look at the first row spares reading one column in vain where a later one has no codes.
    let may_be_coded = |cells: &Cells| match cells {
        Cells::Texts([first, ..]) => first.iter().all(u8::is_ascii_digit),
        _ => !matches!(cells, Cells::Constant(_)),
    };
    keys.iter().all(may_be_coded).then(|| keys.iter().map(convert).collect())?
}

impl KeyColumns {
    /// Gives each row the number that its key has in `table`.
    pub fn number(&mut self, keys: &[Cells], rows: usize, table: &mut KeyTable) -> Vec<u32> {
        let places = match keys.iter().any(|cells| matches!(cells, Cells::Texts(_))) {
            true => self.places_of_texts(keys, rows, table.len()).map(Cow::Owned),
            false => self.places(keys, rows, MOST_COMBINATIONS),
        };
        let Some(places) = places else { return self.look_up(keys, rows, table) };
        let mut numbers = decoded(&places, &self.numbers);
        if !are_below(&numbers, ABSENT) {
            let new_rows = rows_where(numbers.iter().map(|&number| number == ABSENT));
            let keys = keys.iter().map(|cells| cells.picked(&new_rows)).collect_vec();
            let found = self.look_up(&keys.iter().map(OwnedCells::cells).collect_vec(), new_rows.len(), table);
            for (row, number) in new_rows.into_iter().zip(found) {
                numbers[row] = number;
                self.numbers[places[row] as usize] = number;
            }
        }
        numbers
    }

    fn look_up(&mut self, keys: &[Cells], rows: usize, table: &mut KeyTable) -> Vec<u32> {
        let mut numbers = vec![0; rows];
        table.number(&joined(keys, rows, &mut self.bytes), &mut numbers);
        numbers
    }

    /// The same as [`places`](Self::places) for keys with texts, while the table has so many `groups`.
    fn places_of_texts(&mut self, keys: &[Cells], rows: usize, groups: usize) -> Option<Vec<u32>> {
        let [at_first, for_each] = COMBINATIONS_OF_TEXTS;
        let most = MOST_COMBINATIONS.min(at_first + for_each * groups);
        let numbers = (self.refused <= most).then(|| as_numbers(keys))??;
        self.places(&numbers.iter().map(OwnedCells::cells).collect_vec(), rows, most).map(Cow::into_owned)
    }

    /// The place of each row's combination in `numbers`, if the keys are coded and not too many.
    fn places<'k>(&mut self, keys: &[Cells<'k>], rows: usize, most: usize) -> Option<Cow<'k, [u32]>> {
        let coding = |(index, &cells)| Coding::of(cells, self.codings.get(index));
        let codings: Vec<_> = keys.iter().enumerate().map(coding).collect::<Option<_>>()?;
        let combinations = codings.iter().fold(1usize, |product, coding| product.saturating_mul(coding.codes));
        if combinations > most {
            self.refused = combinations;
            return None;
        }
        if codings != self.codings || self.numbers.is_empty() {
            // Forgetting many combinations for each short-lived dictionary would cost more than the look-ups.
            if combinations > MOST_COMBINATIONS / 4 && codings.iter().any(|coding| coding.dictionary.is_some()) {
                return None;
            }
            self.codings = codings;
            self.numbers.clear();
            self.numbers.resize(combinations, ABSENT);
        }
        match *keys {
            [Cells::Coded(codes, _)] => return Some(codes.into()),
            [Cells::Uniform(units, _)] => return Some(units.iter().map(|&units| units as u32).collect()),
            _ => {}
        }
        let mut places = vec![0; rows];
        for (cells, coding) in keys.iter().zip(&self.codings) {
            let add = |(place, code): (&mut u32, u32)| *place = *place * coding.codes as u32 + code;
            match *cells {
                Cells::Coded(codes, _) => places.iter_mut().zip(codes.iter().copied()).for_each(add),
                Cells::Numbers(numbers) => {
                    places.iter_mut().zip(numbers.iter().map(|it| it.units as u32)).for_each(add)
                }
                Cells::Uniform(units, _) => places.iter_mut().zip(units.iter().map(|&it| it as u32)).for_each(add),
                Cells::Constant(_) | Cells::Texts(_) => return None,
            }
        }
        Some(places.into())
    }
}
