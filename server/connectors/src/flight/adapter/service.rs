//! Flight's calls, as the adapter answers them.

use arrow_flight::encode::FlightDataEncoderBuilder;
use arrow_flight::flight_service_server::FlightService;
use arrow_flight::{
    Action, ActionType, Criteria, Empty, FlightData, FlightDescriptor, FlightInfo, HandshakeRequest, HandshakeResponse,
    PollInfo, PutResult, SchemaResult, Ticket,
};
use async_trait::async_trait;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use keyway_protocol::{Error, SqlState, schema};
use tonic::{Request as Call, Response, Status, Streaming};

use super::Adapter;
use super::rows::Opened;
use crate::flight::messages::{MANIFEST_ACTION, MAX_MESSAGE, Request};

type Answer<T> = Result<Response<T>, Status>;
type Items<T> = BoxStream<'static, Result<T, Status>>;

fn status(error: Error) -> Status {
    match error.state() {
        SqlState::SOURCE_UNAVAILABLE => Status::unavailable(error.to_string()),
        _ => Status::unknown(error.to_string()),
    }
}

fn request(json: &[u8]) -> Result<Request, Status> {
    serde_json::from_slice(json).map_err(|why| Status::invalid_argument(format!("this is not a request: {why}")))
}

fn items<T: Send + 'static>(items: Vec<T>) -> Answer<Items<T>> {
    Ok(Response::new(stream::iter(items).map(Ok).boxed()))
}

fn unused<T>() -> Answer<T> {
    Err(Status::unimplemented("a connector does not take this call"))
}

impl Adapter {
    fn admit<T>(&self, call: Call<T>) -> Result<T, Status> {
        let given = call.metadata().get("authorization").map(|value| blake3::hash(value.as_bytes()));
        match self.authorization.is_none() || self.authorization == given {
            true => Ok(call.into_inner()),
            false => Err(Status::unauthenticated("the token is missing or wrong")),
        }
    }

    async fn open(&self, request: &Request) -> Result<Opened, Status> {
        Opened::new(&self.connector, &self.origin(request).map_err(status)?).await.map_err(status)
    }
}

#[async_trait]
impl FlightService for Adapter {
    type DoActionStream = Items<arrow_flight::Result>;
    type ListFlightsStream = Items<FlightInfo>;
    type DoGetStream = Items<FlightData>;
    type HandshakeStream = Items<HandshakeResponse>;
    type DoPutStream = Items<PutResult>;
    type DoExchangeStream = Items<FlightData>;
    type ListActionsStream = Items<ActionType>;

    async fn do_action(&self, call: Call<Action>) -> Answer<Self::DoActionStream> {
        if self.admit(call)?.r#type != MANIFEST_ACTION {
            return unused();
        }
        items(vec![arrow_flight::Result::new(serde_json::to_vec(&self.offer()).expect("a manifest is plain data"))])
    }

    async fn list_flights(&self, call: Call<Criteria>) -> Answer<Self::ListFlightsStream> {
        let names = self.tables(&request(&self.admit(call)?.expression)?).await.map_err(status)?;
        let flight = |name| FlightInfo::new().with_descriptor(FlightDescriptor::new_path(vec![name]));
        items(names.into_iter().map(flight).collect())
    }

    async fn get_flight_info(&self, call: Call<FlightDescriptor>) -> Answer<FlightInfo> {
        let descriptor = self.admit(call)?;
        let table = self.open(&request(&descriptor.cmd)?).await?;
        let info = FlightInfo::new().with_descriptor(descriptor).try_with_schema(&schema(&table.columns));
        let count = table.count().and_then(|count| i64::try_from(count).ok()).unwrap_or(-1);
        Ok(Response::new(info.map_err(|cause| Status::internal(cause.to_string()))?.with_total_records(count)))
    }

    async fn do_get(&self, call: Call<Ticket>) -> Answer<Self::DoGetStream> {
        let request = request(&self.admit(call)?.ticket)?;
        let (columns, rows) = self.open(&request).await?.read(&request).map_err(status)?;
        let encoder = FlightDataEncoderBuilder::new().with_schema(schema(&columns));
        let messages = encoder.with_max_flight_data_size(MAX_MESSAGE / 4).build(rows.map_err(|it| status(it).into()));
        Ok(Response::new(messages.map_err(Status::from).boxed()))
    }

    async fn handshake(&self, _: Call<Streaming<HandshakeRequest>>) -> Answer<Self::HandshakeStream> {
        unused()
    }

    async fn poll_flight_info(&self, _: Call<FlightDescriptor>) -> Answer<PollInfo> {
        unused()
    }

    async fn get_schema(&self, _: Call<FlightDescriptor>) -> Answer<SchemaResult> {
        unused()
    }

    async fn do_put(&self, _: Call<Streaming<FlightData>>) -> Answer<Self::DoPutStream> {
        unused()
    }

    async fn do_exchange(&self, _: Call<Streaming<FlightData>>) -> Answer<Self::DoExchangeStream> {
        unused()
    }

    async fn list_actions(&self, _: Call<Empty>) -> Answer<Self::ListActionsStream> {
        unused()
    }
}
