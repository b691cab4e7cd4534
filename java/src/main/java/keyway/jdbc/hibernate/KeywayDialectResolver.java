package keyway.jdbc.hibernate;

import org.hibernate.dialect.Dialect;
import org.hibernate.engine.jdbc.dialect.spi.DialectResolutionInfo;
import org.hibernate.engine.jdbc.dialect.spi.DialectResolver;

/** Lets Hibernate find the dialect, as a service on the class path. */
public final class KeywayDialectResolver implements DialectResolver {
    private static final long serialVersionUID = 1;

    /** Hibernate calls this. */
    public KeywayDialectResolver() {}

    @Override
    public Dialect resolveDialect(DialectResolutionInfo info) {
        return "Keyway".equals(info.getDatabaseName()) ? new KeywayDialect(info) : null;
    }
}
