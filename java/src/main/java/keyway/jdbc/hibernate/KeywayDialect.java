package keyway.jdbc.hibernate;

import java.sql.DatabaseMetaData;
import java.sql.SQLException;
import java.time.LocalDate;
import java.time.LocalDateTime;
import org.hibernate.boot.model.FunctionContributions;
import org.hibernate.boot.model.TypeContributions;
import org.hibernate.dialect.DatabaseVersion;
import org.hibernate.dialect.Dialect;
import org.hibernate.dialect.NationalizationSupport;
import org.hibernate.dialect.NullOrdering;
import org.hibernate.dialect.TimeZoneSupport;
import org.hibernate.dialect.function.CommonFunctionFactory;
import org.hibernate.dialect.pagination.LimitHandler;
import org.hibernate.dialect.pagination.OffsetFetchLimitHandler;
import org.hibernate.engine.jdbc.dialect.spi.DialectResolutionInfo;
import org.hibernate.engine.jdbc.env.spi.IdentifierCaseStrategy;
import org.hibernate.engine.jdbc.env.spi.IdentifierHelper;
import org.hibernate.engine.jdbc.env.spi.IdentifierHelperBuilder;
import org.hibernate.engine.jdbc.env.spi.NameQualifierSupport;
import org.hibernate.query.common.FetchClauseType;
import org.hibernate.query.common.TemporalUnit;
import org.hibernate.service.ServiceRegistry;
import org.hibernate.sql.ast.spi.SqlAppender;
import org.hibernate.type.BasicTypeRegistry;
import org.hibernate.type.SqlTypes;
import org.hibernate.type.descriptor.java.LocalDateJavaType;
import org.hibernate.type.descriptor.java.LocalDateTimeJavaType;
import org.hibernate.type.descriptor.jdbc.JdbcType;
import org.hibernate.type.descriptor.jdbc.JdbcTypeIndicators;
import org.hibernate.type.descriptor.jdbc.LocalDateJdbcType;
import org.hibernate.type.descriptor.jdbc.LocalDateTimeJdbcType;
import org.hibernate.type.descriptor.jdbc.UUIDJdbcType;
import org.hibernate.type.descriptor.sql.internal.DdlTypeImpl;
import org.hibernate.type.internal.BasicTypeImpl;

/**
 * Keyway's SQL for Hibernate 7. It is not built on PostgreSQL's dialect, which binds arrays and reads PostgreSQL's
 * own catalog.
 */
public final class KeywayDialect extends Dialect {
    /** For {@code hibernate.dialect}. */
    public KeywayDialect() {
        super(DatabaseVersion.make(0));
    }

    /** For a connection that Hibernate has looked at. */
    public KeywayDialect(DialectResolutionInfo info) {
        super(info);
    }

    @Override
    protected String columnType(int code) {
        return switch (code) {
            case SqlTypes.CHAR, SqlTypes.NCHAR, SqlTypes.NVARCHAR -> super.columnType(SqlTypes.VARCHAR);
            case SqlTypes.LONG32VARCHAR, SqlTypes.LONG32NVARCHAR, SqlTypes.CLOB, SqlTypes.NCLOB -> "varchar";
            case SqlTypes.BINARY, SqlTypes.VARBINARY, SqlTypes.LONG32VARBINARY, SqlTypes.BLOB -> "bytea";
            case SqlTypes.TIME -> "time";
            case SqlTypes.TIMESTAMP -> "timestamp";
            case SqlTypes.TIMESTAMP_UTC, SqlTypes.TIMESTAMP_WITH_TIMEZONE -> "timestamptz";
            default -> super.columnType(code);
        };
    }

    @Override
    protected String castType(int code) {
        return switch (code) {
            case SqlTypes.CHAR, SqlTypes.NCHAR, SqlTypes.VARCHAR, SqlTypes.NVARCHAR -> "varchar";
            default -> super.castType(code);
        };
    }

