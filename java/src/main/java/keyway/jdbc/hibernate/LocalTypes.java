package keyway.jdbc.hibernate;

import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import org.hibernate.boot.model.TypeContributions;
import org.hibernate.type.BasicTypeRegistry;
import org.hibernate.type.SqlTypes;
import org.hibernate.type.descriptor.java.LocalDateJavaType;
import org.hibernate.type.descriptor.java.LocalDateTimeJavaType;
import org.hibernate.type.descriptor.java.LocalTimeJavaType;
import org.hibernate.type.descriptor.jdbc.JdbcType;
import org.hibernate.type.descriptor.jdbc.JdbcTypeIndicators;
import org.hibernate.type.descriptor.jdbc.LocalDateJdbcType;
import org.hibernate.type.descriptor.jdbc.LocalDateTimeJdbcType;
import org.hibernate.type.descriptor.jdbc.LocalTimeJdbcType;
import org.hibernate.type.internal.BasicTypeImpl;

/**
 * Reads and binds local dates and times as they are. Hibernate would pass them through the JVM's zone, the Julian
 * calendar and, for a time, whole milliseconds.
 */
@SuppressWarnings("serial")
final class LocalTypes {
    // HQL does arithmetic only on types that have JDBC's own codes.
    private static final JdbcType DATE = new LocalDateJdbcType() {
        @Override public int getDefaultSqlTypeCode() { return SqlTypes.DATE; }
    };
    private static final JdbcType TIME = new LocalTimeJdbcType() {
        @Override public int getDefaultSqlTypeCode() { return SqlTypes.TIME; }
    };
    private static final JdbcType TIMESTAMP = new LocalDateTimeJdbcType() {
        @Override public int getDefaultSqlTypeCode() { return SqlTypes.TIMESTAMP; }
    };

    private LocalTypes() {}

    static void contributeTo(TypeContributions types) {
        LocalDateJavaType date = new LocalDateJavaType() {
            @Override public JdbcType getRecommendedJdbcType(JdbcTypeIndicators context) { return DATE; }
        };
        LocalTimeJavaType time = new LocalTimeJavaType() {
            @Override public JdbcType getRecommendedJdbcType(JdbcTypeIndicators context) { return TIME; }
        };
        LocalDateTimeJavaType dateTime = new LocalDateTimeJavaType() {
            @Override public JdbcType getRecommendedJdbcType(JdbcTypeIndicators context) { return TIMESTAMP; }
        };
        types.contributeJavaType(date);
        types.contributeJavaType(time);
        types.contributeJavaType(dateTime);
        BasicTypeRegistry basic = types.getTypeConfiguration().getBasicTypeRegistry();
        basic.register(new BasicTypeImpl<>(date, DATE), LocalDate.class.getName());
        // The type of a time that is a parameter is looked up by its short name.
        basic.register(new BasicTypeImpl<>(time, TIME), LocalTime.class.getName(), LocalTime.class.getSimpleName());
        basic.register(new BasicTypeImpl<>(dateTime, TIMESTAMP), LocalDateTime.class.getName());
    }
}
