import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.net.URLEncoder;
import java.security.*;
import java.util.*;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import javax.security.auth.callback.CallbackHandler;
import javax.security.sasl.*;
import org.apache.kafka.common.errors.SaslAuthenticationException;
import org.apache.kafka.common.security.plain.PlainLoginModule;

/** A stand-in for the broker's side of Amazon MSK's IAM login. It checks the signature against one fixed key. */
public class IamLogin extends PlainLoginModule {
    static final String MECHANISM = "AWS_MSK_IAM", KEY_ID = "TESTKEY", SECRET = "aws-s3cret", REGION = "eu-west-1";

    static {
        Security.addProvider(new Provider(MECHANISM, "1", "") {{ put("SaslServerFactory." + MECHANISM, Server.class.getName()); }});
    }

    static String hash(String text) throws Exception {
        return HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(text.getBytes(UTF_8)));
    }

    static String signature(JsonNode message) throws Exception {
        var query = new StringJoiner("&");
        for (String name : "Action X-Amz-Algorithm X-Amz-Credential X-Amz-Date X-Amz-Expires X-Amz-Security-Token X-Amz-SignedHeaders".split(" ")) {
            var value = message.get(name.toLowerCase());
            if (value != null) query.add(name + "=" + URLEncoder.encode(value.asText(), UTF_8));
        }
        String time = message.get("x-amz-date").asText(), scope = time.substring(0, 8) + "/" + REGION + "/kafka-cluster/aws4_request";
        String request = String.join("\n", "GET", "/", query.toString(), "host:" + message.get("host").asText(), "", "host", hash(""));
        var steps = new ArrayList<>(List.of(scope.split("/")));
        steps.add(String.join("\n", "AWS4-HMAC-SHA256", time, scope, hash(request)));
        byte[] key = ("AWS4" + SECRET).getBytes(UTF_8);
        for (String step : steps) {
            var mac = Mac.getInstance("HmacSHA256");
            mac.init(new SecretKeySpec(key, "HmacSHA256"));
            key = mac.doFinal(step.getBytes(UTF_8));
        }
        return HexFormat.of().formatHex(key);
    }

    static boolean isValid(byte[] sent) {
        try {
            var message = new ObjectMapper().readTree(sent);
            return message.get("version").asText().equals("2020_10_22")
                && message.get("action").asText().equals("kafka-cluster:Connect")
                && message.get("x-amz-credential").asText().startsWith(KEY_ID + "/")
                && message.get("x-amz-signature").asText().equals(signature(message));
        } catch (Exception malformed) {
            return false;
        }
    }

    public static class Server implements SaslServer, SaslServerFactory {
        boolean isComplete;

        public byte[] evaluateResponse(byte[] sent) {
            isComplete = isValid(sent);
            // It quotes the message, so that a test can show that arrears does not pass a token on.
            if (!isComplete) throw new SaslAuthenticationException("Access denied: " + new String(sent, UTF_8));
            return "{\"version\":\"2020_10_22\",\"request-id\":\"1\"}".getBytes(UTF_8);
        }

        public SaslServer createSaslServer(String mechanism, String protocol, String host, Map<String, ?> settings, CallbackHandler handler) { return new Server(); }
        public String[] getMechanismNames(Map<String, ?> settings) { return new String[] {MECHANISM}; }
        public String getMechanismName() { return MECHANISM; }
        public String getAuthorizationID() { return "admin"; }
        public boolean isComplete() { return isComplete; }
        public Object getNegotiatedProperty(String name) { return null; }
        public byte[] unwrap(byte[] bytes, int offset, int length) { throw new IllegalStateException(); }
        public byte[] wrap(byte[] bytes, int offset, int length) { throw new IllegalStateException(); }
        public void dispose() {}
    }
}
