import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.IsolationLevel;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.acl.*;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.resource.*;
import org.apache.kafka.common.serialization.*;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;

/**
 * Drives a test broker with Kafka's own clients, so that no test rests on the client that it tests.
 * Each line of input is a JSON command, and is answered by a line with its "result" or its "error".
 */
public class Driver {
    static final ObjectMapper JSON = new ObjectMapper();
    static final Map<String, KafkaProducer<String, String>> producers = new HashMap<>();
    static final Map<String, AutoCloseable> members = new HashMap<>();
    static String bootstrap;
    static Admin admin;

    public static void main(String[] arguments) throws Exception {
        // Every failure that matters reaches the test as an "error".
        System.setProperty("org.slf4j.simpleLogger.defaultLogLevel", "off");
        bootstrap = arguments[0];
        admin = Admin.create(settings(Map.of()));
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            Map<String, Object> answer;
            try {
                answer = Collections.singletonMap("result", run(JSON.readTree(line)));
            } catch (Exception error) {
                answer = Map.of("error", error.toString());
            }
            System.out.write(JSON.writeValueAsBytes(answer));
            System.out.println();
        }
        Runtime.getRuntime().halt(0);
    }

    static Object run(JsonNode command) throws Exception {
        String topic = command.path("topic").asText(), group = command.path("group").asText();
        var partition = new TopicPartition(topic, command.path("partition").asInt());
        long offset = command.path("offset").asLong();
        switch (command.get("do").asText()) {
            case "create" -> create(topic, command);
            case "replicate" -> replicate(partition, command);
            case "delete" -> admin.deleteTopics(List.of(topic)).all().get();
            case "produce" -> produce(partition, command);
            case "commit_transaction" -> endTransaction(command, true);
            case "abort_transaction" -> endTransaction(command, false);
            case "commit" -> admin.alterConsumerGroupOffsets(group, Map.of(partition, new OffsetAndMetadata(offset))).all().get();
            case "delete_before" -> admin.deleteRecords(Map.of(partition, RecordsToDelete.beforeOffset(offset))).all().get();
            case "allow_only" -> allowOnly(command);
            case "grant" -> grant(command);
            case "add_user" -> addUser(command.get("user").asText(), command.get("password").asText());
            case "delegate" -> { return delegate(command.get("settings")); }
            case "join" -> members.put(group, join(group, topic, command.get("protocol").asText()));
            case "leave" -> members.remove(group).close();
            case "consume" -> consume(group, topic, command.get("count").asInt());
            case "share" -> share(group, topic, command);
            case "share_position" -> { return admin.listShareGroupOffsets(Map.of(group, new ListShareGroupOffsetsSpec())).all().get().toString(); }
            case "read" -> { return read(partition, offset); }
            case "dump" -> { return dump(partition); }
            case "position" -> { return position(group, partition); }
            case "describe" -> { return admin.describeConsumerGroups(List.of(group)).all().get().get(group).toString(); }
            case "coordinator" -> { return admin.describeConsumerGroups(List.of(group)).all().get().get(group).coordinator().id(); }
            case "groups" -> { return admin.listGroups().all().get().stream().map(GroupListing::groupId).toList(); }
            case "topics" -> { return admin.listTopics(new ListTopicsOptions().listInternal(true)).names().get(); }
            default -> throw new IllegalArgumentException(command.toString());
        }
        return null;
    }

    static Properties settings(Map<String, Object> own) {
        var settings = new Properties();
        settings.put("bootstrap.servers", bootstrap);
        settings.put("retry.backoff.ms", "20");
        settings.putAll(own);
        return settings;
    }

    static void await(Callable<Boolean> condition) throws Exception {
        for (long deadline = System.currentTimeMillis() + 90_000; !condition.call(); Thread.sleep(20)) {
            if (System.currentTimeMillis() > deadline) throw new TimeoutException();
        }
    }

    static long end(TopicPartition partition, IsolationLevel isolation) throws Exception {
        var ends = admin.listOffsets(Map.of(partition, OffsetSpec.latest()), new ListOffsetsOptions(isolation));
        return ends.partitionResult(partition).get().offset();
    }

    /** "leaders" has a broker's id for each partition. */
    static void create(String topic, JsonNode command) throws Exception {
        var replicas = new HashMap<Integer, List<Integer>>();
        command.get("leaders").forEach(leader -> replicas.put(replicas.size(), List.of(leader.asInt())));
        var config = new HashMap<String, String>();
        command.get("config").properties().forEach(entry -> config.put(entry.getKey(), entry.getValue().asText()));
        admin.createTopics(List.of(new NewTopic(topic, replicas).configs(config))).all().get();
        for (int index : replicas.keySet()) {
            await(() -> {
                try {
                    return end(new TopicPartition(topic, index), IsolationLevel.READ_UNCOMMITTED) == 0;
                } catch (ExecutionException notYet) {
                    return false;
                }
            });
        }
    }

    /** Puts a partition on the brokers in "replicas", and waits until the first of them leads it. */
    static void replicate(TopicPartition partition, JsonNode command) throws Exception {
        var replicas = new ArrayList<Integer>();
        command.get("replicas").forEach(broker -> replicas.add(broker.asInt()));
        admin.alterPartitionReassignments(Map.of(partition, Optional.of(new NewPartitionReassignment(replicas)))).all().get();
        await(() -> {
            admin.electLeaders(org.apache.kafka.common.ElectionType.PREFERRED, Set.of(partition)).partitions().get();
            var topic = admin.describeTopics(List.of(partition.topic())).allTopicNames().get().get(partition.topic());
            var now = topic.partitions().get(partition.partition());
            return now.leader() != null && now.leader().id() == replicas.get(0) && now.isr().size() == replicas.size();
        });
    }

    /** Writes each list in "batches" as one batch. A "transaction" is begun on first use, and left open. */
    static void produce(TopicPartition partition, JsonNode command) throws Exception {
        String codec = command.path("codec").asText("none"), transaction = command.path("transaction").asText("");
        var producer = producers.computeIfAbsent(transaction.isEmpty() ? codec : transaction, key -> producer(codec, transaction));
        for (JsonNode batch : command.get("batches")) {
            var sent = new ArrayList<Future<RecordMetadata>>();
            for (JsonNode record : batch) {
                String key = record.path("key").textValue();
                String value = record.path("value").isNull() ? null : record.path("value").asText("x").repeat(record.path("repeat").asInt(1));
                var headers = new org.apache.kafka.common.header.internals.RecordHeaders();
                record.path("headers").properties().forEach(header -> headers.add(header.getKey(), bytes(header.getValue().textValue())));
                record.path("header_list").forEach(pair -> headers.add(pair.get(0).asText(), bytes(pair.get(1).textValue())));
                // The constructor refuses -1, which other clients do send.
                sent.add(producer.send(new ProducerRecord<>(partition.topic(), record.path("partition").asInt(partition.partition()), key, value, headers) {
                    @Override public Long timestamp() { return record.has("stamp") ? record.get("stamp").asLong() : null; }
                }));
            }
            producer.flush();
            for (var one : sent) one.get();
        }
    }

    /** A character for each byte, so that a test can send any bytes. */
    static byte[] bytes(String text) {
        return text == null ? null : text.getBytes(StandardCharsets.ISO_8859_1);
    }

    static KafkaProducer<String, String> producer(String codec, String transaction) {
        var settings = settings(Map.of("compression.type", codec, "linger.ms", 60_000, "batch.size", 900_000));
        if (!transaction.isEmpty()) settings.putAll(Map.of("transactional.id", transaction, "transaction.timeout.ms", 600_000));
        Serializer<String> serializer = (topic, text) -> bytes(text);
        var producer = new KafkaProducer<>(settings, serializer, serializer);
        if (!transaction.isEmpty()) {
            producer.initTransactions();
            producer.beginTransaction();
        }
        return producer;
    }

    /** Returns once the marker is in the partition, which is some time after the producer is told of success. */
    static void endTransaction(JsonNode command, boolean commit) throws Exception {
        var partition = new TopicPartition(command.get("topic").asText(), command.path("partition").asInt());
        Callable<Long> stable = () -> end(partition, IsolationLevel.READ_COMMITTED);
        long before = stable.call();
        try (var producer = producers.remove(command.get("transaction").asText())) {
            if (commit) producer.commitTransaction(); else producer.abortTransaction();
        }
        await(() -> stable.call() > before);
    }

    /** Lets a "user" do an "operation" on the resource of a "kind" and "name". */
    static void grant(JsonNode command) throws Exception {
        var resource = new ResourcePattern(ResourceType.fromString(command.get("kind").asText()), command.get("name").asText(), PatternType.LITERAL);
        var operation = AclOperation.fromString(command.get("operation").asText());
        var binding = new AclBinding(resource, new AccessControlEntry("User:" + command.get("user").asText(), "*", operation, AclPermissionType.ALLOW));
        admin.createAcls(List.of(binding)).all().get();
        await(() -> !admin.describeAcls(binding.toFilter()).values().get().isEmpty());
    }

    static void addUser(String user, String password) throws Exception {
        for (var mechanism : List.of(ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512)) {
            var credential = new UserScramCredentialUpsertion(user, new ScramCredentialInfo(mechanism, 4096), password);
            admin.alterUserScramCredentials(List.of(credential)).all().get();
        }
        await(() -> {
            var known = admin.describeUserScramCredentials().all().get().get(user);
            return known != null && known.credentialInfos().size() == 2;
        });
    }

    /** The id and password of a delegation token, for the user whom the client's settings name. */
    static List<String> delegate(JsonNode own) throws Exception {
        var settings = settings(Map.of());
        own.properties().forEach(entry -> settings.put(entry.getKey(), entry.getValue().asText()));
        try (var owner = Admin.create(settings)) {
            var token = owner.createDelegationToken().delegationToken().get();
            await(() -> owner.describeDelegationToken().delegationTokens().get().stream().anyMatch(known -> known.tokenInfo().tokenId().equals(token.tokenInfo().tokenId())));
            return List.of(token.tokenInfo().tokenId(), token.hmacAsBase64String());
        }
    }

    /** A resource with any ACL denies all that its ACLs do not allow. An "operation" of null allows nothing. */
    static void allowOnly(JsonNode command) throws Exception {
        String kind = command.has("topic") ? "topic" : "group", operation = command.path("operation").textValue();
        var resource = new ResourcePattern(ResourceType.fromString(kind), command.get(kind).asText(), PatternType.LITERAL);
        var entry = operation == null
            ? new AccessControlEntry("User:ANONYMOUS", "*", AclOperation.ALL, AclPermissionType.DENY)
            : new AccessControlEntry("User:ANONYMOUS", "*", AclOperation.fromString(operation), AclPermissionType.ALLOW);
        var binding = new AclBinding(resource, entry);
        admin.createAcls(List.of(binding)).all().get();
        await(() -> !admin.describeAcls(binding.toFilter()).values().get().isEmpty());
    }

    static KafkaConsumer<String, String> consumer(Map<String, Object> own) {
        var settings = settings(own);
        settings.putAll(Map.of("enable.auto.commit", false, "allow.auto.create.topics", false,
            "isolation.level", "read_committed", "auto.offset.reset", "earliest", "fetch.max.wait.ms", 20));
        return new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
    }

    /** Joins a group, commits past its next records, and leaves. */
    static void consume(String group, String topic, int count) throws Exception {
        try (var consumer = consumer(Map.of("group.id", group, "max.poll.records", 1))) {
            consumer.subscribe(List.of(topic));
            for (int taken = 0; taken < count; taken++) await(() -> !consumer.poll(Duration.ofMillis(20)).isEmpty());
            consumer.commitSync();
        }
    }

    /** Joins a share group, takes "count" records, releases those at the offsets in "release", accepts the rest, and leaves. */
    static void share(String group, String topic, JsonNode command) throws Exception {
        var earliest = new AlterConfigOp(new ConfigEntry("share.auto.offset.reset", "earliest"), AlterConfigOp.OpType.SET);
        var resource = new ConfigResource(ConfigResource.Type.GROUP, group);
        admin.incrementalAlterConfigs(Map.of(resource, List.of(earliest))).all().get();
        await(() -> admin.describeConfigs(List.of(resource)).all().get().get(resource).get("share.auto.offset.reset").value().equals("earliest"));
        var release = new HashSet<Long>();
        command.get("release").forEach(offset -> release.add(offset.asLong()));
        int count = command.get("count").asInt();
        var settings = settings(Map.of("group.id", group, "share.acknowledgement.mode", "explicit",
            "share.acquire.mode", "record_limit", "max.poll.records", count, "fetch.max.wait.ms", 20));
        try (var consumer = new KafkaShareConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(topic));
            var taken = new HashSet<Long>();
            await(() -> {
                for (var record : consumer.poll(Duration.ofMillis(200))) {
                    boolean isWanted = taken.size() < count && taken.add(record.offset()) && !release.contains(record.offset());
                    consumer.acknowledge(record, isWanted ? AcknowledgeType.ACCEPT : AcknowledgeType.RELEASE);
                }
                consumer.commitSync();
                return taken.size() == count;
            });
        }
    }

    /** The offsets that a read_committed consumer is handed from `offset` on. */
    static List<Long> read(TopicPartition partition, long offset) throws Exception {
        try (var consumer = consumer(Map.of())) {
            consumer.assign(List.of(partition));
            consumer.seek(partition, offset);
            long end = consumer.endOffsets(List.of(partition)).get(partition);
            var offsets = new ArrayList<Long>();
            await(() -> {
                consumer.poll(Duration.ofMillis(20)).forEach(record -> offsets.add(record.offset()));
                return consumer.position(partition) >= end;
            });
            return offsets;
        }
    }

    /** The timestamp, key, value and headers of each committed record, with the bytes in Base64. */
    static List<Object> dump(TopicPartition partition) throws Exception {
        var settings = settings(Map.of("isolation.level", "read_committed", "fetch.max.wait.ms", 20));
        try (var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            consumer.assign(List.of(partition));
            consumer.seekToBeginning(List.of(partition));
            long end = consumer.endOffsets(List.of(partition)).get(partition);
            var records = new ArrayList<Object>();
            await(() -> {
                for (var record : consumer.poll(Duration.ofMillis(20))) {
                    var headers = Arrays.stream(record.headers().toArray()).map(header -> Arrays.asList(header.key(), header.value()));
                    records.add(Arrays.asList(record.timestamp(), record.key(), record.value(), headers.toList()));
                }
                return consumer.position(partition) >= end;
            });
            return records;
        }
    }

    static Long position(String group, TopicPartition partition) throws Exception {
        var committed = admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get().get(partition);
        return committed == null ? null : committed.offset();
    }

    /** Starts a member that holds the whole topic and never commits. Its client id is "reader". */
    static AutoCloseable join(String group, String topic, String protocol) throws Exception {
        if (protocol.equals("streams")) return streams(group, topic);
        var consumer = consumer(Map.of("group.id", group, "group.protocol", protocol, "client.id", "reader"));
        consumer.subscribe(List.of(topic));
        await(() -> {
            consumer.poll(Duration.ofMillis(20));
            var described = admin.describeConsumerGroups(List.of(group)).all();
            return !consumer.assignment().isEmpty() && described.get().get(group).groupState().toString().equals("Stable");
        });
        return consumer;
    }

    static AutoCloseable streams(String group, String topic) throws Exception {
        var builder = new StreamsBuilder();
        builder.stream(topic).foreach((key, value) -> {});
        var streams = new KafkaStreams(builder.build(), settings(Map.of(
            "application.id", group, "group.protocol", "streams", "client.id", "reader", "commit.interval.ms", 3_600_000,
            "default.key.serde", Serdes.StringSerde.class, "default.value.serde", Serdes.StringSerde.class)));
        streams.start();
        await(() -> streams.state() == KafkaStreams.State.RUNNING
            && streams.metadataForLocalThreads().stream().anyMatch(thread -> !thread.activeTasks().isEmpty()));
        return streams;
    }
}
