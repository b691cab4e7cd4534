# shellcheck shell=bash disable=SC2154
# Sourced by run.sh, after servers.sh: fills the sources, and writes the tablespace file that reads them.
#
# One PostgreSQL server has the databases shard0 to shard3 (`customer` and `orders` by ranges of the customer), `fdw`
# (the same shards as foreign partitions), `whole` (everything) and `half`. `half` has the customers, and the orders and
# their items below HALF; MariaDB has the rest.

SHARD_CUSTOMERS=37500
HALF=3000000
# Begins empty on each shard, and takes the inserts.
VISIT='CREATE TABLE visit (customer bigint NOT NULL, page varchar(40), millis int, amount decimal(15,2))'

sql() {
    psql -q -v ON_ERROR_STOP=1 -h 127.0.0.1 -p "$POSTGRES_PORT" -U postgres -d "$1" >/dev/null
}

# Takes a database, and the conditions for its customers, orders and items.
fill() {
    sql postgres <<<"CREATE DATABASE $1"
    sql "$1" <<SQL
$(<"$work/tables.sql")
\copy customer FROM '$work/customer.csv' CSV HEADER WHERE $2
\copy orders FROM '$work/orders.csv' CSV HEADER WHERE $3
${4:+\\copy lineitem FROM "'$work/lineitem.csv'" CSV HEADER WHERE $4}
ALTER TABLE customer ADD PRIMARY KEY (c_custkey);
ALTER TABLE orders ADD PRIMARY KEY (o_orderkey);
CREATE INDEX ON orders (o_custkey);
CREATE INDEX ON lineitem (l_orderkey);
VACUUM (FREEZE, ANALYZE);
SQL
}

load_mariadb() {
    local table
    start_empty_mariadb
    for table in orders lineitem; do
        awk -F, -v half=$HALF 'NR > 1 && $1 >= half' "$work/$table.csv" >"$work/$table.half"
    done
    mariadb --no-defaults --socket="$work/mariadb/socket" --user=root --local-infile tpch >/dev/null <<SQL
ALTER TABLE orders ADD PRIMARY KEY (o_orderkey);
ALTER TABLE lineitem ADD PRIMARY KEY (l_orderkey, l_linenumber);
LOAD DATA LOCAL INFILE '$work/orders.half' INTO TABLE orders FIELDS TERMINATED BY ',' ENCLOSED BY '"';
LOAD DATA LOCAL INFILE '$work/lineitem.half' INTO TABLE lineitem FIELDS TERMINATED BY ',' ENCLOSED BY '"';
CREATE INDEX orders_customer ON orders (o_custkey);
ANALYZE TABLE orders, lineitem;
FLUSH TABLES orders, lineitem FOR EXPORT;
UNLOCK TABLES;
SQL
}

load_sources() {
    local shard from to table database customer=() orders=() visit=() url
    start_empty_postgres
    url=postgres://postgres@127.0.0.1:$POSTGRES_PORT
    fill whole true true true
    fill half true "o_orderkey < $HALF" "l_orderkey < $HALF"
    load_mariadb
    sql postgres <<<"CREATE DATABASE fdw"
    sql fdw <<SQL
CREATE EXTENSION postgres_fdw;
$VISIT PARTITION BY RANGE (customer);
$(sed -n '/TABLE customer/s/;/ PARTITION BY RANGE (c_custkey);/p; /TABLE orders/s/;/ PARTITION BY RANGE (o_custkey);/p' "$work/tables.sql")
SQL
    for shard in 0 1 2 3; do
        from=$((shard * SHARD_CUSTOMERS + 1)) to=$(((shard + 1) * SHARD_CUSTOMERS + 1))
        fill shard$shard "c_custkey >= $from AND c_custkey < $to" "o_custkey >= $from AND o_custkey < $to"
        sql fdw <<SQL
CREATE SERVER shard$shard FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port '$POSTGRES_PORT',
    dbname 'shard$shard', sslmode 'disable', fetch_size '10000', batch_size '1000', async_capable 'true');
CREATE USER MAPPING FOR postgres SERVER shard$shard OPTIONS (user 'postgres');
SQL
        sql shard$shard <<<"$VISIT"
        for table in customer orders visit; do
            sql fdw <<<"CREATE FOREIGN TABLE $table$shard PARTITION OF $table FOR VALUES FROM ($from) TO ($to)
                SERVER shard$shard OPTIONS (table_name '$table')"
        done
        customer+=("{ connection = 'shard$shard', table = 'customer', range = [$from, $to] },")
        orders+=("{ connection = 'shard$shard', table = 'orders', range = [$from, $to] },")
        visit+=("{ connection = 'shard$shard', table = 'visit', range = [$from, $to] },")
    done
    sql fdw <<<"ANALYZE customer, orders; CHECKPOINT"

    {
        echo "name = 'live'"
        for database in shard0 shard1 shard2 shard3 whole half; do
            printf "[connections.%s]\nurl = '%s'\n" $database "$url/$database"
        done
        cat <<TOML
[connections.maria]
url = 'mysql://bench:bench@127.0.0.1:$MARIADB_PORT/tpch'
[tables.customer]
key = 'c_custkey'
sources = [${customer[*]}]
[tables.orders]
key = 'o_custkey'
sources = [${orders[*]}]
[tables.visit]
key = 'customer'
sources = [${visit[*]}]
[tables.whole_orders]
sources = [{ connection = 'whole', table = 'orders', split_column = 'o_orderkey', num_threads = 2 }]
[tables.split_customer]
sources = [{ connection = 'half', table = 'customer' }]
TOML
        for table in orders lineitem; do
            cat <<TOML
[tables.split_$table]
key = '${table:0:1}_orderkey'
sources = [
  { connection = 'half', table = '$table', range = { to = $HALF } },
  { connection = 'maria', table = '$table', range = { from = $HALF } },
]
TOML
        done
    } >"$work/live.toml"
}
