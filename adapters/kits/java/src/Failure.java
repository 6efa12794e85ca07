package psbtfarm.kit;

import java.util.Map;
import java.util.concurrent.Callable;

/** A response other than "ok". */
public final class Failure extends Exception {
    private static final long serialVersionUID = 1L;
    private static final int MAX_MESSAGE_LENGTH = 2048;

    private final String status;
    private final String errorClass;

    Failure(String status, String errorClass, String message) {
        super(message);
        this.status = status;
        this.errorClass = errorClass;
    }

    /**
     * Says that a step which the library leaves to its caller cannot go on. Its class is "reference." followed by
     * the reason, and it counts neither for nor against the library.
     */
    public static Failure reference(String reason, String message) {
        return rejected("reference." + reason, message);
    }

    static Failure rejected(String errorClass, String message) {
        return new Failure("rejected", errorClass, message);
    }

    /** Runs a library call, and gives the class to an exception that has none yet. */
    static <T> T guard(String errorClass, Callable<T> call) throws Failure {
        try {
            return call.call();
        } catch (Failure classified) {
            throw classified;
        } catch (Refusal refusal) {
            throw rejected(errorClass, refusal.getMessage());
        } catch (Exception raised) {
            throw rejected(errorClass, raised.toString());
        }
    }

    String status() {
        return status;
    }

    Map<String, String> body() {
        String message = getMessage() == null || getMessage().isEmpty() ? errorClass : getMessage();
        int[] kept = message.codePoints().limit(MAX_MESSAGE_LENGTH).toArray();
        return Map.of("class", errorClass, "message", new String(kept, 0, kept.length));
    }
}
