package psbtfarm.kit;

import java.util.List;

/**
 * The calls of a library whose parsed PSBT has type P. An adapter claims more roles by implementing the nested
 * interfaces. An exception counts as the library's refusal, unless it is a {@link Failure#reference}; an
 * {@link Error} counts as its panic.
 */
public interface Library<P> {
    P parse(byte[] raw) throws Exception;

    byte[] serialize(P psbt) throws Exception;

    Summary summarize(P psbt);

    /** What the library says of a PSBT that it parsed. */
    record Summary(long version, int inputs, int outputs) {
    }

    /** Declares {@code sign}. */
    interface Signer<P> extends Library<P> {
        P sign(P psbt, Grant grant) throws Exception;
    }

    /** Declares {@code combine}. */
    interface Combiner<P> extends Library<P> {
        P combine(List<P> psbts) throws Exception;
    }

    /** Declares {@code finalize}. */
    interface Finalizer<P> extends Library<P> {
        P finalizeAll(P psbt, Grant grant) throws Exception;
    }

    /** Declares {@code extract}. */
    interface Extractor<P> extends Library<P> {
        /** Returns the transaction in network serialization. */
        byte[] extract(P psbt) throws Exception;
    }
}
