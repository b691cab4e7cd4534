package keyway.jdbc.bridge;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.Locale;

/** Loads the native library, when it is first needed. */
final class Library {
    private static final String INSTALLED = "keyway.library.path";
    private static final String FOLDER = "keyway.library.tmpdir";
    private static final String NAME = System.mapLibraryName("keyway_jni");

    private static volatile boolean loaded;

    private Library() {}

    /** A failure is not remembered, so a later call may succeed with other settings. */
    static void require() throws SQLException {
        if (!loaded) {
            load();
        }
    }

    private static synchronized void load() throws SQLException {
        if (loaded) {
            return;
        }
        String installed = System.getProperty(INSTALLED);
        String folder = System.getProperty(FOLDER, System.getProperty("java.io.tmpdir"));
        try {
            if (installed != null) {
                loadFile(Path.of(installed));
            } else {
                unpackInto(Path.of(folder));
            }
            loaded = true;
        } catch (IOException | InvalidPathException | LinkageError | IllegalCallerException cause) {
            String where = installed != null
                    ? "from " + installed + ", which " + INSTALLED + " names"
                    : "in " + folder + " (set the system property " + FOLDER + " to a folder where programs may run,"
                            + " or " + INSTALLED + " to an installed library)";
            throw Errors.of(Errors.CANNOT_CONNECT, "cannot load Keyway's library " + where + ": " + cause, cause);
        }
    }

    /** A JVM gives a file to one class loader only, so each gets a copy in a folder that only its owner can write. */
    private static void unpackInto(Path parent) throws IOException, SQLException {
        String platform = platform();
        try (InputStream packed = Library.class.getResourceAsStream(platform + "/" + NAME)) {
            if (packed == null) {
                throw Errors.of(Errors.CANNOT_CONNECT, "this jar has no native library for " + platform + ": build "
                        + NAME + " there, and name it in the system property " + INSTALLED);
            }
            Path folder = Files.createTempDirectory(parent, "keyway-");
            Path file = folder.resolve(NAME);
            try {
                try (OutputStream out = Files.newOutputStream(file)) {
                    packed.transferTo(out);
                }
                loadFile(file);
            } finally {
                remove(folder, file);
            }
        }
    }

    /** Windows keeps a loaded file. */
    private static void remove(Path folder, Path file) {
        file.toFile().delete();
        if (!folder.toFile().delete()) {
            folder.toFile().deleteOnExit();
            file.toFile().deleteOnExit();
        }
    }

    // Java 24 made this a restricted method.
    @SuppressWarnings("restricted")
    private static void loadFile(Path file) {
        System.load(file.toAbsolutePath().toString());
    }

    private static String platform() {
        String system = System.getProperty("os.name").toLowerCase(Locale.ROOT).split(" ")[0];
        String processor = System.getProperty("os.arch");
        return (system.equals("mac") ? "macos" : system) + (system.equals("linux") && runsOnMusl() ? "-musl-" : "-")
                + (processor.equals("amd64") ? "x86_64" : processor);
    }

    /** What counts is the C library of this JVM, not those that the machine has. */
    private static boolean runsOnMusl() {
        try {
            return Files.readString(Path.of("/proc/self/maps"), StandardCharsets.ISO_8859_1).contains("/ld-musl-");
        } catch (IOException hidden) {
            return false;
        }
    }
}
