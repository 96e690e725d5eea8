//! Operations on a table's columns, as in `count,sum(price*n) as sales`.

use itertools::Itertools;

use crate::aggregate::{Function, Operation, Operations};
use crate::error::{Error, Result};

/// The operations of a command on a table.
#[derive(Clone, Debug)]
pub struct Calls {
    pub operations: Operations,
    /// The expression of each value field.
    pub arguments: Vec<String>,
    /// For each operation, the name that `as` gives its result.
    pub aliases: Vec<Option<String>>,
}

impl Calls {
    /// Whether a list of operations is about a table's columns.
    pub fn name_columns(list: &str) -> bool {
        list.contains('(') || list.split_whitespace().any(|word| word.eq_ignore_ascii_case("as"))
    }

    /// `values` are the lists of `-v`, which an operation without an argument reads as it would read records.
    pub fn parse(list: &str, values: &[String]) -> Result<Self> {
        let listed = values.iter().flat_map(|list| items(list)).filter(|item| !item.is_empty()).collect_vec();
        let calls: Vec<_> =
            items(list).into_iter().map(|item| Call::parse(item, &listed)).try_collect().map_err(Error::Usage)?;
        let arguments = calls.iter().filter_map(|call| call.argument).unique().collect_vec();
        let operation = |call: &Call| Operation {
            function: call.function.clone(),
            field: call
                .argument
                .and_then(|own| arguments.iter().position(|&other| other == own))
                .map(|index| index + 1),
            argument: call.argument.map(Into::into),
        };
        Ok(Self {
            operations: Operations::new(calls.iter().map(operation).collect()).map_err(Error::Usage)?,
            aliases: calls.iter().map(|call| call.alias.map(Into::into)).collect(),
            arguments: arguments.into_iter().map(Into::into).collect(),
        })
    }
}

struct Call<'a> {
    function: Function,
    argument: Option<&'a str>,
    alias: Option<&'a str>,
}

impl<'a> Call<'a> {
    fn parse(item: &'a str, values: &[&'a str]) -> Result<Self, String> {
        let (name, rest) = item.split_at(item.find(|c: char| c == '(' || c.is_whitespace()).unwrap_or(item.len()));
        let (argument, rest) = match rest.trim_start().strip_prefix('(') {
            Some(inside) => {
                let end = outer_position(inside, ")").ok_or_else(|| format!("in {item:?}: a ( is never closed"))?;
                (Some(inside[..end].trim()), &inside[end + 1..])
            }
            None => (None, rest),
        };
        let Operation { function, field, .. } = Operation::parse(name).map_err(|problem| {
            let has_operation_inside = argument.is_some_and(|inside| result_name(items(inside)[0]).is_some());
            if has_operation_inside { needs_second_step(item) } else { problem }
        })?;
        let alias = match after_word(rest.trim(), "as") {
            Some(alias) => Some(unquoted(alias)),
            None if rest.trim().is_empty() => None,
            None if rest.trim_start().starts_with(['+', '-', '*', '/', '%']) => return Err(needs_second_step(item)),
            None => return Err(format!("in {item:?}: expected a comma or `as NAME` before {:?}", rest.trim())),
        };
        let (function, argument) = match (function, argument, field) {
            (Function::Join(_), ..) => {
                return Err(format!(
                    "{name} reads the records of `mr-map --left … --right …`; for a table, use --lookup"
                ));
            }
            (Function::Count, None | Some("" | "*"), None) => (Function::Count, None),
            (Function::Count, Some(argument), None) if let Some(rest) = after_word(argument, "distinct") => {
                (Function::Distinct, Some(rest))
            }
            (function, None, Some(field)) if field <= values.len() => (function, Some(values[field - 1])),
            (function, None, None) if values.len() == 1 => (function, Some(values[0])),
            (function, Some(argument), None) if !matches!(items(argument)[..], [] | [""] | ["*"] | [_, _, ..]) => {
                (function, Some(argument))
            }
            (function, ..) => {
                return Err(format!("on a table, {function} takes one column or expression, as in {function}(price)"));
            }
        };
        Ok(Self { function, argument, alias })
    }
}

fn needs_second_step(item: &str) -> String {
    format!(
        "{item:?} computes with a result; name the results with `as`, and do that in a second step, \
         as in mr-reduce 'sum(a) as a,sum(b) as b' | mr-map tsv -v '*,round(a/b,2) as ratio' --to tsv"
    )
}

/// What follows `word` and a blank at the start of `text`.
fn after_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let (first, rest) = text.split_once(char::is_whitespace)?;
    first.eq_ignore_ascii_case(word).then(|| rest.trim_start())
}

