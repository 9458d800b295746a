import java.util.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Load BOOTSTRAP TOPIC PARTITIONS CODEC RECORDS BYTES GROUPS: fills a new topic with keyed records that have headers,
 * makes an empty TOPIC-copy, and puts groups TOPIC-0 and so on at the start.
 */
public class Load {
    public static void main(String[] arguments) throws Exception {
        System.setProperty("org.slf4j.simpleLogger.defaultLogLevel", "off");
        String topic = arguments[1];
        int partitions = Integer.parseInt(arguments[2]), records = Integer.parseInt(arguments[4]), bytes = Integer.parseInt(arguments[5]);
        var settings = Map.<String, Object>of("bootstrap.servers", arguments[0], "compression.type", arguments[3], "linger.ms", 500,
            "enable.idempotence", false, "buffer.memory", 128 << 20);
        try (var admin = Admin.create(settings)) {
            admin.createTopics(List.of(new NewTopic(topic, partitions, (short) 1), new NewTopic(topic + "-copy", partitions, (short) 1))).all().get();
            var random = new SplittableRandom(1);
            long start = System.currentTimeMillis() - records - 1000;
            try (var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer())) {
                for (int index = 0; index < records; index++) {
                    // Half of each value is random, so that it compresses about as well as real ones do.
                    var noise = new byte[bytes / 2];
                    random.nextBytes(noise);
                    var record = new ProducerRecord<>(topic, random.nextInt(partitions), start + index + random.nextInt(1000),
                        ("user-" + random.nextInt(5_000_000)).getBytes(), Arrays.copyOf(noise, bytes));
                    record.headers().add("trace", Long.toHexString(random.nextLong()).getBytes()).add("trace", null);
                    producer.send(record);
                }
            }
            var starts = new HashMap<TopicPartition, OffsetAndMetadata>();
            for (int index = 0; index < partitions; index++) starts.put(new TopicPartition(topic, index), new OffsetAndMetadata(0));
            for (int group = 0; group < Integer.parseInt(arguments[6]); group++) {
                admin.alterConsumerGroupOffsets(topic + "-" + group, starts).all().get();
            }
        }
    }
}
