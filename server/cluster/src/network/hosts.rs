//! Which hosts may be nodes of the cluster.

use std::net::IpAddr;

use ipnet::IpNet;

#[derive(Clone, Debug, Default)]
pub struct Hosts {
    /// If there are any, no other host is allowed.
    pub allow: Vec<IpNet>,
    /// These are refused even if they are allowed.
    pub deny: Vec<IpNet>,
}

impl Hosts {
    pub(crate) fn admit(&self, host: IpAddr) -> bool {
        let is_in = |ranges: &[IpNet]| ranges.iter().any(|range| range.contains(&host.to_canonical()));
        (self.allow.is_empty() || is_in(&self.allow)) && !is_in(&self.deny)
    }
}

/// Reads an address, or a range of them.
pub fn parse_hosts(text: &str) -> Result<IpNet, &'static str> {
    let one = |_| text.parse().map(|host: IpAddr| host.to_canonical().into());
    text.parse().or_else(one).map_err(|_| "expected an IP address or a range, such as 10.0.0.0/8")
}
