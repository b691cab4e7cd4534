//! Every procedure.

use keyway_protocol::Type::{self, BigInt, Int, Text, TimestampTz};

use super::Body::{self, Changes, OnMembers, Passing, Query, Refused, Rows, Work};
use super::changes::{self, property};
use super::config::{Change, FILE_CLASS, LOCAL, SHEET_CLASS, Setting};
use super::{Procedure, listings, network, probe};

type Columns = &'static [(&'static str, Type)];

const NODE: (&str, Type) = ("GDB_NODE", Text);
const ROUTE: Columns = &[
    ("GDBX_FROM_NODE", Text),
    ("GDBX_TO_NODE", Text),
    ("GDBX_PRECEDENCE", Text),
    ("GDBX_DEPTH", Int),
    ("GDBX_COUNT", BigInt),
];
const SOURCES: Columns =
    &[NODE, ("DSID", Text), ("DSTYPE", Text), ("DSWRAPPER", Text), ("DSHANDLE", Text), ("DSOPTIONS", Text)];
const PROBES: Columns = &[
    NODE,
    ("SCHEMA_NAME", Text),
    ("LTNAME", Text),
    ("SOURCE_NAME", Text),
    ("CONNECTOR_NAME", Text),
    ("STATE", Text),
    ("PROBE_MS", BigInt),
    ("PROBLEM", Text),
];
const QUERIES: Columns = &[
    NODE,
    ("QUERYID", Text),
    ("DEPTH", Int),
    ("STATE", Text),
    ("LTNAME", Text),
    ("QUERYHASH", Text),
    ("START_TS", TimestampTz),
    ("QUERY_MS", BigInt),
    ("NBROWS", BigInt),
    ("GDB_WID", Text),
];

/// For administrators, until it is made [`Procedure::open`].
const fn procedure(name: &'static str, parameters: &'static str, body: Body, meaning: &'static str) -> Procedure {
    Procedure { name, parameters, meaning, restricted: true, columns: &[], body }
}

impl Procedure {
    const fn open(self) -> Procedure {
        Procedure { restricted: false, ..self }
    }

    const fn giving(self, columns: Columns) -> Procedure {
        Procedure { columns, ..self }
    }
}

