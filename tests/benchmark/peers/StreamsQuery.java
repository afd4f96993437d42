import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.ValueMapper;

/**
 * Runs a Nexmark query on Kafka Streams, exactly once, until it has read COUNT bids.
 *
 * <p>StreamsQuery (q1 | q2) WORK BROKERS BIDS OUTPUT COUNT
 */
public class StreamsQuery {
    @JsonIgnoreProperties(ignoreUnknown = true)
    public static class Bid {
        public long auction, bidder;
        public BigDecimal price;
        public String date_time, extra;
    }

    @JsonIgnoreProperties(ignoreUnknown = true)
    public static class Price {
        public long auction, price;
    }

    private static final ObjectMapper JSON = new ObjectMapper();
    private static final Serde<byte[]> BYTES = Serdes.ByteArray();
    private static final BigDecimal EUROS_PER_DOLLAR = new BigDecimal("0.908");

    /** Only the one stream thread touches it. */
    private static long seen;

    public static void main(String[] args) throws Exception {
        long count = Long.parseLong(args[5]);
        CompletableFuture<Void> done = new CompletableFuture<>();

        StreamsBuilder builder = new StreamsBuilder();
        var bids = builder.stream(args[3], Consumed.with(BYTES, BYTES)).peek((key, value) -> {
            if (++seen == count) done.complete(null);
        });
        query(args[0], bids)
                .mapValues(row -> write(row))
                .to(args[4], Produced.with(BYTES, BYTES));

        try (var streams = new KafkaStreams(builder.build(), settings(args[1], args[2], args[4]))) {
            streams.setStateListener((state, before) -> {
                if (count == 0 && state == KafkaStreams.State.RUNNING) done.complete(null);
            });
            streams.setUncaughtExceptionHandler(error -> {
                done.completeExceptionally(error);
                return StreamThreadExceptionResponse.SHUTDOWN_CLIENT;
            });
            streams.start();
            done.get();
        }
    }

    static KStream<byte[], ?> query(String name, KStream<byte[], byte[]> bids) {
        return switch (name) {
            case "q1" -> bids.mapValues(read(Bid.class))
                    .peek((key, bid) -> bid.price = bid.price.multiply(EUROS_PER_DOLLAR));
            case "q2" -> bids.mapValues(read(Price.class))
                    .filter((key, bid) -> bid.auction % 123 == 0);
            default -> throw new IllegalArgumentException("no such query: " + name);
        };
    }

    static Properties settings(String work, String brokers, String application) {
        Properties settings = new Properties();
        settings.put("application.id", application);
        settings.put("state.dir", work);
        settings.put("bootstrap.servers", brokers);
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("commit.interval.ms", "5000");
        settings.put("max.poll.records", "2000");
        settings.put("batch.size", "524288");
        settings.put("linger.ms", "50");
        settings.put("receive.buffer.bytes", "-1");
        settings.put("send.buffer.bytes", "-1");
        return settings;
    }

    static <T> ValueMapper<byte[], T> read(Class<T> type) {
        ObjectReader reader = JSON.readerFor(type);
        return bytes -> {
            try {
                return reader.readValue(bytes);
            } catch (IOException cause) {
                throw new UncheckedIOException(cause);
            }
        };
    }

    static byte[] write(Object row) {
        try {
            return JSON.writeValueAsBytes(row);
        } catch (IOException cause) {
            throw new UncheckedIOException(cause);
        }
    }
}
