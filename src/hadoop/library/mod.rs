//! The classes of `org.apache.hadoop.mapred.lib` that a streaming job can name, as stages.
//!
//! Unlike Hadoop's, they keep bytes that are not UTF-8, and fail where a sum would wrap round.

mod aggregate;
mod field_selection;
mod numbers;
mod pattern;
#[cfg(test)]
mod tests;

use aggregate::{Aggregate, LongSum};
use field_selection::FieldSelection;
use pattern::Matches;

use super::Role;
use crate::error::{Error, Result, quoted};
use crate::format::{RecordTypes, WritableType};
use crate::record::{Record, Records, Sink, Source, Stage, drain};

/// Looks a job's property up by its new name.
pub type Property<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    IdentityMapper,
    IdentityReducer,
    InverseMapper,
    TokenCountMapper,
    RegexMapper,
    LongSumReducer,
    FieldSelection,
    /// `-reducer aggregate` is this class with [`Class::AggregateCombiner`].
    AggregateReducer,
    AggregateCombiner,
}

const PACKAGE: &str = "org.apache.hadoop.mapred.lib.";
const COUNTS: RecordTypes = RecordTypes { key: WritableType::Text, value: WritableType::Long };

impl Class {
    const NAMES: [(Self, &str); 9] = [
        (Self::IdentityMapper, "IdentityMapper"),
        (Self::IdentityReducer, "IdentityReducer"),
        (Self::InverseMapper, "InverseMapper"),
        (Self::TokenCountMapper, "TokenCountMapper"),
        (Self::RegexMapper, "RegexMapper"),
        (Self::LongSumReducer, "LongSumReducer"),
        (Self::FieldSelection, "FieldSelectionMapReduce"),
        (Self::AggregateReducer, "aggregate.ValueAggregatorReducer"),
        (Self::AggregateCombiner, "aggregate.ValueAggregatorCombiner"),
    ];

    /// The class of this name, which must be spelt with its package.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.strip_prefix(PACKAGE)?;
        Self::NAMES.into_iter().find_map(|(class, known)| (known == name).then_some(class))
    }

    pub fn name(self) -> String {
        format!("{PACKAGE}{}", Self::NAMES[self as usize].1)
    }

    /// What this class gives for `input`, or why it cannot take that in `role`. A part that is
    /// [`WritableType::Null`] is left out of a part file, along with the separator.
    pub fn gives(self, role: Role, property: Property, input: RecordTypes) -> Result<RecordTypes> {
        let is_mapper =
            matches!(self, Self::IdentityMapper | Self::InverseMapper | Self::TokenCountMapper | Self::RegexMapper);
        if self != Self::FieldSelection && is_mapper != (role == Role::Mapper) {
            return Err(Error::Failed(format!("{} cannot be a {}", self.name(), role.name())));
        }
        let (takes, gives) = match self {
            Self::IdentityMapper | Self::IdentityReducer => (input, input),
            Self::InverseMapper => (input, RecordTypes { key: input.value, value: input.key }),
            Self::TokenCountMapper | Self::RegexMapper => (RecordTypes { value: WritableType::Text, ..input }, COUNTS),
            Self::LongSumReducer => (RecordTypes { value: WritableType::Long, ..input }, input),
            Self::FieldSelection => {
                let takes = if role == Role::Mapper { input } else { RecordTypes::TEXT };
                (takes, FieldSelection::new(role, property, input)?.gives())
            }
            Self::AggregateReducer | Self::AggregateCombiner => (RecordTypes::TEXT, RecordTypes::TEXT),
        };
        if takes != input {
            let [takes, input] =
                [takes, input].map(|it| format!("({}, {})", it.key.short_name(), it.value.short_name()));
            return Err(Error::Failed(format!("{} takes records of {takes}, but would get {input}", self.name())));
        }
        Ok(gives)
    }

    /// This class as a stage for records of the kinds `input`.
    pub fn stage(self, role: Role, property: Property, input: RecordTypes) -> Result<Box<dyn Stage + Send>> {
        self.gives(role, property, input)?;
        Ok(match self {
            Self::IdentityMapper | Self::IdentityReducer => Box::new(Identity),
            Self::InverseMapper => Box::new(Fresh(Inverse)),
            Self::TokenCountMapper => Box::new(Fresh(Tokens)),
            Self::RegexMapper => Box::new(Fresh(Matches::new(property)?)),
            Self::LongSumReducer => Box::new(Fresh(Grouped::new(LongSum::default()))),
            Self::FieldSelection => Box::new(Fresh(FieldSelection::new(role, property, input)?)),
            Self::AggregateReducer => Box::new(Fresh(Grouped::new(Aggregate::new(Role::Reducer, property)?))),
            Self::AggregateCombiner => Box::new(Fresh(Grouped::new(Aggregate::new(Role::Combiner, property)?))),
        })
    }
}

