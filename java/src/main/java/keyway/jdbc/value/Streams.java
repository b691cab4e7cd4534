package keyway.jdbc.value;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.Reader;
import java.sql.SQLException;
import keyway.jdbc.bridge.Errors;
import keyway.jdbc.bridge.Value;

/** Reads the streams that are bound as parameters. A null stream is NULL, and a null length is all there is. */
public final class Streams {
    private Streams() {}

    public static byte[] bytes(InputStream stream, Long length) throws SQLException {
        if (stream == null) {
            return null;
        }
        try {
            byte[] bytes = stream.readNBytes(wanted(length));
            checkRead(bytes.length, length);
            return bytes;
        } catch (IOException cause) {
            throw unreadable(cause);
        }
    }

    public static String ascii(InputStream stream, Long length) throws SQLException {
        return stream == null ? null : text(new InputStreamReader(stream, US_ASCII.newDecoder()), length);
    }

    public static String text(Reader reader, Long length) throws SQLException {
        if (reader == null) {
            return null;
        }
        StringBuilder text = new StringBuilder();
        char[] piece = new char[4096];
        try {
            for (int left = wanted(length), read = 0; left > 0 && read >= 0; left -= read) {
                read = reader.read(piece, 0, Math.min(left, piece.length));
                text.append(piece, 0, Math.max(read, 0));
            }
        } catch (IOException cause) {
            throw unreadable(cause);
        }
        checkRead(text.length(), length);
        return text.toString();
    }

    private static int wanted(Long length) throws SQLException {
        if (length == null) {
            return Value.MAX_LENGTH + 1;
        }
        Errors.check(length >= 0, "stream's length", length);
        if (length > Value.MAX_LENGTH) {
            throw Errors.tooLong();
        }
        return length.intValue();
    }

    private static void checkRead(int read, Long length) throws SQLException {
        if (read > Value.MAX_LENGTH) {
            throw Errors.tooLong();
        } else if (length != null && read < length) {
            throw Errors.of(Errors.INVALID_ARGUMENT, "the stream ends after " + read + " of the stated " + length);
        }
    }

    private static SQLException unreadable(IOException cause) {
        return Errors.of(Errors.IO, "cannot read the parameter's stream: " + cause, cause);
    }
}
