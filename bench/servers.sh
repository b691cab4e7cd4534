# shellcheck shell=bash
# Sourced by run.sh: starts Keyway, PostgreSQL, MariaDB and the echo server on loopback, each with the same rows,
# and exports their addresses. They stop, and their data goes, when the calling script ends.

work=$(mktemp -d /var/tmp/keyway-bench.XXXXXX)
chmod 755 "$work"
export BENCH_FOLDER=$work
started=()

stop_servers() {
    [ -z "${POSTGRES_PORT:-}" ] || tests/postgres.sh stop "$work/postgres"
    [ -z "${MARIADB_PORT:-}" ] || tests/mariadb.sh stop "$work/mariadb"
    [ ${#started[@]} = 0 ] || kill "${started[@]}" 2>/dev/null || true
    wait
    rm -rf "$work"
}
trap stop_servers EXIT

# Starts a program in the background, and leaves the first line that it prints in $line.
start() {
    mkfifo "$work/first-line"
    "$@" >"$work/first-line" 2>>"$work/log" &
    started+=($!)
    read -r line <"$work/first-line"
    rm "$work/first-line"
}

# Takes the program and a tablespace file.
start_keyway() {
    export KEYWAY_PASSWORD=bench-$RANDOM$RANDOM
    KEYWAY_ADMIN_PASSWORD=$KEYWAY_PASSWORD start "$1" serve --data-dir "$work/keyway" --listen 127.0.0.1:0
    export KEYWAY_ADDRESS=${line##* }
    "$1" deploy "$2" --url "keyway://$KEYWAY_ADDRESS" >/dev/null
}

export POSTGRES_OPTIONS="-c shared_buffers=2GB -c work_mem=256MB -c maintenance_work_mem=1GB \
    -c plan_cache_mode=force_generic_plan -c random_page_cost=1 -c jit=off -c autovacuum=off -c fsync=off \
    -c wal_level=minimal -c max_wal_senders=0 -c max_connections=200"

start_empty_postgres() {
    # shellcheck disable=SC2086 # One option a word.
    POSTGRES_PORT=$(tests/postgres.sh start "$work/postgres" $POSTGRES_OPTIONS)
    export POSTGRES_PORT
}

start_postgres() {
    start_empty_postgres
    psql -q -v ON_ERROR_STOP=1 -h 127.0.0.1 -p "$POSTGRES_PORT" -U postgres >/dev/null <<SQL
$(<"$work/tables.sql")
\copy customer FROM '$work/customer.csv' CSV HEADER
\copy orders FROM '$work/orders.csv' CSV HEADER
ALTER TABLE customer ADD PRIMARY KEY (c_custkey);
CREATE INDEX orders_key ON orders (o_custkey);
CLUSTER customer USING customer_pkey;
CLUSTER orders USING orders_key;
VACUUM (FREEZE, ANALYZE);
CHECKPOINT;
CREATE EXTENSION pg_prewarm;
SELECT pg_prewarm(name::regclass) FROM unnest('{customer,orders,customer_pkey,orders_key}'::text[]) name;
SQL
}

# It has the tables, without rows.
start_empty_mariadb() {
    MARIADB_PORT=$(tests/mariadb.sh start "$work/mariadb" --character-set-server=utf8mb4 \
        --collation-server=utf8mb4_bin --innodb-buffer-pool-size=2G --innodb-log-file-size=1G \
        --innodb-adaptive-hash-index=ON --innodb-flush-log-at-trx-commit=0 --tmp-table-size=256M \
        --max-heap-table-size=256M)
    export MARIADB_PORT
    mariadb --no-defaults --socket="$work/mariadb/socket" --user=root >/dev/null <<SQL
CREATE DATABASE tpch;
CREATE USER bench@'127.0.0.1' IDENTIFIED BY 'bench';
GRANT SELECT ON tpch.* TO bench@'127.0.0.1';
USE tpch;
$(<"$work/tables.sql")
SQL
}

start_mariadb() {
    start_empty_mariadb
    # InnoDB stores rows in the order of the primary key, so this one begins with the customer.
    mariadb --no-defaults --socket="$work/mariadb/socket" --user=root --local-infile tpch >/dev/null <<SQL
LOAD DATA LOCAL INFILE '$work/customer.csv' INTO TABLE customer FIELDS TERMINATED BY ',' ENCLOSED BY '"' IGNORE 1 LINES;
LOAD DATA LOCAL INFILE '$work/orders.csv' INTO TABLE orders FIELDS TERMINATED BY ',' ENCLOSED BY '"' IGNORE 1 LINES;
ALTER TABLE customer ADD PRIMARY KEY (c_custkey);
ALTER TABLE orders ADD PRIMARY KEY (o_custkey, o_orderkey);
ANALYZE TABLE customer, orders;
FLUSH TABLES customer, orders FOR EXPORT;
UNLOCK TABLES;
SQL
}

# Takes the folder that holds `keyway` and `keyway-bench`, and more of TPC-H's tables. Only Keyway is given their rows.
start_empty_servers() {
    "$1/keyway-bench" data "$work" "${@:2}"
    start_keyway "$1/keyway" "$work/tpch.toml"
    start_empty_postgres
    start_empty_mariadb
}

# Takes the folder that holds `keyway` and `keyway-bench`.
start_servers() {
    "$1/keyway-bench" data "$work"
    start_keyway "$1/keyway" "$work/tpch.toml"
    start_postgres
    start_mariadb
    start "$1/keyway-bench" echo
    export ECHO_PORT=$line
}
