package keyway.jdbc.bridge;

/** How a statement runs. Zero is no limit, and an empty key is none. */
public record Options(long maxRows, int timeoutSeconds, Object[] key) {
    public static final Options NONE = new Options(0, 0, new Object[0]);

    /** The protocol counts milliseconds in 32 bits without a sign. */
    int timeoutMillis() {
        return (int) Math.min(1000L * timeoutSeconds, 0xFFFF_FFFFL);
    }
}
