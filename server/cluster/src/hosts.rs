//! Which hosts may be nodes of the cluster.

use std::net::IpAddr;

use ipnet::IpNet;
use keyway_catalog::definition::NodeSettings;

#[derive(Clone, Debug, Default)]
pub struct Hosts {
    /// If there are any, no other host is allowed.
    pub allow: Vec<IpNet>,
    /// These are refused even if they are allowed.
    pub deny: Vec<IpNet>,
}

impl Hosts {
    pub(crate) fn admit(&self, host: IpAddr, settings: &NodeSettings) -> bool {
        let is_in = |ranges: &[IpNet]| ranges.iter().any(|range| range.contains(&host.to_canonical()));
        let is_allowed = (self.allow.is_empty() || is_in(&self.allow)) && settings.allow.as_deref().is_none_or(is_in);
        is_allowed && !is_in(&self.deny) && !is_in(&settings.deny)
    }
}
