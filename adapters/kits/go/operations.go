package kit

import (
	"encoding/base64"
	"encoding/hex"
	"slices"
)

const minCombined, maxCombined = 2, 16

type operation struct {
	name, role string
	declared   bool
	run        func(payload *fields) (object, *failure)
}

// library turns payloads into an adapter's calls, and its results into outputs.
type library[P any] struct {
	Adapter[P]
	grants grants
}

func (l library[P]) operations() []operation {
	return slices.DeleteFunc([]operation{
		{"hello", "parser", true, l.hello},
		{"native-parse", "parser", true, l.nativeParse},
		{"roundtrip", "parser", true, l.roundtrip},
		{"sign", "signer", l.Sign != nil, l.sign},
		{"combine", "combiner", l.Combine != nil, l.combine},
		{"finalize", "finalizer", l.Finalize != nil, l.finalize},
		{"finalize-inputs", "finalizer", l.FinalizeInputs != nil, l.finalizeInputs},
		{"extract", "extractor", l.Extract != nil, l.extract},
	}, func(op operation) bool { return !op.declared })
}

func (l library[P]) hello(payload *fields) (object, *failure) {
	return l.capabilities(l.operations()), payload.close()
}

func (l library[P]) nativeParse(payload *fields) (object, *failure) {
	psbt, failed := l.parsePayload(payload, "psbt.native_parse_failed")
	if failed != nil {
		return nil, failed
	}
	summary := l.Summarize(psbt)
	return object{"nativeParser": l.Name, "psbtVersion": summary.Version, "inputs": summary.Inputs, "outputs": summary.Outputs}, nil
}

func (l library[P]) roundtrip(payload *fields) (object, *failure) {
	psbt, failed := l.parsePayload(payload, "psbt.parse_failed")
	if failed != nil {
		return nil, failed
	}
	return l.serialize(psbt)
}

func (l library[P]) sign(payload *fields) (object, *failure) {
	granted, failed := l.grants.authorize(payload)
	if failed != nil {
		return nil, failed
	}
	return l.transform("signing.failed", []string{granted.psbt}, func(psbts []P) (P, error) {
		return l.Sign(psbts[0], granted.grant)
	})
}

func (l library[P]) combine(payload *fields) (object, *failure) {
	texts := listField[string](payload, "psbts", "an array of strings")
	if len(texts) < minCombined || len(texts) > maxCombined {
		payload.refuse("psbts must hold %d to %d PSBTs", minCombined, maxCombined)
	}
	if failed := payload.close(); failed != nil {
		return nil, failed
	}
	return l.transform("combine.failed", texts, l.Combine)
}

func (l library[P]) finalize(payload *fields) (object, *failure) {
	granted, failed := l.grants.authorize(payload)
	if failed != nil {
		return nil, failed
	}
	return l.transform("finalize.failed", []string{granted.psbt}, func(psbts []P) (P, error) {
		return l.Finalize(psbts[0], granted.grant)
	})
}

func (l library[P]) finalizeInputs(payload *fields) (object, *failure) {
	indexes := listField[int](payload, "inputIndexes", "an array of integers")
	sorted := slices.Clone(indexes)
	slices.Sort(sorted)
	if len(sorted) == 0 || sorted[0] < 0 || len(slices.Compact(sorted)) != len(indexes) {
		payload.refuse("inputIndexes must hold at least one index, with none negative or repeated")
	}
	granted, failed := l.grants.authorize(payload)
	if failed != nil {
		return nil, failed
	}
	if last := slices.Max(indexes); uint64(last) >= granted.inputs {
		return nil, rejected(payload.class, "inputIndexes names input %d, but the input count is %d", last, granted.inputs)
	}
	return l.transform("finalize.failed", []string{granted.psbt}, func(psbts []P) (P, error) {
		return l.FinalizeInputs(psbts[0], granted.grant, indexes)
	})
}

func (l library[P]) extract(payload *fields) (object, *failure) {
	psbt, failed := l.parsePayload(payload, "psbt.parse_failed")
	if failed != nil {
		return nil, failed
	}
	transaction, err := l.Extract(psbt)
	if err != nil {
		return nil, libraryFailure("extract.failed", err)
	}
	return object{"transaction": hex.EncodeToString(transaction)}, nil
}

// transform parses texts, calls the library and serializes its result. class is that of the call's errors.
func (l library[P]) transform(class string, texts []string, call func([]P) (P, error)) (object, *failure) {
	psbts := make([]P, len(texts))
	for i, text := range texts {
		var err error
		if psbts[i], err = l.parse(text); err != nil {
			return nil, libraryFailure("psbt.parse_failed", err)
		}
	}
	result, err := call(psbts)
	if err != nil {
		return nil, libraryFailure(class, err)
	}
	return l.serialize(result)
}

// parsePayload parses a payload whose only key is psbt.
func (l library[P]) parsePayload(payload *fields, class string) (psbt P, failed *failure) {
	text := field[string](payload, "psbt", "a string")
	if failed = payload.close(); failed != nil {
		return psbt, failed
	}
	psbt, err := l.parse(text)
	if err != nil {
		return psbt, libraryFailure(class, err)
	}
	return psbt, nil
}

func (l library[P]) parse(text string) (psbt P, err error) {
	if l.ParseBase64 != nil {
		return l.ParseBase64(text)
	}
	raw, failed := decodeBase64(text)
	if failed != nil {
		return psbt, failed
	}
	return l.Parse(raw)
}

func (l library[P]) serialize(psbt P) (object, *failure) {
	text, err := l.encode(psbt)
	if err != nil {
		return nil, libraryFailure("psbt.serialize_failed", err)
	}
	return object{"psbt": text}, nil
}

func (l library[P]) encode(psbt P) (string, error) {
	if l.SerializeBase64 != nil {
		return l.SerializeBase64(psbt)
	}
	raw, err := l.Serialize(psbt)
	return base64.StdEncoding.EncodeToString(raw), err
}
