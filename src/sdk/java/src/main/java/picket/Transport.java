package picket;

import java.io.EOFException;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import javax.net.ssl.SSLException;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocket;
import picket.PicketConfig.Settings;
import picket.PicketException.Kind;

/** Lines over TCP, TLS or a unix socket. One thread may read while another writes. */
final class Transport {
    private static final int MAX_REPLY = 64 << 20;

    private final Server server;
    private final Socket tcp = new Socket();
    private Socket stream; // TCP, or TLS over it
    private volatile SocketChannel unix;
    private byte[] input = new byte[32 << 10];
    private int size;

    /** A connection that is signed in, with its daemon's STATS and how long those took. */
    record Greeting(Transport transport, Json stats, long roundTrip) {}

    /** Gives up, and closes the socket, when the time is up: a name look-up cannot be ended. */
    static CompletableFuture<Greeting> open(Settings settings, Server server, long time) {
        Transport transport = new Transport(server);
        CompletableFuture<Greeting> greeting = new CompletableFuture<>();
        Loop.POOL.execute(() -> {
            try {
                if (greeting.complete(transport.greet(settings))) {
                    return;
                }
            } catch (IOException | RuntimeException e) {
                greeting.completeExceptionally(e);
            }
            transport.close();
        });
        return greeting.orTimeout(time, TimeUnit.NANOSECONDS).whenComplete((value, failure) -> {
            if (failure != null) {
                transport.close();
            }
        });
    }

    /** Tells a refused certificate, ours or the daemon's, from what may pass. */
    static PicketException explain(Server server, Throwable failure) {
        if (failure instanceof PicketException) {
            return (PicketException) failure;
        }
        if (failure instanceof SSLException && !(failure.getCause() instanceof IOException)) {
            return new PicketException(Kind.DENIED, server + ": " + failure.getMessage());
        }
        return PicketException.unavailable(server.toString(),
            failure instanceof TimeoutException ? "no answer in time" : failure.toString());
    }

    private Transport(Server server) {
        this.server = server;
    }

    Server server() {
        return server;
    }

    private Greeting greet(Settings settings) throws IOException {
        connect(settings);
        // Calls must not be sent before this is answered: they would be served as anonymous.
        PicketException refusal =
            settings.login() == null ? null : ask(settings.login()).failure("");
        if (refusal != null) {
            throw refusal;
        }
        long sentAt = Loop.now();
        Reply stats = ask("STATS");
        // If STATS is refused, the calls will find out why for themselves.
        return new Greeting(
            this, Json.parse(stats.is("OK") ? stats.rest() : "{}"), Loop.now() - sentAt);
    }

    private void connect(Settings settings) throws IOException {
        if (server.isUnix()) {
            unix = SocketChannel.open(UnixDomainSocketAddress.of(server.host()));
            return;
        }
        tcp.connect(new InetSocketAddress(server.host(), server.port()));
        tcp.setTcpNoDelay(true);
        stream = tcp;
        if (settings.tls() != null) {
            SSLSocket secure = (SSLSocket) settings.tls().getSocketFactory().createSocket(
                tcp, server.host(), server.port(), true);
            SSLParameters parameters = secure.getSSLParameters();
            parameters.setEndpointIdentificationAlgorithm("HTTPS");
            secure.setSSLParameters(parameters);
            secure.startHandshake();
            stream = secure;
        }
    }

    private Reply ask(String request) throws IOException {
        try {
            write("@1 " + request + "\n");
        } catch (IOException e) {
            read(); // what the daemon last said may explain it
            throw e;
        }
        return read().get(0);
    }

    void write(String lines) throws IOException {
        byte[] bytes = lines.getBytes(StandardCharsets.UTF_8);
        if (unix != null) {
            unix.write(ByteBuffer.wrap(bytes));
        } else {
            stream.getOutputStream().write(bytes);
        }
    }

    /** Returns the replies that have arrived, at least one. An untagged one is the last word. */
    List<Reply> read() throws IOException {
        List<Reply> replies = new ArrayList<>();
        while (replies.isEmpty()) {
            int start = 0;
            for (int at = size, end = fill(); at < end; at++) {
                if (input[at] == '\n') {
                    replies.add(
                        Reply.parse(new String(input, start, at - start, StandardCharsets.UTF_8)));
                    start = at + 1;
                }
            }
            size -= start;
            System.arraycopy(input, start, input, 0, size);
        }
        if (replies.get(0).tag() == 0) {
            throw PicketException.unavailable(server.toString(), replies.get(0).rest());
        }
        return replies;
    }

    private int fill() throws IOException {
        if (size == MAX_REPLY) {
            throw new IOException("a reply is longer than 64 MiB");
        }
        if (size == input.length) {
            input = Arrays.copyOf(input, 2 * size);
        }
        int room = input.length - size;
        int count = unix != null ? unix.read(ByteBuffer.wrap(input, size, room))
                                 : stream.getInputStream().read(input, size, room);
        if (count < 0) {
            throw new EOFException("the connection was closed");
        }
        size += count;
        return size;
    }

    /** Closes beneath any TLS, whose farewell could block. */
    void close() {
        try {
            tcp.close();
            if (unix != null) {
                unix.close();
            }
        } catch (IOException e) {
            return; // it is as closed as it will get
        }
    }
}
