package psbtfarm.kit;

import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.Strictness;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Base64;
import java.util.HexFormat;

/** The protocol's JSON, base64 and digests. */
final class Encodings {
    static final Gson JSON = new GsonBuilder().setStrictness(Strictness.STRICT).disableHtmlEscaping().create();

    private Encodings() {
    }

    static String encodeBase64(byte[] raw) {
        return Base64.getEncoder().encodeToString(raw);
    }

    static byte[] decodeBase64(String text) throws Failure {
        byte[] raw;
        try {
            raw = Base64.getDecoder().decode(text);
        } catch (IllegalArgumentException cause) {
            throw Failure.rejected(Fields.INVALID_PAYLOAD, "the PSBT is not base64: " + cause.getMessage());
        }
        if (!encodeBase64(raw).equals(text)) {
            throw Failure.rejected(Fields.INVALID_PAYLOAD, "the PSBT is not canonical base64");
        }
        return raw;
    }

    static String digest(byte[] data) {
        try {
            return "sha256:" + HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(data));
        } catch (NoSuchAlgorithmException cause) {
            throw new IllegalStateException("every Java runtime has SHA-256", cause);
        }
    }
}
