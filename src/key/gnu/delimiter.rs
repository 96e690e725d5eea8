//! The two ways to cut a line into fields: at a separator, or at blanks.

use crate::key::fields::Fields;

/// What ends a field.
#[derive(Clone, Debug)]
pub enum Delimiter {
    Bytes(Vec<u8>),
    /// The first blank after other bytes. As in GNU sort, a field starts with the blanks before it.
    Blanks,
}

/// Where the fields of one line start and end. A field that the line lacks lies at its end.
pub trait FieldBounds {
    fn start_of(&self, field: usize) -> Option<usize>;
    fn end_of(&self, field: usize) -> usize;
}

impl FieldBounds for Fields<'_> {
    #[inline(always)]
    fn start_of(&self, field: usize) -> Option<usize> {
        self.start(field)
    }

    #[inline(always)]
    fn end_of(&self, field: usize) -> usize {
        self.end(field)
    }
}

/// A line whose fields end at [`Delimiter::Blanks`].
pub struct Words<'a>(pub &'a [u8]);

impl Words<'_> {
    pub fn ends(&self) -> impl Iterator<Item = usize> {
        let ends_word = |&at: &usize| !is_blank(&self.0[at - 1]) && self.0.get(at).is_none_or(is_blank);
        (1..=self.0.len()).filter(ends_word)
    }
}

impl FieldBounds for Words<'_> {
    fn start_of(&self, field: usize) -> Option<usize> {
        field.checked_sub(1).map_or(Some(0), |previous| self.ends().nth(previous))
    }

    fn end_of(&self, field: usize) -> usize {
        self.ends().nth(field).unwrap_or(self.0.len())
    }
}

/// Under `-z` a line feed is a blank too.
#[inline(always)]
pub fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n')
}

/// How many blanks `text` starts with.
#[inline(always)]
pub fn blanks(text: &[u8]) -> usize {
    text.iter().take_while(|byte| is_blank(byte)).count()
}