/// What one instance of a class does with each record.
trait Instance: Clone + Sync {
    fn take(&mut self, record: Record, out: &mut Emitter) -> Result<()>;

    fn end(&mut self, _out: &mut Emitter) -> Result<()> {
        Ok(())
    }
}

/// Gathers records into batches for a sink.
struct Emitter<'a> {
    records: Records,
    sink: &'a mut dyn Sink,
}

impl Emitter<'_> {
    fn emit(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.records.push(Record { key, value });
        if self.records.is_full() { self.send() } else { Ok(()) }
    }

    fn send(&mut self) -> Result<()> {
        // An index into our batch would mean nothing to the source of our input.
        self.records.send(self.sink).map_err(|error| match error {
            Error::BadRecord { problem, .. } => Error::Failed(problem),
            other => other,
        })
    }
}

/// A stage that starts each run from a copy of this instance.
struct Fresh<I>(I);

impl<I: Instance> Stage for Fresh<I> {
    fn run(&self, input: &dyn Source, output: &mut dyn Sink) -> Result<()> {
        let mut running = Running(self.0.clone(), Emitter { records: Records::default(), sink: output });
        drain(input, &mut running)?;
        let Running(mut instance, mut out) = running;
        instance.end(&mut out)?;
        out.send()
    }
}

struct Running<'a, I>(I, Emitter<'a>);

impl<I: Instance> Sink for Running<'_, I> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        records.iter().try_for_each(|&record| self.0.take(record, &mut self.1))
    }
}

/// What a reducing class does with each run of identical keys.
trait Reducer: Clone + Sync {
    fn begin(&mut self, key: &[u8]) -> Result<(), String>;
    fn add(&mut self, value: &[u8]) -> Result<(), String>;
    fn report(&mut self, key: &[u8], out: &mut Emitter) -> Result<()>;
}

#[derive(Clone)]
struct Grouped<R> {
    reducer: R,
    key: Option<Vec<u8>>,
}

impl<R> Grouped<R> {
    fn new(reducer: R) -> Self {
        Self { reducer, key: None }
    }
}

impl<R: Reducer> Instance for Grouped<R> {
    fn take(&mut self, record: Record, out: &mut Emitter) -> Result<()> {
        let failed = |problem| key_error(record.key, problem);
        if self.key.as_deref() != Some(record.key) {
            self.end(out)?;
            record.key.clone_into(self.key.get_or_insert_default());
            self.reducer.begin(record.key).map_err(failed)?;
        }
        self.reducer.add(record.value).map_err(failed)
    }

    fn end(&mut self, out: &mut Emitter) -> Result<()> {
        self.key.as_ref().map_or(Ok(()), |key| self.reducer.report(key, out))
    }
}

fn key_error(key: &[u8], problem: String) -> Error {
    Error::Failed(format!("key {}: {problem}", quoted(key)))
}

struct Identity;

impl Stage for Identity {
    fn run(&self, input: &dyn Source, output: &mut dyn Sink) -> Result<()> {
        drain(input, output)
    }
}

#[derive(Clone)]
struct Inverse;

impl Instance for Inverse {
    fn take(&mut self, record: Record, out: &mut Emitter) -> Result<()> {
        out.emit(record.value, record.key)
    }
}

#[derive(Clone)]
struct Tokens;

impl Instance for Tokens {
    fn take(&mut self, record: Record, out: &mut Emitter) -> Result<()> {
        let mut tokens = record.value.split(u8::is_ascii_whitespace).filter(|token| !token.is_empty());
        tokens.try_for_each(|token| out.emit(token, b"1"))
    }
}

/// The value of a property that is a whole number.
fn number(property: Property, name: &str) -> Result<Option<i64>> {
    let text = property(name).filter(|text| !text.trim().is_empty());
    let number = text.map(|text| numbers::long(text.trim().as_bytes())).transpose();
    number.map_err(|problem| Error::Failed(format!("{name}: {problem}")))
}
