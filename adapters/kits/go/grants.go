package kit

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
)

const grantsSchema = "psbt-farm.fixtures/1"

// Grant names one unsigned transaction that may be signed or finalized, and the public test keys to use.
type Grant struct {
	Commitment  string   `json:"commitment"`
	Keys        []Key    `json:"keys"`
	Descriptors []string `json:"descriptors"`
}

// Key is an untweaked test key.
type Key struct {
	Secret    HexBytes `json:"secret"`
	PublicKey HexBytes `json:"publicKey"`
	WIF       string   `json:"wif"`
}

// HexBytes is a byte string that JSON carries as hex.
type HexBytes []byte

// UnmarshalText implements encoding.TextUnmarshaler.
func (b *HexBytes) UnmarshalText(text []byte) (err error) {
	*b, err = hex.DecodeString(string(text))
	return err
}

type grants map[string]Grant

// grantedPSBT is a request's PSBT whose transaction matches its grant.
type grantedPSBT struct {
	psbt   string
	inputs uint64
	grant  Grant
}

func loadGrants(path string) (grants, error) {
	if path == "" {
		return grants{}, nil
	}
	var file struct {
		Schema   string `json:"schema"`
		Fixtures grants `json:"fixtures"`
	}
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &file)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the grants file %s: %w", path, err)
	}
	if file.Schema != grantsSchema {
		return nil, fmt.Errorf("the grants file %s must have the schema %s", path, grantsSchema)
	}
	return file.Fixtures, nil
}

// authorize takes the fixture keys, closes the payload and checks the PSBT against its grant.
func (g grants) authorize(payload *fields) (*grantedPSBT, *failure) {
	text := field[string](payload, "psbt", "a string")
	network := field[string](payload, "network", "a string")
	id := field[string](payload, "fixtureId", "a string")
	if failed := payload.close(); failed != nil {
		return nil, failed
	}
	if network != "regtest" {
		return nil, rejected("policy.network_not_allowed", "the network must be regtest, not %q", network)
	}
	grant, ok := g[id]
	if !ok {
		return nil, rejected("policy.fixture_not_allowed", "no grant is named %q", id)
	}
	raw, failed := decodeBase64(text)
	if failed != nil {
		return nil, failed
	}
	transaction, err := unsignedTransaction(raw)
	if err != nil {
		return nil, rejected("policy.fixture_commitment_mismatch", "no commitment can be computed: %v", err)
	}
	if digest(transaction) != grant.Commitment {
		return nil, rejected("policy.fixture_commitment_mismatch", "the transaction is not the one that %q grants", id)
	}
	return &grantedPSBT{text, inputCount(transaction), grant}, nil
}
