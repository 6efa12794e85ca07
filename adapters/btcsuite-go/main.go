// The adapter for btcsuite's psbt package, which has no combiner.
package main

import (
	"bytes"
	"strings"

	"github.com/btcsuite/btcd/btcutil/psbt"

	"psbt-farm/kit"
)

func main() {
	kit.Serve(kit.Adapter[*psbt.Packet]{
		Name:         "btcsuite-go",
		Module:       "github.com/btcsuite/btcd/btcutil/psbt",
		PSBTVersions: []int{0},
		ScriptTypes: map[string][]kit.ScriptType{
			"roundtrip":       kit.AllScriptTypes,
			"sign":            kit.AllScriptTypes,
			"finalize":        kit.AllScriptTypes,
			"finalize-inputs": kit.AllScriptTypes,
			"extract":         kit.AllScriptTypes,
		},
		Features:        []string{"bip371-fields"},
		ParseBase64:     parse,
		SerializeBase64: (*psbt.Packet).B64Encode,
		Summarize:       summarize,
		Sign:            sign,
		Finalize:        finalize,
		FinalizeInputs:  finalizeInputs,
		Extract:         extract,
	})
}

func parse(text string) (*psbt.Packet, error) {
	return psbt.NewFromRawBytes(strings.NewReader(text), true)
}

// A Packet has no version: the library reads all that it accepts as version 0.
func summarize(packet *psbt.Packet) kit.Summary {
	return kit.Summary{Version: 0, Inputs: len(packet.Inputs), Outputs: len(packet.Outputs)}
}

func finalize(packet *psbt.Packet, _ kit.Grant) (*psbt.Packet, error) {
	return packet, psbt.MaybeFinalizeAll(packet)
}

func finalizeInputs(packet *psbt.Packet, _ kit.Grant, indexes []int) (*psbt.Packet, error) {
	for _, index := range indexes {
		if _, err := psbt.MaybeFinalize(packet, index); err != nil {
			return nil, err
		}
	}
	return packet, nil
}

func extract(packet *psbt.Packet) ([]byte, error) {
	transaction, err := psbt.Extract(packet)
	if err != nil {
		return nil, err
	}
	var raw bytes.Buffer
	err = transaction.Serialize(&raw)
	return raw.Bytes(), err
}
