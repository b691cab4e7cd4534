//! The procedures that give rows. Most are the text of a query of a system table.

use std::time::SystemTime;

use keyway_protocol::{Error, Result, Value, fold, same_name};

use super::config::{LOCAL, Login, address};
use super::{Invocation, workspace};
use crate::activity;
use crate::listing::Rows;
use crate::own::STORE;

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

impl Invocation {
    fn labels(&self) -> Vec<String> {
        self.procedure.columns.iter().map(|(name, _)| format!("\"{name}\"")).collect()
    }

    /// `columns` lie between commas, and take the procedure's last labels.
    fn select(&self, columns: &str, table: &str) -> String {
        let labelled = columns.rsplit(", ").zip(self.labels().into_iter().rev());
        let labelled = Vec::from_iter(labelled.map(|(column, label)| format!("{column} AS {label}")));
        format!("SELECT {} FROM information_schema.{table}", Vec::from_iter(labelled.into_iter().rev()).join(", "))
    }

    fn here(&self, columns: &str, table: &str) -> Result<String> {
        Ok(format!("{} ORDER BY 1", self.select(columns, table)))
    }

    /// Each node's rows, after its name. Within a sub-query, each node that runs it gives only its own.
    fn everywhere(&self, columns: &str, table: &str, options: &str) -> Result<String> {
        let options = format!("with_provenance, {}", if self.scope.nesting.level > 0 { "maxDepth=0" } else { options });
        let (labels, inner) = (self.labels().join(", "), quoted(&self.select(columns, table)));
        Ok(format!("SELECT {labels} FROM gaianquery({inner}, {}) AS q ORDER BY 1, 2", quoted(&options)))
    }

    /// A system table's rows of the session's tablespace.
    fn of_tablespace(&self, table: &str) -> String {
        format!("{table} WHERE lower(schema_name) = {}", quoted(&fold(self.tablespace())))
    }

    fn members(&self) -> String {
        let others = self.scope.epoch.directory.nodes.iter().filter(|node| node.cluster.is_none());
        let names = others.map(|node| &*node.name).chain([&*self.scope.epoch.site.node]);
        format!("maxDepth=1, nodes={}", Vec::from_iter(names).join(" "))
    }

    fn route_of(&self, function: &str, subject: &str) -> Result<String> {
        let (labels, subject) = (self.labels().join(", "), quoted(subject));
        Ok(format!("SELECT {labels} FROM {function}({subject}, 'explain') AS q ORDER BY 4, 1, 2"))
    }
}

/// The same call, as a sub-query.
pub fn on_members(call: &Invocation) -> String {
    let values = Vec::from_iter(call.values.iter().map(|value| quoted(&value.to_string())));
    let inner = quoted(&format!("CALL {}({})", call.procedure.name, values.join(", ")));
    format!("SELECT * FROM gaianquery({inner}, {}) AS q ORDER BY 1, 2", quoted(&call.members()))
}

pub fn procedures(call: &Invocation) -> Result<String> {
    call.here("upper(procedure_name), signature, meaning", "procedures")
}

pub fn declarations(call: &Invocation) -> Result<String> {
    let results = "CASE WHEN gives_rows THEN ' DYNAMIC RESULT SETS 1' ELSE '' END";
    call.here(&format!("'CREATE PROCEDURE ' || signature || {results}"), "procedures")
}

pub fn nodes(call: &Invocation) -> Result<String> {
    call.here("node_name, address, state, link_name", "nodes")
}

pub fn properties(call: &Invocation) -> Result<String> {
    call.here("property, value", &format!("{} OR schema_name IS NULL", call.of_tablespace("properties")))
}

pub fn tables(call: &Invocation) -> Result<String> {
    call.everywhere("table_name, definition", &call.of_tablespace("logical_tables"), "")
}

pub fn connections(call: &Invocation) -> Result<String> {
    call.everywhere("connection_name, connector_name, url, user_name", &call.of_tablespace("connections"), "")
}

pub fn sources(call: &Invocation) -> Result<String> {
    call.everywhere(
        "source_name, source_type, connector_name, handle, options",
        &call.of_tablespace("data_sources"),
        "",
    )
}

pub fn stored(call: &Invocation) -> Result<String> {
    call.everywhere("table_name, definition", &format!("{} AND is_stored", call.of_tablespace("logical_tables")), "")
}

pub fn queries(call: &Invocation) -> Result<String> {
    let columns = "query_id, depth, state, table_name, query_hash, started, elapsed_ms, row_count, workload";
    call.everywhere(columns, "queries", &format!("maxDepth={}", call.text(0)))
}

pub fn route(call: &Invocation) -> Result<String> {
    let subject = call.name(0);
    call.route_of(if subject.contains(char::is_whitespace) { "gaianquery" } else { "gaiantable" }, &subject)
}

pub fn flood(call: &Invocation) -> Result<String> {
    call.route_of("gaianquery", "SELECT 1 AS one WHERE false")
}

pub fn nested(call: &Invocation) -> Result<String> {
    keyway_routing::nest(&call.text(0), &call.text(1))
}

/// The connection is a name, or `driver,url,user,password`.
pub fn passed(call: &Invocation) -> Result<String> {
    let given = call.text(1);
    let connection = match Vec::from_iter(given.splitn(4, ',').map(String::from))[..] {
        [ref driver, ref url, ref user, ref password] if url.trim().starts_with("jdbc:") => {
            let [driver, url, user] = [driver, url, user].map(|part| Some(part.trim().to_owned()));
            address(&Login { driver, url, user, password: Some(password.clone()), password_env: None }, &workspace()?)?
        }
        _ if same_name(given.trim(), LOCAL) => STORE.into(),
        _ => given.trim().into(),
    };
    Ok(format!("SELECT * FROM dblink({}, {})", quoted(&connection), quoted(&call.text(0))))
}

pub fn warnings(call: &Invocation) -> Result<Rows> {
    let node = &call.scope.epoch.site.node;
    Ok(activity::warnings(true).into_iter().map(|(at, text)| vec![node.clone().into(), at, text.into()]).collect())
}

pub fn cancel(call: &Invocation) -> Result<Rows> {
    let site = &call.scope.epoch.site;
    let count = site.queries.cancel(&call.name(0)) as i32;
    Ok(Vec::from_iter((count > 0).then(|| vec![site.node.clone().into(), count.into()])))
}

pub fn file(call: &Invocation) -> Result<Rows> {
    let path = call.name(0);
    let file = std::fs::metadata(&path).map_err(|cause| Error::io(&path, cause))?;
    let modified = file.modified().ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    let modified = modified.map_or(Value::Null, |time| Value::TimestampTz(time.as_micros() as i64));
    Ok(vec![vec![path.into(), modified, (file.len() as i64).into()]])
}