#[rustfmt::skip]
pub(super) static PROCEDURES: &[Procedure] = &[
    // Listings
    procedure("listspfs", "", Query(listings::procedures), "Lists the procedures")
        .open().giving(&[("NAME", Text), ("SIGNATURE", Text), ("DESCRIPTION", Text)]),
    procedure("listapi", "", Query(listings::declarations), "Lists the procedures as SQL would declare them")
        .open().giving(&[("SQL", Text)]),
    procedure("listlts", "", Query(listings::tables), "Lists each node's live tables")
        .open().giving(&[NODE, ("LTNAME", Text), ("LTDEF", Text)]),
    procedure("listexplain", "ltname", Query(listings::route), "Shows the route of a table or a sub-query, with counts")
        .open().giving(ROUTE),
    procedure("listflood", "", Query(listings::flood), "Shows the route to every node, and reads no source")
        .open().giving(ROUTE),
    procedure("listnodes", "", Query(listings::nodes), "Lists the nodes in reach")
        .giving(&[NODE, ("ADDRESS", Text), ("STATE", Text), ("LINK", Text)]),
    procedure("listconfig", "", Query(listings::properties), "Lists this node's configuration as properties")
        .giving(&[("PROPERTY", Text), ("VALUE", Text)]),
    procedure("listrdbc", "", Query(listings::connections), "Lists each node's connections")
        .giving(&[NODE, ("CID", Text), ("CDRIVER", Text), ("CURL", Text), ("CUSR", Text)]),
    procedure("listds", "", Query(listings::sources), "Lists each node's data sources").giving(SOURCES),
    procedure("probesources", "", OnMembers(|it| Box::pin(probe::sources(it))),
        "Has each member open the sources that it reads").giving(PROBES),
    procedure("listderbytables", "", Query(listings::stored), "Lists the tables in each node's own store")
        .giving(&[NODE, ("TABNAME", Text), ("TABDEF", Text)]),
    procedure("listwarnings", "", OnMembers(|it| Box::pin(async { listings::warnings(it) })),
        "Lists each member's latest warnings, and clears them")
        .giving(&[NODE, ("TSTAMP", TimestampTz), ("WARNING", Text)]),
    procedure("listqueries", "depth#", Query(listings::queries), "Lists running queries: here for 0, everywhere for -1")
        .giving(QUERIES),
    procedure("cancelquery", "queryid", OnMembers(|it| Box::pin(async { listings::cancel(it) })),
        "Cancels a running query on every node")
        .giving(&[NODE, ("CANCELLED", Int)]),
    procedure("getfilestats", "file_path", Rows(listings::file), "Gives the time and the size of a file of the node's")
        .giving(&[("FNAME", Text), ("MODIFIED", TimestampTz), ("SIZE", BigInt)]),

    // Statements
    procedure("nestexec", "sql_query sql_nested", Query(listings::nested), "Runs a query with another in place of its ?")
        .open(),
    procedure("runsql", "sql cid", Passing(listings::passed), "Passes a statement to a connection"),

    // Tables
    procedure("setlt", "ltname ltdef ltconstants?", Changes(changes::table), "Defines a table's columns and constants"),
    procedure("setltconstants", "ltname ltconstants?", Changes(changes::constants), "Replaces a table's constants"),
    procedure("setltforfile", "ltname filename", Work(|it| Box::pin(changes::table_for_files(it, FILE_CLASS))),
        "Defines a table of a file"),
    procedure("setltforexcel", "ltname spreadsheetparameters",
        Work(|it| Box::pin(changes::table_for_files(it, SHEET_CLASS))), "Defines a table of a spreadsheet"),
    procedure("setltforrdbtable", "ltname cid tableexpression", Work(|it| Box::pin(changes::table_for_database(it))),
        "Defines a table of a database's table or query"),
    procedure("setltfornode", "ltname nodeid", Changes(changes::table_for_node), "Defines a table as another node does"),
    procedure("removelt", "ltname", Changes(|it| Ok(vec![Change::RemoveTable(it.name(0))])),
        "Removes a table with its data sources"),

    // Data sources
    procedure("setdsfile", "ltname dsname filename options? columns?", Changes(|it| changes::files(it, FILE_CLASS, 2)),
        "Gives a table a file as a data source"),
    procedure("setdsexcel", "ltname dsname filename options? columns?", Changes(|it| changes::files(it, SHEET_CLASS, 2)),
        "Gives a table a spreadsheet as a data source"),
    procedure("setdsvti", "ltname dsname vticlass args? options? columns?",
        Changes(|it| changes::files(it, &it.name(2), 3)), "Gives a table a data source of FileImport or GExcel"),
    procedure("setdsrdbtable", "ltname dsname cid tableexpression options? columns?",
        Changes(|it| changes::database(it, &it.name(2), 3)), "Gives a table a database's table or query as a data source"),
    procedure("setdslocalderby", "ltname dsname table options? columns?", Changes(|it| changes::database(it, LOCAL, 2)),
        "Gives a table one of the node's own store as a data source"),
    procedure("removeds", "dsid", Changes(|it| Ok(vec![Change::RemoveSource(it.name(0))])), "Removes a data source"),

    // Connections
    procedure("setrdbc", "cid driver? url usr? pwd?", Changes(changes::connection), "Defines a connection to a database"),
    procedure("removerdbc", "cid", Changes(|it| Ok(vec![Change::RemoveConnection(it.name(0))])),
        "Removes a connection that no data source uses"),
    procedure("setsourcelist", "listid cids?", Changes(|it| Ok(vec![Change::SourceList(it.name(0), it.text(1))])),
        "Names the connections to which a sub-query's SOURCELIST passes SQL"),
    procedure("setmsgbrokerdetails", "host port# topic", Changes(changes::broker),
        "Stores the messages of an MQTT broker's topic in the table BROKER_MSGS"),

    // The node
    procedure("setconfigproperty", "key value?", Changes(changes::one_property), "Sets a property, or with NULL removes it"),
    procedure("setconfigproperties", "sql_query", Work(|it| Box::pin(changes::properties(it))),
        "Sets the properties that a query gives as keys and values"),
    procedure("setnodeconstants", "nodeconstants?", Changes(|it| property(it, "NODE_CONSTANTS")),
        "Replaces the constants of all the node's logical tables"),
    procedure("setloglevel", "level", Changes(|it| property(it, "LOGLEVEL")), "Sets the log to NONE, LESS, MORE or ALL"),
    procedure("setmaxpoolsizes", "size#", Changes(|it| property(it, "MAX_POOLSIZES")),
        "Sets the most sessions of each of the node's own connections"),
    procedure("setmaxpropagation", "depth#", Changes(|it| property(it, "MAX_PROPAGATION")),
        "Sets how many hops a query reaches; -1 is all"),

    // The network
    procedure("addgateway", "ipaddress", Changes(|it| Ok(vec![Change::Node(Setting::AddGateway(it.name(0)))])),
        "Joins the cluster of the node at an address"),
    procedure("removegateway", "ipaddress", Changes(|it| Ok(vec![Change::Node(Setting::RemoveGateway(it.name(0)))])),
        "Stops looking for a node at an address"),
    procedure("gconnect", "cid host", Work(|it| Box::pin(network::connect(it))),
        "Joins the cluster of a host, under a name"),
    procedure("gconnectx", "cid host port# usr? pwd?", Work(|it| Box::pin(network::connect(it))),
        "Like gconnect, or with a token as the password, adds a link to another cluster"),
    procedure("gdisconnect", "cid", Work(|it| Box::pin(network::disconnect(it))), "Undoes gconnect or gconnectx"),
    procedure("setdiscoveryhosts", "hosts?", Changes(|it| property(it, "ACCESS_HOSTS_PERMITTED")),
        "Sets the only hosts that may be nodes; NULL is all"),
    procedure("setdiscoveryip", "ipaddress?", Changes(|it| property(it, "DISCOVERY_IP")),
        "Turns discovery by mDNS on, or with '' off"),
    procedure("setaccessclusters", "clusters?", Changes(|it| property(it, "ACCESS_CLUSTERS")),
        "Lets only nodes join that have one of these names too"),
    procedure("setminconnections", "numconnections#", Changes(|_| Ok(Vec::new())),
        "Changes nothing, since every member talks to every other"),

    procedure("listthreads", "", Refused("it lists a JVM's threads, and Keyway has no JVM; call listqueries(0)"), ""),
    procedure("listenv", "", Refused("it lists a JVM's properties, and Keyway has no JVM; call listconfig()"), ""),
];
