package keyway.jdbc;

import static keyway.jdbc.bridge.Listing.Name.ANY;
import static keyway.jdbc.bridge.Listing.Name.is;
import static keyway.jdbc.bridge.Listing.Name.like;

import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Types;
import java.util.Arrays;
import keyway.jdbc.bridge.Bridge;
import keyway.jdbc.bridge.Column;
import keyway.jdbc.bridge.Columns;
import keyway.jdbc.bridge.Execution;
import keyway.jdbc.bridge.Listing;
import keyway.jdbc.bridge.Listing.Name;
import keyway.jdbc.bridge.Listing.Scope;
import keyway.jdbc.bridge.Session;
import keyway.jdbc.bridge.Type;

/** What the server has, from the catalog queries that JDBC and ODBC share. Its results scroll. */
public final class JdbcDatabaseMetaData extends Capabilities {
    private final JdbcConnection connection;

    JdbcDatabaseMetaData(JdbcConnection connection) {
        this.connection = connection;
    }

    private Session.Welcome welcome() throws SQLException {
        return connection.session().welcome();
    }

    @Override public Connection getConnection() { return connection; }
    @Override public String getURL() throws SQLException { return welcome().url(); }
    @Override public String getUserName() throws SQLException { return welcome().user(); }
    @Override public String getDatabaseProductVersion() throws SQLException { return welcome().serverVersion(); }
    @Override public String getSQLKeywords() throws SQLException { return Bridge.dialect().keywords(); }
    @Override public String getNumericFunctions() throws SQLException { return Bridge.dialect().numeric(); }
    @Override public String getStringFunctions() throws SQLException { return Bridge.dialect().text(); }
    @Override public String getTimeDateFunctions() throws SQLException { return Bridge.dialect().timeDate(); }
    @Override public String getSystemFunctions() throws SQLException { return Bridge.dialect().system(); }
    @Override public int getMaxStatementLength() throws SQLException { return Bridge.dialect().longestStatement(); }

    @Override
    public int getDatabaseMajorVersion() throws SQLException {
        return KeywayDriver.part(getDatabaseProductVersion(), 0);
    }

    @Override
    public int getDatabaseMinorVersion() throws SQLException {
        return KeywayDriver.part(getDatabaseProductVersion(), 1);
    }

    private ResultSet list(Listing listing, Scope scope) throws SQLException {
        return new JdbcResultSet(null, connection.session().list(listing, scope), true, 0);
    }

    private ResultSet list(Listing listing, String catalog, Name schema, Name object, Name column) throws SQLException {
        return list(listing, new Scope(is(catalog), schema, object, column, null));
    }

    @Override public ResultSet getSchemas() throws SQLException { return list(Listing.SCHEMAS, Scope.ALL); }
    @Override public ResultSet getTableTypes() throws SQLException { return list(Listing.TABLE_TYPES, Scope.ALL); }
    @Override public ResultSet getTypeInfo() throws SQLException { return list(Listing.TYPES, Scope.ALL); }

    @Override
    public ResultSet getSchemas(String catalog, String schemas) throws SQLException {
        return list(Listing.SCHEMAS, catalog, like(schemas), ANY, ANY);
    }

    @Override
    public ResultSet getTables(String catalog, String schemas, String tables, String[] types) throws SQLException {
        return list(Listing.TABLES, new Scope(is(catalog), like(schemas), like(tables), ANY, types));
    }

    @Override
    public ResultSet getColumns(String catalog, String schemas, String tables, String columns) throws SQLException {
        return list(Listing.COLUMNS, catalog, like(schemas), like(tables), like(columns));
    }

    /** A table's key is its clustered index. */
    @Override
    public ResultSet getIndexInfo(String catalog, String schema, String table, boolean unique, boolean approximate)
            throws SQLException {
        return list(unique ? Listing.UNIQUE_INDEXES : Listing.INDEXES, catalog, is(schema), is(table), ANY);
    }

    @Override
    public ResultSet getTablePrivileges(String catalog, String schemas, String tables) throws SQLException {
        return list(Listing.TABLE_PRIVILEGES, catalog, like(schemas), like(tables), ANY);
    }

    @Override
    public ResultSet getColumnPrivileges(String catalog, String schema, String table, String columns)
            throws SQLException {
        return list(Listing.COLUMN_PRIVILEGES, catalog, is(schema), is(table), like(columns));
    }

    @Override
    public ResultSet getFunctions(String catalog, String schemas, String functions) throws SQLException {
        return list(Listing.FUNCTIONS, catalog, like(schemas), like(functions), ANY);
    }

    /** No rows, under JDBC's labels. A column is text, unless its label ends in {@code :int} or {@code :short}. */
    private ResultSet none(String labels) throws SQLException {
        Columns columns = Columns.of(Arrays.stream(labels.split(" ")).map(JdbcDatabaseMetaData::column).toList());
        return new JdbcResultSet(null, Execution.empty(connection.session(), columns), true, 0);
    }

    private static Column column(String label) {
        String name = label.split(":")[0];
        return switch (label.substring(name.length())) {
            case ":int" -> new Column(name, Type.INT, "integer", Types.INTEGER, 10, 0, 11, true);
            case ":short" -> new Column(name, Type.SMALLINT, "smallint", Types.SMALLINT, 5, 0, 6, true);
            default -> new Column(name, Type.TEXT, "varchar", Types.VARCHAR, 1, 0, 1, true);
        };
    }

