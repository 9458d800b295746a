import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.flink.api.common.eventtime.*;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.WindowAssigner.WindowAssignerContext;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.TopologyTestDriver;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.state.Stores;

/**
 * Runs cases through the engines' own classes. Each line of standard input is a case, with fields between tabs and
 * times in milliseconds, and gets one line in reply:
 *
 * <pre>
 * kafka-streams FILE WINDOW GRACE      dropped
 * flink FILE WINDOW WAIT IDLE_TIMEOUT  late, a space, dropped (a timeout of 0 is none)
 * flink-sql CLAUSE                     the watermark's expression, as Flink resolves it
 * </pre>
 */
public class Engines {
    record Row(long event, long receipt, String partition) {}

    public static void main(String[] arguments) throws Exception {
        for (var lines = new Scanner(System.in); lines.hasNextLine(); ) {
            var fields = lines.nextLine().split("\t");
            System.out.println(switch (fields[0]) {
                case "kafka-streams" -> kafkaStreams(read(fields[1]), millis(fields[2]), millis(fields[3]));
                case "flink" -> flink(read(fields[1]), millis(fields[2]), millis(fields[3]), millis(fields[4]));
                default -> flinkSql(fields[1]);
            });
        }
    }

    static Duration millis(String number) {
        return Duration.ofMillis(Long.parseLong(number));
    }

    static List<Row> read(String file) throws Exception {
        return Files.readAllLines(Path.of(file)).stream().skip(1).map(line -> line.split(","))
                .map(cells -> new Row(Long.parseLong(cells[0]), Long.parseLong(cells[1]), cells[2])).toList();
    }

    /** A driver is one task, so each partition gets its own. */
    static String kafkaStreams(List<Row> rows, Duration window, Duration grace) {
        var counted = new AtomicLong();
        for (var partition : rows.stream().map(Row::partition).distinct().toList()) {
            var builder = new StreamsBuilder();
            var store = Stores.inMemoryWindowStore("counts", window.plus(grace), window, false);
            builder.stream("events", Consumed.with(Serdes.String(), Serdes.String()))
                    .groupByKey()
                    .windowedBy(TimeWindows.ofSizeAndGrace(window, grace))
                    .count(Materialized.<String, Long>as(store).withCachingDisabled().withLoggingDisabled())
                    .toStream()
                    .foreach((key, count) -> counted.incrementAndGet());
            try (var driver = new TopologyTestDriver(builder.build())) {
                var text = Serdes.String().serializer();
                var topic = driver.createInputTopic("events", text, text);
                // Several keys, since stream time belongs to the task and not to a key.
                rows.stream().filter(row -> row.partition.equals(partition))
                        .forEach(row -> topic.pipeInput("key" + row.receipt % 3, "", row.event));
            }
        }
        return String.valueOf(rows.size() - counted.get());
    }

    /** One source reader with a split for each partition, wired as Flink wires it, on a clock that follows receipt. */
    static String flink(List<Row> rows, Duration window, Duration wait, Duration idleTimeout) {
        var clock = new org.apache.flink.util.clock.ManualClock(1);
        var watermark = new AtomicLong(Long.MIN_VALUE);
        var multiplexer = new WatermarkOutputMultiplexer(new WatermarkOutput() {
            public void emitWatermark(Watermark emitted) { watermark.set(emitted.getTimestamp()); }
            public void markIdle() {}
            public void markActive() {}
        });
        var generators = new HashMap<String, WatermarkGenerator<Row>>();
        for (var partition : rows.stream().map(Row::partition).distinct().toList()) {
            var bounded = new BoundedOutOfOrdernessWatermarks<Row>(wait);
            multiplexer.registerNewOutput(partition);
            generators.put(partition, idleTimeout.isZero() ? bounded : new WatermarksWithIdleness<>(bounded, idleTimeout, clock));
        }
        Runnable emit = () -> {
            generators.forEach((partition, generator) -> generator.onPeriodicEmit(multiplexer.getDeferredOutput(partition)));
            multiplexer.onPeriodicEmit();
        };

        var windows = TumblingEventTimeWindows.of(window);
        var context = new WindowAssignerContext() {
            public long getCurrentProcessingTime() { return clock.absoluteTimeMillis(); }
        };
        long now = rows.get(0).receipt, late = 0, dropped = 0;
        emit.run();
        for (var row : rows) {
            for (; now < row.receipt; now++) {
                clock.advanceTime(Duration.ofMillis(1));
                emit.run();
            }
            late += row.event <= watermark.get() ? 1 : 0;
            dropped += windows.assignWindows(row, row.event, context).iterator().next().maxTimestamp() <= watermark.get() ? 1 : 0;
            generators.get(row.partition).onEvent(row, row.event, multiplexer.getImmediateOutput(row.partition));
            // The idleness timer starts at the second emit after a record.
            emit.run();
            emit.run();
        }
        return late + " " + dropped;
    }

    /** Has the planner translate a query on the table, since it accepts less than the parser does. */
    static String flinkSql(String clause) {
        var tables = TableEnvironment.create(EnvironmentSettings.inStreamingMode());
        tables.executeSql("CREATE TABLE events (event TIMESTAMP(3), " + clause + ") WITH ('connector' = 'datagen')");
        return tables.explainSql("SELECT * FROM events").lines()
                .filter(line -> line.contains("watermark=[")).findFirst().orElseThrow().replaceAll(".*watermark=", "");
    }
}
