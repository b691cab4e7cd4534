package keyway.jdbc.bridge;

/**
 * What one execution is, beside its statement's options. {@code batch} counts its sets of parameters, or is 0.
 * {@code keys} are the names or numbers of the columns that a write gives back: none for its generated keys, and null
 * for nothing.
 */
public record Run(boolean transactional, boolean readOnly, boolean isolated, int batch, Object[] keys) {
    static final Run PLAIN = new Run(false, false, false, 0, null);
}
