package psbtfarm.kit;

import java.util.ArrayList;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;

/** Turns payloads into an adapter's calls, and its results into outputs. */
final class Operations<P> {
    private static final int MIN_COMBINED = 2;
    private static final int MAX_COMBINED = 16;
    private static final String PARSE_FAILED = "psbt.parse_failed";

    private final Declaration declaration;
    private final Library<P> library;
    private final Grants grants;
    private final Map<String, Handler> handlers = new LinkedHashMap<>();
    private final Set<String> roles = new LinkedHashSet<>();

    private interface Handler {
        Map<String, ?> run(Fields payload) throws Failure;
    }

    private interface GrantedCall<P> {
        P apply(P psbt, Grant grant) throws Exception;
    }

    Operations(Declaration declaration, Library<P> library, Grants grants) {
        this.declaration = declaration;
        this.library = library;
        this.grants = grants;
        declare("hello", "parser", this::hello);
        declare("native-parse", "parser", this::nativeParse);
        declare("roundtrip", "parser", payload -> serialize(parsePayload(payload, PARSE_FAILED)));
        if (library instanceof Library.Signer<P> signer) {
            declare("sign", "signer", payload -> withGrant(payload, "signing.failed", signer::sign));
        }
        if (library instanceof Library.Combiner<P> combiner) {
            declare("combine", "combiner", payload -> combine(payload, combiner));
        }
        if (library instanceof Library.Finalizer<P> finalizer) {
            declare("finalize", "finalizer", payload -> withGrant(payload, "finalize.failed", finalizer::finalizeAll));
        }
        if (library instanceof Library.Extractor<P> extractor) {
            declare("extract", "extractor", payload -> extract(payload, extractor));
        }
    }

    Map<String, ?> run(String operation, Fields payload) throws Failure {
        Handler handler = handlers.get(operation);
        if (handler == null) {
            String message = declaration.name() + " does not declare \"" + operation + "\"";
            throw new Failure("unsupported", "operation.unsupported", message);
        }
        try {
            return handler.run(payload);
        } catch (LinkageError misfit) {
            // The jars that the farm put together do not fit, which says nothing of the library.
            misfit.printStackTrace();
            throw new Failure("crashed", "adapter.linkage_failed", misfit.toString());
        } catch (RuntimeException | Error panic) {
            panic.printStackTrace();
            throw new Failure("crashed", "library.panicked", panic.toString());
        }
    }

    private void declare(String operation, String role, Handler handler) {
        handlers.put(operation, handler);
        roles.add(role);
    }

    private Map<String, ?> hello(Fields payload) throws Failure {
        payload.close();
        Set<ScriptType> scriptTypes = new TreeSet<>();
        Map<String, List<String>> byOperation = new LinkedHashMap<>();
        for (String operation : handlers.keySet()) {
            Set<ScriptType> types = declaration.scriptTypes().get(operation);
            if (types != null) {
                scriptTypes.addAll(types);
                byOperation.put(operation, names(types));
            }
        }
        Set<String> features = new LinkedHashSet<>(List.of("farm-fixtures-v1", "fixture-commitment-sha256"));
        features.addAll(declaration.features());
        return Map.of(
                "operations", handlers.keySet(),
                "roles", roles,
                "psbtVersions", declaration.psbtVersions(),
                "scriptTypes", names(scriptTypes),
                "operationScriptTypes", byOperation,
                "features", features);
    }

    private static List<String> names(Set<ScriptType> types) {
        return types.stream().sorted().map(ScriptType::protocolName).toList();
    }

    private Map<String, ?> nativeParse(Fields payload) throws Failure {
        Library.Summary summary = library.summarize(parsePayload(payload, "psbt.native_parse_failed"));
        return Map.of(
                "nativeParser", declaration.name(),
                "psbtVersion", summary.version(),
                "inputs", summary.inputs(),
                "outputs", summary.outputs());
    }

    private Map<String, ?> withGrant(Fields payload, String errorClass, GrantedCall<P> call) throws Failure {
        Grants.Granted granted = grants.authorize(payload);
        P psbt = parse(granted.psbt(), PARSE_FAILED);
        return serialize(Failure.guard(errorClass, () -> call.apply(psbt, granted.grant())));
    }

    private Map<String, ?> combine(Fields payload, Library.Combiner<P> combiner) throws Failure {
        List<String> texts = payload.strings("psbts");
        payload.close();
        if (texts.size() < MIN_COMBINED || texts.size() > MAX_COMBINED) {
            throw payload.refuse("psbts must hold " + MIN_COMBINED + " to " + MAX_COMBINED + " PSBTs");
        }
        List<P> psbts = new ArrayList<>();
        for (String text : texts) {
            psbts.add(parse(Encodings.decodeBase64(text), PARSE_FAILED));
        }
        return serialize(Failure.guard("combine.failed", () -> combiner.combine(psbts)));
    }

    private Map<String, ?> extract(Fields payload, Library.Extractor<P> extractor) throws Failure {
        P psbt = parsePayload(payload, PARSE_FAILED);
        byte[] transaction = Failure.guard("extract.failed", () -> extractor.extract(psbt));
        return Map.of("transaction", HexFormat.of().formatHex(transaction));
    }

    /** Parses a payload whose only key is psbt. */
    private P parsePayload(Fields payload, String errorClass) throws Failure {
        String text = payload.string("psbt");
        payload.close();
        return parse(Encodings.decodeBase64(text), errorClass);
    }

    private P parse(byte[] raw, String errorClass) throws Failure {
        return Failure.guard(errorClass, () -> library.parse(raw));
    }

    private Map<String, ?> serialize(P psbt) throws Failure {
        byte[] raw = Failure.guard("psbt.serialize_failed", () -> library.serialize(psbt));
        return Map.of("psbt", Encodings.encodeBase64(raw));
    }
}
