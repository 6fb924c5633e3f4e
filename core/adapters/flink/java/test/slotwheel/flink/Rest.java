package slotwheel.flink;

import java.io.ByteArrayOutputStream;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.UUID;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;

/** A client of a JobManager's REST interface. */
final class Rest {
    private static final ObjectMapper JSON = new ObjectMapper();

    private final HttpClient client = HttpClient.newBuilder()
                                              .proxy(HttpClient.Builder.NO_PROXY)
                                              .version(HttpClient.Version.HTTP_1_1)
                                              .build();
    private final String root;

    Rest(String port) {
        root = "http://127.0.0.1:" + port;
    }

    JsonNode get(String path) throws Exception {
        return send("GET", path, "application/json", new byte[0]);
    }

    JsonNode send(String method, String path, Object body) throws Exception {
        return send(method, path, "application/json", JSON.writeValueAsBytes(body));
    }

    /** Gives the jar's id. */
    String upload(Path jar) throws Exception {
        String boundary = UUID.randomUUID().toString();
        String head = "--" + boundary + "\r\nContent-Disposition: form-data; name=\"jarfile\"; "
                + "filename=\"job.jar\"\r\nContent-Type: application/java-archive\r\n\r\n";
        var body = new ByteArrayOutputStream();
        body.writeBytes(head.getBytes(StandardCharsets.US_ASCII));
        Files.copy(jar, body);
        body.writeBytes(("\r\n--" + boundary + "--\r\n").getBytes(StandardCharsets.US_ASCII));
        String type = "multipart/form-data; boundary=" + boundary;
        JsonNode answer = send("POST", "/jars/upload", type, body.toByteArray());
        return Path.of(answer.get("filename").asText()).getFileName().toString();
    }

    private JsonNode send(String method, String path, String type, byte[] body) throws Exception {
        var request = HttpRequest.newBuilder(URI.create(root + path))
                              .method(method, HttpRequest.BodyPublishers.ofByteArray(body))
                              .header("Content-Type", type)
                              .timeout(Expect.PATIENCE)
                              .build();
        var response = client.send(request, HttpResponse.BodyHandlers.ofString());
        Expect.that(response.statusCode() < 300, method + " " + path + ": " + response.body());
        return JSON.readTree(response.body());
    }
}