fn unquoted(name: &str) -> &str {
    ['"', '\''].into_iter().find_map(|quote| name.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(name)
}

/// Whether `expression` is no more than the name of a column.
pub fn is_bare_name(expression: &str) -> bool {
    expression.chars().all(|letter| letter.is_alphanumeric() || "_.@".contains(letter))
}

/// If `item` is an operation with an argument, the name of the column that `mr-reduce` writes for it.
pub fn result_name(item: &str) -> Option<String> {
    let (name, argument) = item.strip_suffix(')')?.split_once('(')?;
    let function = Function::named(name).ok()?;
    Some(if is_bare_name(argument) { format!("{function}_{argument}") } else { format!("{function}({argument})") })
}

/// The expression that reads the column which was written for `key`.
pub fn written_key(key: &str) -> String {
    let alias = key.to_ascii_lowercase().rfind(" as ").map(|position| key[position + " as ".len()..].trim());
    match alias.filter(|alias| is_bare_name(alias) || unquoted(alias) != *alias) {
        Some(alias) => column_named(unquoted(alias)),
        None if key.starts_with("col(") && outer_position(&key[4..], ")") == Some(key.len() - 5) => key.to_owned(),
        None => column_named(key),
    }
}

/// The expression for the column that has exactly this `name`.
pub fn column_named(name: &str) -> String {
    format!("col(\"{}\")", name.replace('\\', "\\\\").replace('"', "\\\""))
}

/// The items of a list of expressions.
pub fn items(mut list: &str) -> Vec<&str> {
    let mut items = Vec::new();
    while let Some(comma) = outer_position(list, ",") {
        items.push(list[..comma].trim());
        list = &list[comma + 1..];
    }
    items.push(list.trim());
    items
}

/// Where `wanted` first stands outside all brackets, quoted texts and regular expressions.
fn outer_position(text: &str, wanted: &str) -> Option<usize> {
    let mut depth = 0usize;
    for (position, token) in tokens(text) {
        match token {
            _ if token == wanted && depth == 0 => return Some(position),
            "(" | "[" => depth += 1,
            ")" | "]" => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    None
}

/// The same expressions with `quote` around every text.
pub fn requoted(text: &str, quote: char) -> String {
    let other = if quote == '"' { '\'' } else { '"' };
    let requote = |(_, token): (usize, &str)| {
        let Some(inside) = token.strip_prefix(other).and_then(|rest| rest.strip_suffix(other)) else {
            return token.to_owned();
        };
        let escaped = format!("\\{quote}");
        // Parting at the escaped backslashes leaves only escapes that count.
        let parts =
            inside.split("\\\\").map(|part| part.replace(&escaped, &quote.to_string()).replace(quote, &escaped));
        format!("{quote}{}{quote}", parts.format("\\\\"))
    };
    tokens(text).map(requote).collect()
}

/// Each quoted text, regular expression and other character of `text`, with its position.
fn tokens(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut letters = text.char_indices();
    std::iter::from_fn(move || {
        let (start, first) = letters.next()?;
        let before = &text[..start];
        // An apostrophe within a word is part of a name, and a slash after an operand divides.
        let opens = match first {
            '"' => true,
            '\'' => !before.ends_with(char::is_alphanumeric),
            '/' => before.trim_end().ends_with(['~', '(', ',']),
            _ => false,
        };
        while opens && let Some((_, letter)) = letters.next().filter(|&(_, letter)| letter != first) {
            if letter == '\\' {
                letters.next();
            }
        }
        Some((start, &text[start..letters.offset()]))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn commas_within_an_expression_do_not_end_it() {
        let list = [r#"f(a,"),\"")"#, "a/b", "x~/[,(]/", "Owner's share", "t['a,b']", "c/d"];
        assert_eq!(items(&list.join(", ")), list);
    }

    #[test]
    fn operations_on_one_expression_share_a_field() {
        let calls = Calls::parse("COUNT(*), avg(x) AS 'the mean', count(distinct y), max( x )", &[]).unwrap();
        assert_eq!(calls.operations.to_string(), "count,mean(x),distinct(y),max(x)");
        assert_eq!(calls.operations.iter().map(|it| it.field).collect_vec(), [None, Some(1), Some(2), Some(1)]);
        assert_eq!(calls.aliases[1].as_deref(), Some("the mean"));
    }

    proptest! {
        #[test]
        fn any_text_is_read_or_refused(list in "(sum|count|é| as |[(),'\"/\\\\:1 ]){0,10}") {
            prop_assert!(matches!(Calls::parse(&list, &[]), Ok(_) | Err(Error::Usage(_))));
        }
    }
}
