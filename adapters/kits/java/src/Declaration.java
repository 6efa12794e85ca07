package psbtfarm.kit;

import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * What an adapter says of itself. The kit derives the operations and roles from the interfaces that it implements.
 *
 * @param name the adapter's id
 * @param release the installed library's release, as {@link Jars#release} gives it
 * @param psbtVersions the PSBT versions that the library reads
 * @param scriptTypes the supported script types by operation name
 * @param features the claims that the kit cannot derive
 */
public record Declaration(
        String name,
        String release,
        List<Integer> psbtVersions,
        Map<String, Set<ScriptType>> scriptTypes,
        List<String> features) {
}
