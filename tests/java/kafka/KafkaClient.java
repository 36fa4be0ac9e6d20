import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Apache's own clients, for the tests. It answers each line of JSON with another. Bytes are in base64. */
public final class KafkaClient {
    private static final ObjectMapper JSON = new ObjectMapper();

    private final String address;
    private final Admin admin;
    /** By their compression. */
    private final Map<String, KafkaProducer<byte[], byte[]>> producers = new HashMap<>();
    /** By their topic. */
    private final Map<String, KafkaProducer<byte[], byte[]>> transactional = new HashMap<>();

    private KafkaClient(String address) {
        this.address = address;
        admin = Admin.create(Map.<String, Object>of("bootstrap.servers", address));
    }

    public static void main(String[] arguments) throws IOException {
        var client = new KafkaClient(arguments[0]);
        var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = lines.readLine(); line != null; line = lines.readLine()) {
            Map<String, Object> answer;
            try {
                answer = Map.of("result", client.answer(JSON.readTree(line)));
            } catch (ExecutionException | InterruptedException | RuntimeException error) {
                answer = Map.of("error", error.toString());
            }
            System.out.println(JSON.writeValueAsString(answer));
        }
        System.exit(0);
    }

    private Object answer(JsonNode call)
            throws ExecutionException, InterruptedException, IOException {
        String topic = call.path("topic").asText();
        int number = call.path("number").asInt();
        switch (call.path("action").asText()) {
            case "create" -> admin.createTopics(List.of(new NewTopic(topic, number, (short) 1))).all().get();
            case "delete" -> {
                // A producer keeps asking about its topics, which has the broker create them again.
                producers.values().forEach(KafkaProducer::close);
                producers.clear();
                admin.deleteTopics(List.of(topic)).all().get();
            }
            case "grow" -> admin.createPartitions(Map.of(topic, NewPartitions.increaseTo(number)))
                    .all().get();
            case "expire" -> admin.deleteRecords(
                    Map.of(new TopicPartition(topic, 0), RecordsToDelete.beforeOffset(number))).all().get();
            case "send" -> send(topic, call);
            case "commit" -> transactional.get(topic).commitTransaction();
            case "abort" -> transactional.get(topic).abortTransaction();
            case "topics" -> {
                return admin.listTopics().names().get();
            }
            case "end" -> {
                if (!admin.listTopics().names().get().contains(topic)) {
                    return 0;
                }
                var asked = new HashMap<TopicPartition, OffsetSpec>();
                admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic).partitions()
                        .forEach(own -> asked.put(
                                new TopicPartition(topic, own.partition()), OffsetSpec.latest()));
                return admin.listOffsets(asked).all().get().values().stream()
                        .mapToLong(own -> own.offset()).sum();
            }
            case "committed" -> {
                var offsets = new TreeMap<Integer, Long>();
                admin.listConsumerGroupOffsets(call.path("group").asText())
                        .partitionsToOffsetAndMetadata().get()
                        .forEach((partition, own) -> offsets.put(partition.partition(), own.offset()));
                return offsets.values();
            }
            case "avro" -> {
                Schema schema = new Schema.Parser().parse(call.path("schema").asText());
                return avro(schema, call.path("value").asText());
            }
            default -> throw new IllegalArgumentException(call.toString());
        }
        return true;
    }

    /** With `transaction`, it begins one, which `commit` or `abort` ends. */
    private void send(String topic, JsonNode call)
            throws ExecutionException, InterruptedException, IOException {
        boolean isTransaction = call.path("transaction").asBoolean();
        String codec = call.path("compression").asText("none");
        var known = isTransaction ? transactional : producers;
        var producer = known.computeIfAbsent(isTransaction ? topic : codec, name -> {
            var config = new HashMap<String, Object>(Map.of("bootstrap.servers", address));
            config.put("compression.type", codec);
            config.put("metadata.max.age.ms", 500);
            if (isTransaction) {
                config.put("transactional.id", name);
            }
            var made = new KafkaProducer<>(config, new ByteArraySerializer(), new ByteArraySerializer());
            if (isTransaction) {
                made.initTransactions();
            }
            return made;
        });
        if (isTransaction) {
            producer.beginTransaction();
        }
        var sent = new ArrayList<Future<?>>();
        for (JsonNode own : call.path("records")) {
            Long time = own.hasNonNull("time") ? own.get("time").asLong() : null;
            sent.add(producer.send(new ProducerRecord<>(topic, own.path("partition").asInt(), time,
                    own.path("key").binaryValue(), own.path("value").binaryValue())));
        }
        producer.flush();
        for (Future<?> own : sent) {
            own.get();
        }
    }

    /** The value is in Avro's JSON encoding. */
    private static byte[] avro(Schema schema, String value) throws IOException {
        var bytes = new ByteArrayOutputStream();
        var decoder = DecoderFactory.get().jsonDecoder(schema, value);
        Object datum = new GenericDatumReader<>(schema).read(null, decoder);
        new GenericDatumWriter<>(schema).write(datum, EncoderFactory.get().directBinaryEncoder(bytes, null));
        return bytes.toByteArray();
    }
}
