package psbtfarm.kit;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import java.util.ArrayList;
import java.util.List;

/** Reads a closed JSON object: each key is taken once, and {@link #close} refuses the rest. */
final class Fields {
    static final String INVALID_REQUEST = "protocol.invalid_request";
    static final String INVALID_PAYLOAD = "protocol.invalid_payload";

    private final JsonObject unread;
    private final String errorClass;

    Fields(JsonElement value, String errorClass) throws Failure {
        this.errorClass = errorClass;
        if (!(value instanceof JsonObject object)) {
            throw refuse("expected an object");
        }
        this.unread = object;
    }

    Failure refuse(String message) {
        return Failure.rejected(errorClass, message);
    }

    String string(String key) throws Failure {
        return asString(unread.remove(key), key + " must be a string");
    }

    List<String> strings(String key) throws Failure {
        String problem = key + " must be an array of strings";
        if (!(unread.remove(key) instanceof JsonArray array)) {
            throw refuse(problem);
        }
        List<String> strings = new ArrayList<>();
        for (JsonElement item : array) {
            strings.add(asString(item, problem));
        }
        return strings;
    }

    JsonObject object(String key) throws Failure {
        if (unread.remove(key) instanceof JsonObject object) {
            return object;
        }
        throw refuse(key + " must be an object");
    }

    void close() throws Failure {
        if (!unread.isEmpty()) {
            throw refuse("unknown key \"" + unread.keySet().iterator().next() + "\"");
        }
    }

    private String asString(JsonElement value, String problem) throws Failure {
        if (value instanceof JsonPrimitive primitive && primitive.isString()) {
            return primitive.getAsString();
        }
        throw refuse(problem);
    }
}
