//! Builds a catalog query, column by column.

use keyway_protocol::Value;

use super::{Api, CatalogQuery, Name};

#[derive(Default)]
pub(super) struct Select {
    columns: Vec<String>,
    from: String,
    filters: Vec<String>,
    order: &'static str,
    parameters: Vec<Value<'static>>,
}

/// A literal, or NULL.
pub(super) fn cell(value: Option<impl ToString>) -> String {
    value.map_or("NULL".into(), |value| value.to_string())
}

impl Select {
    pub fn from(from: impl Into<String>) -> Self {
        Select { from: from.into(), filters: vec!["true".into()], ..Select::default() }
    }

    fn column(mut self, label: &str, sql: &str, ty: &str) -> Self {
        self.columns.push(format!("CAST({sql} AS {ty}) AS \"{label}\""));
        self
    }

    pub fn text(self, label: &str, sql: &str) -> Self {
        self.column(label, sql, "VARCHAR")
    }

    pub fn small(self, label: &str, sql: &str) -> Self {
        self.column(label, sql, "SMALLINT")
    }

    pub fn int(self, label: &str, sql: &str) -> Self {
        self.column(label, sql, "INTEGER")
    }

    pub fn big(self, label: &str, sql: &str) -> Self {
        self.column(label, sql, "BIGINT")
    }

    /// A boolean, which ODBC gives as a number.
    pub fn flag(self, api: Api, label: &str, sql: &str) -> Self {
        match api {
            Api::Jdbc => self.column(label, sql, "BOOLEAN"),
            _ => self.small(label, &format!("CAST({sql} AS INTEGER)")),
        }
    }

    pub fn null_text(self, labels: &[&str]) -> Self {
        labels.iter().fold(self, |select, label| select.text(label, "NULL"))
    }

    /// A column that holds the same text in every row.
    pub fn given(mut self, label: &str, text: &str) -> Self {
        let parameter = self.bind(text);
        self.text(label, &parameter)
    }

    fn bind(&mut self, text: &str) -> String {
        self.parameters.push(text.to_owned().into());
        format!("${}", self.parameters.len())
    }

    pub fn filter(mut self, condition: impl Into<String>) -> Self {
        self.filters.push(condition.into());
        self
    }

    pub fn matching(mut self, sql: &str, name: Name) -> Self {
        let (operator, text) = match name {
            Name::Any | Name::Like("%") => return self,
            Name::Is(name) => ("=", name),
            Name::Like(pattern) => ("LIKE", pattern),
        };
        let parameter = self.bind(&keyway_protocol::fold(text));
        self.filter(format!("lower({sql}) {operator} {parameter}"))
    }

    pub fn order(self, order: &'static str) -> Self {
        Select { order, ..self }
    }

    pub fn finish(self) -> CatalogQuery {
        let Select { columns, from, filters, order, parameters } = self;
        let sql = format!("SELECT {} FROM {from} WHERE {} ORDER BY {order}", columns.join(", "), filters.join(" AND "));
        CatalogQuery { sql, parameters }
    }
}
