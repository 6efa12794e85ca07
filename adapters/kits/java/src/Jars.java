package psbtfarm.kit;

import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads what is really installed. */
public final class Jars {
    private Jars() {
    }

    /** Returns the release in the name of the jar that holds a class. Many jars carry it nowhere else. */
    public static String release(Class<?> libraryClass, String artifactId) {
        String jar = libraryClass.getProtectionDomain().getCodeSource().getLocation().getPath();
        Matcher name = Pattern.compile("/" + Pattern.quote(artifactId) + "-([^/]+)\\.jar$").matcher(jar);
        if (!name.find()) {
            throw new IllegalStateException(jar + " is not a jar of " + artifactId);
        }
        return name.group(1);
    }
}
