package keyway.jdbc.value;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.ByteArrayInputStream;
import java.io.InputStream;
import java.io.OutputStream;
import java.sql.Blob;
import java.sql.SQLException;
import java.util.Arrays;
import keyway.jdbc.bridge.Errors;

/** A binary cell as a {@link Blob}. */
final class BytesBlob extends LargeObject<byte[]> implements Blob {
    BytesBlob(byte[] bytes) {
        super(bytes, bytes.length);
    }

    @Override
    public byte[] getBytes(long position, int count) throws SQLException {
        return Arrays.copyOfRange(content(), start(position), end(position, count));
    }

    @Override
    public InputStream getBinaryStream() throws SQLException {
        return new ByteArrayInputStream(content());
    }

    @Override
    public InputStream getBinaryStream(long position, long count) throws SQLException {
        return new ByteArrayInputStream(content(), start(position), exactEnd(position, count) - start(position));
    }

    @Override
    public long position(byte[] pattern, long from) throws SQLException {
        return find(new String(content(), ISO_8859_1), new String(Errors.given(pattern, "pattern"), ISO_8859_1), from);
    }

    @Override
    public long position(Blob pattern, long from) throws SQLException {
        return position(Streams.bytes(Errors.given(pattern, "pattern").getBinaryStream(), null), from);
    }

    @Override public int setBytes(long position, byte[] bytes) throws SQLException { throw readOnly(); }
    @Override public OutputStream setBinaryStream(long position) throws SQLException { throw readOnly(); }

    @Override
    public int setBytes(long position, byte[] bytes, int from, int count) throws SQLException {
        throw readOnly();
    }
}
