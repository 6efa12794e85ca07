import fr.acinq.bitcoin.PrivateKey;
import fr.acinq.bitcoin.Transaction;
import fr.acinq.bitcoin.psbt.Psbt;
import fr.acinq.bitcoin.utils.Either;
import fr.acinq.secp256k1.Secp256k1;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import psbtfarm.kit.Declaration;
import psbtfarm.kit.Failure;
import psbtfarm.kit.Grant;
import psbtfarm.kit.Jars;
import psbtfarm.kit.Kit;
import psbtfarm.kit.Library;
import psbtfarm.kit.Refusal;
import psbtfarm.kit.ScriptType;

/** The adapter for bitcoin-kmp. It is no finalizer, because its caller has to build each witness. */
public final class Adapter implements Library.Signer<Psbt>, Library.Combiner<Psbt>, Library.Extractor<Psbt> {
    private Adapter() {
    }

    public static void main(String[] arguments) {
        // The library would report native code that fails to load as a fault of the PSBT, so load it first.
        Secp256k1.get();
        Set<ScriptType> all = EnumSet.allOf(ScriptType.class);
        Set<ScriptType> signed = EnumSet.complementOf(EnumSet.of(ScriptType.P2TR_SCRIPTPATH));
        Declaration declaration = new Declaration(
                "bitcoin-kmp",
                Jars.release(Psbt.class, "bitcoin-kmp-jvm"),
                List.of(0),
                Map.of("roundtrip", all, "sign", signed, "combine", all, "extract", all),
                List.of());
        Kit.serve(declaration, new Adapter());
    }

    @Override
    public Psbt parse(byte[] raw) throws Refusal {
        return unwrap(Psbt.read(raw));
    }

    @Override
    public byte[] serialize(Psbt psbt) {
        return Psbt.write(psbt).toByteArray();
    }

    @Override
    public Summary summarize(Psbt psbt) {
        return new Summary(psbt.global.version, psbt.inputs.size(), psbt.outputs.size());
    }

    @Override
    public Psbt sign(Psbt psbt, Grant grant) throws Refusal, Failure {
        List<PrivateKey> keys = grant.keys().stream().map(key -> PrivateKey.fromHex(key.secret())).toList();
        Psbt signed = psbt;
        boolean matched = false;
        for (int index = 0; index < psbt.inputs.size(); index++) {
            for (PrivateKey key : keys) {
                if (KeyMatcher.belongsTo(psbt.inputs.get(index), key.publicKey())) {
                    signed = unwrap(signed.sign(key, index)).getPsbt();
                    matched = true;
                }
            }
        }
        // An unchanged PSBT would read as the library's decision, though it was never asked.
        if (!matched) {
            throw Failure.reference("no_matching_key", "no granted key belongs to an input that is not yet final");
        }
        return signed;
    }

    @Override
    public Psbt combine(List<Psbt> psbts) throws Refusal {
        return unwrap(Psbt.combine(psbts.toArray(Psbt[]::new)));
    }

    @Override
    public byte[] extract(Psbt psbt) throws Refusal {
        return Transaction.write(unwrap(psbt.extract()));
    }

    private static <T> T unwrap(Either<?, T> result) throws Refusal {
        if (result.isRight()) {
            return result.getRight();
        }
        // A failure without fields prints as its class and an identity hash, which differs from run to run.
        throw new Refusal(result.getLeft().toString().replaceFirst("^\\S+\\$(\\w+)@\\p{XDigit}+$", "$1"));
    }
}
