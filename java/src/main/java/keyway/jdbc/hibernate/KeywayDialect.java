package keyway.jdbc.hibernate;

import jakarta.persistence.TemporalType;
import java.sql.DatabaseMetaData;
import java.sql.SQLException;
import java.time.Instant;
import java.time.temporal.ChronoField;
import java.time.temporal.TemporalAccessor;
import java.util.HexFormat;
import java.util.TimeZone;
import org.hibernate.boot.model.FunctionContributions;
import org.hibernate.boot.model.TypeContributions;
import org.hibernate.dialect.DatabaseVersion;
import org.hibernate.dialect.Dialect;
import org.hibernate.dialect.NationalizationSupport;
import org.hibernate.dialect.NullOrdering;
import org.hibernate.dialect.TimeZoneSupport;
import org.hibernate.dialect.function.CommonFunctionFactory;
import org.hibernate.dialect.function.PostgreSQLTruncFunction;
import org.hibernate.dialect.function.PostgreSQLTruncRoundFunction;
import org.hibernate.dialect.identity.IdentityColumnSupport;
import org.hibernate.dialect.identity.IdentityColumnSupportImpl;
import org.hibernate.dialect.pagination.LimitHandler;
import org.hibernate.dialect.pagination.OffsetFetchLimitHandler;
import org.hibernate.engine.jdbc.dialect.spi.DialectResolutionInfo;
import org.hibernate.engine.jdbc.env.spi.IdentifierCaseStrategy;
import org.hibernate.engine.jdbc.env.spi.IdentifierHelper;
import org.hibernate.engine.jdbc.env.spi.IdentifierHelperBuilder;
import org.hibernate.engine.jdbc.env.spi.NameQualifierSupport;
import org.hibernate.engine.spi.SessionFactoryImplementor;
import org.hibernate.query.common.FetchClauseType;
import org.hibernate.query.common.TemporalUnit;
import org.hibernate.query.sqm.IntervalType;
import org.hibernate.query.sqm.function.SqmFunctionRegistry;
import org.hibernate.service.ServiceRegistry;
import org.hibernate.sql.ast.SqlAstTranslator;
import org.hibernate.sql.ast.SqlAstTranslatorFactory;
import org.hibernate.sql.ast.spi.SqlAppender;
import org.hibernate.sql.ast.spi.StandardSqlAstTranslator;
import org.hibernate.sql.ast.spi.StandardSqlAstTranslatorFactory;
import org.hibernate.sql.ast.tree.Statement;
import org.hibernate.sql.ast.tree.predicate.LikePredicate;
import org.hibernate.sql.exec.spi.JdbcOperation;
import org.hibernate.type.SqlTypes;
import org.hibernate.type.descriptor.jdbc.UUIDJdbcType;
import org.hibernate.type.descriptor.sql.internal.DdlTypeImpl;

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
        LocalTypes.contributeTo(types);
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
        functions.listagg_stringAgg("varchar");
        functions.log10();
        functions.mod_operator();
        functions.pi();
        functions.repeat();
        functions.reverse();
        functions.stddevPopSamp();
        functions.varPopSamp();
        functions.windowFunctions();
        // Only a numeric can be rounded to a number of places.
        SqmFunctionRegistry registry = contributions.getFunctionRegistry();
        registry.register("round", new PostgreSQLTruncRoundFunction("round", true));
        registry.register("trunc", new PostgreSQLTruncFunction(true, contributions.getTypeConfiguration()));
        registry.registerAlternateKey("truncate", "trunc");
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
    @SuppressWarnings({"deprecation", "removal"})
    public String timestampaddPattern(TemporalUnit unit, TemporalType type, IntervalType interval) {
        String step = switch (unit) {
            case NANOSECOND, NATIVE -> "(?2)/1000.0*interval '1 microsecond'";
            case QUARTER -> "(?2)*interval '3 month'";
            default -> "(?2)*interval '1 " + unit + "'";
        };
        String sum = "(?3+" + (interval == null ? step : "?2") + ")";
        return type == TemporalType.DATE && unit.isDateUnit() ? "cast(" + sum + " as date)" : sum;
    }

    /** Counts whole units. */
    @Override
    @SuppressWarnings("deprecation")
    public String timestampdiffPattern(TemporalUnit unit, TemporalType fromType, TemporalType toType) {
        String from = fromType == TemporalType.DATE ? "cast(?2 as timestamp)" : "?2";
        String to = toType == TemporalType.DATE ? "cast(?3 as timestamp)" : "?3";
        String months = "(extract(year from age(%1$s,%2$s))*12+extract(month from age(%1$s,%2$s)))".formatted(to, from);
        String seconds = "extract(epoch from (%s)-(%s))".formatted(to, from);
        String count = switch (unit) {
            case YEAR -> months + "/12";
            case QUARTER -> months + "/3";
            case MONTH -> months;
            default -> seconds + TemporalUnit.SECOND.conversionFactor(unit, this);
        };
        return "cast(trunc(" + count + ") as bigint)";
    }

    /** Hibernate would write an instant without its offset. */
    @Override
    @SuppressWarnings("deprecation")
    public void appendDateTimeLiteral(SqlAppender appender, TemporalAccessor value, TemporalType type, TimeZone zone) {
        if (type == TemporalType.TIMESTAMP && value.isSupported(ChronoField.INSTANT_SECONDS)) {
            appender.appendSql("timestamptz '" + Instant.from(value) + "'");
        } else {
            super.appendDateTimeLiteral(appender, value, type, zone);
        }
    }

    @Override
    public void appendBinaryLiteral(SqlAppender appender, byte[] bytes) {
        appender.appendSql("decode('" + HexFormat.of().formatHex(bytes) + "','hex')");
    }

    /** A backslash in a pattern is text in HQL, and an escape in Keyway unless another is named. */
    @Override
    public SqlAstTranslatorFactory getSqlAstTranslatorFactory() {
        return new StandardSqlAstTranslatorFactory() {
            @Override
            protected <T extends JdbcOperation> SqlAstTranslator<T> buildTranslator(
                    SessionFactoryImplementor factory, Statement statement) {
                return new StandardSqlAstTranslator<>(factory, statement) {
                    @Override
                    public void visitLikePredicate(LikePredicate like) {
                        super.visitLikePredicate(like);
                        appendSql(like.getEscapeCharacter() == null ? " escape ''" : "");
                    }
                };
            }
        };
    }

    @Override
    public void appendBooleanValueString(SqlAppender appender, boolean value) {
        appender.appendSql(value);
    }

    /** The source numbers the row, and the driver returns the number. */
    @Override
    public IdentityColumnSupport getIdentityColumnSupport() {
        return new IdentityColumnSupportImpl() {
            @Override public boolean supportsIdentityColumns() { return true; }
            @Override public String getIdentityColumnString(int type) { return "generated by default as identity"; }
        };
    }

    @Override public boolean supportsInsertReturningGeneratedKeys() { return true; }
    @Override public LimitHandler getLimitHandler() { return OffsetFetchLimitHandler.INSTANCE; }
    @Override public boolean supportsFetchClause(FetchClauseType type) { return type == FetchClauseType.ROWS_ONLY; }
    @Override public String currentTime() { return "localtime"; }
    @Override public String currentLocalTimestamp() { return "localtimestamp"; }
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
