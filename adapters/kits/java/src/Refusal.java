package psbtfarm.kit;

/** Thrown by an adapter whose library returned a result that says it failed. The message is the library's. */
public final class Refusal extends Exception {
    private static final long serialVersionUID = 1L;

    public Refusal(String message) {
        super(message);
    }
}
