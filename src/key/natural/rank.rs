//! A word for each cell that tells roughly where it comes, so that most rows can be ruled out without their codes.

use super::{ColumnOrder, Direction, Ties, encode_number, may_be_missing};
use crate::decimal::{Decimal, Uniform, is_missing};
use crate::os::simd::{first_16, widest};
use crate::record::columns::Cells;

/// The start of a text by which others are placed, so that what they share with it takes no room in their ranks.
#[derive(Default)]
pub struct Landmark(Option<u128>);

impl Landmark {
    /// The distance of `text` from here, as a float of 62 bits that never falls as the text rises.
    #[inline(always)]
    fn place_of(&mut self, text: &[u8]) -> u64 {
        let start = u128::from_be_bytes(first_16(text));
        let landmark = *self.0.get_or_insert(start);
        let distance = start.abs_diff(landmark);
        let zeros = distance.leading_zeros();
        let float = u64::from(128 - zeros) << 53 | (distance.unbounded_shl(zeros) >> 75) as u64;
        if start < landmark { (1 << 61) - float } else { (1 << 61) + float }
    }
}

impl ColumnOrder {
    /// For a [natural](Self::is_natural) order: a number for each cell, which is less only for a cell that comes first.
    /// It is zero, and says nothing, where the cell's place is not known.
    /// Ranks compare only under the same `landmark`, which the first text sets.
    pub fn ranks(&self, cells: Cells, rows: usize, landmark: &mut Landmark) -> Vec<u64> {
        const OF_MISSING: u64 = u64::MAX;
        let flip = if self.direction == Direction::Descending { u64::MAX >> 1 } else { 0 };
        let of_number = |number: f64| {
            // Adding zero makes one of the two zeros.
            let bits = (number + 0.0).to_bits();
            (bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)) >> 2 ^ flip
        };
        if let Some(Uniform { units, scale }) = cells.uniform(rows)
            && let Some(ranks) = widest(
                #[inline(always)]
                |_| Some(scale.floats(&units)?.map(of_number).collect()),
            )
        {
            return ranks;
        }
        if let Some(numbers) = cells.numbers(rows) {
            return numbers.iter().map(|number| number.to_f64().map_or(OF_MISSING, of_number)).collect();
        }
        let mut code = Vec::new();
        let rank = |cell: &&[u8]| match () {
            () if may_be_missing(cell) && is_missing(cell) => OF_MISSING,
            () if encode_number(cell, Ties::ByValue, &mut code) => {
                Decimal::parse(cell).map_or(0, |it| of_number(it.to_f64()))
            }
            () => (1 << 62 | landmark.place_of(cell)) ^ flip,
        };
        cells.texts(rows, &mut Vec::new()).iter().map(rank).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::tests::CELL;
    use super::*;
    use crate::key::gnu::Scrutiny;

    proptest! {
        #[test]
        fn a_better_rank_comes_first(
            batches in prop::collection::vec(prop::collection::vec(prop_oneof![CELL, "x{0,15}[wxy]{1,9}", "-?[0-9]{1,19}\\.[0-9]{0,3}"], 1..3), 12),
            reversed: bool,
        ) {
            let order = ColumnOrder::new(if reversed { "r" } else { "" }, Ties::ByValue, Scrutiny::Order).unwrap();
            let (mut ranked, landmark) = (Vec::new(), &mut Landmark::default());
            for batch in &batches {
                let cells: Vec<_> = batch.iter().map(String::as_bytes).collect();
                for (cell, rank) in cells.iter().zip(order.ranks(Cells::Texts(&cells), cells.len(), landmark)) {
                    let mut code = Vec::new();
                    order.encode(cell, &mut code).unwrap();
                    ranked.push((rank, code));
                }
            }
            for (a, b) in itertools::iproduct!(&ranked, &ranked) {
                prop_assert!(a.0 >= b.0 || a.1 < b.1, "{:?} {:?}", a, b);
            }
        }
    }
}
