package keyway.jdbc.value;

import java.io.ByteArrayInputStream;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.Reader;
import java.io.StringReader;
import java.io.Writer;
import java.nio.charset.StandardCharsets;
import java.sql.Clob;
import java.sql.NClob;
import java.sql.SQLException;
import keyway.jdbc.bridge.Errors;

/** A text cell as a {@link Clob}. */
final class TextClob extends LargeObject<String> implements NClob {
    TextClob(String text) {
        super(text, text.length());
    }

    @Override
    public String getSubString(long position, int count) throws SQLException {
        return content().substring(start(position), end(position, count));
    }

    @Override
    public Reader getCharacterStream() throws SQLException {
        return new StringReader(content());
    }

    @Override
    public Reader getCharacterStream(long position, long count) throws SQLException {
        return new StringReader(content().substring(start(position), exactEnd(position, count)));
    }

    @Override
    public InputStream getAsciiStream() throws SQLException {
        return new ByteArrayInputStream(content().getBytes(StandardCharsets.US_ASCII));
    }

    @Override
    public long position(String pattern, long from) throws SQLException {
        return find(content(), Errors.given(pattern, "pattern"), from);
    }

    @Override
    public long position(Clob pattern, long from) throws SQLException {
        return position(Streams.text(Errors.given(pattern, "pattern").getCharacterStream(), null), from);
    }

    @Override public int setString(long position, String text) throws SQLException { throw readOnly(); }
    @Override public OutputStream setAsciiStream(long position) throws SQLException { throw readOnly(); }
    @Override public Writer setCharacterStream(long position) throws SQLException { throw readOnly(); }

    @Override
    public int setString(long position, String text, int from, int count) throws SQLException {
        throw readOnly();
    }
}
