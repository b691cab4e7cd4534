/** JDBC's conversions between Keyway's values and Java's classes. */
package keyway.jdbc.value;
