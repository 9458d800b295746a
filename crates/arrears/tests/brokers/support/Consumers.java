import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.*;

/**
 * Runs real producers and consumers, healthy and otherwise, until its input closes.
 * Each line of input is a JSON command. Everything is paced by the clock, so a busy machine changes no rate.
 */
public class Consumers {
    static String bootstrap;
    static final Set<String> stopping = ConcurrentHashMap.newKeySet();

    interface Job { void run() throws Exception; }

    public static void main(String[] arguments) throws Exception {
        System.setProperty("org.slf4j.simpleLogger.defaultLogLevel", "off");
        bootstrap = arguments[0];
        var producer = new KafkaProducer<>(settings(Map.of("linger.ms", 50)), new StringSerializer(), new StringSerializer());
        var admin = Admin.create(settings(Map.of()));
        var input = new BufferedReader(new InputStreamReader(System.in));
        var json = new ObjectMapper();
        for (String line; (line = input.readLine()) != null; ) {
            JsonNode command = json.readTree(line);
            Job job = switch (command.get("do").asText()) {
                case "feed" -> () -> feed(producer, command);
                case "consume" -> () -> consume(command);
                case "stop" -> () -> stopping.add(command.get("group").asText());
                case "share" -> () -> share(admin, command);
                case "forget" -> () -> admin.deleteConsumerGroups(List.of(command.get("group").asText())).all().get();
                default -> throw new IllegalArgumentException(line);
            };
            new Thread(() -> {
                try { job.run(); } catch (Exception error) { error.printStackTrace(); }
            }).start();
        }
        Runtime.getRuntime().halt(0);
    }

    static Properties settings(Map<String, Object> own) {
        var settings = new Properties();
        settings.put("bootstrap.servers", bootstrap);
        settings.putAll(own);
        return settings;
    }

    /** Writes "rates" records a second to each partition, all that are due every "every_ms". */
    static void feed(Producer<String, String> producer, JsonNode command) throws Exception {
        long began = System.currentTimeMillis();
        var sent = new long[command.get("rates").size()];
        while (true) {
            Thread.sleep(command.path("every_ms").asLong(250));
            for (int partition = 0; partition < sent.length; partition++) {
                long due = command.get("rates").get(partition).asLong() * (System.currentTimeMillis() - began) / 1000;
                for (; sent[partition] < due; sent[partition]++) {
                    producer.send(new ProducerRecord<>(command.get("topic").asText(), partition, null, "x"));
                }
            }
        }
    }

    /** A share group's member, which accepts "rate" records a second, or only its first batch if it "hangs". */
    static void share(Admin admin, JsonNode command) throws Exception {
        String group = command.get("group").asText();
        var earliest = new AlterConfigOp(new ConfigEntry("share.auto.offset.reset", "earliest"), AlterConfigOp.OpType.SET);
        var resource = new ConfigResource(ConfigResource.Type.GROUP, group);
        admin.incrementalAlterConfigs(Map.of(resource, List.of(earliest))).all().get();
        while (!admin.describeConfigs(List.of(resource)).all().get().get(resource).get("share.auto.offset.reset").value().equals("earliest")) Thread.sleep(20);
        var settings = settings(Map.of("group.id", group, "share.acquire.mode", "record_limit", "max.poll.records", 20));
        try (var consumer = new KafkaShareConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(command.get("topic").asText()));
            for (long busyUntil = 0, taken = 0; true; consumer.commitSync()) {
                int count = consumer.poll(Duration.ofMillis(250)).count();
                long now = System.currentTimeMillis();
                busyUntil = count == 0 ? 0 : (busyUntil == 0 ? now : busyUntil) + count * 1000L / command.path("rate").asLong(1_000_000);
                Thread.sleep(taken > 0 && command.has("hangs") ? Long.MAX_VALUE : Math.max(busyUntil - now, 0));
                taken += count;
            }
        }
    }

    /**
     * Handles "rate" records a second and commits after each poll, or "commit_ms" apart. It may "assign" itself
     * partition 0, fail for ever on partition "fail_on", commit "one_short", take "hold_ms" over each poll against a
     * deadline of 2 s, or close after "polls" that had records. A batch with the value "fail_at" in it is tried again
     * and again, and never committed.
     */
    static void consume(JsonNode command) throws Exception {
        var settings = settings(Map.of("group.id", command.get("group").asText(), "enable.auto.commit", false,
            "group.protocol", command.path("protocol").asText("classic"), "isolation.level", "read_committed",
            "auto.offset.reset", command.path("reset").asText("earliest"), "fetch.max.wait.ms", 250,
            "max.poll.records", command.path("batch").asInt(500),
            "max.poll.interval.ms", command.has("hold_ms") ? 2_000 : 300_000));
        if (!command.has("protocol")) settings.put("heartbeat.interval.ms", 500);
        String topic = command.get("topic").asText();
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            if (command.has("assign")) consumer.assign(List.of(new TopicPartition(topic, 0)));
            else consumer.subscribe(List.of(topic));
            var handled = new HashMap<TopicPartition, OffsetAndMetadata>();
            long committedAt = 0, busyUntil = 0, polls = command.path("polls").asLong(Long.MAX_VALUE);
            while (polls > 0 && !stopping.remove(command.get("group").asText())) {
                var records = consumer.poll(Duration.ofMillis(250));
                if (records.isEmpty()) busyUntil = 0; else polls--;
                for (var partition : records.partitions()) {
                    var batch = records.records(partition);
                    long next = batch.get(batch.size() - 1).offset() + (command.has("one_short") ? 0 : 1);
                    if (partition.partition() == command.path("fail_on").asInt(-1)) consumer.pause(List.of(partition));
                    else if (batch.stream().anyMatch(record -> command.has("fail_at") && command.get("fail_at").asText().equals(record.value()))) consumer.seek(partition, batch.get(0).offset());
                    else handled.put(partition, new OffsetAndMetadata(next));
                }
                if (!records.isEmpty()) {
                    long now = System.currentTimeMillis();
                    busyUntil = (busyUntil == 0 ? now : busyUntil) + records.count() * 1000L / command.path("rate").asLong(1_000_000);
                    Thread.sleep(Math.max(busyUntil - now, command.path("hold_ms").asLong()));
                }
                if (polls > 0 && System.currentTimeMillis() - committedAt < command.path("commit_ms").asLong(250)) continue;
                committedAt = System.currentTimeMillis();
                try {
                    consumer.commitSync(handled);
                } catch (KafkaException evicted) {
                    // As in a real handler, the next poll rejoins and fetches the same work.
                }
                handled.clear();
            }
        }
    }
}
