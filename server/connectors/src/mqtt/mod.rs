//! The messages of an MQTT broker's topics, which the node stores as they come.
//!
//! - `broker` is the way to the broker, and `subscriber` moves its messages into an inbox, within a `session`;
//! - `columns` says what can be cut from a message, and `read` does that to the stored ones.

mod broker;
mod columns;
mod read;
mod session;
mod subscriber;

use std::sync::Arc;

use async_trait::async_trait;
use keyway_catalog::definition::{Origin, Topic};
use keyway_protocol::{Column, Result, SqlState};

use self::broker::Broker;
use self::columns::Columns;
use self::read::Read;
use crate::inbox::{Inbox, Starting};
use crate::manifest::{Manifest, Operation::*};
use crate::select::Select;
use crate::{Connector, Description, Leaf, Prepared, Settings, SourceColumn};

pub static MANIFEST: Manifest = Manifest {
    name: "mqtt",
    schemes: &["mqtt", "mqtts"],
    properties: broker::PROPERTIES,
    behaviours: &[],
    operations: &[Project, Limit, Subscribe],
};

struct Mqtt {
    broker: Arc<Broker>,
    /// A definition that is only being checked has none, and so no rows.
    inbox: Option<Arc<Inbox>>,
}

pub fn open(settings: Settings) -> Result<Arc<dyn Connector>> {
    Ok(Arc::new(Mqtt { broker: Broker::new(settings)?.into(), inbox: None }))
}

fn topic(origin: &Origin) -> Result<&Topic> {
    let Origin::Topic(topic) = origin else {
        return Err(SqlState::BAD_CONFIGURATION.error("a broker's source has a `topic`"));
    };
    match rumqttc::valid_filter(&topic.filter) && !topic.filter.contains('\0') && topic.filter.len() <= 0xFFFF {
        true => Ok(topic),
        false => {
            Err(topic.filter.error("this is no topic filter: + stands for one whole level, and # for the last ones"))
        }
    }
}

#[async_trait]
impl Connector for Mqtt {
    fn manifest(&self) -> &'static Manifest {
        &MANIFEST
    }

    async fn leaves(&self, origin: &Origin) -> Result<Vec<Leaf>> {
        topic(origin).map(|_| vec![Leaf::whole(origin)])
    }

    async fn describe(&self, leaf: &Leaf, expected: &[Column], _by_position: bool) -> Result<Description> {
        let columns = Columns::new(topic(&leaf.origin)?, expected)?;
        // A check tells of a broker that is down. Neither a table's columns nor its stored rows depend on it.
        if self.inbox.is_none() && !expected.is_empty() {
            self.broker.try_login().await?;
        }
        let described = columns.all.iter().map(|(column, _)| SourceColumn::new(column.clone())).collect();
        Ok(Description { columns: described, state: Some(Arc::new(columns)), ..Description::default() })
    }

    fn prepare(self: Arc<Self>, select: &Select) -> Option<Arc<dyn Prepared>> {
        Some(Arc::new(Read::new(self.inbox.clone(), select.plain()?)?))
    }

    fn with_inbox(&self, inbox: Arc<Inbox>) -> Result<Arc<dyn Connector>> {
        Ok(Arc::new(Mqtt { broker: self.broker.clone(), inbox: Some(inbox) }))
    }

    async fn subscribe(&self, topic: &Topic, starting: Starting) {
        if let Some(inbox) = &self.inbox {
            subscriber::run(&self.broker, topic, inbox, starting).await;
        }
    }
}