    @Override
    public void contributeTypes(TypeContributions types, ServiceRegistry services) {
        super.contributeTypes(types, services);
        types.contributeJdbcType(UUIDJdbcType.INSTANCE);
        types.getTypeConfiguration().getDdlTypeRegistry().addDescriptor(new DdlTypeImpl(SqlTypes.UUID, "uuid", this));
        // Hibernate would pass these through the JVM's zone and the Julian calendar.
        types.contributeJavaType(new DirectDate());
        types.contributeJavaType(new DirectDateTime());
        BasicTypeRegistry basic = types.getTypeConfiguration().getBasicTypeRegistry();
        basic.register(new BasicTypeImpl<>(new DirectDate(), LocalDateJdbcType.INSTANCE), LocalDate.class.getName());
        basic.register(new BasicTypeImpl<>(new DirectDateTime(), LocalDateTimeJdbcType.INSTANCE),
                LocalDateTime.class.getName());
    }

    private static final class DirectDate extends LocalDateJavaType {
        private static final long serialVersionUID = 1;

        @Override
        public JdbcType getRecommendedJdbcType(JdbcTypeIndicators context) {
            return LocalDateJdbcType.INSTANCE;
        }
    }

    private static final class DirectDateTime extends LocalDateTimeJavaType {
        private static final long serialVersionUID = 1;

        @Override
        public JdbcType getRecommendedJdbcType(JdbcTypeIndicators context) {
            return LocalDateTimeJdbcType.INSTANCE;
        }
    }

    /** Names match in any case, but Hibernate checks entities against the catalog by one spelling. */
    @Override
    public IdentifierHelper buildIdentifierHelper(IdentifierHelperBuilder builder, DatabaseMetaData metadata)
            throws SQLException {
        builder.setUnquotedCaseStrategy(IdentifierCaseStrategy.LOWER);
        builder.setQuotedCaseStrategy(IdentifierCaseStrategy.MIXED);
        return super.buildIdentifierHelper(builder, null);
    }

    @Override
    public void initializeFunctionRegistry(FunctionContributions contributions) {
        super.initializeFunctionRegistry(contributions);
        CommonFunctionFactory functions = new CommonFunctionFactory(contributions);
        functions.ascii();
        functions.char_chr();
        functions.concat_pipeOperator();
        functions.everyAny_boolAndOr();
        functions.initcap();
        functions.locate_positionSubstring();
        functions.log10();
        functions.mod_operator();
        functions.pi();
        functions.repeat();
        functions.reverse();
        functions.stddevPopSamp();
        functions.varPopSamp();
        functions.windowFunctions();
    }

    @Override
    public String extractPattern(TemporalUnit unit) {
        return switch (unit) {
            case DAY_OF_WEEK -> "(extract(dow from ?2)+1)";
            case DAY_OF_MONTH -> "extract(day from ?2)";
            case DAY_OF_YEAR -> "extract(doy from ?2)";
            default -> super.extractPattern(unit);
        };
    }

    @Override
    public void appendBooleanValueString(SqlAppender appender, boolean value) {
        appender.appendSql(value);
    }

    @Override public LimitHandler getLimitHandler() { return OffsetFetchLimitHandler.INSTANCE; }
    @Override public boolean supportsFetchClause(FetchClauseType type) { return type == FetchClauseType.ROWS_ONLY; }
    @Override public boolean supportsOffsetInSubquery() { return true; }
    @Override public boolean supportsWindowFunctions() { return true; }
    @Override public boolean supportsCaseInsensitiveLike() { return true; }
    @Override public String getCaseInsensitiveLike() { return "ilike"; }
    @Override public boolean supportsDistinctFromPredicate() { return true; }
    @Override public boolean supportsValuesList() { return true; }
    @Override public boolean supportsRecursiveCTE() { return true; }
    @Override public NullOrdering getNullOrdering() { return NullOrdering.GREATEST; }
    @Override public TimeZoneSupport getTimeZoneSupport() { return TimeZoneSupport.NORMALIZE; }
    @Override public NameQualifierSupport getNameQualifierSupport() { return NameQualifierSupport.SCHEMA; }
    @Override public NationalizationSupport getNationalizationSupport() { return NationalizationSupport.IMPLICIT; }
    @Override public int getMaxVarcharLength() { return Integer.MAX_VALUE; }
}
