package psbtfarm.kit;

import java.io.ByteArrayOutputStream;
import java.util.Arrays;
import java.util.Objects;
import psbtfarm.kit.Framing.Entries;
import psbtfarm.kit.Framing.Malformed;

/** Finds the bytes that a grant commits to. */
final class Commitment {
    private static final byte[] MAGIC = {'p', 's', 'b', 't', (byte) 0xff};
    private static final byte[] VERSION_2 = Framing.toLittleEndian(2, 4);
    private static final byte[] FINAL_SEQUENCE = Framing.toLittleEndian(0xffffffffL, 4);

    private static final int GLOBAL_UNSIGNED_TX = 0x00;
    private static final int GLOBAL_TX_VERSION = 0x02;
    private static final int GLOBAL_FALLBACK_LOCKTIME = 0x03;
    private static final int GLOBAL_INPUT_COUNT = 0x04;
    private static final int GLOBAL_OUTPUT_COUNT = 0x05;
    private static final int GLOBAL_VERSION = 0xfb;
    private static final int INPUT_PREVIOUS_TXID = 0x0e;
    private static final int INPUT_OUTPUT_INDEX = 0x0f;
    private static final int INPUT_SEQUENCE = 0x10;
    private static final int INPUT_TIME_LOCKTIME = 0x11;
    private static final int INPUT_HEIGHT_LOCKTIME = 0x12;
    private static final int OUTPUT_AMOUNT = 0x03;
    private static final int OUTPUT_SCRIPT = 0x04;

    private Commitment() {
    }

    static byte[] unsignedTransaction(byte[] psbt) throws Malformed {
        Framing framing = new Framing(psbt);
        if (!Arrays.equals(framing.take(MAGIC.length), MAGIC)) {
            throw new Malformed("the PSBT magic is missing");
        }
        Entries global = framing.nextMap();
        if (!Arrays.equals(global.optional(GLOBAL_VERSION, Framing.ANY_LENGTH), VERSION_2)) {
            return global.required(GLOBAL_UNSIGNED_TX, Framing.ANY_LENGTH);
        }
        byte[] transaction = rebuild(framing, global);
        // A library that ignores the version would sign this field instead.
        byte[] stated = global.optional(GLOBAL_UNSIGNED_TX, Framing.ANY_LENGTH);
        if (stated != null && !Arrays.equals(stated, transaction)) {
            throw new Malformed("field 0x00 and the version 2 fields disagree");
        }
        return transaction;
    }

    private static byte[] rebuild(Framing framing, Entries global) throws Malformed {
        long inputs = global.count(GLOBAL_INPUT_COUNT);
        long outputs = global.count(GLOBAL_OUTPUT_COUNT);
        Locktimes locktimes = new Locktimes();
        ByteArrayOutputStream tx = new ByteArrayOutputStream();
        tx.writeBytes(global.required(GLOBAL_TX_VERSION, 4));
        Framing.writeCompactSize(tx, inputs);
        for (long i = 0; i < inputs; i++) {
            Entries input = framing.nextMap();
            tx.writeBytes(input.required(INPUT_PREVIOUS_TXID, 32));
            tx.writeBytes(input.required(INPUT_OUTPUT_INDEX, 4));
            Framing.writeCompactSize(tx, 0);
            tx.writeBytes(Objects.requireNonNullElse(input.optional(INPUT_SEQUENCE, 4), FINAL_SEQUENCE));
            locktimes.add(input.optional(INPUT_HEIGHT_LOCKTIME, 4), input.optional(INPUT_TIME_LOCKTIME, 4));
        }
        Framing.writeCompactSize(tx, outputs);
        for (long i = 0; i < outputs; i++) {
            Entries output = framing.nextMap();
            byte[] script = output.required(OUTPUT_SCRIPT, Framing.ANY_LENGTH);
            tx.writeBytes(output.required(OUTPUT_AMOUNT, 8));
            Framing.writeCompactSize(tx, script.length);
            tx.writeBytes(script);
        }
        tx.writeBytes(locktimes.choose(global));
        return tx.toByteArray();
    }

    /** Gathers what the inputs require, for BIP370's choice. */
    private static final class Locktimes {
        private boolean required;
        private boolean heightOnly;
        private boolean timeOnly;
        private long maxHeight;
        private long maxTime;

        void add(byte[] height, byte[] time) {
            if (height != null) {
                required = true;
                heightOnly |= time == null;
                maxHeight = Math.max(maxHeight, Framing.fromLittleEndian(height));
            }
            if (time != null) {
                required = true;
                timeOnly |= height == null;
                maxTime = Math.max(maxTime, Framing.fromLittleEndian(time));
            }
        }

        byte[] choose(Entries global) throws Malformed {
            if (!required) {
                return Objects.requireNonNullElse(global.optional(GLOBAL_FALLBACK_LOCKTIME, 4), new byte[4]);
            }
            if (heightOnly && timeOnly) {
                throw new Malformed("the inputs require both a height and a time locktime");
            }
            return Framing.toLittleEndian(timeOnly ? maxTime : maxHeight, 4);
        }
    }
}
