//! Notices a last row that totals the rows above it, and so would double every sum.
//!
//! A file costs nothing until its last row turns out to be labelled as a total; it is then read again. A pipe
//! cannot be, so its columns are added up as they pass.

use std::path::PathBuf;
use std::sync::Mutex;

use bstr::ByteSlice;
use itertools::Itertools;

use super::Cells;
use crate::decimal::{Decimal, Plain};
use crate::error::{Error, Result, quoted};
use crate::io::input::Input;
use crate::map::{Binding, Pass, Start};
use crate::os::lock;
use crate::record::blocks::Text;
use crate::record::{Context, Discard, drain};

const LABELS: [&str; 16] = [
    "total",
    "totals",
    "subtotal",
    "sum",
    "all",
    "overall",
    "summe",
    "gesamt",
    "gesamtergebnis",
    "insgesamt",
    "totaal",
    "totale",
    "totalt",
    "summa",
    "合計",
    "合计",
];

/// Past this many bytes of a pipe, only the columns of the values are added up, as the others would slow it down.
const ALL_COLUMNS_BYTES: u64 = 1 << 20;

/// What is known of one input's sums. Its texts are cut side by side, and whichever ends last draws the conclusion.
pub struct TotalsCheck {
    /// Where the input can be read again, in which case nothing is added up before there is a reason.
    file: Option<PathBuf>,
    width: usize,
    value_columns: Vec<usize>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// The texts that have been read but not yet entered.
    open_texts: usize,
    has_ended: bool,
    sums: Sums,
    /// The offset of the last text with a row, and that row if it is labelled as a total.
    last: Option<(u64, Option<LastRow>)>,
}

/// Each column that is added up, with its sum.
pub type Sums = Vec<(usize, Decimal)>;

/// The last row of a text.
pub struct LastRow {
    pub line: Vec<u8>,
    pub cells: Cells,
}

impl LastRow {
    pub fn is_labelled_total(&self) -> bool {
        let has_label = |cell: &Vec<u8>| {
            let cell = cell.to_str_lossy().to_lowercase();
            cell.split(|letter: char| !letter.is_alphanumeric() && letter != '_').any(|word| LABELS.contains(&word))
        };
        self.cells.iter().any(has_label)
    }
}

impl TotalsCheck {
    /// `None` for a piece from the middle of a file, which has neither all the rows nor the duty to judge them.
    pub fn new(pass: &Pass, text: &Text, binding: &Binding, width: usize) -> Option<Self> {
        let file = text.origin.path.as_deref().or(pass.file).filter(|path| !pass.is_totals_pass && path.is_file());
        let value_columns =
            binding.selection.value_fields.iter().map(|&field| binding.columns[field]).unique().collect();
        let totals_check = Self { file: file.map(Into::into), width, value_columns, progress: Mutex::default() };
        (pass.start == Start::Top).then_some(totals_check)
    }

    /// Notes that `text`, the input's next, will be entered.
    pub fn expect(&self, text: &Text) {
        let mut progress = lock(&self.progress);
        progress.open_texts += 1;
        progress.has_ended = text.ends_input;
    }

    /// A zero for each column that is to be added up in `text`.
    pub fn blank_sums(&self, pass: &Pass, text: &Text) -> Sums {
        let others = if pass.is_totals_pass || text.offset < ALL_COLUMNS_BYTES { 0..self.width } else { 0..0 };
        let columns = self.value_columns.iter().copied().chain(others).unique();
        columns.filter(|_| self.file.is_none()).map(|column| (column, Decimal::default())).collect()
    }

    /// Enters the `sums` of a text. `last` is `None` if it has no row, and else its last row if that may be a total.
    pub fn enter(&self, pass: &Pass, text: &Text, mut sums: Sums, last: Option<Option<LastRow>>) -> Result<()> {
        let mut progress = lock(&self.progress);
        progress.open_texts -= 1;
        if let Some(row) = last {
            // A column counts only if every text with rows has added it up, and later texts add up fewer.
            if progress.last.is_some() {
                sums.truncate(progress.sums.len());
                sums.iter_mut().zip(&progress.sums).for_each(|((_, sum), (_, earlier))| *sum += earlier);
            }
            progress.sums = sums;
            if progress.last.as_ref().is_none_or(|(offset, _)| *offset < text.offset) {
                progress.last = Some((text.offset, row));
            }
        }
        let Progress { open_texts: 0, has_ended: true, sums, last: Some((_, Some(row))) } = &*progress else {
            return Ok(());
        };
        if let Some(file) = &self.file {
            let again = Pass { is_totals_pass: true, context: Context::default(), paths: Default::default(), ..*pass };
            return drain(&again.over(vec![Input::File(file.clone())]), &mut Discard);
        }
        if !self.is_total(row, sums) {
            return Ok(());
        }
        Err(Error::Failed(format!(
            "{}: the last row, {}, is the total of the rows above it, and would be counted with them; \
             add --skip-last 1 to drop it, or --skip-last 0 to keep it",
            text.origin.name,
            quoted(&row.line)
        )))
    }

    /// Whether one of the values in `row` is the sum above it or, if it has none, each of its other numbers is.
    fn is_total(&self, row: &LastRow, sums: &Sums) -> bool {
        let is_sum = |(column, sum): &(usize, Decimal)| {
            let own = amount(row.cells.get(*column)?)?;
            // The sum includes this row. The tolerance is for a total that was added up in floating point.
            Some((sum.ratio(&own) - 2.0).abs() < 1e-12)
        };
        let (values, others) = sums.split_at(self.value_columns.len());
        let of_values = values.iter().filter_map(is_sum).collect_vec();
        match of_values[..] {
            [] => others.iter().filter_map(is_sum).all_equal_value() == Ok(true),
            _ => of_values.contains(&true),
        }
    }
}

/// Adds the number in `cell`, if it has one.
#[inline(always)]
pub fn add_cell(sum: &mut Decimal, cell: &[u8]) {
    if let Some(number) = Plain::parse(cell).and_then(Plain::to_decimal).or_else(|| amount(cell)) {
        *sum += &number;
    }
}

/// The number in a cell, which may have a decimal comma.
#[inline(never)]
fn amount(cell: &[u8]) -> Option<Decimal> {
    cell.trim_ascii().last().filter(|last| last.is_ascii_digit())?;
    Decimal::parse(cell).or_else(|_| Decimal::parse(&cell.replace(",", "."))).ok()
}
