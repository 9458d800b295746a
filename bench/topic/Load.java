import java.util.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Load BOOTSTRAP TOPIC PARTITIONS CODEC TIMESTAMP_TYPE RECORDS: fills a new topic with JSON events of about 200 bytes. */
public class Load {
    public static void main(String[] arguments) throws Exception {
        System.setProperty("org.slf4j.simpleLogger.defaultLogLevel", "off");
        String topic = arguments[1];
        int partitions = Integer.parseInt(arguments[2]), records = Integer.parseInt(arguments[5]);
        try (var admin = Admin.create(Map.<String, Object>of("bootstrap.servers", arguments[0]))) {
            var wanted = new NewTopic(topic, partitions, (short) 1).configs(Map.of("message.timestamp.type", arguments[4]));
            admin.createTopics(List.of(wanted)).all().get();
        }
        // Batches of the default size, filled. A partition that is not there yet refuses one, and it is sent again.
        var settings = Map.<String, Object>of(
            "bootstrap.servers", arguments[0], "compression.type", arguments[3], "linger.ms", 2000, "enable.idempotence", false,
            "buffer.memory", 128 << 20);
        var random = new SplittableRandom(1);
        long start = System.currentTimeMillis() - records;
        try (var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer())) {
            for (int index = 0; index < records; index++) {
                long at = start + index - (long) (300 * Math.exp(random.nextGaussian()));
                String event = "{\"event_id\":" + random.nextLong(1L << 62) + ",\"user_id\":" + random.nextInt(5_000_000)
                    + ",\"event_time\":\"" + java.time.Instant.ofEpochMilli(at) + "\",\"url\":\"https://shop.example/item/"
                    + random.nextInt(999) * 7919 + "\",\"app_version\":\"5." + random.nextInt(4) + ".0\",\"network\":\""
                    + (random.nextBoolean() ? "wifi" : "5g") + "\",\"amount\":" + random.nextInt(50_000) / 100.0 + "}";
                producer.send(new ProducerRecord<>(topic, random.nextInt(partitions), at, null, event.getBytes()));
            }
        }
    }
}
