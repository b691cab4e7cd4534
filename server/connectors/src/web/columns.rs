//! Finds an endpoint's columns, and where each comes from. Only columns that are not declared cost a request.

use std::collections::HashSet;
use std::sync::Arc;

use futures::TryStreamExt;
use keyway_catalog::definition::{MAX_COLUMNS, find_column};
use keyway_protocol::key::can_be_key;
use keyway_protocol::{Column, Result, SqlState, Type, fold};

use super::layout::Layout;
use super::pages::pages;
use super::reply::{Node, Path};
use super::urls::first_url;
use crate::cells::{Guess, Notation, merged, roomy};
use crate::connector::OTHERS;
use crate::{Description, SourceColumn};

const SAMPLED_ROWS: usize = 1000;
const SAMPLED_PAGES: usize = 10;
/// The size of an endpoint that needs values. It makes it the side of a join that is sent the other's keys.
const ENDLESS: u64 = 1 << 36;

pub struct Columns {
    pub layout: Arc<Layout>,
    pub all: Vec<(Column, Found)>,
    /// The places of the columns that can be sent, each with its parameter. The template's have none.
    pub sent: Vec<(usize, Option<String>)>,
}

pub enum Found {
    /// It has the value that the template was filled with.
    InRequest,
    ByName(Path),
    ByPath(Path),
}

pub async fn describe(layout: Arc<Layout>, expected: &[Column]) -> Result<Description> {
    let (endpoint, arguments) = (&layout.endpoint, layout.endpoint.arguments());
    let mut columns = Vec::<Column>::new();
    let mut names = HashSet::from([OTHERS.to_owned()]);
    let mut add = |more: Vec<Column>| columns.extend(more.into_iter().filter(|it| names.insert(fold(&it.name))));
    add(expected.into());
    if expected.is_empty() && !arguments.is_empty() {
        return Err(endpoint.template.error("it needs values, so it cannot be sampled; declare the table's `columns`"));
    } else if expected.is_empty() || expected.iter().any(|column| column.name == OTHERS) {
        add(if arguments.is_empty() { sampled(&layout).await? } else { Vec::new() });
        add(endpoint.fields.iter().map(|(name, _)| Column::new(name, Type::Text)).collect());
    }
    if columns.is_empty() && expected.is_empty() {
        return Err(endpoint.template.error("the reply has no row with named values; declare the table's `columns`"));
    }

    let mut sent = Vec::new();
    let required = arguments.iter().map(|name| (*name, None, &endpoint.template));
    let optional =
        endpoint.parameters.iter().map(|(name, parameter)| (&**name, Some(parameter.to_string()), parameter));
    for (name, parameter, written) in required.chain(optional) {
        let place = find_column(name, &columns).map_err(|why| written.error(why))?;
        let ty = columns[place].ty;
        // Equal values of these have several spellings.
        if ty.is_float() || !can_be_key(ty) {
            return Err(written.error(format!("column {name:?} is of type {ty}, which cannot be sent")));
        } else if sent.iter().any(|(earlier, _)| *earlier == place) {
            return Err(written.error(format!("column {name:?} is sent twice")));
        }
        sent.push((place, parameter));
    }
    for (name, path) in &endpoint.fields {
        if sent.contains(&(find_column(name, &columns).map_err(|why| path.error(why))?, None)) {
            return Err(path.error("the endpoint names this column, so it has the value that is sent"));
        }
    }
    let found = |(place, column): (usize, &Column)| {
        let found = match layout.field(&column.name)? {
            _ if sent.contains(&(place, None)) => Found::InRequest,
            Some(path) => Found::ByPath(path),
            None => Found::ByName(Path::column(&column.name, endpoint.is_xml)),
        };
        Ok((column.clone(), found))
    };
    let all = columns.iter().enumerate().map(found).collect::<Result<_>>()?;
    Ok(Description {
        columns: columns.into_iter().map(SourceColumn::new).collect(),
        rows: (!arguments.is_empty()).then_some(ENDLESS),
        state: Some(Arc::new(Columns { layout: layout.clone(), all, sent })),
        ..Description::default()
    })
}

/// The columns that the first rows call for.
async fn sampled(layout: &Arc<Layout>) -> Result<Vec<Column>> {
    let (own, mut guesses, mut rows) = (layout.clone(), Vec::<(String, Guess)>::new(), 0);
    let mut surveys = pages(layout.clone(), first_url(layout, &[])?, move |rows| survey(&own, rows));
    for _ in 0..SAMPLED_PAGES {
        let Some((count, found)) = surveys.try_next().await? else { break };
        guesses = merged(guesses.into_iter().chain(found));
        rows += count;
        if rows >= SAMPLED_ROWS {
            break;
        }
    }
    // No option says how a service writes its dates and numbers, so those in doubt stay text.
    Ok(guesses
        .into_iter()
        .map(|(name, guess)| Column::new(name, roomy(guess.finish().unwrap_or(Type::Text))))
        .collect())
}

fn survey(layout: &Layout, rows: &[Node]) -> Result<(usize, Vec<(String, Guess)>)> {
    let (notation, mut seen, mut names) = (Notation::plain(false), HashSet::new(), Vec::new());
    for row in rows {
        names.extend(row.copy().names()?.into_iter().filter(|name| !name.is_empty() && seen.insert(fold(name))));
        if names.len() > MAX_COLUMNS {
            let message = format!("the rows have more than {MAX_COLUMNS} keys; declare the columns to read");
            return Err(SqlState::TOO_MANY_COLUMNS.error(message));
        }
    }
    names.extend(layout.endpoint.fields.iter().map(|(name, _)| name.clone()).filter(|name| seen.insert(fold(name))));
    let path = |name: &String| Ok(layout.field(name)?.unwrap_or_else(|| Path::column(name, layout.endpoint.is_xml)));
    let paths = names.iter().map(path).collect::<Result<Vec<_>>>()?;
    let mut guesses = Vec::from_iter(paths.iter().map(|_| Guess::default()));
    for row in rows.iter().map(Node::copy) {
        for (path, guess) in paths.iter().zip(&mut guesses) {
            row.value(path)?.into_iter().for_each(|cell| guess.add(&cell, &notation, String::new));
        }
    }
    Ok((rows.len(), names.into_iter().zip(guesses).collect()))
}
