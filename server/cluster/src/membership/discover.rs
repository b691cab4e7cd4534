//! Finds nodes on the local network by mDNS. An announcement is only an address to try: the secret decides who joins.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use keyway_protocol::{Result, SqlState};
use mdns_sd::{ServiceDaemon, ServiceEvent, ServiceInfo};
use tokio::task::AbortHandle;

use crate::Cluster;

const SERVICE: &str = "_keyway._tcp.local.";
/// The property that holds a node's advertised address.
const ADDRESS: &str = "address";
/// Anyone on the network can announce, so only so many are tried at once.
const MAX_UNMET: usize = 256;

pub(crate) fn start(cluster: &Arc<Cluster>) -> Result<AbortHandle> {
    let (instance, own) = (keyway_catalog::secret(), cluster.options.advertise.clone());
    let begin = || {
        let port = own.rsplit_once(':').and_then(|(_, port)| port.parse().ok()).unwrap_or_default();
        let (host, properties) = (format!("{instance}.local."), [(ADDRESS, own.as_str())]);
        let daemon = ServiceDaemon::new()?;
        daemon.register(ServiceInfo::new(SERVICE, &instance, &host, (), port, &properties[..])?.enable_addr_auto())?;
        daemon.browse(SERVICE).map(|events| (daemon, events))
    };
    let (daemon, events) = begin().map_err(|cause| SqlState::IO.error(format!("cannot use mDNS: {cause}")))?;
    let (cluster, daemon) = (cluster.clone(), Running(daemon));
    let task = tokio::spawn(async move {
        let (_daemon, mut found) = (daemon, HashMap::new());
        while let Ok(event) = events.recv_async().await {
            let mut unmet = cluster.unmet.lock();
            match event {
                ServiceEvent::ServiceResolved(service) if unmet.len() < MAX_UNMET => {
                    let Some(address) = service.get_property_val_str(ADDRESS) else { continue };
                    // Another machine's loopback address would lead to something else on this one.
                    if address != own && is_loopback(address) == is_loopback(&own) {
                        unmet.insert(address.to_owned());
                        found.insert(service.fullname.clone(), address.to_owned());
                    }
                }
                ServiceEvent::ServiceRemoved(_, name) => {
                    let gone = found
                        .remove(&name)
                        .filter(|it| !found.values().chain(&cluster.options.join).any(|other| other == it));
                    gone.inspect(|address| _ = unmet.remove(address));
                }
                _ => {}
            }
        }
    });
    Ok(task.abort_handle())
}

fn is_loopback(address: &str) -> bool {
    address.parse().is_ok_and(|address: SocketAddr| address.ip().is_loopback())
}

struct Running(ServiceDaemon);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.shutdown();
    }
}
