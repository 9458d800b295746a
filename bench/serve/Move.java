import java.util.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.KafkaFuture;

/** For each line on its input, moves every position of every group on by a batch, and prints a line: Move HOST:PORT. */
public class Move {
    static final int RECORDS = 250, STEP = 10;

    public static void main(String[] arguments) throws Exception {
        try (var admin = Admin.create(Map.<String, Object>of("bootstrap.servers", arguments[0]))) {
            var all = new HashMap<String, ListConsumerGroupOffsetsSpec>();
            admin.listGroups().all().get().forEach(group -> all.put(group.groupId(), new ListConsumerGroupOffsetsSpec()));
            var positions = admin.listConsumerGroupOffsets(all).all().get();
            for (var input = new Scanner(System.in); input.hasNextLine(); input.nextLine()) {
                var commits = new ArrayList<KafkaFuture<Void>>();
                positions.forEach((group, own) -> {
                    own.replaceAll((partition, position) -> new OffsetAndMetadata((position.offset() + STEP) % RECORDS));
                    commits.add(admin.alterConsumerGroupOffsets(group, own).all());
                });
                for (var commit : commits) commit.get();
                System.out.println("moved");
            }
        }
    }
}
