//! SQL text with its parameters.

use super::Value;

/// The most rows that one statement carries.
const MOST_ROWS: usize = 256;

/// SQL in the dialect that both databases share: `?` stands for a parameter, and `NOW` for the database's clock.
///
/// Its text comes from this crate alone. Everything else is a parameter.
#[derive(Clone)]
pub(crate) struct Statement {
    pub(super) text: String,
    pub(super) values: Vec<Value>,
}

pub(crate) fn sql(text: impl Into<String>, values: impl IntoIterator<Item = Value>) -> Statement {
    Statement { text: text.into(), values: values.into_iter().collect() }
}

impl Statement {
    /// Appends text and its parameters.
    pub(crate) fn then(mut self, text: &str, values: impl IntoIterator<Item = Value>) -> Self {
        self.text.push(' ');
        self.text.push_str(text);
        self.values.extend(values);
        self
    }

    /// Appends another statement.
    pub(crate) fn with(self, other: Self) -> Self {
        self.then(&other.text, other.values)
    }

    /// Appends `AND column = ?`, if there is a value.
    pub(crate) fn and(self, column: &str, value: Option<impl Into<Value>>) -> Self {
        match value {
            Some(value) => self.then(&format!("AND {column} = ?"), [value.into()]),
            None => self,
        }
    }
}

/// Statements that together carry all the rows, each in the place of `ROWS` in the template.
///
/// Their sizes are powers of two, so a few prepared statements serve every batch.
pub(crate) fn in_batches<R: IntoIterator<Item = Value>>(
    template: &str,
    rows: Vec<R>,
) -> impl Iterator<Item = Statement> {
    let mut rows = rows.into_iter();
    std::iter::from_fn(move || {
        let count = 1 << rows.len().min(MOST_ROWS).checked_ilog2()?;
        let values: Vec<_> = rows.by_ref().take(count).flatten().collect();
        let row = format!("({})", vec!["?"; values.len() / count].join(","));
        Some(Statement { text: template.replace("ROWS", &vec![row.as_str(); count].join(",")), values })
    })
}
