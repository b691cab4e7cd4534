//! Moves a broker's messages into an inbox, and acknowledges each once it is on the disk.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use keyway_catalog::definition::Topic;
use keyway_protocol::{Error, Result};
use rumqttc::{
    AckMode, AsyncClient, Event, EventLoop, Packet, Publish, QoS, RetainForwardRule, SubscribeFilterInput,
    SubscribeReasonCode,
};
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::broker::Broker;
use super::session::Stateless;
use crate::inbox::{self, Inbox, Message, Starting};

/// Messages that are received and not yet stored take about this much memory at most, or else there is only one.
const WAITING_BYTES: usize = 16 << 20;
/// How many packets are read, and how many written, at a time.
const PACKETS_AT_ONCE: usize = 512;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

struct Subscriber<'a> {
    broker: &'a Broker,
    topic: &'a Topic,
    inbox: &'a Arc<Inbox>,
    starting: Option<Starting>,
    /// Since it was last subscribed. One that repeats is logged once.
    failure: Option<Error>,
    pause: Duration,
}

/// Never returns.
pub async fn run(broker: &Broker, topic: &Topic, inbox: &Arc<Inbox>, starting: Starting) {
    let subscriber = Subscriber { broker, topic, inbox, starting: Some(starting), failure: None, pause: FIRST_PAUSE };
    tokio::join!(subscriber.persist(), expire(topic, inbox));
}

impl Subscriber<'_> {
    async fn persist(mut self) {
        loop {
            let Err(failure) = self.connect().await;
            if self.failure.as_ref() != Some(&failure) {
                tracing::warn!("the subscription to {:?} is interrupted: {failure}", *self.topic.filter);
            }
            (self.starting, self.failure) = (None, Some(failure));
            tokio::time::sleep(self.pause).await;
            self.pause = LONGEST_PAUSE.min(self.pause * 2);
        }
    }

    /// Each connection has a client of its own, so that no acknowledgement can reach a later one, where its number
    /// may stand for another message.
    async fn connect(&mut self) -> Result<Infallible> {
        let (own_id, earlier_filter) = self.inbox.aside(Inbox::session).await?;
        let mut options = self.broker.options(self.topic.client_id.as_ref().unwrap_or(&own_id))?;
        options
            .set_clean_start(false)
            .set_session_expiry_interval(Some(self.broker.session_expiry))
            .set_session_store(Stateless)
            .set_ack_mode(AckMode::Manual)
            // A broker drops what goes beyond the limits that a client names.
            .set_receive_maximum(Some(u16::MAX))
            .set_unlimited_incoming_packet_size()
            .set_read_batch_size(PACKETS_AT_ONCE)
            .set_max_request_batch(PACKETS_AT_ONCE);
        let (client, events) = AsyncClient::builder(options).unbounded().build();
        let ((sender, receiver), room, inbox) = (unbounded_channel(), Semaphore::new(WAITING_BYTES), self.inbox);
        // What has arrived is stored even if the connection is lost, since the broker may be lost with it.
        let receiving = async { Ok(self.receive(events, &client, earlier_filter, sender, &room).await) };
        tokio::try_join!(receiving, store(receiver, inbox, &client, &room))?.0
    }

    async fn receive(
        &mut self,
        mut events: EventLoop,
        client: &AsyncClient,
        earlier_filter: Option<String>,
        waiting: UnboundedSender<Publish>,
        room: &Semaphore,
    ) -> Result<Infallible> {
        let (broker, filter) = (self.broker, &*self.topic.filter);
        loop {
            let Event::Incoming(packet) = events.poll().await.map_err(|cause| broker.lost(cause))? else { continue };
            match packet {
                Packet::Publish(message) => {
                    room.acquire_many(size(&message) as u32).await.expect("it is never closed").forget();
                    _ = waiting.send(message);
                }
                Packet::ConnAck(welcome) => {
                    // It would be given a copy of the state for each acknowledgement.
                    events.options.clear_session_store();
                    if earlier_filter.is_some() && !welcome.session_present {
                        let loss = "what was published meanwhile is not delivered";
                        tracing::warn!("the broker has forgotten the subscription to {filter:?}, so {loss}");
                    }
                    // Retained messages would otherwise be stored again at each reconnection.
                    let wanted = SubscribeFilterInput::new(filter, QoS::AtLeastOnce)
                        .retain_forward_rule(RetainForwardRule::OnNewSubscribe);
                    client.try_subscribe_many([wanted]).map_err(|cause| broker.failure(cause))?;
                }
                Packet::SubAck(answer) => {
                    let [SubscribeReasonCode::Success(granted)] = answer.return_codes[..] else {
                        return Err(broker.failure(format_args!("it refuses the filter: {:?}", answer.return_codes)));
                    };
                    if granted == QoS::AtMostOnce {
                        tracing::warn!("the broker grants only QoS 0 for {filter:?}, so it may lose messages");
                    }
                    match earlier_filter.as_deref().filter(|earlier| *earlier != filter) {
                        Some(earlier) => client.try_unsubscribe(earlier).map_err(|cause| broker.failure(cause))?,
                        None => self.subscribed().await?,
                    }
                }
                Packet::UnsubAck(_) => self.subscribed().await?,
                _ => {}
            }
        }
    }

    async fn subscribed(&mut self) -> Result<()> {
        let filter = self.topic.filter.to_string();
        self.inbox.aside(move |inbox| inbox.set_filter(&filter)).await?;
        tracing::info!("subscribed to {:?}", *self.topic.filter);
        (self.starting, self.failure, self.pause) = (None, None, FIRST_PAUSE);
        Ok(())
    }
}

fn size(message: &Publish) -> usize {
    WAITING_BYTES.min(size_of::<Publish>() + message.size())
}

/// All that has come during one commit goes into the next.
async fn store(
    mut waiting: UnboundedReceiver<Publish>,
    inbox: &Arc<Inbox>,
    client: &AsyncClient,
    room: &Semaphore,
) -> Result<()> {
    loop {
        let mut group = Vec::new();
        if waiting.recv_many(&mut group, usize::MAX).await == 0 {
            return Ok(());
        }
        let stored = inbox.aside(move |inbox| {
            let messages =
                group.iter().map(|it| Message { redelivered: it.dup, topic: &it.topic, payload: &it.payload });
            inbox.store(messages).map(|()| group)
        });
        let group = stored.await?;
        // This fails only once the connection is lost, and then the broker sends them again.
        _ = group.iter().try_for_each(|message| client.try_ack(message).map_err(drop));
        room.add_permits(group.iter().map(size).sum());
    }
}

/// Queries pass over expired messages at once. This frees their room.
async fn expire(topic: &Topic, inbox: &Arc<Inbox>) {
    let Some(expiry) = topic.expiry else { return };
    loop {
        let time = inbox::now() - i64::from(expiry) * 1_000_000;
        match inbox.aside(move |inbox| inbox.expire(time)).await {
            Ok(true) => continue,
            Ok(false) => {}
            Err(failure) => tracing::warn!("expired messages cannot be removed: {failure}"),
        }
        tokio::time::sleep(Duration::from_secs(u64::from(expiry / 10).clamp(1, 60))).await;
    }
}
