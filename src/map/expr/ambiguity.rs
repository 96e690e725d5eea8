//! What an expression says in a way that could also be the name of a column.

use bstr::ByteSlice;

use super::same_name;
use crate::error::quoted;

/// Something in an expression that is refused if a column has it for a name.
#[derive(Clone, Debug)]
pub enum Ambiguity {
    /// A bare number in a list, as it was typed and as a field's number.
    FieldNumber(String, usize),
    /// Quoted text or a number, in a comparison or calculation that reads no field.
    Constant(String),
}

impl Ambiguity {
    pub fn name(&self) -> &str {
        let (Self::FieldNumber(name, _) | Self::Constant(name)) = self;
        name
    }

    pub fn check(&self, names: &[impl AsRef<[u8]>]) -> Result<(), String> {
        let name = self.name().as_bytes();
        let is_named = |other: &[u8]| !other.trim().is_empty() && same_name(other, name);
        let Some(column) = names.iter().position(|other| is_named(other.as_ref())) else { return Ok(()) };
        let shown = quoted(name);
        match self {
            Self::FieldNumber(_, number) if names.get(number - 1).is_some_and(|own| is_named(own.as_ref())) => Ok(()),
            Self::FieldNumber(typed, number) => Err(format!(
                "{typed} is the number of one column and the name of column {}; \
                 write col({shown}) for the name, or ${number} for the number",
                column + 1
            )),
            Self::Constant(_) => Err(format!(
                "{shown} is the name of a column, but here it is a constant that is the same for every row; \
                 write col({shown}) for the column, or put the constant in parentheses"
            )),
        }
    }
}
