import fr.acinq.bitcoin.ByteVector;
import fr.acinq.bitcoin.OP_PUSHDATA;
import fr.acinq.bitcoin.PublicKey;
import fr.acinq.bitcoin.Script;
import fr.acinq.bitcoin.ScriptElt;
import fr.acinq.bitcoin.XonlyPublicKey;
import fr.acinq.bitcoin.psbt.Input;
import fr.acinq.bitcoin.psbt.TaprootBip32DerivationPath;
import java.util.List;

/**
 * Chooses the keys to offer for an input, because the library signs with any key that it is given.
 * One mention of the key is enough: whether the input's fields agree is for the library to decide.
 */
final class KeyMatcher {
    private KeyMatcher() {
    }

    /** Never true of a final input, whose origins and scripts the library has dropped. */
    static boolean belongsTo(Input input, PublicKey key) {
        return input.getDerivationPaths().containsKey(key)
                || isTaprootInternalKey(input, new XonlyPublicKey(key))
                || pushesKey(input.getRedeemScript(), key)
                || pushesKey(input.getWitnessScript(), key)
                || paysToKeyHash(input, key);
    }

    private static boolean isTaprootInternalKey(Input input, XonlyPublicKey key) {
        TaprootBip32DerivationPath origin = input.getTaprootDerivationPaths().get(key);
        return key.equals(input.getTaprootInternalKey()) || origin != null && origin.leaves.isEmpty();
    }

    private static boolean pushesKey(List<ScriptElt> script, PublicKey key) {
        return script != null
                && (script.contains(new OP_PUSHDATA(key)) || script.contains(new OP_PUSHDATA(key.hash160())));
    }

    private static boolean paysToKeyHash(Input input, PublicKey key) {
        ByteVector spent;
        if (input instanceof Input.WitnessInput.PartiallySignedWitnessInput segwit) {
            spent = segwit.getTxOut().publicKeyScript;
        } else if (input instanceof Input.NonWitnessInput.PartiallySignedNonWitnessInput legacy) {
            spent = legacy.getInputTx().txOut.get(legacy.getOutputIndex()).publicKeyScript;
        } else {
            return false;
        }
        return spent.contentEquals(Script.write(Script.pay2pkh(key)))
                || spent.contentEquals(Script.write(Script.pay2wpkh(key)));
    }
}
