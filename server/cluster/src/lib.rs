//! Many nodes as one: membership, placement, links and distributed stages.
