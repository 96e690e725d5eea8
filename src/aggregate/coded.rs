//! Remembers the group for each combination of dictionary codes, so that coded keys are seldom looked up.

use itertools::Itertools;

use crate::record::columns::{Cells, Dictionary, joined};
use crate::record::key_table::{ABSENT, KeyTable};

/// More combinations than this would take longer to forget than they save.
const MOST_COMBINATIONS: usize = 1 << 18;

#[derive(Default)]
pub struct CodedKeys {
    dictionaries: Vec<u64>,
    groups: Vec<u32>,
}

impl CodedKeys {
    /// Gives each row the number that its key has in `table`. Returns `None` if the keys are not coded, or too many.
    pub fn number(&mut self, keys: &[Cells], table: &mut KeyTable, groups: &mut [u32]) -> Option<()> {
        let coded = |cells| if let &Cells::Coded(codes, dictionary) = cells { Some((codes, dictionary)) } else { None };
        let columns: Vec<(&[u32], &Dictionary)> = keys.iter().map(coded).collect::<Option<_>>()?;
        let combinations = columns.iter().try_fold(1usize, |product, (_, it)| product.checked_mul(it.codes()));
        let combinations = combinations.filter(|&count| count <= MOST_COMBINATIONS)?;
        let ids = columns.iter().map(|(_, dictionary)| dictionary.id()).collect_vec();
        if ids != self.dictionaries || self.groups.is_empty() {
            self.dictionaries = ids;
            self.groups.clear();
            self.groups.resize(combinations, ABSENT);
        }

        let mut places = vec![0; groups.len()];
        for (codes, dictionary) in &columns {
            let count = dictionary.codes() as u32;
            places.iter_mut().zip(*codes).for_each(|(place, code)| *place = *place * count + code);
        }
        groups.iter_mut().zip(&places).for_each(|(group, &place)| *group = self.groups[place as usize]);
        if !groups.contains(&ABSENT) {
            return Some(());
        }

        let mut new_rows = vec![0; groups.len()];
        let mut count = 0;
        for (row, &group) in groups.iter().enumerate() {
            new_rows[count] = row;
            count += usize::from(group == ABSENT);
        }
        new_rows.truncate(count);
        let codes = columns.iter().map(|(codes, _)| new_rows.iter().map(|&row| codes[row]).collect_vec()).collect_vec();
        let cells = codes.iter().zip(&columns).map(|(codes, (_, it))| Cells::Coded(codes, it)).collect_vec();
        let mut found = vec![0; count];
        table.number(&joined(&cells, count, &mut Vec::new()), &mut found);
        for (row, group) in new_rows.into_iter().zip(found) {
            groups[row] = group;
            self.groups[places[row] as usize] = group;
        }
        Some(())
    }
}
