package keyway.test.driver;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.io.IOException;
import java.lang.module.ModuleDescriptor;
import java.lang.module.ModuleFinder;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.Driver;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.stream.Stream;
import keyway.test.fixture.Connected;
import keyway.test.fixture.Node;
import keyway.test.programs.BulkRead;
import keyway.test.programs.Race;
import keyway.test.programs.SploutUser;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The finished jar, alone in a JVM or a class loader of its own. */
class JarTest extends Connected {
    private static final Path JAR = Path.of(System.getProperty("keyway.jar"));
    private static final String CLASS_PATH = JAR + File.pathSeparator + JAR.resolveSibling("test-classes");

    @TempDir
    Path folder;

    private static String java(int status, String... arguments) throws IOException {
        List<String> command = new ArrayList<>(List.of(arguments));
        command.add(0, Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.add(1, "--enable-native-access=ALL-UNNAMED");
        Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
        String output = new String(process.getInputStream().readAllBytes(), UTF_8);
        assertEquals(status, process.onExit().join().exitValue(), output);
        return output;
    }

    private String readTenRows(int status, String setting) throws IOException {
        return java(status, setting, "-cp", CLASS_PATH, BulkRead.class.getName(), node.url("world"), "10");
    }

    @Test
    void theDemoRunsFromTheClassPathAndFromTheModulePath() throws IOException {
        String demo = Node.PROJECT.resolve("examples/world/Demo.java").toString();
        String output = java(0, "-cp", JAR.toString(), demo, node.url("world"));
        assertTrue(output.contains("Kabul") && output.contains("Shanghai") && output.contains("partition 7"), output);
        assertEquals(
                output,
                java(
                        0,
                        "--module-path",
                        JAR.toString(),
                        "--add-modules",
                        "keyway.jdbc",
                        "--enable-native-access=keyway.jdbc",
                        demo,
                        node.url("world")));
    }

    @Test
    void aProgramWrittenForSploutRuns() throws IOException {
        node.deployCopy("examples/world/splout.toml", text -> text);
        List<String> cities = java(0, "-cp", CLASS_PATH, SploutUser.class.getName(), node.address())
                .lines()
                .toList();
        assertEquals(10, cities.size());
        assertTrue(cities.contains("1138958 Kabul AFG 4434550 34.52813"), cities.toString());
    }

    @Test
    void aResultOfSeveralTimesTheHeapStreamsAndScrolls() throws IOException {
        assertEquals(
                "400000 400000\n",
                java(0, "-Xmx24m", "-cp", CLASS_PATH, BulkRead.class.getName(), node.url("world"), "400000"));
    }

    @Test
    void aRaceOfCloseCancelAndReadEndsInRowsOrSqlExceptions() throws IOException {
        assertEquals(
                "done\n",
                java(0, "-Xcheck:jni", "-cp", CLASS_PATH, Race.class.getName(), node.url("world"), "1", "150"));
    }

    @Test
    void twoClassLoadersUseTheJarAtOnce() throws IOException, ReflectiveOperationException, SQLException {
        URL[] jar = {JAR.toUri().toURL()};
        try (URLClassLoader one = new URLClassLoader(jar, ClassLoader.getPlatformClassLoader());
                URLClassLoader two = new URLClassLoader(jar, ClassLoader.getPlatformClassLoader());
                Connection first = connect(one);
                Connection second = connect(two)) {
            assertNotSame(first.getClass(), second.getClass());
            for (Connection each : List.of(first, second, connection)) {
                assertEquals(
                        List.of("7"), lines(each.createStatement().executeQuery("SELECT count(*) FROM continent")));
            }
        }
    }

    private Connection connect(ClassLoader loader) throws ReflectiveOperationException, SQLException {
        Driver driver = (Driver)
                loader.loadClass("keyway.jdbc.KeywayDriver").getConstructor().newInstance();
        return driver.connect(node.url("world"), null);
    }

    @Test
    void theLibraryIsUnpackedWhereASettingSaysAndLeavesNothing() throws IOException {
        assertEquals("10 10\n", readTenRows(0, "-Dkeyway.library.tmpdir=" + folder));
        try (Stream<Path> left = Files.list(folder)) {
            assertEquals(List.of(), left.toList());
        }
        String failure = readTenRows(1, "-Dkeyway.library.tmpdir=" + folder.resolve("missing"));
        assertTrue(
                failure.contains("SQLNonTransientConnectionException") && failure.contains("keyway.library.tmpdir"),
                failure);
        assertTrue(readTenRows(1, "-Dos.arch=vax").contains("-vax"));
    }

    @Test
    void theLibraryIsSmallAndMayBeInstalledInstead() throws IOException {
        try (JarFile jar = new JarFile(JAR.toFile())) {
            String name = System.mapLibraryName("keyway_jni");
            JarEntry library = jar.stream()
                    .filter(entry -> entry.getName().endsWith(name))
                    .findFirst()
                    .orElseThrow();
            assertTrue(library.getSize() <= 6_000_000, library.getSize() + " bytes");
            Files.copy(jar.getInputStream(library), folder.resolve(name));
            assertEquals("10 10\n", readTenRows(0, "-Dkeyway.library.path=" + folder.resolve(name)));
        }
        assertTrue(readTenRows(1, "-Dkeyway.library.path=" + folder.resolve("missing"))
                .contains("keyway.library.path"));
    }

    @Test
    void theJarIsAModuleWithSourcesAndJavadocBesideIt() throws IOException {
        ModuleDescriptor module =
                ModuleFinder.of(JAR).find("keyway.jdbc").orElseThrow().descriptor();
        assertFalse(module.isAutomatic());
        for (String[] beside : new String[][] {{"sources", ".java"}, {"javadoc", ".html"}}) {
            try (JarFile jar = new JarFile(
                    JAR.resolveSibling("keyway-jdbc-" + beside[0] + ".jar").toFile())) {
                assertTrue(jar.stream().anyMatch(entry -> entry.getName().endsWith("/KeywayStatement" + beside[1])));
            }
        }
    }
}
