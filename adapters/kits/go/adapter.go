// Package kit serves a PSBT library over the adapter protocol that docs/adapters.md describes.
package kit

import "slices"

// ScriptType names a kind of spend.
type ScriptType string

// The script types of the protocol.
const (
	P2PKH          ScriptType = "p2pkh"
	P2WPKH         ScriptType = "p2wpkh"
	P2SHP2WPKH     ScriptType = "p2sh-p2wpkh"
	P2SHP2WSH      ScriptType = "p2sh-p2wsh"
	P2WSH          ScriptType = "p2wsh"
	P2TRKeyPath    ScriptType = "p2tr-keypath"
	P2TRScriptPath ScriptType = "p2tr-scriptpath"
)

// AllScriptTypes lists every script type.
var AllScriptTypes = []ScriptType{P2PKH, P2WPKH, P2SHP2WPKH, P2SHP2WSH, P2WSH, P2TRKeyPath, P2TRScriptPath}

// Summary is what the library says of a PSBT that it parsed.
type Summary struct {
	Version, Inputs, Outputs int
}

// Adapter declares a library whose parsed PSBT has type P.
// An operation is declared by setting its function. An error that a function returns counts as the library's
// refusal, unless it comes from ReferenceError.
type Adapter[P any] struct {
	// Name is the adapter's id.
	Name string
	// Module is the library's module path. Its release is read from the build info.
	Module       string
	PSBTVersions []int
	// ScriptTypes holds the supported script types by operation name.
	ScriptTypes map[string][]ScriptType
	// Features lists the claims that the kit cannot derive.
	Features []string

	// Set either Parse and Serialize or, if the library does base64 itself, ParseBase64 and SerializeBase64.
	Parse           func(raw []byte) (P, error)
	Serialize       func(psbt P) ([]byte, error)
	ParseBase64     func(text string) (P, error)
	SerializeBase64 func(psbt P) (string, error)
	Summarize       func(psbt P) Summary

	Sign           func(psbt P, grant Grant) (P, error)
	Combine        func(psbts []P) (P, error)
	Finalize       func(psbt P, grant Grant) (P, error)
	FinalizeInputs func(psbt P, grant Grant, indexes []int) (P, error)
	// Extract returns the transaction in network serialization.
	Extract func(psbt P) ([]byte, error)
}

func (a Adapter[P]) capabilities(operations []operation) object {
	var names, roles []string
	var scriptTypes []ScriptType
	byOperation := map[string][]ScriptType{}
	for _, op := range operations {
		names = append(names, op.name)
		roles = appendNew(roles, op.role)
		if types := a.ScriptTypes[op.name]; types != nil {
			byOperation[op.name] = types
			scriptTypes = appendNew(scriptTypes, types...)
		}
	}
	features := []string{"farm-fixtures-v1", "fixture-commitment-sha256"}
	if a.ParseBase64 != nil {
		features = append(features, "native-base64")
	}
	return object{
		"operations":           names,
		"roles":                roles,
		"psbtVersions":         a.PSBTVersions,
		"scriptTypes":          scriptTypes,
		"operationScriptTypes": byOperation,
		"features":             appendNew(features, a.Features...),
	}
}

func appendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
