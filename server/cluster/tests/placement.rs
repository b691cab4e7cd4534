//! Where copies are placed.

use std::collections::HashSet;

use keyway_cluster::Placement;

fn copies(
    tablespace: &str,
    partitions: u32,
    replicas: u32,
    nodes: impl Iterator<Item = u32>,
) -> HashSet<(u32, String)> {
    let placement = Placement::new(tablespace, partitions, replicas, nodes.map(|node| format!("n{node}")).collect());
    (0..partitions).flat_map(|it| placement.targets(it).map(move |node| (it, node.to_owned()))).collect()
}

#[test]
fn each_partition_is_on_different_nodes_and_the_nodes_hold_equally_many() {
    for (partitions, replicas, nodes) in shapes() {
        let placed = copies("shop", partitions, replicas, 0..nodes);
        assert_eq!(placed.len() as u32, partitions * replicas.min(nodes));
        let loads = (0..nodes).map(|node| placed.iter().filter(|(_, holder)| *holder == format!("n{node}")).count());
        let loads: Vec<_> = loads.collect();
        assert!(loads.iter().max().unwrap() - loads.iter().min().unwrap() <= 1, "{partitions} × {replicas}: {loads:?}");
    }
}

#[test]
fn a_node_that_comes_or_goes_moves_few_copies() {
    for (partitions, replicas, nodes) in [(64, 1, 3), (64, 2, 3), (256, 2, 10), (1024, 3, 50)] {
        let moved = |space: &String| {
            let before = copies(space, partitions, replicas, 0..nodes);
            copies(space, partitions, replicas, 0..nodes + 1).difference(&before).count()
        };
        let moved = ["a", "b", "c", "d"].map(String::from).iter().map(moved).sum::<usize>() as f64 / 4.0;
        let least = f64::from(partitions * replicas) / f64::from(nodes + 1);
        println!("{partitions} × {replicas} on {nodes}: {moved} of at least {least}");
        assert!(moved <= least * 2.0, "{partitions} × {replicas} on {nodes}: {moved} of at least {least}");
    }
}

fn shapes() -> impl Iterator<Item = (u32, u32, u32)> {
    let sizes = [1, 2, 3, 6, 8, 16, 100].into_iter().flat_map(|partitions| (1..=4).map(move |it| (partitions, it)));
    sizes.flat_map(|(partitions, replicas)| (1..=12).map(move |nodes| (partitions, replicas, nodes)))
}
