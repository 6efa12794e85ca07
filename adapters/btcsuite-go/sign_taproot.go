package main

import (
	"bytes"
	"slices"

	"github.com/btcsuite/btcd/btcec/v2/schnorr"
	"github.com/btcsuite/btcd/btcutil/psbt"
	"github.com/btcsuite/btcd/txscript"

	"psbt-farm/kit"
)

// signTaproot reports whether key belongs to the input. The psbt package has no call that takes a Taproot
// signature: its users set the fields. So keys are matched against the spent output itself, and a signature
// that could never spend it is not laid at the library's door.
func (s *signer) signTaproot(index int, key kit.Key) (bool, error) {
	input, spent := s.input(index), s.spent[index]
	outputKey, xOnlyKey := spent.PkScript[2:], key.PublicKey[1:]
	tweaked := txscript.ComputeTaprootOutputKey(privateKey(key).PubKey(), input.TaprootMerkleRoot)
	keyPath := bytes.Equal(schnorr.SerializePubKey(tweaked), outputKey)
	leaves := leavesWithKey(input, outputKey, xOnlyKey)
	if !keyPath && len(leaves) == 0 {
		return false, nil
	}

	sighashType := input.SighashType
	if missing := slices.Index(s.spent, nil); missing >= 0 && sighashType&txscript.SigHashAnyOneCanPay == 0 {
		return false, missingSpentOutput(missing)
	}
	if keyPath {
		signature, err := txscript.RawTxInTaprootSignature(
			s.tx, s.hashes, index, spent.Value, spent.PkScript, input.TaprootMerkleRoot, sighashType, privateKey(key))
		if err != nil {
			return false, err
		}
		input.TaprootKeySpendSig = signature
	}
	for _, leaf := range leaves {
		signature, err := txscript.RawTxInTapscriptSignature(
			s.tx, s.hashes, index, spent.Value, spent.PkScript, leaf, sighashType, privateKey(key))
		if err != nil {
			return false, err
		}
		leafHash := leaf.TapHash()
		entry := &psbt.TaprootScriptSpendSig{
			XOnlyPubKey: xOnlyKey,
			LeafHash:    leafHash[:],
			// txscript appends the sighash type, which the psbt package keeps in a field of its own.
			Signature: signature[:schnorr.SignatureSize],
			SigHash:   sighashType,
		}
		input.TaprootScriptSpendSig = append(slices.DeleteFunc(input.TaprootScriptSpendSig, entry.EqualKey), entry)
	}
	return true, nil
}

func leavesWithKey(input *psbt.PInput, outputKey, xOnlyKey []byte) []txscript.TapLeaf {
	var leaves []txscript.TapLeaf
	for _, leaf := range input.TaprootLeafScript {
		control, err := txscript.ParseControlBlock(leaf.ControlBlock)
		if err == nil && control.LeafVersion == leaf.LeafVersion && pushes(leaf.Script, xOnlyKey) &&
			txscript.VerifyTaprootLeafCommitment(control, outputKey, leaf.Script) == nil {
			leaves = append(leaves, txscript.NewTapLeaf(leaf.LeafVersion, leaf.Script))
		}
	}
	return leaves
}
