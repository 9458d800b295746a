import java.util.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Fills a broker for the lag benchmark: Load HOST:PORT TOPICS GROUPS.
 * Prints a line for each group: its name, its unread records, and the stamp of the oldest.
 */
public class Load {
    static final int PARTITIONS = 10, BATCHES = 25, RECORDS_PER_BATCH = 10, RECORD_BYTES = 394;
    static final int RECORDS = BATCHES * RECORDS_PER_BATCH;
    static final long BATCH_INTERVAL_MS = 10_000, FIRST_STAMP = System.currentTimeMillis() - 3_600_000;

    public static void main(String[] arguments) throws Exception {
        Map<String, Object> settings = Map.of("bootstrap.servers", arguments[0], "linger.ms", 60_000, "batch.size", 8_192);
        int topics = Integer.parseInt(arguments[1]), groups = Integer.parseInt(arguments[2]);
        var random = new Random(1);
        try (var admin = Admin.create(settings);
             var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer())) {
            for (int topic = 0; topic < topics; topic++) {
                admin.createTopics(List.of(new NewTopic(name(topic), PARTITIONS, (short) 1))).all().get();
            }
            for (int topic = 0; topic < topics; topic++) producer.partitionsFor(name(topic));
            for (int batch = 0; batch < BATCHES; batch++) produce(producer, topics, batch, random);
            for (int group = 0; group < groups; group++) commit(admin, group, topics, random);
        }
    }

    static String name(int topic) {
        return "topic-" + topic;
    }

    static long stamp(int batch) {
        return FIRST_STAMP + batch * BATCH_INTERVAL_MS;
    }

    /** Writes one batch of about 4 KB to every partition. */
    static void produce(Producer<byte[], byte[]> producer, int topics, int batch, Random random) {
        var value = new byte[RECORD_BYTES];
        for (int topic = 0; topic < topics; topic++) {
            for (int record = 0; record < PARTITIONS * RECORDS_PER_BATCH; record++) {
                random.nextBytes(value);
                producer.send(new ProducerRecord<>(name(topic), record % PARTITIONS, stamp(batch), null, value));
            }
            if (topic % 100 == 99 || topic == topics - 1) producer.flush();
        }
    }

    /** Leaves a group behind on two topics, at a random position in each partition. */
    static void commit(Admin admin, int group, int topics, Random random) throws Exception {
        var positions = new HashMap<TopicPartition, OffsetAndMetadata>();
        for (int topic : List.of(2 * group % topics, (2 * group + 1) % topics)) {
            for (int partition = 0; partition < PARTITIONS; partition++) {
                positions.put(new TopicPartition(name(topic), partition), new OffsetAndMetadata(random.nextInt(RECORDS)));
            }
        }
        admin.alterConsumerGroupOffsets("group-" + group, positions).all().get();
        var offsets = positions.values().stream().mapToLong(OffsetAndMetadata::offset).summaryStatistics();
        long unread = offsets.getCount() * RECORDS - offsets.getSum();
        System.out.println("group-" + group + " " + unread + " " + stamp((int) offsets.getMin() / RECORDS_PER_BATCH));
    }
}
