package psbtfarm.kit;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Reads the key-value maps of a PSBT, without judging their contents. */
final class Framing {
    /** Accepts a field's value at every length. */
    static final int ANY_LENGTH = -1;

    private final ByteBuffer rest;

    /** The framing, or a field that was asked for, cannot be read. */
    static final class Malformed extends Exception {
        private static final long serialVersionUID = 1L;

        Malformed(String format, Object... arguments) {
            super(format.formatted(arguments));
        }
    }

    /** The values of one map's keys that are one type byte without key data. */
    record Entries(Map<Integer, List<byte[]>> values) {
        /** Returns null for an absent field. A repeat with the same value is left for the library to judge. */
        byte[] optional(int keyType, int length) throws Malformed {
            byte[] found = null;
            for (byte[] value : values.getOrDefault(keyType, List.of())) {
                if (found != null && !Arrays.equals(found, value)) {
                    throw new Malformed("field 0x%02x has two values", keyType);
                }
                if (length != ANY_LENGTH && value.length != length) {
                    throw new Malformed("field 0x%02x is not %d bytes long", keyType, length);
                }
                found = value;
            }
            return found;
        }

        byte[] required(int keyType, int length) throws Malformed {
            if (!values.containsKey(keyType)) {
                throw new Malformed("field 0x%02x is missing", keyType);
            }
            return optional(keyType, length);
        }

        long count(int keyType) throws Malformed {
            Framing value = new Framing(required(keyType, ANY_LENGTH));
            long count = value.compactSize();
            if (value.rest.hasRemaining()) {
                throw new Malformed("field 0x%02x is not a compact size", keyType);
            }
            return count;
        }
    }

    Framing(byte[] data) {
        this.rest = ByteBuffer.wrap(data);
    }

    byte[] take(long length) throws Malformed {
        if (length > rest.remaining()) {
            throw new Malformed("the data ends early");
        }
        byte[] taken = new byte[(int) length];
        rest.get(taken);
        return taken;
    }

    Entries nextMap() throws Malformed {
        Map<Integer, List<byte[]>> values = new HashMap<>();
        for (byte[] key = take(compactSize()); key.length > 0; key = take(compactSize())) {
            byte[] value = take(compactSize());
            if (key.length == 1) {
                values.computeIfAbsent(Byte.toUnsignedInt(key[0]), keyType -> new ArrayList<>()).add(value);
            }
        }
        return new Entries(values);
    }

    private long compactSize() throws Malformed {
        long first = fromLittleEndian(take(1));
        long size = first < 0xfd ? first : fromLittleEndian(take(2L << (first - 0xfd)));
        if (size < 0) {
            throw new Malformed("a count or length is 2^63 or more");
        }
        return size;
    }

    static long fromLittleEndian(byte[] data) {
        return ByteBuffer.wrap(Arrays.copyOf(data, Long.BYTES)).order(ByteOrder.LITTLE_ENDIAN).getLong();
    }

    static byte[] toLittleEndian(long value, int length) {
        ByteBuffer buffer = ByteBuffer.allocate(Long.BYTES).order(ByteOrder.LITTLE_ENDIAN);
        return Arrays.copyOf(buffer.putLong(value).array(), length);
    }

    /** No count or length that fits in a request needs the 8-byte form. */
    static void writeCompactSize(ByteArrayOutputStream out, long size) {
        if (size < 0xfd) {
            out.write((int) size);
        } else if (size <= 0xffff) {
            out.write(0xfd);
            out.writeBytes(toLittleEndian(size, 2));
        } else {
            out.write(0xfe);
            out.writeBytes(toLittleEndian(size, 4));
        }
    }
}
