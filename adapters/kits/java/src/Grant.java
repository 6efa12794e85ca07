package psbtfarm.kit;

import java.util.List;

/** Names one unsigned transaction that may be signed or finalized, and the public test keys to use. */
public record Grant(String commitment, List<Key> keys, List<String> descriptors) {
    /** An untweaked test key. The secret and the public key are hex. */
    public record Key(String secret, String publicKey, String wif) {
    }
}
