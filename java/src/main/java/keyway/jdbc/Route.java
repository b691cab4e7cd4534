package keyway.jdbc;

import java.util.List;

/**
 * What answered a statement.
 *
 * @param node the name of the node that ran it
 * @param version the version of the connection's tablespace that it read; 0 if the connection has no tablespace
 * @param partitions the partitions of keyed tables that it read, in order
 */
public record Route(String node, long version, List<Integer> partitions) {}
