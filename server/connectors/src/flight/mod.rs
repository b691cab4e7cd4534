//! Connectors that are programs of their own, and speak Arrow Flight.
//!
//! `link` reaches such a program, `messages` is what the two sides say, and `read` asks for rows and checks them.
//! `adapter` is the other side: it serves any [`Connector`] so.

mod adapter;
mod condition;
mod link;
mod messages;
mod read;

use std::collections::HashSet;
use std::num::NonZero;
use std::sync::{Arc, LazyLock};

use arrow::datatypes::{Field, Schema};
use arrow_flight::flight_descriptor::DescriptorType;
use arrow_flight::{Action, Criteria, FlightDescriptor};
use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use keyway_catalog::definition::{Fetch, Origin, Relation};
use keyway_protocol::{Column, Error, Result, SqlState};
use lru::LruCache;
use parking_lot::Mutex;

pub use self::adapter::Adapter;
use self::link::{Link, PROPERTIES};
use self::messages::{MANIFEST_ACTION, Request, type_of};
use self::read::Read;
use crate::manifest::{Behaviour, Manifest, Offer, Operation::*};
use crate::select::Select;
use crate::{Connector, Description, Leaf, Prepared, Rows, Settings, SourceColumn};

/// What a program's own manifest lacks of these is declined, or made up for here.
pub static MANIFEST: Manifest = Manifest {
    name: "flight",
    schemes: &["grpc", "grpc+tls"],
    properties: PROPERTIES,
    behaviours: &[Behaviour::NarrowsValues],
    operations: &[ListTables, Project, Filter, Limit],
};

/// The manifest that each URL last gave. A deploy asks through a connector of its own, which does not outlive it.
static OFFERS: LazyLock<Mutex<LruCache<String, Arc<Offer>>>> =
    LazyLock::new(|| Mutex::new(LruCache::new(NonZero::new(4096).expect("it is not 0"))));

struct Outside(Arc<Link>);

/// What the program said of itself and of a table, when that was described.
struct Described {
    offer: Arc<Offer>,
    fields: Vec<Field>,
}

pub(crate) fn open(settings: Settings) -> Result<Arc<dyn Connector>> {
    Ok(Arc::new(Outside(Link::new(settings)?.into())))
}

/// The program has not kept to the protocol.
fn broken(what: impl std::fmt::Display) -> Error {
    SqlState::SOURCE_FAILED.error(format!("the connector {what}"))
}

/// The request that names a source's table, and how it is fetched.
fn table_of<'a>(link: &Link, origin: &'a Origin) -> Result<(Request, &'a Fetch)> {
    let Origin::Database { relation: Relation::Table { schema, name }, fetch } = origin else {
        return Err(SqlState::BAD_CONFIGURATION.error("an outside connector's source has a `table`"));
    };
    Ok((Request { schema: schema.clone(), table: Some(name.clone()), ..link.request() }, fetch))
}

/// Ends the rows, and so their work, with the last that is wanted.
fn limited(rows: Rows, limit: Option<u64>) -> Rows {
    let Some(limit) = limit else { return rows };
    let next = async |(mut rows, left): (Rows, u64)| {
        let batch = if left > 0 { rows.try_next().await? } else { None };
        Ok(batch.map(|batch| {
            let taken = left.min(batch.num_rows() as u64);
            (batch.slice(0, taken as usize), (rows, left - taken))
        }))
    };
    stream::try_unfold((rows, limit), next).boxed()
}

impl Outside {
    /// Asked anew each time, since the program may have been replaced.
    async fn offer(&self) -> Result<Arc<Offer>> {
        let link = &self.0;
        let asking = link.call(Action::new(MANIFEST_ACTION, ""), async |mut client, request| {
            client.do_action(request).await?.into_inner().message().await
        });
        let answer = link.promptly(asking).await?.ok_or_else(|| broken("gave no manifest"))?;
        let offer = Arc::new(messages::offer(&answer.body)?);
        OFFERS.lock().put(link.settings.url().into(), offer.clone());
        link.check_properties(&offer).map(|()| offer)
    }
}

#[async_trait]
impl Connector for Outside {
    fn manifest(&self) -> &'static Manifest {
        &MANIFEST
    }

    fn offered(&self) -> Option<Arc<Offer>> {
        OFFERS.lock().get(self.0.settings.url()).cloned()
    }

    async fn tables(&self, schema: Option<&str>) -> Result<Vec<String>> {
        let offer = self.offer().await?;
        if !offer.can(ListTables) {
            return Err(Manifest { name: "outside", ..MANIFEST }.lacks(ListTables));
        }
        let expression = Request { schema: schema.map(Into::into), ..self.0.request() }.bytes();
        let listing = self.0.call(Criteria { expression }, async |mut client, request| {
            client.list_flights(request).await?.into_inner().try_collect::<Vec<_>>().await
        });
        let name = |descriptor: FlightDescriptor| {
            descriptor.path.last().filter(|_| descriptor.r#type() == DescriptorType::Path).cloned()
        };
        let names = listing.await?.into_iter().map(|flight| flight.flight_descriptor.and_then(name));
        names.collect::<Option<_>>().ok_or_else(|| broken("lists a table whose descriptor is not a path"))
    }

    async fn leaves(&self, origin: &Origin) -> Result<Vec<Leaf>> {
        table_of(&self.0, origin).map(|_| vec![Leaf::whole(origin)])
    }

    async fn describe(&self, leaf: &Leaf, _expected: &[Column], _by_position: bool) -> Result<Description> {
        let (offer, (request, _)) = (self.offer().await?, table_of(&self.0, &leaf.origin)?);
        let asking = self.0.call(FlightDescriptor::new_cmd(request.bytes()), async |mut client, request| {
            client.get_flight_info(request).await.map(tonic::Response::into_inner)
        });
        let info = asking.await?;
        let rows = u64::try_from(info.total_records).ok();
        // Arrow's reader panics on some schemas that are well formed and make no sense.
        let schema = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| Schema::try_from(info).ok()));
        let schema = schema.ok().flatten().ok_or_else(|| broken("gave no schema that can be read"))?;
        let (fields, mut names) = (Vec::from_iter(schema.fields().iter().map(|it| Field::clone(it))), HashSet::new());
        if fields.is_empty() || !fields.iter().all(|field| names.insert(field.name())) {
            return Err(broken("describes a table without columns, or with two of one name"));
        }
        let column = |field: &Field| match type_of(field) {
            Some(ty) => SourceColumn::new(Column { nullable: field.is_nullable(), ..Column::new(field.name(), ty) }),
            None => SourceColumn::unreadable(field.name(), &field.data_type().to_string()),
        };
        let columns = fields.iter().map(column).collect();
        Ok(Description { columns, rows, state: Some(Arc::new(Described { offer, fields })), ..Description::default() })
    }

    fn prepare(self: Arc<Self>, select: &Select) -> Option<Arc<dyn Prepared>> {
        Some(Arc::new(Read::new(&self.0, select)?))
    }
}
