import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.concurrent.atomic.AtomicLong;

/** Passes connections on to a server and counts their bytes, so that the echo server can be given as many. */
final class Relay implements AutoCloseable {
    final AtomicLong sent = new AtomicLong();
    final AtomicLong received = new AtomicLong();
    private final ServerSocket listener = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());

    private interface Job {
        void run() throws IOException;
    }

    Relay(String server) throws IOException {
        String[] parts = server.split(":");
        inBackground(() -> {
            while (true) {
                Socket near = listener.accept();
                Socket far = new Socket(parts[0], Integer.parseInt(parts[1]));
                inBackground(() -> copy(near, far, sent));
                inBackground(() -> copy(far, near, received));
            }
        });
    }

    String address() {
        return "127.0.0.1:" + listener.getLocalPort();
    }

    @Override
    public void close() throws IOException {
        listener.close();
    }

    private static void copy(Socket from, Socket to, AtomicLong count) throws IOException {
        try (to) {
            byte[] bytes = new byte[1 << 16];
            for (int length; (length = from.getInputStream().read(bytes)) > 0; ) {
                count.addAndGet(length);
                to.getOutputStream().write(bytes, 0, length);
            }
        }
    }

    private static void inBackground(Job job) {
        Thread thread = new Thread(() -> {
            try {
                job.run();
            } catch (IOException closed) {
                // That is how each of these jobs ends.
            }
        });
        thread.setDaemon(true);
        thread.start();
    }
}
