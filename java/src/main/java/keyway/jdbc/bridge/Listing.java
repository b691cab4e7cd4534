package keyway.jdbc.bridge;

import java.sql.SQLException;

/** The catalog queries, in the order of {@code list} in the library's {@code call.rs}. */
public enum Listing {
    SCHEMAS,
    TABLE_TYPES,
    TABLES,
    COLUMNS,
    PRIMARY_KEYS,
    INDEXES,
    UNIQUE_INDEXES,
    TABLE_PRIVILEGES,
    COLUMN_PRIVILEGES,
    FUNCTIONS,
    TYPES,
    PROCEDURES,
    PROCEDURE_COLUMNS;

    /** A name or a {@code LIKE} pattern. Null text picks every name. */
    public record Name(String text, boolean isPattern) {
        public static final Name ANY = is(null);

        public static Name is(String name) {
            return new Name(name, false);
        }

        public static Name like(String pattern) {
            return new Name(pattern, true);
        }

        void write(Request request) throws SQLException {
            request.u8(text == null ? 0 : isPattern ? 2 : 1).text(text == null ? "" : text);
        }
    }

    /** Which objects to list. Null types are all types. */
    public record Scope(Name catalog, Name schema, Name object, Name column, String[] types) {
        public static final Scope ALL = new Scope(Name.ANY, Name.ANY, Name.ANY, Name.ANY, null);

        void write(Request request) throws SQLException {
            for (Name name : new Name[] {catalog, schema, object, column}) {
                name.write(request);
            }
            request.flag(types == null).u32(types == null ? 0 : types.length);
            for (int index = 0; types != null && index < types.length; index++) {
                request.text(String.valueOf(types[index]));
            }
        }
    }
}
