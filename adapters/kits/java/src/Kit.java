package psbtfarm.kit;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParseException;
import java.io.BufferedOutputStream;
import java.io.ByteArrayOutputStream;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.regex.Pattern;

/** Serves a PSBT library over the adapter protocol that docs/adapters.md describes. */
public final class Kit {
    private static final String PROTOCOL = "psbt-lab.adapter/0.2";
    private static final int MAX_LINE_BYTES = 4 << 20;
    private static final String UNREADABLE_ID = "invalid-1";
    private static final Pattern SAFE_ID = Pattern.compile("[A-Za-z0-9][A-Za-z0-9._-]{0,63}");

    private final Map<String, String> implementation;
    private final Operations<?> operations;

    private Kit(Declaration declaration, Library<?> library) throws IOException {
        String name = declaration.name();
        String release = declaration.release();
        String digest = environment("PSBT_FARM_BUNDLE_DIGEST");
        if (digest.isEmpty()) {
            digest = Encodings.digest((name + "@" + release).getBytes(StandardCharsets.UTF_8));
        }
        implementation = Map.of(
                "name", name, "version", release, "sourceRevision", name + "-" + release, "artifactDigest", digest);
        operations = new Operations<>(declaration, library, Grants.load(environment("PSBT_FARM_FIXTURES")));
    }

    /** Answers requests until stdin ends, then exits: with status 1 if it cannot start or a stream breaks. */
    public static void serve(Declaration declaration, Library<?> library) {
        // Whatever the library prints must stay out of the responses.
        System.setOut(System.err);
        try (OutputStream responses = new BufferedOutputStream(new FileOutputStream(FileDescriptor.out))) {
            Kit kit = new Kit(declaration, library);
            for (byte[] line = readLine(System.in); line != null; line = readLine(System.in)) {
                responses.write(kit.answer(line));
                responses.write('\n');
                responses.flush();
            }
        } catch (IOException cause) {
            System.err.println(declaration.name() + ": " + cause.getMessage());
            System.exit(1);
        }
        // A library's own threads would keep the process alive.
        System.exit(0);
    }

    private static String environment(String name) {
        return System.getenv().getOrDefault(name, "");
    }

    /** Consumes one line and keeps only as much of it as shows that it is over the limit. Null at the end. */
    private static byte[] readLine(InputStream requests) throws IOException {
        ByteArrayOutputStream line = new ByteArrayOutputStream();
        int next = requests.read();
        if (next < 0) {
            return null;
        }
        for (; next >= 0 && next != '\n'; next = requests.read()) {
            if (line.size() <= MAX_LINE_BYTES) {
                line.write(next);
            }
        }
        return line.toByteArray();
    }

    private byte[] answer(byte[] line) {
        String id = UNREADABLE_ID;
        try {
            Fields request = new Fields(parseJson(withinLimit(line, "request")), Fields.INVALID_REQUEST);
            id = readId(request);
            if (!PROTOCOL.equals(request.string("protocol"))) {
                throw request.refuse("protocol must be " + PROTOCOL);
            }
            String operation = request.string("operation");
            JsonObject payload = request.object("payload");
            request.close();
            Map<String, ?> output = operations.run(operation, new Fields(payload, Fields.INVALID_PAYLOAD));
            return withinLimit(encode(id, "ok", "output", output), "response");
        } catch (Failure failure) {
            return encode(id, failure.status(), "error", failure.body());
        }
    }

    private static byte[] withinLimit(byte[] line, String kind) throws Failure {
        if (line.length > MAX_LINE_BYTES) {
            throw Failure.rejected("protocol.line_too_large", "the " + kind + " is over " + MAX_LINE_BYTES + " bytes");
        }
        return line;
    }

    private static JsonElement parseJson(byte[] line) throws Failure {
        JsonElement value;
        try {
            String text = StandardCharsets.UTF_8.newDecoder().decode(ByteBuffer.wrap(line)).toString();
            value = Encodings.JSON.fromJson(text, JsonElement.class);
        } catch (CharacterCodingException | JsonParseException cause) {
            throw Failure.rejected("protocol.invalid_json", "the request is not UTF-8 JSON");
        }
        if (value == null) {
            throw Failure.rejected("protocol.invalid_json", "the request is empty");
        }
        return value;
    }

    private static String readId(Fields request) throws Failure {
        String id = request.string("id");
        if (!SAFE_ID.matcher(id).matches()) {
            throw request.refuse("id must match " + SAFE_ID);
        }
        return id;
    }

    private byte[] encode(String id, String status, String bodyKey, Map<String, ?> body) {
        Map<String, ?> response = Map.of(
                "protocol", PROTOCOL, "id", id, "status", status, "implementation", implementation, bodyKey, body);
        return Encodings.JSON.toJson(response).getBytes(StandardCharsets.UTF_8);
    }
}
