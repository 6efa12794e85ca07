package psbtfarm.kit;

import java.util.Locale;

/** A kind of spend. */
public enum ScriptType {
    P2PKH, P2WPKH, P2SH_P2WPKH, P2SH_P2WSH, P2WSH, P2TR_KEYPATH, P2TR_SCRIPTPATH;

    String protocolName() {
        return name().toLowerCase(Locale.ROOT).replace('_', '-');
    }
}
