package kit

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
)

type identity struct {
	Name           string `json:"name"`
	Version        string `json:"version"`
	SourceRevision string `json:"sourceRevision"`
	ArtifactDigest string `json:"artifactDigest"`
}

func identify(name, module string) (identity, error) {
	version, err := linkedRelease(module)
	return identity{
		Name:           name,
		Version:        version,
		SourceRevision: name + "-" + version,
		ArtifactDigest: cmp.Or(os.Getenv("PSBT_FARM_BUNDLE_DIGEST"), digest([]byte(name+"@"+version))),
	}, err
}

func linkedRelease(module string) (string, error) {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dependency := range info.Deps {
			if dependency.Path == module {
				return strings.TrimPrefix(cmp.Or(dependency.Replace, dependency).Version, "v"), nil
			}
		}
	}
	return "", fmt.Errorf("the build info does not list the module %s", module)
}

func digest(data []byte) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256(data))
}
