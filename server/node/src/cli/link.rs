//! `keyway link`.

use std::collections::BTreeSet;

use clap::{Args, Subcommand};
use keyway_cluster::{LinkStatus, Terms};
use keyway_deploy::api;
use keyway_protocol::Result;

use super::admin::{Target, print, table};
use crate::http::LinkOrder;

/// Bridge a node to a node of another cluster
#[derive(Subcommand, Debug)]
pub enum Link {
    /// Let one other node dial this one, and print the token that it needs
    Grant(End),
    /// Dial a node that has granted a link, and keep the link up
    Add {
        #[command(flatten)]
        end: End,
        /// The node that granted it
        #[arg(value_name = "HOST:PORT")]
        address: String,
        /// What `keyway link grant` printed there
        #[arg(long, env = "KEYWAY_LINK_TOKEN", hide_env_values = true)]
        token: String,
    },
    /// Show the node's links
    List(Target),
    /// End a link and its token, and forget the nodes behind it
    #[command(visible_alias = "revoke")]
    Remove {
        name: String,
        #[command(flatten)]
        target: Target,
    },
}

#[derive(Args, Debug)]
pub struct End {
    /// What this node calls the link
    name: String,
    /// Tablespaces that the other end may read, and in which its tables count here
    #[arg(long, value_name = "TABLESPACE", value_delimiter = ',')]
    share: Vec<String>,
    /// Tablespaces in which the other end's tables count here, though it may not read them
    #[arg(long, value_name = "TABLESPACE", value_delimiter = ',')]
    read: Vec<String>,
    /// Trust the other end's administrators as this cluster's own, on nodes that accept changes from sub-queries
    #[arg(long)]
    accept_changes: bool,
    #[command(flatten)]
    target: Target,
}

impl End {
    fn terms(&self) -> Terms {
        Terms {
            share: self.share.iter().cloned().collect(),
            read: self.read.iter().cloned().collect(),
            accepts_changes: self.accept_changes,
        }
    }
}

impl Link {
    pub fn run(self) -> Result<()> {
        match self {
            Link::Grant(end) => {
                let order = LinkOrder::Grant { terms: end.terms(), name: end.name };
                print(end.target.connect()?.post(api::LINKS, &order)?)
            }
            Link::Add { end, address, token } => {
                let order = LinkOrder::Add { terms: end.terms(), name: end.name, address, token };
                let LinkStatus { name, problem, .. } = end.target.connect()?.post(api::LINKS, &order)?;
                print(match problem {
                    None => format!("link {name} is up"),
                    Some(problem) => format!("link {name} is not up yet, and the node keeps dialling: {problem}"),
                })
            }
            Link::List(target) => {
                let links: Vec<LinkStatus> = target.connect()?.post(api::LINKS, &LinkOrder::List)?;
                let list = |names: BTreeSet<String>| Vec::from_iter(names).join(",");
                let row = |LinkStatus { name, address, terms, problem, nodes }| {
                    let state = problem.map_or("up".into(), |problem| format!("down: {problem}"));
                    vec![
                        name,
                        address.unwrap_or("-".into()),
                        list(terms.share),
                        list(terms.read),
                        nodes.join(","),
                        state,
                    ]
                };
                print(table(&["link", "dials", "shares", "reads", "nodes", "state"], links.into_iter().map(row)))
            }
            Link::Remove { name, target } => {
                target.connect()?.post::<()>(api::LINKS, &LinkOrder::Remove { name: name.clone() })?;
                print(format!("link {name} is removed"))
            }
        }
    }
}
