package psbtfarm.kit;

import com.google.gson.JsonParseException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;

/** The grants file, and the check of a request against it. */
record Grants(String schema, Map<String, Grant> fixtures) {
    private static final String SCHEMA = "psbt-farm.fixtures/1";
    private static final String MISMATCH = "policy.fixture_commitment_mismatch";

    /** A request's PSBT whose transaction matches its grant. */
    record Granted(byte[] psbt, Grant grant) {
    }

    static Grants load(String path) throws IOException {
        if (path.isEmpty()) {
            return new Grants(SCHEMA, Map.of());
        }
        Grants grants;
        try {
            grants = Encodings.JSON.fromJson(Files.readString(Path.of(path)), Grants.class);
        } catch (IOException | JsonParseException cause) {
            throw new IOException("cannot read the grants file " + path + ": " + cause, cause);
        }
        if (grants == null || !SCHEMA.equals(grants.schema) || grants.fixtures == null) {
            throw new IOException("the grants file " + path + " must have the schema " + SCHEMA + " and fixtures");
        }
        return grants;
    }

    /** Takes the fixture keys, closes the payload and checks the PSBT against its grant. */
    Granted authorize(Fields payload) throws Failure {
        String text = payload.string("psbt");
        String network = payload.string("network");
        String id = payload.string("fixtureId");
        payload.close();
        if (!"regtest".equals(network)) {
            throw Failure.rejected("policy.network_not_allowed", "the network must be regtest, not " + network);
        }
        Grant grant = fixtures.get(id);
        if (grant == null) {
            throw Failure.rejected("policy.fixture_not_allowed", "no grant is named \"" + id + "\"");
        }
        byte[] psbt = Encodings.decodeBase64(text);
        try {
            if (!Encodings.digest(Commitment.unsignedTransaction(psbt)).equals(grant.commitment())) {
                throw Failure.rejected(MISMATCH, "the transaction is not the one that \"" + id + "\" grants");
            }
        } catch (Framing.Malformed cause) {
            throw Failure.rejected(MISMATCH, "no commitment can be computed: " + cause.getMessage());
        }
        return new Granted(psbt, grant);
    }
}
