/**
 * Keyway's JDBC driver. Connect with a URL such as {@code jdbc:keyway://localhost:4412/world} or through
 * {@link keyway.jdbc.KeywayDataSource}, and unwrap a statement to {@link keyway.jdbc.KeywayStatement} for what JDBC
 * cannot say.
 */
package keyway.jdbc;
