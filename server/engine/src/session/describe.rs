//! What a statement would take and give, without running it.

use keyway_dialect::Parameter;
use keyway_protocol::Result;
use keyway_routing::{Command, Slot, Statement};

use super::Session;
use crate::explain;
use crate::grants;
use crate::heading::{Description, Heading};
use crate::planning;
use crate::procedures;
use crate::write;

impl Session {
    pub fn describe(&self, sql: &str) -> Result<Description> {
        let statement = Statement::scan(sql)?;
        let mut parameters = vec![None; statement.parameters()];
        let mut scope = self.present_scope()?;
        let (query, heading) = match statement.parse()?.command {
            Command::Query(query) => (query, None),
            Command::Windowed(query, _) => {
                scope.window = Some(Default::default());
                (query, None)
            }
            Command::Explain { query, .. } => (query, Some(explain::plan_heading())),
            Command::ExplainRoute(query) => (query, Some(explain::route_heading())),
            Command::Call(call) => return procedures::describe(&call, &statement),
            Command::Write(write) => return write::describe(&scope, statement, *write),
            Command::Access(access) => return Ok(Description { parameters, heading: grants::heading(&access) }),
            Command::Begin
            | Command::BeginReading
            | Command::Commit
            | Command::Rollback
            | Command::SetSecret
            | Command::Define(_) => {
                return Ok(Description { parameters, heading: None });
            }
        };
        let slots = statement.slots().iter().map(|slot| match slot {
            Slot::Literal(value) => Parameter::Known(value.clone()),
            Slot::Parameter(_) => Parameter::Open(None),
        });
        let planned = planning::describe(&scope, *query, &slots.collect::<Vec<_>>())?;
        for (slot, ty) in statement.slots().iter().zip(planned.parameters) {
            if let Slot::Parameter(index) = slot {
                parameters[*index] = parameters[*index].or(ty);
            }
        }
        Ok(Description { parameters, heading: heading.or_else(|| Some(Heading::new(planned.columns))) })
    }
}