    @Override
    public ResultSet getCatalogs() throws SQLException {
        return none("TABLE_CAT");
    }

    /** Not a table's key: many rows may share that, and tools that took it for a primary key would merge them. */
    @Override
    public ResultSet getPrimaryKeys(String catalog, String schema, String table) throws SQLException {
        return list(Listing.PRIMARY_KEYS, catalog, is(schema), is(table), ANY);
    }

    @Override
    public ResultSet getImportedKeys(String catalog, String schema, String table) throws SQLException {
        return none("PKTABLE_CAT PKTABLE_SCHEM PKTABLE_NAME PKCOLUMN_NAME FKTABLE_CAT FKTABLE_SCHEM FKTABLE_NAME"
                + " FKCOLUMN_NAME KEY_SEQ:short UPDATE_RULE:short DELETE_RULE:short FK_NAME PK_NAME"
                + " DEFERRABILITY:short");
    }

    @Override
    public ResultSet getExportedKeys(String catalog, String schema, String table) throws SQLException {
        return getImportedKeys(catalog, schema, table);
    }

    @Override
    public ResultSet getCrossReference(
            String parentCatalog, String parentSchema, String parent, String catalog, String schema, String table)
            throws SQLException {
        return getImportedKeys(catalog, schema, table);
    }

    @Override
    public ResultSet getVersionColumns(String catalog, String schema, String table) throws SQLException {
        return none("SCOPE:short COLUMN_NAME DATA_TYPE:int TYPE_NAME COLUMN_SIZE:int BUFFER_LENGTH:int"
                + " DECIMAL_DIGITS:short PSEUDO_COLUMN:short");
    }

    @Override
    public ResultSet getBestRowIdentifier(String catalog, String schema, String table, int scope, boolean nullable)
            throws SQLException {
        return getVersionColumns(catalog, schema, table);
    }

    @Override
    public ResultSet getPseudoColumns(String catalog, String schemas, String tables, String columns)
            throws SQLException {
        return none("TABLE_CAT TABLE_SCHEM TABLE_NAME COLUMN_NAME DATA_TYPE:int COLUMN_SIZE:int DECIMAL_DIGITS:int"
                + " NUM_PREC_RADIX:int COLUMN_USAGE REMARKS CHAR_OCTET_LENGTH:int IS_NULLABLE");
    }

    @Override
    public ResultSet getProcedures(String catalog, String schemas, String procedures) throws SQLException {
        return list(Listing.PROCEDURES, catalog, like(schemas), like(procedures), ANY);
    }

    @Override
    public ResultSet getProcedureColumns(String catalog, String schemas, String procedures, String columns)
            throws SQLException {
        return list(Listing.PROCEDURE_COLUMNS, catalog, like(schemas), like(procedures), like(columns));
    }

    /** None: built-in functions take families of types, which JDBC cannot list. */
    @Override
    public ResultSet getFunctionColumns(String catalog, String schemas, String functions, String columns)
            throws SQLException {
        return none("FUNCTION_CAT FUNCTION_SCHEM FUNCTION_NAME COLUMN_NAME COLUMN_TYPE:short DATA_TYPE:int TYPE_NAME"
                + " PRECISION:int LENGTH:int SCALE:short RADIX:short NULLABLE:short REMARKS CHAR_OCTET_LENGTH:int"
                + " ORDINAL_POSITION:int IS_NULLABLE SPECIFIC_NAME");
    }

    @Override
    public ResultSet getUDTs(String catalog, String schemas, String names, int[] types) throws SQLException {
        return none("TYPE_CAT TYPE_SCHEM TYPE_NAME CLASS_NAME DATA_TYPE:int REMARKS BASE_TYPE:short");
    }

    @Override
    public ResultSet getSuperTypes(String catalog, String schemas, String names) throws SQLException {
        return none("TYPE_CAT TYPE_SCHEM TYPE_NAME SUPERTYPE_CAT SUPERTYPE_SCHEM SUPERTYPE_NAME");
    }

    @Override
    public ResultSet getSuperTables(String catalog, String schemas, String tables) throws SQLException {
        return none("TABLE_CAT TABLE_SCHEM TABLE_NAME SUPERTABLE_NAME");
    }

    @Override
    public ResultSet getAttributes(String catalog, String schemas, String types, String attributes)
            throws SQLException {
        return none("TYPE_CAT TYPE_SCHEM TYPE_NAME ATTR_NAME DATA_TYPE:int ATTR_TYPE_NAME ATTR_SIZE:int"
                + " DECIMAL_DIGITS:int NUM_PREC_RADIX:int NULLABLE:int REMARKS ATTR_DEF SQL_DATA_TYPE:int"
                + " SQL_DATETIME_SUB:int CHAR_OCTET_LENGTH:int ORDINAL_POSITION:int IS_NULLABLE SCOPE_CATALOG"
                + " SCOPE_SCHEMA SCOPE_TABLE SOURCE_DATA_TYPE:short");
    }

    @Override
    public ResultSet getClientInfoProperties() throws SQLException {
        return none("NAME MAX_LEN:int DEFAULT_VALUE DESCRIPTION");
    }
}
